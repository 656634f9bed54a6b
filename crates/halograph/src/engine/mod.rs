//! Runs a model on a partitioned graph, on one device.
//!
//! Nodes are renumbered in here, so that a part is a range. Every id and row that comes in or goes
//! out is in the user's order. `full` is `gas` on a graph of one part. Where the plan puts the graph
//! and the tables changes no bit of any result.
//!
//! On several ranks, each has an engine with its share of the parts, and all make the same calls.

mod edges;
mod exact;
mod frozen;
mod gas;
mod inference;
mod pass;
mod probe;
mod share;
mod sketch;
mod state;
mod tables;
mod targets;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use halograph_graph::{
    Dataset, FileGraph, Graph, Labels, Partition, Progress, Room, Sequences, choose_batches,
};
use halograph_tensor::{Adam, Device, Disk, Key, Matrix, Place, Ranks};

use self::edges::Edges;
pub use self::frozen::Answers;
pub(crate) use self::frozen::{Frozen, NewRows};
pub(crate) use self::inference::{Output, Predicted};
pub(crate) use self::probe::row_bytes;
use self::share::{Share, first_part};
pub(crate) use self::sketch::Sketch;
use self::tables::{Homes, Tables};
use self::targets::Labelled;
use crate::nn::{DROPOUT, Group, NamedTensor, Weights};
use crate::plan::{Batches, Item, Placement, Spot};
use crate::settings::{Config, Mode};
use crate::{Result, machine, models};

/// Where an engine computes, and stores what.
pub(crate) struct Site<'a> {
    pub device: &'a Device,
    /// The CPU, which is `device` unless that is a GPU.
    pub host: &'a Device,
    /// For laying out the graph, and for scratch files.
    pub room: &'a Room,
    pub placement: Placement,
    pub ranks: Ranks,
}

pub(crate) struct Engine {
    config: Config,
    device: Device,
    sketch: Arc<Sketch>,

    /// For each id in here the user's, and the other way round.
    original: Arc<[u32]>,
    renumbered: Vec<u32>,
    /// Where each part starts, and the last one ends.
    bounds: Vec<u32>,
    share: Share,
    /// [`Share::in_order`].
    in_order: Vec<Vec<u32>>,
    edges: Edges,

    homes: Homes,
    tables: Tables,
    /// [`Sketch::gradient_tables`].
    gradient_tables: Vec<usize>,
    labelled: Option<Labelled>,
    /// The classes of the validation nodes, which only inference reads.
    validation: Option<Arc<Matrix<u32>>>,
    /// For each history, the two squared norms of its staleness.
    drifts: Vec<[Matrix; 2]>,

    seed: u64,
    weights: Weights,
    adam: Adam,
}

/// What is done with the weights' gradients, whenever a mode has some.
type Update<'a> = &'a mut dyn FnMut(&mut Engine, Vec<Option<Matrix>>) -> Result<()>;

impl Engine {
    /// The labels are what is left of `data`.
    pub fn new(
        data: Dataset,
        batches: Batches,
        sketch: &Arc<Sketch>,
        site: Site,
        config: &Config,
    ) -> Result<(Self, Labels)> {
        let Dataset { edges, symmetric, features, sequences, labels, .. } = data;
        let (Batches { partition, batch_size }, Site { device, host, room, placement, ranks }) =
            (batches, site);
        let (original, parts) = (Arc::<[u32]>::from(&partition.original[..]), partition.parts());
        let share = Share::new(parts, batch_size, &ranks);
        let in_order = share.in_order();
        let disk = placement.uses_files().then(|| Disk::new(&room.scratch, host)).transpose()?;
        let bounds = (0..=ranks.count())
            .map(|rank| partition.bounds[first_part(rank, parts, &ranks)])
            .collect();
        let homes = Homes { placement, ranks, bounds, device: device.clone(), disk };

        let adjacency = models::adjacency(config)?;
        let held = features.resident_bytes()
            + sequences.as_ref().map_or(0, Sequences::resident_bytes)
            + labels.bytes();
        let room = &Room { bytes: room.bytes.saturating_sub(held), ..room.clone() };
        let edges = match homes.placement.of(Item::Graph) {
            Spot::File => {
                let graph = FileGraph::new(edges, &partition, homes.own(), adjacency, room)?;
                Edges::in_files(
                    graph,
                    features.is_sparse().then(|| features.clone()),
                    (original.clone(), homes.own().len()),
                    device,
                )
            }
            spot => {
                let graph = Graph::new(edges, symmetric, &partition, homes.own(), adjacency, room)?;
                let sparse = features
                    .is_sparse()
                    .then(|| {
                        let mut read = graph.batches.batch(&in_order.concat()).nodes;
                        read.sort_unstable();
                        let rows = features.gather_sparse(&Vec::from_iter(
                            read.iter().map(|&id| original[id as usize]),
                        ));
                        rows.map(|rows| rows.spread(&read, original.len()))
                    })
                    .transpose()?;
                let place = if spot == Spot::Device { Place::Device } else { Place::Host };
                Edges::resident(
                    graph,
                    sparse,
                    (&original, homes.own().len()),
                    &in_order,
                    device,
                    place,
                )?
            }
        };
        let copied =
            u64::from(homes.placement.has(Item::Features)) + u64::from(sequences.is_some());
        let step = Progress::step("laying out the features", copied);
        let given = homes.given(&features, sequences.as_ref(), &original)?;
        drop(step);
        // The data set's memory is free before the tables and the batches take theirs.
        let Partition { bounds, .. } = partition;
        drop((features, sequences));
        machine::release_freed_memory();
        let step =
            Progress::step("preparing the histories", homes.placement.has(Item::Aggregated).into());
        let mut tables = Tables::new(&homes, given, sketch, config)?;
        tables.aggregate_features(&homes, &edges, &in_order)?;
        drop(step);

        let mut renumbered = vec![0; original.len()];
        original.iter().zip(0..).for_each(|(&user, ours)| renumbered[user as usize] = ours);
        let engine = Self {
            config: config.clone(),
            device: device.clone(),
            sketch: sketch.clone(),
            gradient_tables: sketch.gradient_tables(config.mode),
            labelled: None,
            validation: None,
            drifts: Vec::new(),
            seed: config.seed,
            weights: Weights::new(&sketch.layout, device, config.seed)?,
            adam: Adam::new(config.lr, config.grad_norm),
            original,
            renumbered,
            bounds,
            share,
            in_order,
            edges,
            homes,
            tables,
        };
        Ok((engine, labels))
    }

    fn nodes(&self) -> usize {
        self.original.len()
    }

    pub fn ranks(&self) -> &Ranks {
        &self.homes.ranks
    }

    pub fn batches(&self) -> Batches {
        let (original, bounds) = (self.original.to_vec(), self.bounds.clone());
        Batches {
            partition: Partition { original, bounds, notes: Vec::new() },
            batch_size: self.share.batch_size,
        }
    }

    /// Starts a run: new weights, an optimiser that has taken no step, and no pending gradients.
    pub fn start(&mut self, seed: u64) -> Result<()> {
        self.seed = seed;
        self.weights = Weights::new(&self.sketch.layout, &self.device, seed)?;
        self.adam = Adam::new(self.config.lr, self.config.grad_norm);
        Ok(self.tables.gradients.values_mut().try_for_each(|table| table.reset())?)
    }

    /// Gives the mean loss of the training nodes that ran, if any did.
    pub fn train_epoch(&mut self, epoch: u64) -> Result<Option<f64>> {
        let mut groups = self.share.shuffled(self.seed, epoch);
        groups
            .truncate(self.config.max_steps.map_or(usize::MAX, |steps| self.in_our_batches(steps)));
        self.train_on(&groups, Key::new(self.seed).child(DROPOUT).child(epoch), &mut Self::descend)
    }

    /// Where the budget has split the batches, as many as cover the same share of the graph.
    fn in_our_batches(&self, steps: usize) -> usize {
        let (parts, batch_size) =
            choose_batches(self.nodes(), self.config.num_parts, self.config.batch_size);
        let ours = self.share.steps;
        let wished = parts.div_ceil(batch_size).min(ours);
        (steps * ours).div_ceil(wished)
    }

    /// `exact` has no use for `groups`, as it always runs all batches.
    fn train_on(&mut self, groups: &[Vec<u32>], key: Key, update: Update) -> Result<Option<f64>> {
        self.labelled()?;
        let passes = if self.config.mode == Mode::Exact { self.exact_passes() } else { 1 };
        let _step = Progress::step("training", passes as u64);
        match self.config.mode {
            Mode::Exact => self.run_exactly(key, update),
            Mode::Gas | Mode::Deferred | Mode::Full => self.run_batches(groups, key, update),
        }
    }

    /// Gives `update` the sums over all ranks of the weights' gradients.
    fn learn(&mut self, mut gradients: Vec<Option<Matrix>>, update: Update) -> Result<()> {
        gradients.resize_with(self.sketch.tensors, || None);
        self.ranks().sum_matrices(&self.device, &mut gradients)?;
        update(self, gradients)
    }

    /// The sum over all ranks of the one value in `total`.
    fn summed(&self, total: &Matrix) -> Result<f64> {
        Ok(self.ranks().totals([total.to_vec()?[0].into()])?[0])
    }

    fn descend(&mut self, gradients: Vec<Option<Matrix>>) -> Result<()> {
        self.weights.step(&mut self.adam, &gradients, |group| match group {
            Group::Reg => self.config.reg_weight_decay,
            Group::Nonreg => self.config.nonreg_weight_decay,
        })
    }

    pub fn weights(&self) -> Result<Vec<NamedTensor>> {
        self.weights.to_host()
    }

    /// Running moments that may be missing, and are, are measured on this graph.
    pub fn set_weights(&mut self, tensors: &[NamedTensor]) -> Result<()> {
        let layout = &self.sketch.layout;
        let (lacking, blanks): (Vec<_>, Vec<_>) = layout.unmeasured(tensors).into_iter().unzip();
        if lacking.is_empty() {
            self.weights = Weights::load(layout, &self.device, tensors)?;
            return Ok(());
        }
        self.weights = Weights::load(layout, &self.device, &[tensors, &blanks].concat())?;
        self.measure(&lacking)
    }
}
