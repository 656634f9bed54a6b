//! Computing again what a change reaches on its way to some nodes. Every other row is read from the histories.
//!
//! A change makes more rows *dirty* with each layer, and an answer needs more rows with each layer
//! back. Only a row that is both is computed. Each of the two sets is followed while it is the smaller.

use std::collections::BTreeSet;

use foldhash::HashSet;
use halograph_graph::{Effect, LiveGraph, Reach, Work};

use super::served::{Served, Shape};
use super::stale::NodeBits;
use super::sums::Correcting;
use crate::base::Result;
use crate::engine::{HostRows, Item, Piece};

/// What computing one row costs, in edges.
pub(super) const ROW_WORK: usize = 16;
/// About the work of one batch, which is all that holds up a change.
const PIECE_WORK: usize = 1 << 15;
/// Of more marked rows than this, the targets are not listed.
const MOST_LISTED: usize = 1 << 12;

/// Whose outputs are to be right.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Nodes(&'a [u32]),
    All,
}

pub(super) struct Job<'a> {
    pub served: &'a Served,
    /// With the change.
    pub graph: &'a LiveGraph,
    pub work: &'a Work,
    /// All that it has computed.
    pub rows: HostRows,
    /// Whether rows that are marked as stale count as dirty.
    pub heeds_marks: bool,
}

/// The nodes to compute for each layer. Those that are `corrected` in the first need no edges.
pub(super) struct Plan {
    layers: Vec<Vec<Piece>>,
    corrected: Vec<u32>,
    /// The nodes whose features are still to be made.
    inputs: Vec<u32>,
    /// About the memory that computing it takes.
    pub bytes: usize,
}

/// Cuts `nodes` into those of one batch each.
pub(super) fn batches<'a>(
    graph: &'a LiveGraph,
    mut nodes: &'a [u32],
) -> impl Iterator<Item = &'a [u32]> {
    std::iter::from_fn(move || {
        let mut work = 0;
        let fits = |&&node: &&u32| {
            work += ROW_WORK + graph.degree(node);
            work <= PIECE_WORK
        };
        nodes.split_off(..nodes.iter().take_while(fits).count().max(1))
    })
}

/// The nodes that send something else than before, as their features or their degrees have changed.
pub(super) fn senders(graph: &LiveGraph, effect: &Effect) -> Vec<u32> {
    let rescaled = effect.rewired.iter().filter(|_| graph.is_scaled());
    BTreeSet::from_iter(effect.inputs.iter().chain(rescaled).copied()).into_iter().collect()
}

impl<'a> Job<'a> {
    pub fn new(served: &'a Served, graph: &'a LiveGraph, work: &'a Work) -> Self {
        Self { served, graph, work, rows: HostRows::default(), heeds_marks: false }
    }

    /// Makes what the first layer reads of each node that an `effect` has changed or added.
    pub fn take_inputs(&mut self, effect: &Effect) -> Result<()> {
        self.make_features(&effect.inputs)?;
        if let Some(rows) = self
            .served
            .links
            .as_ref()
            .map(|links| links.learned_rows(&effect.added))
            .transpose()?
            .flatten()
        {
            self.rows.set(Item::Ids, &Vec::from_iter(effect.added.iter().map(|it| it.0)), &rows);
        }
        let Some([most, width]) = self.served.metadata.sequence_shape else { return Ok(()) };
        self.work.spend(ROW_WORK * most * effect.sequences.len())?;
        for sequences in effect.sequences.chunks(self.served.limits.max_batch) {
            let nodes = Vec::from_iter(sequences.iter().map(|it| it.0));
            let padded = sequences.iter().flat_map(|it| {
                it.1.iter().copied().chain(std::iter::repeat(0.0)).take(most * width)
            });
            let lengths = sequences.iter().map(|it| (it.1.len() / width) as u32).collect();
            let steps = Vec::from_iter(padded);
            self.served.on_device(|tables| {
                tables.frozen.encode_sequences(&nodes, &steps, lengths, &mut self.rows)
            })?;
        }
        Ok(())
    }

    fn make_features(&mut self, nodes: &[u32]) -> Result<()> {
        let model = &self.served.metadata.model;
        for nodes in nodes.chunks(PIECE_WORK / ROW_WORK) {
            let mut rows = self.graph.features(nodes, self.work)?;
            if let Some(forest) = &model.forest {
                for (_, row) in
                    nodes.iter().zip(&mut rows).filter(|it| self.graph.type_of(*it.0) == 0)
                {
                    self.work.spend(forest.steps() / 64)?;
                    let outputs = forest.outputs_of(row);
                    row.extend((model.inputs.features as u32..).zip(outputs));
                }
            }
            self.served.tables().frozen.set_features(nodes, rows, &mut self.rows);
        }
        Ok(())
    }

    /// The rows of the first layer that an `effect` makes dirty.
    pub fn first_dirty(&self, effect: &Effect) -> Result<HashSet<u32>> {
        let mut dirty = self.with_targets(senders(self.graph, effect))?;
        dirty.extend(&effect.rewired);
        Ok(dirty)
    }

    fn with_targets(&self, nodes: Vec<u32>) -> Result<HashSet<u32>> {
        let mut all = HashSet::from_iter(nodes.iter().copied());
        for nodes in batches(self.graph, &nodes) {
            all.extend(self.graph.outgoing(nodes, self.work)?.columns);
        }
        Ok(all)
    }

    fn cost(&self, nodes: impl Iterator<Item = u32>) -> usize {
        nodes.map(|node| 1 + self.graph.degree(node)).sum()
    }

    /// What to compute so that the `wanted` outputs show an `effect`. With `correcting`, sums of features may be corrected.
    pub fn plan(
        &self,
        effect: &Effect,
        wanted: Wanted,
        correcting: Option<&Correcting>,
    ) -> Result<Plan> {
        // Marks are only set and cleared while nobody has this lock.
        let marks = self.heeds_marks.then(|| self.served.tables());
        let Shape { first, last, has_histories, .. } = self.served.shape;
        let marked =
            |stage: usize| marks.iter().flat_map(move |tables| tables.stale.marked(stage, first));
        let reach = marks.iter().map(|tables| tables.stale.reach).fold(effect.reach, Reach::max);
        let is_listed = has_histories && reach == Reach::Listed;

        // For each of the first layers, the dirty rows beside those that are marked.
        let mut dirty = Vec::from_iter(is_listed.then(|| self.first_dirty(effect)).transpose()?);
        let all_dirty = |dirty: &[HashSet<u32>]| {
            let marked = marked(first + dirty.len() - 1).flat_map(NodeBits::iter);
            Vec::from_iter(dirty[dirty.len() - 1].iter().copied().chain(marked))
        };
        let mut needed = match wanted {
            Wanted::Nodes(nodes) => nodes.to_vec(),
            Wanted::All if is_listed => {
                while first + dirty.len() <= last {
                    self.work.spend(marked(first + dirty.len() - 1).map(NodeBits::len).sum())?;
                    dirty.push(self.with_targets(all_dirty(&dirty))?);
                }
                all_dirty(&dirty)
            }
            Wanted::All => (0..self.graph.count() as u32).collect(),
        };

        let mut plan =
            Plan { layers: Vec::new(), corrected: Vec::new(), inputs: Vec::new(), bytes: 0 };
        for stage in (first..=last).rev() {
            let is_short =
                |dirty: &[_]| marked(first + dirty.len() - 1).all(|bits| bits.len() <= MOST_LISTED);
            while is_listed && first + dirty.len() <= stage && is_short(&dirty) {
                let known = all_dirty(&dirty);
                if self.cost(known.iter().copied()) > self.cost(needed.iter().copied()) {
                    break;
                }
                dirty.push(self.with_targets(known)?);
            }
            if let Some(dirty) = dirty.get(stage - first) {
                needed.retain(|&node| {
                    dirty.contains(&node) || marked(stage).any(|bits| bits.contains(node))
                });
            }
            self.work.spend(ROW_WORK * needed.len())?;
            plan.bytes += needed.len() * self.served.shape.row_bytes[stage];
            if let Some(correcting) = correcting.filter(|_| stage == first && is_listed) {
                let own = marks.is_none().then(|| self.served.tables());
                let stale =
                    &marks.as_deref().or(own.as_deref()).expect("it is one of the two").stale;
                let is_fresh =
                    |node: u32| !stale.marked(first, first).any(|bits| bits.contains(node));
                plan.corrected = needed
                    .extract_if(.., |node| correcting.suits(*node) && is_fresh(*node))
                    .collect();
            }
            let pieces = self.pieces(&mut needed)?;
            plan.bytes += pieces.iter().map(|piece| 8 * piece.edges.columns.len()).sum::<usize>();
            if stage > first || !is_listed {
                let sources = pieces.iter().flat_map(|piece| &piece.edges.columns);
                needed = Vec::from_iter(HashSet::from_iter(sources.chain(&needed).copied()));
            }
            plan.layers.insert(0, pieces);
        }
        if !is_listed {
            self.work.spend(ROW_WORK * needed.len())?;
            plan.bytes += needed.len() * self.served.shape.input_bytes;
            plan.inputs = needed;
        }
        Ok(plan)
    }

    /// Sorts the `nodes`, and finds their edges.
    pub fn pieces(&self, nodes: &mut Vec<u32>) -> Result<Vec<Piece>> {
        self.served.shape.sort(nodes);
        nodes.dedup();
        let piece = |nodes: &[u32]| {
            Ok(Piece { edges: self.graph.adjacency_rows(nodes, self.work)?, nodes: nodes.into() })
        };
        batches(self.graph, nodes).map(piece).collect()
    }

    pub fn run(&mut self, plan: Plan, correcting: Option<&Correcting>) -> Result<()> {
        self.make_features(&plan.inputs)?;
        correcting
            .iter()
            .try_for_each(|correcting| correcting.run(plan.corrected.clone(), self))?;
        for (stage, pieces) in (self.served.shape.first..).zip(plan.layers) {
            self.run_layer(stage, &pieces)?;
            stage
                .checked_sub(1)
                .into_iter()
                .for_each(|before| self.rows.remove(Item::History(before)));
        }
        Ok(())
    }

    pub fn run_layer(&mut self, stage: usize, pieces: &[Piece]) -> Result<()> {
        for piece in pieces {
            let type_of = &|node| self.graph.type_of(node);
            let rows = self
                .served
                .on_device(|tables| tables.frozen.run(stage, piece, &self.rows, type_of))?;
            self.rows.extend(rows);
        }
        Ok(())
    }

    /// The outputs of `nodes`, as computed or else as stored.
    pub fn outputs(&self, nodes: &[u32]) -> Result<Vec<f32>> {
        self.served.on_device(|tables| tables.frozen.read(Item::Output, nodes, &self.rows))
    }
}
