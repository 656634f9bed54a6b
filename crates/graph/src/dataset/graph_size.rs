//! A graph's sizes before it is read, and the memory and disk that follow from them.

use std::path::PathBuf;

use super::clean::Cleaning;
use crate::base::MemoryBudget;
use crate::matrix::SPARSE_WIDTH;

/// A band and the buffers beside it, at their largest.
const BUFFERS: u64 = 32 << 20;
/// The buffers of a reader.
const READER: u64 = 1 << 20;

/// The sizes of one graph, known without reading it.
#[derive(Clone, Debug, Default)]
pub struct GraphSize {
    /// The number of nodes.
    pub nodes: usize,
    /// At least the entries after cleaning, without added self-loops.
    pub entries: u64,
    /// Whether the edges have weights.
    pub weighted: bool,
    /// Features of a node.
    pub features: usize,
    /// At least the size of the features in memory, unless scaling makes sparse ones dense.
    pub feature_bytes: u64,
    /// At least the size of the summary of each node's edges, with what it is made of.
    pub summary_bytes: u64,
    /// Whether the data has no features, so that they are made from the edges.
    pub made_features: bool,
    /// [`Sequences::shape`](crate::Sequences::shape), or zeros.
    pub sequence_shape: [usize; 2],
    /// Values of `y` for each node; 0 where these are known to be classes, or absent.
    pub label_values: usize,
    /// In a database, the nodes of the type that is predicted.
    pub predicted_nodes: Option<usize>,
    /// The number of given splits.
    pub splits: usize,
    /// The most edges of one node, in and out together, if that is known.
    pub(crate) largest_degree: Option<u64>,
    pub(crate) origin: Origin,
    /// Of the graphs that share a budget with this one: their least bytes, and their sizes.
    pub(crate) others: (u64, u64),
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Origin {
    /// Already cleaned.
    #[default]
    Imported,
    /// A small format, which is always read into memory, and takes this much to parse.
    Parsed(u64),
    Arrays {
        path: PathBuf,
        edges: u64,
        cleaning: Cleaning,
        column_major: bool,
    },
}

impl GraphSize {
    /// The smallest [`MemoryBudget`] in which reading this graph and [`FileGraph::new`](crate::FileGraph::new)
    /// surely stay. The graphs of inductive data need the sum.
    pub fn least_bytes(&self) -> usize {
        let in_files = match self.origin {
            Origin::Parsed(_) => u64::MAX,
            _ => self.node_bytes().saturating_add(self.working_bytes() + BUFFERS),
        };
        in_files.min(self.comfortable_bytes()) as usize
    }

    /// The most disk that importing takes. It is 0 if the graph fits in memory.
    pub(crate) fn import_bytes(&self, budget: &MemoryBudget) -> u64 {
        let Origin::Arrays { edges, column_major, .. } = &self.origin else { return 0 };
        if self.fits(&self.share_of(budget)) {
            return 0;
        }
        // An edge in the list or in a bucket has a row too. A bucket outlives what fills it.
        let entry = self.entry_bytes();
        let listed = self.entry_bytes() + 4;
        let sorting = (2 * edges * listed).max(self.entries * (listed + entry));
        let features = self.row_bytes() * if *column_major { 8 } else { 5 } / 4;
        sorting.max(self.entries * entry + features) + self.node_bytes() + READER
    }

    /// Whether the graph is kept in memory.
    pub(crate) fn fits(&self, budget: &MemoryBudget) -> bool {
        matches!(self.origin, Origin::Parsed(_)) || self.comfortable_bytes() <= budget.bytes as u64
    }

    /// Tells each of the graphs that share a budget about the others.
    pub(crate) fn join(graph_sizes: &mut [GraphSize]) {
        let own = |graph_size: &GraphSize| {
            (graph_size.least_bytes() as u64, graph_size.comfortable_bytes())
        };
        let all =
            graph_sizes.iter().map(own).fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1));
        for graph_size in graph_sizes {
            let (least, size) = own(graph_size);
            graph_size.others = (all.0 - least, all.1 - size);
        }
    }

    /// This graph's least bytes, and its share of the rest by size.
    pub(crate) fn share_of(&self, budget: &MemoryBudget) -> MemoryBudget {
        let least = (self.least_bytes() as u64).min(budget.bytes as u64);
        let rest = (budget.bytes as u64 - least).saturating_sub(self.others.0);
        let size = u128::from(self.comfortable_bytes());
        let share = u128::from(rest) * size / (size + u128::from(self.others.1));
        MemoryBudget { bytes: least as usize + share as usize, ..budget.clone() }
    }

    /// The budget in which the graph can be cleaned and laid out in memory, and takes at most half.
    fn comfortable_bytes(&self) -> u64 {
        let resident = self.node_bytes() + self.entries * self.entry_bytes() + self.row_bytes();
        let (edges, parser) = match self.origin {
            Origin::Arrays { edges, .. } => (edges, 0),
            Origin::Parsed(bytes) => (self.entries, bytes),
            Origin::Imported => (self.entries.div_ceil(2), 0),
        };
        let cleaning = edges * if self.weighted { 48 } else { 16 };
        resident + resident.max(cleaning) + parser + self.working_bytes() + READER
    }

    /// Of the features, the summary of the edges, and the sequences.
    fn row_bytes(&self) -> u64 {
        self.feature_bytes + self.summary_bytes + 4 * self.nodes as u64 * self.sequence_values()
    }

    fn sequence_values(&self) -> u64 {
        self.sequence_shape.iter().product::<usize>() as u64
    }

    fn entry_bytes(&self) -> u64 {
        if self.weighted { 8 } else { 4 }
    }

    /// What a data set holds even in files: offsets, classes, values of y, splits, the lengths of
    /// sequences, and what sparse features keep for a row.
    fn node_bytes(&self) -> u64 {
        let sparse = if self.features >= SPARSE_WIDTH { 12 } else { 0 };
        let labels = 4 + 4 * self.label_values.max(1) as u64;
        let splits = 12 * (self.splits * self.predicted_nodes.unwrap_or(self.nodes)) as u64;
        self.nodes as u64 * (8 + labels + sparse + 4 * self.sequence_values().min(1)) + splits
    }

    /// What sorting or the layout adds beside its buffers, whichever is more.
    fn working_bytes(&self) -> u64 {
        let nodes = self.nodes as u64;
        // The layout: both maps of ids, offsets and scales, and a band's offsets and order.
        let arrays = 36 * nodes;
        // A band holds the longest row, or when sorting twice that, with a copy if it is weighted.
        let longest = self.largest_degree.map_or(nodes, |edges| nodes.min(edges + 1));
        let band = (2 * longest).min(self.entries + nodes) * if self.weighted { 16 } else { 6 };
        // A few rows of features, and each column's statistics.
        arrays + band + 64 * self.features as u64 + 32 * self.sequence_values()
    }
}
