//! The graph as it is cut, renumbered and placed, with each node's inputs. Training never changes it.

use std::ops::Range;
use std::sync::Arc;

use halograph_graph::{
    Adjacency, Csr, Dataset, FeatureRows, FileGraph, Graph, InputKind, Labels, MemoryBudget,
    Partition, Typing,
};
use halograph_tensor::{Device, Disk, Matrix, MemoryKind, Ranks};

use super::edges::Edges;
use super::inputs::InputTables;
use super::share::{Share, first_part};
use super::storage::{Item, StoragePlan, Tier};
use super::tables::TableAllocator;
use crate::base::{Result, machine};

/// The most that is held for a node while the inputs are laid out.
const NODE_BYTES: u64 = 48;

/// How a graph is cut. With the data and the settings, it decides every bit of a run.
#[derive(Clone)]
pub(crate) struct Batches {
    pub partition: Partition,
    pub batch_size: usize,
}

/// Where an engine computes, and stores what.
pub(crate) struct Resources<'a> {
    pub device: &'a Device,
    /// The CPU, which is `device` unless that is a GPU.
    pub host: &'a Device,
    /// For laying out the graph, and for scratch files.
    pub budget: &'a MemoryBudget,
    pub storage: StoragePlan,
    pub ranks: Ranks,
}

pub(super) struct PlacedGraph {
    /// The user's id of each node in here, and the other way round.
    pub original: Arc<[u32]>,
    pub renumbered: Vec<u32>,
    /// So many of the user's first nodes are predicted.
    pub predicted: usize,
    /// Where each part starts, and the last one ends.
    bounds: Vec<u32>,
    pub share: Share,
    /// [`Share::in_order`].
    pub in_order: Vec<Vec<u32>>,
    pub edges: Edges,
    pub inputs: InputTables,
    pub tables: TableAllocator,
}

impl PlacedGraph {
    /// The labels are what is left of `data`, whose other memory is free when this returns.
    pub fn new(
        mut data: Dataset,
        Batches { partition, batch_size }: Batches,
        resources: Resources,
        mut adjacency: Adjacency,
        typing: Option<Arc<Typing>>,
    ) -> Result<(Self, Labels)> {
        let Resources { device, host, budget, storage, ranks } = resources;
        let predicted = data.predicted_nodes();
        let parts = partition.parts();
        let original = Arc::<[u32]>::from(&partition.original[..]);
        let share = Share::new(parts, batch_size, &ranks);
        let in_order = share.in_order();
        let disk = storage.uses_files().then(|| Disk::new(&budget.scratch, host)).transpose()?;
        let first_node = |rank| partition.bounds[first_part(rank, parts, &ranks)];
        let bounds = (0..=ranks.count()).map(first_node).collect();
        let tables = TableAllocator { storage, ranks, bounds, device: device.clone(), disk };

        let layout = Layout {
            partition: &partition,
            original: &original,
            in_order: &in_order,
            tables: &tables,
        };
        // A database's values are the relations of its edges, and no weights.
        match (data.schema.types(), &typing) {
            (Some(_), None) => data.edges.drop_values(),
            (types, Some(_)) => adjacency.weighted = types.is_some(),
            (None, None) => {}
        }
        let edges = layout.edges(&mut data, adjacency, typing, budget)?;
        let taken = data.resident_bytes() as u64 + NODE_BYTES * original.len() as u64;
        let stored = [Tier::Device, Tier::Host].map(|tier| tables.storage.bytes_at(tier));
        let spare = (budget.bytes as u64).saturating_sub(taken + stored[0] + stored[1]);
        let inputs = InputTables::new(&data.inputs(), &tables, &original, spare / 2)?;
        let labels = { data }.labels;
        let bounds = { partition }.bounds;
        machine::release_unused_memory();

        let mut renumbered = vec![0; original.len()];
        original.iter().zip(0..).for_each(|(&user, ours)| renumbered[user as usize] = ours);
        Ok((
            Self {
                original,
                renumbered,
                predicted,
                bounds,
                share,
                in_order,
                edges,
                inputs,
                tables,
            },
            labels,
        ))
    }

    /// Computes the adjacency times the features, if the plan has a place for that.
    pub fn aggregate_features(&mut self) -> Result<()> {
        self.inputs.aggregate(&self.tables, &self.edges, &self.in_order)
    }

    pub fn nodes(&self) -> usize {
        self.original.len()
    }

    /// The nodes of each of these `parts`.
    pub fn nodes_of(&self, parts: &[u32]) -> impl Iterator<Item = Range<u32>> {
        parts.iter().map(|&part| self.bounds[part as usize]..self.bounds[part as usize + 1])
    }

    pub fn device(&self) -> &Device {
        &self.tables.device
    }

    pub fn ranks(&self) -> &Ranks {
        &self.tables.ranks
    }

    pub fn partition(&self) -> Batches {
        let original = self.original.to_vec();
        let partition = Partition { original, bounds: self.bounds.clone(), notes: Vec::new() };
        Batches { partition, batch_size: self.share.batch_size }
    }

    /// The sum over all ranks of the one value in `total`.
    pub fn sum_over_ranks(&self, total: &Matrix) -> Result<f64> {
        Ok(self.ranks().totals([total.to_vec()?[0].into()])?[0])
    }
}

/// What the edges are laid out by.
struct Layout<'a> {
    partition: &'a Partition,
    original: &'a Arc<[u32]>,
    in_order: &'a [Vec<u32>],
    tables: &'a TableAllocator,
}

impl Layout<'_> {
    /// Takes the edges out of `data`. A sparse input is stored with them.
    fn edges(
        &self,
        data: &mut Dataset,
        adjacency: Adjacency,
        typing: Option<Arc<Typing>>,
        budget: &MemoryBudget,
    ) -> Result<Edges> {
        let Layout { partition, original, in_order, tables } = *self;
        let edges = std::mem::take(&mut data.edges);
        let sparse = data.inputs().into_iter().find(|input| input.shape.kind == InputKind::Sparse);
        let sparse = sparse.map(|input| input.rows);
        let bytes = budget.bytes.saturating_sub(data.resident_bytes());
        let budget = &MemoryBudget { bytes, ..budget.clone() };
        let own = tables.own();
        let memory = match tables.storage.of(Item::Graph) {
            Tier::Device => MemoryKind::Device,
            Tier::Host => MemoryKind::Host,
            Tier::File => {
                // A batch's own rows then lie together.
                let sparse = sparse.map(|rows| rows.reordered(original, budget)).transpose()?;
                let graph = FileGraph::new(edges, partition, own.clone(), adjacency, budget)?;
                return Ok(Edges::in_files(
                    graph,
                    (sparse, typing),
                    (original.clone(), own.len()),
                    &tables.device,
                ));
            }
        };
        let graph = Graph::new(edges, data.symmetric, partition, own.clone(), adjacency, budget)?;
        let sparse = sparse.map(|rows| self.rows_in_reach(rows, &graph)).transpose()?;
        Edges::resident(
            graph,
            (sparse, typing),
            (original, own.len()),
            in_order,
            &tables.device,
            memory,
        )
    }

    /// The `rows` of this rank's nodes and of their halo, by the engine's ids. All others are empty.
    fn rows_in_reach(&self, rows: &FeatureRows, graph: &Graph) -> Result<Csr> {
        let mut reached = graph.batches.batch(&self.in_order.concat()).nodes;
        reached.sort_unstable();
        let users = Vec::from_iter(reached.iter().map(|&id| self.original[id as usize]));
        Ok(rows.gather_sparse(&users)?.spread(&reached, self.original.len()))
    }
}
