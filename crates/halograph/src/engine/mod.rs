//! Runs a model on a partitioned graph, on one device.
//!
//! Nodes are renumbered in here, so that a part is a range. Every id and row that comes in or goes
//! out is in the user's order. `full` is `gas` on a graph of one part. Where the plan puts the graph
//! and the tables changes no bit of any result.
//!
//! On several ranks, each has an engine with its share of the parts, and all make the same calls.

mod edges;
mod frozen;
mod graph;
mod halos;
mod histories;
mod ids;
mod inference;
mod inputs;
mod learner;
mod messages;
mod modes;
mod output;
mod pairs;
mod pass;
mod probe;
mod relations;
mod settings;
mod share;
mod storage;
mod tables;
#[cfg(test)]
mod tests;
mod trace;

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use halograph_graph::{Dataset, Labels, Progress};
use halograph_tensor::{Key, Ranks};

use crate::formats::FileTensor;

pub use self::frozen::Answers;
pub(crate) use self::frozen::{Frozen, HostRows, NewRows, Piece, RowOrder};
use self::graph::PlacedGraph;
pub(crate) use self::graph::{Batches, Resources};
use self::histories::Histories;
pub(crate) use self::ids::draw_id_row;
use self::learner::Training;
use self::learner::{Learner, Update};
pub(crate) use self::output::Output;
use self::pairs::TrainingPairs;
pub(crate) use self::probe::row_bytes;
pub(crate) use self::settings::EngineSettings;
pub(crate) use self::storage::{Item, StoragePlan, Tier};
pub(crate) use self::tables::bands;
pub(crate) use self::trace::TracedModel;
use crate::base::{NamedTensor, Result};
use crate::config::Mode;
use crate::layers::{DROPOUT, Weights};
use crate::objectives::PairScore;
use crate::objectives::{Predicted, Task};
use halograph_graph::Links;

pub(crate) struct Engine {
    settings: EngineSettings,
    model: Arc<TracedModel>,
    graph: PlacedGraph,
    histories: Histories,
    learner: Learner,
}

impl Engine {
    /// The labels are what is left of `data`.
    pub fn new(
        mut data: Dataset,
        batches: Batches,
        model: &Arc<TracedModel>,
        resources: Resources,
        settings: &EngineSettings,
    ) -> Result<(Self, Labels)> {
        let bounds = data.type_bounds();
        // Edges that reach no prediction would only add to the halo.
        if let Some(types) = model.receiving_types().filter(|_| data.schema.types().is_some()) {
            data.edges.clear_from(bounds[types] as usize);
        }
        let typing = model.typing(&bounds);
        let (mut graph, labels) =
            PlacedGraph::new(data, batches, resources, settings.adjacency, typing)?;
        let passes = graph.tables.storage.has(Item::Aggregated).into();
        let step = Progress::step("preparing the histories", passes);
        let histories = Histories::new(&graph.tables, model, settings)?;
        graph.aggregate_features()?;
        drop(step);
        let learner = Learner::new(model, &graph, settings.optimizer, settings.seed)?;
        Ok((Self { settings: *settings, model: model.clone(), graph, histories, learner }, labels))
    }

    pub fn ranks(&self) -> &Ranks {
        self.graph.ranks()
    }

    pub fn batches(&self) -> Batches {
        self.graph.partition()
    }

    /// Starts a run: new weights, an optimiser that has taken no step, and no pending gradients.
    pub fn start(&mut self, seed: u64) -> Result<()> {
        self.settings.seed = seed;
        self.learner.restart(seed)?;
        self.histories.clear_gradients()
    }

    /// Trains on the `train` nodes from now on.
    pub fn set_targets(&mut self, task: Task, labels: &Labels, train: &[u32]) -> Result<()> {
        self.learner.set_training(task, labels, train, &self.graph.renumbered)
    }

    /// Trains on the edges of the graph from now on, each against so many `negatives`.
    pub fn set_links(&mut self, links: &Links, score: PairScore, negatives: usize) {
        let pairs = TrainingPairs::new(links, score, negatives, &self.graph.renumbered);
        self.learner.training = Some(Training::Pairs(pairs));
    }

    /// If the model learns ids, it starts from the rows that `of_nodes` gives for some of the user's nodes.
    pub fn set_id_rows(&mut self, of_nodes: impl FnMut(&[u32]) -> Result<Vec<f32>>) -> Result<()> {
        self.learner.ids.as_mut().map_or(Ok(()), |ids| ids.fill(&self.graph, of_nodes))
    }

    /// The learned rows of the user's `nodes`, if the model has any. All ranks must ask.
    pub fn id_rows(&self, nodes: &[u32]) -> Result<Option<FileTensor>> {
        let Some(ids) = &self.learner.ids else { return Ok(None) };
        let width = self.model.shape.outputs;
        let of_band = |band: Range<usize>| {
            let own = Vec::from_iter(
                nodes[band].iter().map(|&node| self.graph.renumbered[node as usize]),
            );
            Ok(ids.values.read(&own)?)
        };
        let rows =
            FileTensor::collect([nodes.len(), width], bands(nodes.len(), width).map(of_band))?;
        self.ranks().wait()?;
        Ok(Some(rows))
    }

    /// Whether the next epoch reads histories, which inference must have filled.
    pub fn reads_histories(&self) -> bool {
        matches!(self.settings.mode, Mode::Gas | Mode::Deferred)
    }

    /// [`Engine::predict`] sums the loss of these `nodes` from now on.
    pub fn set_validation(&mut self, labels: &Labels, nodes: &[u32]) -> Result<()> {
        self.learner.set_validation(labels, nodes, &self.graph.renumbered)
    }

    /// Gives the mean loss of the training nodes that ran, if any did.
    pub fn train_epoch(&mut self, epoch: u64) -> Result<Option<f64>> {
        let share = &self.graph.share;
        let mut groups = share.shuffled(self.settings.seed, epoch);
        groups.truncate(self.settings.steps(self.graph.nodes(), share.steps));
        let key = Key::new(self.settings.seed).child(DROPOUT).child(epoch);
        let loss = self.train_on(&groups, key, &mut Learner::descend)?;
        if let Some((ids, gradient)) =
            self.learner.ids.as_mut().zip(self.histories.id_gradient.as_mut())
        {
            ids.step(&self.graph, gradient, self.settings.optimizer.id_lr)?;
        }
        Ok(loss)
    }

    /// `exact` has no use for `groups`, as it always runs all batches.
    fn train_on(&mut self, groups: &[Vec<u32>], key: Key, update: Update) -> Result<Option<f64>> {
        self.learner.training()?;
        match self.settings.mode {
            Mode::Exact => modes::exact::train_epoch(self, key, update),
            Mode::Gas | Mode::Deferred | Mode::Full => {
                modes::gas::train_epoch(self, groups, key, update)
            }
        }
    }

    /// Runs inference, and gives each node's class.
    pub fn predict(&mut self) -> Result<Predicted> {
        inference::classes(self)
    }

    /// Runs inference, and gives N × outputs.
    pub fn logits(&mut self) -> Result<Vec<f32>> {
        let ranks = self.ranks().clone();
        let output = self.output(false)?;
        let values = output.to_vec()?;
        ranks.wait()?;
        Ok(values)
    }

    /// Runs inference, and gives the logits or the last hidden `embeddings`.
    pub fn output(&mut self, embeddings: bool) -> Result<Output<'_>> {
        inference::output(self, embeddings)
    }

    /// For each history, ‖old − fresh‖ / ‖fresh‖ in the latest inference.
    pub fn staleness(&self) -> Result<Vec<f64>> {
        self.histories.staleness()
    }

    pub fn weights(&self) -> Result<Vec<NamedTensor>> {
        self.learner.weights.to_host()
    }

    /// Running moments that may be missing, and are, are measured on this graph.
    pub fn set_weights(&mut self, tensors: &[NamedTensor]) -> Result<()> {
        let layout = &self.model.layout;
        let (lacking, blanks): (Vec<_>, Vec<_>) = layout.unmeasured(tensors).into_iter().unzip();
        if lacking.is_empty() {
            self.learner.weights = Weights::load(layout, self.graph.device(), tensors)?;
            return Ok(());
        }
        self.learner.weights =
            Weights::load(layout, self.graph.device(), &[tensors, &blanks].concat())?;
        inference::measure_norms(self, &lacking)
    }

    /// Writes all that one epoch hands to the next. Histories are no part of it, since the inference
    /// that ends an epoch makes them from the weights alone.
    pub fn save_state(&self, out: &mut dyn Write) -> io::Result<()> {
        self.learner.save(out)?;
        self.learner.ids.iter().try_for_each(|ids| ids.save(out))?;
        self.histories.save_pending(out)
    }

    /// Reads that into a run that has just started. Inference must follow, to fill the histories.
    pub fn load_state(&mut self, input: &mut dyn Read) -> io::Result<()> {
        let _step = Progress::step("reading the run", 0);
        self.learner.load(input)?;
        self.learner.ids.iter_mut().try_for_each(|ids| ids.load(input, &self.graph))?;
        self.histories.load_pending(input, self.graph.tables.own())
    }
}
