//! A partitioner that only ever reads the edges in order, and holds a few words for each node.
//!
//! Label propagation joins the nodes into clusters, METIS cuts the graph of clusters, and more
//! passes move single nodes. Every limit follows from the number of nodes and none from the
//! [`MemoryBudget`], so the result is the same in any.

mod cluster;
mod coarse;
mod refine;
mod tally;
mod undirected;

use std::cmp::Reverse;

use self::cluster::cluster;
use self::coarse::Coarse;
use super::{Partition, metis};
use crate::base::{MemoryBudget, Random, RandomStream, Result};
use crate::dataset::Dataset;
use crate::matrix::SparseRows;

/// Enough for METIS to balance the parts with.
const CLUSTERS_IN_PART: usize = 16;
/// The rows of a cluster, which stand together, should fit in the processor's cache.
const MAX_CLUSTER: usize = 1024;
/// Smaller parts are cut from the order of larger ones.
const MIN_PART: usize = 8;

/// A symmetric graph that is read from its first row to its last.
trait Rows {
    fn nodes(&self) -> usize;

    /// How many of the user's nodes this one stands for.
    fn size(&self, node: usize) -> u32;

    /// Calls `visit(node, neighbours, weights)`. The weights are empty where all are 1.
    fn scan(&self, visit: impl FnMut(usize, &[u32], &[u32])) -> Result<()>;
}

impl Rows for SparseRows {
    fn nodes(&self) -> usize {
        self.rows()
    }

    fn size(&self, _: usize) -> u32 {
        1
    }

    fn scan(&self, mut visit: impl FnMut(usize, &[u32], &[u32])) -> Result<()> {
        SparseRows::scan(self, |band| {
            band.rows().for_each(|node| visit(node, band.row(node), &[]));
            Ok(())
        })
    }
}

/// The most that [`partition`] holds, unless it has room to spare.
pub(super) fn least_bytes(nodes: usize) -> usize {
    nodes.saturating_mul(48).saturating_add(20 << 20)
}

/// The most nodes, and undirected edges, in the graph of clusters that METIS gets.
fn coarse_limits(nodes: usize) -> (usize, usize) {
    (20_000 + nodes / 32, (100_000 + nodes / 8).min(1 << 26))
}

pub(super) fn partition(data: &Dataset, parts: usize, budget: &MemoryBudget) -> Result<Partition> {
    if data.symmetric {
        cut(&data.edges, parts)
    } else {
        let budget = MemoryBudget {
            bytes: budget.bytes.saturating_sub(data.resident_bytes()),
            ..budget.clone()
        };
        cut(&undirected::undirected(&data.edges, &budget)?, parts)
    }
}

fn cut(graph: &SparseRows, asked: usize) -> Result<Partition> {
    let nodes = graph.rows();
    let random = &mut Random::new(0, RandomStream::Partition, 0);
    let (max_clusters, max_edges) = coarse_limits(nodes);
    let parts = asked.min(nodes / MIN_PART).min(max_clusters / (2 * CLUSTERS_IN_PART)).max(1);
    // With the floor, `cluster` shrinks any graph of more than `max_clusters` nodes by a quarter.
    let cap = (nodes / parts / CLUSTERS_IN_PART).min(MAX_CLUSTER);
    let cap = cap.max((8 * nodes).div_ceil(max_clusters - 4)) as u32;

    let mut clusters = cluster(graph, cap, random)?;
    while clusters.sizes.len() > max_clusters {
        let edges = max_edges.max(nodes / 2).min(1 << 27);
        let joined = cluster(&Coarse::new(graph, &clusters, edges, random)?, cap, random)?;
        clusters.of_node.iter_mut().for_each(|of| *of = joined.of_node[*of as usize]);
        clusters.sizes = joined.sizes;
    }
    let coarse = Coarse::new(graph, &clusters, max_edges, random)?;
    let Coarse { offsets, columns, weights, sizes } = &coarse;
    let part_of_cluster = metis::part_of_each_cluster(offsets, columns, weights, sizes, parts)?;
    let ranks = coarse.ranks(&part_of_cluster);
    drop(coarse);

    let mut cluster_of = clusters.of_node;
    let mut part_of: Vec<u32> = cluster_of.iter().map(|&of| part_of_cluster[of as usize]).collect();
    refine::refine(graph, parts, &mut part_of, &mut cluster_of, random)?;

    // Other batches read the nodes of high degree most, and need fewer reads if those are together.
    let key = |(node, ends): (usize, &[u64])| {
        let rank = ranks[cluster_of[node] as usize];
        let degree = (ends[1] - ends[0]) as u32;
        (part_of[node], rank, Reverse(degree), node as u32)
    };
    let mut keys: Vec<_> = graph.offsets().windows(2).enumerate().map(key).collect();
    keys.sort_unstable();
    let original = keys.iter().map(|key| key.3).collect();
    Ok(if parts == asked {
        Partition::by_part(original, &part_of)
    } else {
        Partition::even(original, asked)
    })
}
