//! METIS on the whole graph, in memory.

use std::borrow::Cow;

use super::{Partition, metis};
use crate::base::Result;
use crate::dataset::{Dataset, with_reverses};
use crate::matrix::Csr;

/// The most entries that METIS would get.
pub(super) fn entries(data: &Dataset) -> u64 {
    data.edge_count() * if data.symmetric { 1 } else { 2 }
}

/// The most that [`partition`] holds beside `data`.
pub(super) fn bytes(data: &Dataset, parts: usize) -> u64 {
    let nodes = data.nodes() as u64;
    let entries = entries(data);
    let read = if data.edges.in_memory().is_some() { 0 } else { data.edges.bytes() + 8 * nodes };
    let copy = if suits_metis(data) { 0 } else { 8 * data.edge_count() + 24 * nodes };
    let order = 20 * nodes;
    read + copy + order + if parts > 1 { metis::bytes(nodes, entries) } else { 0 }
}

/// METIS crashes on one-way edges and on self-loops.
fn suits_metis(data: &Dataset) -> bool {
    data.symmetric && data.edge_count() == data.edges.entries()
}

pub(super) fn partition(data: &Dataset, parts: usize) -> Result<Partition> {
    let nodes = data.nodes();
    let mut graph = match data.edges.in_memory() {
        Some(edges) => Cow::Borrowed(edges),
        None => Cow::Owned(data.edges.gather(&Vec::from_iter(0..nodes as u32))?),
    };
    if !suits_metis(data) {
        let entries = graph.entries().filter(|(row, column, _)| row != column);
        graph = Cow::Owned(with_reverses(entries, nodes, false));
    }
    Ok(match metis::part_of_each_node(&graph, parts)? {
        Some(part_of) => Partition::by_part(breadth_first(&graph, &part_of), &part_of),
        None => Partition::even(breadth_first(&graph, &vec![0; nodes]), parts),
    })
}

/// All nodes, part by part, and breadth first inside a part, which puts neighbours close in memory.
fn breadth_first(graph: &Csr, part_of: &[u32]) -> Vec<u32> {
    const VISITED: u32 = u32::MAX;
    let mut roots: Vec<u32> = (0..graph.rows() as u32).collect();
    roots.sort_by_key(|&node| part_of[node as usize]);
    let mut state = part_of.to_vec();
    // The order is its own queue: the nodes from `next` on are still to be expanded.
    let mut order = Vec::with_capacity(roots.len());
    let mut next = 0;
    for root in roots {
        let part = std::mem::replace(&mut state[root as usize], VISITED);
        if part != VISITED {
            order.push(root);
        }
        while let Some(&node) = order.get(next) {
            next += 1;
            for &neighbour in graph.row(node as usize) {
                if state[neighbour as usize] == part {
                    state[neighbour as usize] = VISITED;
                    order.push(neighbour);
                }
            }
        }
    }
    order
}
