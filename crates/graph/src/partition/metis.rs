//! The call to METIS (Karypis and Kumar 1998), kept away from the inputs that it mishandles.

use std::sync::{Mutex, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use metis::option::{NCuts, Seed, UFactor};

use crate::base::{Error, Result};
use crate::matrix::Csr;

/// With fewer nodes in a part, a bisection may run out of nodes, and METIS then prints to standard output.
const MIN_PART: usize = 4;
/// With fewer nodes in a part, k-way refinement empties parts; recursive bisection does not.
const MIN_KWAY_PART: usize = 64;

/// METIS keeps its random state in a global, so two calls at once would not repeat.
static TURN: Mutex<()> = Mutex::new(());

/// Partitions a symmetric graph without self-loops. `None` where there is too little for METIS to decide.
pub(super) fn part_of_each_node(graph: &Csr, parts: usize) -> Result<Option<Vec<u32>>> {
    let nodes = graph.rows();
    if parts == 1 || graph.columns.is_empty() || nodes / parts < MIN_PART {
        return Ok(None);
    }
    let offsets: Vec<u32> = graph.offsets.iter().map(|&offset| offset as u32).collect();
    solve(problem(&offsets, &graph.columns, parts)?, nodes, parts).map(Some)
}

/// The same for a graph with `weights` on its edges and `sizes` on its nodes, none of which is
/// more than a quarter of a part.
pub(super) fn part_of_each_cluster(
    offsets: &[u32],
    columns: &[u32],
    weights: &[u32],
    sizes: &[u32],
    parts: usize,
) -> Result<Vec<u32>> {
    let total: u64 = sizes.iter().map(|&size| u64::from(size)).sum();
    if parts == 1 || columns.is_empty() {
        let mut before = 0;
        let part = |&size: &u32| {
            before += u64::from(size);
            ((before - 1) * parts as u64 / total) as u32
        };
        return Ok(sizes.iter().map(part).collect());
    }
    // METIS sums the sizes in 32 bits.
    let unit = total.div_ceil(1 << 29) as u32;
    let sizes: Vec<u32> = sizes.iter().map(|size| size.div_ceil(unit)).collect();
    // Moving single nodes cannot mend a poor cut of the clusters, so take the best of several.
    let mut problem = problem(offsets, columns, parts)?.set_option(NCuts(4));
    // The default of recursive bisection, 0.1%, splits groups to even out whole clusters.
    if sizes.len() / parts < MIN_KWAY_PART {
        problem = problem.set_option(UFactor(20));
    }
    solve(problem.set_vwgt(cast_slice(&sizes)).set_adjwgt(cast_slice(weights)), sizes.len(), parts)
}

fn problem<'a>(offsets: &'a [u32], columns: &'a [u32], parts: usize) -> Result<metis::Graph<'a>> {
    metis::Graph::new(1, parts as i32, cast_slice(offsets), cast_slice(columns))
        .map_err(|error| Error::Metis { cause: error.to_string() })
}

fn solve(problem: metis::Graph, nodes: usize, parts: usize) -> Result<Vec<u32>> {
    let problem = problem.set_option(Seed(0));
    let mut part_of = vec![0; nodes];
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let cut = if nodes / parts < MIN_KWAY_PART {
        problem.part_recursive(cast_slice_mut(&mut part_of))
    } else {
        problem.part_kway(cast_slice_mut(&mut part_of))
    };
    cut.map_err(|error| Error::Metis { cause: error.to_string() })?;
    Ok(part_of)
}

/// A bound on the resident memory that METIS takes beside the graph.
///
/// It keeps every coarser graph, at 8 bytes an entry. Each has about half the nodes of the last,
/// but a graph without structure keeps its entries until it is dense, at √entries nodes.
pub(super) fn bytes(nodes: u64, entries: u64) -> u64 {
    let levels = (nodes / entries.max(1).isqrt()).max(1).ilog2() + 4;
    (1 << 20) + 160 * nodes + 8 * u64::from(levels) * entries
}

/// Why 32-bit indices are too few, if they are.
pub(super) fn beyond_reach(nodes: usize, entries: u64) -> Option<String> {
    let counts = [("nodes", nodes as u64), ("directed edges", entries)];
    let (what, count) = counts.into_iter().find(|&(_, count)| count >= i32::MAX as u64)?;
    Some(format!("METIS reaches only {} {what}, and this graph has {count}", i32::MAX - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_past_32_bit_indices_is_beyond_reach() {
        assert_eq!(beyond_reach(1 << 30, 1 << 30), None);
        assert!(beyond_reach(1 << 31, 2).unwrap().contains("nodes"));
        assert!(beyond_reach(2, 1 << 32).unwrap().contains("edges, and this graph has 4294967296"));
    }
}
