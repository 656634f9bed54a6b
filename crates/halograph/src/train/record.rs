//! What a run is, as opposed to how far it has come. It is stored before the first epoch.

use std::io::{self, Read, Write};
use std::path::Path;

use halograph_graph::{Partition, Scaling};

use super::lock::STATE;
use crate::base::NamedTensor;
use crate::checkpoint::{Checkpoint, LearnedIds, StoredSplit};
use crate::engine::Batches;
use crate::formats::checksummed;
use crate::formats::checksummed::{Field, damaged, fields};
use crate::objectives::Metric;
use crate::settings::add_settings_of_version_2;

pub(super) struct Record {
    /// A JSON object of all settings but `root`.
    pub settings: String,
    /// Where the data was last found.
    pub data: String,
    /// Of each graph, the training graph first. None if the run may start on any data.
    pub fingerprints: Vec<u64>,
    pub metric: Metric,
    /// With `weights` it may come from their file, which resuming does not need.
    pub mean_log_degree: f32,
    /// The tensors that each run starts from, with `weights`.
    pub start: Option<Vec<NamedTensor>>,
    /// Of each graph.
    pub batches: Vec<Batches>,
    /// As JSON, if the data has one. A resumed run applies it, and infers nothing again.
    pub schema: Option<String>,
    /// Whether the validation loss decides between epochs of equal scores.
    pub breaks_ties: bool,
    /// What the features are scaled by. With `weights` it may come from their file.
    pub scaling: Option<Scaling>,
    /// That of `weights`, if it is of these nodes.
    pub split: Option<StoredSplit>,
    /// Whether a node that validates or tests is kept out of training.
    pub separates_sets: bool,
    /// The tensors of the forest, with `trees`.
    pub trees: Option<Vec<NamedTensor>>,
    /// Those of `weights`, for links.
    pub start_ids: Option<LearnedIds>,
}

/// From version 1 on, each takes a record to the next version, given its run's folder.
const MIGRATIONS: [fn(&mut Record, &Path); checksummed::VERSION as usize - 1] = [add_the_schema];

impl Record {
    /// Reads a record of any `version`, of the run in `folder`.
    pub fn read(input: &mut dyn Read, version: u64, folder: &Path) -> io::Result<Record> {
        // The seven fields that version 2 added are last, and a zero byte says that one is absent.
        let absent: &[u8] = if version < 2 { &[0; 7] } else { &[] };
        let mut record = Record::get(&mut input.chain(absent))?;
        MIGRATIONS[version as usize - 1..].iter().for_each(|step| step(&mut record, folder));
        Ok(record)
    }
}

/// Only the model file had it. A run without that has saved nothing, and starts from its data again.
fn add_the_schema(record: &mut Record, folder: &Path) {
    add_settings_of_version_2(&mut record.settings);
    match Checkpoint::load(&Checkpoint::path(folder)) {
        Ok(model) => record.schema = Some(model.schema.to_json()),
        Err(_) if !folder.join(STATE).exists() => {
            (record.fingerprints, record.batches) = Default::default()
        }
        Err(_) => {}
    }
}

fields!(Record: settings, data, fingerprints, metric, mean_log_degree, start, batches, schema, breaks_ties, scaling, split, separates_sets, trees, start_ids);
fields!(Batches: partition, batch_size);

impl Field for Partition {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.original.len().put(out)?;
        self.to_bytes().put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        let nodes = usize::get(input)?;
        Partition::from_bytes(&Vec::get(input)?, nodes).ok_or_else(|| damaged(nodes))
    }
}

impl Field for Scaling {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_string(self)?.put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        serde_json::from_str(&String::get(input)?).map_err(damaged)
    }
}

impl Field for Metric {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.to_string().put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        let name = String::get(input)?;
        let found = Metric::NAMED.iter().find(|named| named.0 == name);
        found.map(|named| named.1).ok_or_else(|| damaged(name))
    }
}
