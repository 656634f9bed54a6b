//! What the crate `halograph-serve` needs of this one. It is internal, with no stable interface.

mod metadata;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use halograph_graph::{Dataset, InputKind, Lookup, NewNodeBuilder, Progress};

pub use self::metadata::ModelMetadata;
use crate::base::{Error, Event, Result, machine};
use crate::checkpoint::{Checkpoint, Correction, NodeKeys};
use crate::config::ServerSettings;
pub use crate::engine::Answers;
use crate::engine::EngineSettings;
use crate::engine::{Frozen, NewRows};
pub use crate::objectives::Cells;
use crate::plan::Purpose;
use crate::settings::Settings;
use crate::setup;
use crate::setup::LoadedModel;
use crate::setup::Setup;

/// An id's digest, a degree and a bucket.
const NODE_BYTES: usize = 22;
/// A batch's rows are in their slots, in a copy, and in the form that the model takes.
const SLOT_COPIES: usize = 4;

/// The settings of these names.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Limits {
    pub max_batch: usize,
    pub max_delay: Duration,
    pub max_body: usize,
    pub max_queue: usize,
    pub timeout: Duration,
    pub threads: Option<usize>,
}

/// A model that is to be served, whose data is not yet read.
pub struct Loader {
    loaded: LoadedModel,
    settings: Settings,
    /// That of the thread which made this, as another may load it.
    progress: Progress,
    /// How it is to be served.
    pub limits: Limits,
}

/// Describes the server's own settings, for people.
pub fn help() -> String {
    Settings::server_help()
}

impl Loader {
    /// Checks the model of a `run` and the settings.
    pub fn new(run: &Path, data: Option<&Path>, settings: &Settings) -> Result<Self> {
        let (own, settings) = settings.split_servers()?;
        let ServerSettings { max_batch, max_delay, max_body, max_queue, timeout } = own;
        if !(1 << 10..=1 << 27).contains(&max_body) {
            return Err(Error::bad_input("max_body must be from 1KiB to 128MiB"));
        } else if timeout.is_zero() {
            return Err(Error::bad_input("timeout must be above 0"));
        }
        let max_body = max_body as usize;
        let loaded = LoadedModel::new(run, data, &settings)?;
        loaded.check_one_type("serving")?;
        let threads = loaded.config.machine.threads;
        let limits = Limits { max_batch, max_delay, max_body, max_queue, timeout, threads };
        Ok(Self { loaded, settings, progress: Progress::current(), limits })
    }

    /// Reads the data and fills the histories, leaving `reserved` bytes of the budget alone. Then it
    /// calls `serve`, on the threads that are to compute.
    pub fn load(
        self,
        reserved: usize,
        mut emit: impl FnMut(Event) + Send,
        serve: impl FnOnce(Scorer) -> Result<()> + Send,
    ) -> Result<()> {
        self.progress.adopt();
        let loaded = &self.loaded;
        let config = &self.loaded.config;
        setup::on_threads(&config.machine, || {
            let mut setup = Setup::new(config, Some(&self.settings), Purpose::Serving, &mut emit)?;
            setup.budget.reserve(reserved as u64);
            let mut data = loaded.read(&setup, &mut emit)?;
            let inputs = data.input_shapes();
            let slots = 4 * SLOT_COPIES * self.limits.max_batch * inputs.row_width();
            setup.budget.reserve((NODE_BYTES * data.nodes() + slots) as u64);

            let names = loaded.model.schema.labels.iter().flat_map(|labels| &labels.names);
            let step = Progress::step("indexing the nodes", 0);
            let mut metadata = ModelMetadata {
                lookup: Lookup::new(&data)?,
                new_nodes: NewNodeBuilder::new(&data, EngineSettings::of(config)?.adjacency)?,
                scaling: data.features.scaling().clone(),
                model: Checkpoint { tensors: Vec::new(), known: None, ..loaded.model.clone() },
                features: inputs.columns().saturating_sub(data.edge_features),
                usual_edge_features: usual_edge_features(&data)?,
                sequence_shape: inputs.get(InputKind::Sequence).map(|it| [it.steps, it.width]),
                embedding_width: None,
                longest_name: names.map(String::len).max().unwrap_or(0),
            };
            drop(step);
            let keys = NodeKeys::take(&mut data);
            let correction = loaded.correction(&data, &keys, &mut setup)?;
            drop(keys);
            let frozen = loaded.frozen(data, &mut setup, &mut emit)?;
            metadata.embedding_width = frozen.embedding_width();
            machine::release_freed_memory();
            serve(Scorer { metadata: Arc::new(metadata), frozen, correction })
        })
    }
}

/// The median of each feature that the edges give, as scaled.
fn usual_edge_features(data: &Dataset) -> Result<Vec<f32>> {
    let width = data.input_shapes().columns();
    if data.edge_features == 0 || width == 0 {
        return Ok(Vec::new());
    }
    let sample = data.features.sample()?;
    Ok((width - data.edge_features..width)
        .map(|at| sample.sorted(at as u32)[sample.rows / 2])
        .collect())
}

/// Computes answers, one batch at a time.
pub struct Scorer {
    /// What any thread may know of the model.
    pub metadata: Arc<ModelMetadata>,
    frozen: Frozen,
    correction: Option<Correction>,
}

/// New nodes, each with an entry in each list.
#[derive(Default)]
pub struct NewNodes {
    /// From [`ModelMetadata::fill_slot`], one after the other.
    pub slots: Vec<f32>,
    /// Ascending, each once.
    pub neighbours: Vec<Vec<u32>>,
    /// Of the sequences.
    pub lengths: Vec<u32>,
}

impl Scorer {
    /// For nodes of the graph.
    pub fn known(&self, nodes: &[u32], embeddings: bool) -> Result<Answers> {
        let mut answers = self.frozen.known(nodes, embeddings)?;
        self.correction.iter().for_each(|it| it.add(nodes.iter().copied(), &mut answers.logits));
        Ok(self.unscaled(answers))
    }

    /// For at least one new node.
    pub fn new_nodes(&self, nodes: NewNodes, embeddings: bool) -> Result<Answers> {
        let NewNodes { slots, neighbours, lengths } = nodes;
        let metadata = &self.metadata;
        let mut rows = NewRows { features: Vec::new(), steps: Vec::new(), lengths };
        for slot in slots.chunks(metadata.slot_width()) {
            rows.features.extend(&slot[..metadata.columns()]);
            rows.steps.extend(&slot[metadata.columns()..]);
        }
        drop(slots);
        if let Some(forest) = &metadata.model.forest {
            rows.features = forest.extend_rows(&rows.features, metadata.columns());
        }
        let block = metadata.new_nodes.block(&neighbours);
        let mut answers = self.frozen.new_nodes(block, rows, embeddings)?;
        for (neighbours, logits) in
            neighbours.iter().zip(answers.logits.chunks_mut(metadata.outputs()))
        {
            self.correction.iter().for_each(|it| it.add_for_neighbours(neighbours, logits));
        }
        Ok(self.unscaled(answers))
    }

    fn unscaled(&self, mut answers: Answers) -> Answers {
        self.metadata.model.decoder().unscale(&mut answers.logits);
        answers
    }
}
