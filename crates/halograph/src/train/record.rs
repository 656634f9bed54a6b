//! What a run is, as opposed to how far it has come. It is stored before the first epoch.

use std::io::{self, Read, Write};

use halograph_graph::Partition;

use crate::checkpoint::sealed::{Field, damaged, fields};
use crate::nn::NamedTensor;
use crate::plan::Batches;
use crate::task::Metric;

pub(super) struct Record {
    /// A JSON object of all settings but `root`.
    pub settings: String,
    /// Where the data was last found.
    pub data: String,
    /// Of each graph, the training graph first.
    pub fingerprints: Vec<u64>,
    pub metric: Metric,
    /// With `weights` it may come from their file, which resuming does not need.
    pub mean_log_degree: f32,
    /// The tensors that each run starts from, with `weights`.
    pub start: Option<Vec<NamedTensor>>,
    /// Of each graph.
    pub batches: Vec<Batches>,
}

fields!(Record: settings, data, fingerprints, metric, mean_log_degree, start, batches);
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
