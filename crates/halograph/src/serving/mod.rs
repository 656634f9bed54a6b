//! What the crate `halograph-serve` needs of this one. It is internal, with no stable interface.

mod catalog;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use halograph_graph::{Intake, Lookup, Progress, Sequences};

pub use self::catalog::Catalog;
use crate::applied::Applied;
use crate::checkpoint::Checkpoint;
pub use crate::engine::Answers;
use crate::engine::{Frozen, NewRows};
use crate::plan::Purpose;
pub use crate::predict::Cells;
use crate::settings::Config;
use crate::setup::{self, Setup};
use crate::{Error, Event, Result, Settings, machine, models};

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
    applied: Applied,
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
        let Config { max_batch, max_delay, max_body, max_queue, timeout, threads, .. } = own;
        if !(1 << 10..=1 << 27).contains(&max_body) {
            return Err(Error::bad_input("max_body must be from 1KiB to 128MiB"));
        } else if timeout.is_zero() {
            return Err(Error::bad_input("timeout must be above 0"));
        }
        let max_body = max_body as usize;
        let limits = Limits { max_batch, max_delay, max_body, max_queue, timeout, threads };
        let applied = Applied::new(run, data, &settings)?;
        Ok(Self { applied, settings, progress: Progress::current(), limits })
    }

    /// Reads the data and fills the histories, leaving `reserved` bytes of the budget alone. Then it
    /// calls `serve`, on the threads that are to compute.
    pub fn load(
        self,
        reserved: usize,
        mut tell: impl FnMut(Event) + Send,
        serve: impl FnOnce(Scorer) -> Result<()> + Send,
    ) -> Result<()> {
        self.progress.adopt();
        let (applied, config) = (&self.applied, &self.applied.config);
        setup::on_threads(config, || {
            let mut setup = Setup::new(config, Some(&self.settings), Purpose::Serving, &mut tell)?;
            setup.budget.reserve(reserved as u64);
            let mut data = applied.read(&setup, &mut tell)?;
            let features = applied.model.ends().features;
            let [steps, step_width] = data.sequences.as_ref().map_or([0; 2], Sequences::shape);
            let is_sparse = data.features.is_sparse() && features > 0;
            let slots = 4 * SLOT_COPIES * self.limits.max_batch * (features + steps * step_width);
            let kept = if is_sparse { data.features.resident_bytes() } else { 0 };
            setup.budget.reserve((NODE_BYTES * data.nodes() + slots + kept) as u64);

            let names = applied.model.schema.labels.iter().flat_map(|labels| &labels.names);
            let step = Progress::step("indexing the nodes", 0);
            let mut catalog = Catalog {
                lookup: Lookup::new(&data)?,
                intake: Intake::new(&data, models::adjacency(config)?)?,
                scaling: data.features.scaling().clone(),
                model: Checkpoint { tensors: Vec::new(), ..applied.model.clone() },
                features,
                sequence_shape: config.encoder.map(|_| [steps, step_width]),
                embedding_width: None,
                longest_name: names.map(String::len).max().unwrap_or(0),
            };
            drop(step);
            data.ids = None;
            let sparse_features = is_sparse.then(|| data.features.clone());
            let frozen = applied.engine(data, &setup, &mut tell)?.freeze(sparse_features)?;
            catalog.embedding_width = frozen.embedding_width();
            machine::release_freed_memory();
            serve(Scorer { catalog: Arc::new(catalog), frozen })
        })
    }
}

/// Computes answers, one batch at a time.
pub struct Scorer {
    /// What any thread may know of the model.
    pub catalog: Arc<Catalog>,
    frozen: Frozen,
}

/// New nodes, each with an entry in each list.
#[derive(Default)]
pub struct NewNodes {
    /// From [`Catalog::fill_slot`], one after the other.
    pub slots: Vec<f32>,
    /// Ascending, each once.
    pub neighbours: Vec<Vec<u32>>,
    /// Of the sequences.
    pub lengths: Vec<u32>,
}

impl Scorer {
    /// For nodes of the graph.
    pub fn known(&self, nodes: &[u32], embeddings: bool) -> Result<Answers> {
        self.frozen.known(nodes, embeddings).map(|answers| self.unscaled(answers))
    }

    /// For at least one new node.
    pub fn new_nodes(&self, nodes: NewNodes, embeddings: bool) -> Result<Answers> {
        let (NewNodes { slots, neighbours, lengths }, catalog) = (nodes, &self.catalog);
        let mut rows = NewRows { features: Vec::new(), steps: Vec::new(), lengths };
        for slot in slots.chunks(catalog.slot_width()) {
            rows.features.extend(&slot[..catalog.features]);
            rows.steps.extend(&slot[catalog.features..]);
        }
        drop(slots);
        let block = catalog.intake.block(&neighbours);
        self.frozen.new_nodes(block, rows, embeddings).map(|answers| self.unscaled(answers))
    }

    fn unscaled(&self, mut answers: Answers) -> Answers {
        self.catalog.meaning().unscale(&mut answers.logits);
        answers
    }
}
