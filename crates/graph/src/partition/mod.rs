//! Cutting a graph into parts with few edges between them.

mod cache;
mod metis;

use std::borrow::Cow;
use std::path::Path;

use crate::clean::with_reverses;
use crate::{Csr, Dataset, Result};

/// A new order of the nodes, in which each part is a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The user's id of each new id.
    pub original: Vec<u32>,
    /// Part `p` is `bounds[p]..bounds[p + 1]`, and never empty.
    pub bounds: Vec<u32>,
    /// Each decision with its count, for printing.
    pub notes: Vec<String>,
}

impl Partition {
    /// Cuts `data` into at most `parts` parts, through the `cache` folder if there is one.
    ///
    /// The result depends on which edges exist, and not on their weights or on any seed.
    pub fn new(data: &Dataset, parts: usize, cache: Option<&Path>) -> Result<Partition> {
        let nodes = data.nodes();
        let mut notes = Vec::new();
        if parts > nodes {
            notes.push(format!(
                "{parts} parts are more than the {nodes} nodes, so each node is a part"
            ));
        }
        let parts = parts.clamp(1, nodes);
        let compute = || compute(data, parts);
        let mut partition = match cache {
            Some(folder) if parts > 1 => cache::load_or(folder, data, parts, compute)?,
            _ => compute()?,
        };
        if partition.parts() < parts {
            notes.push(format!(
                "left out {} of {parts} parts, which METIS left empty",
                parts - partition.parts()
            ));
        }
        partition.notes.extend(notes);
        Ok(partition)
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.bounds.len() - 1
    }
}

fn compute(data: &Dataset, parts: usize) -> Result<Partition> {
    let nodes = data.nodes();
    let edges = &data.edges.gather(&Vec::from_iter(0..nodes as u32))?;
    // METIS crashes on one-way edges and on self-loops.
    let graph = if data.symmetric && edges.loops() == 0 {
        Cow::Borrowed(edges)
    } else {
        let entries = edges.entries().filter(|(row, column, _)| row != column);
        Cow::Owned(with_reverses(entries, nodes, false))
    };
    let (original, bounds) = match metis::part_of_each_node(&graph, parts)? {
        Some(part_of) => {
            let original = breadth_first(&graph, &part_of);
            let mut bounds = vec![0];
            for part in original.chunk_by(|&a, &b| part_of[a as usize] == part_of[b as usize]) {
                bounds.push(bounds[bounds.len() - 1] + part.len() as u32);
            }
            (original, bounds)
        }
        None => {
            let bounds = (0..=parts).map(|part| (part * nodes / parts) as u32).collect();
            (breadth_first(&graph, &vec![0; nodes]), bounds)
        }
    };
    Ok(Partition { original, bounds, notes: Vec::new() })
}

/// All nodes, part by part, and breadth first inside a part, which puts neighbours close in memory.
fn breadth_first(graph: &Csr, part_of: &[i32]) -> Vec<u32> {
    const VISITED: i32 = -1;
    let mut roots: Vec<u32> = (0..graph.rows() as u32).collect();
    roots.sort_by_key(|&node| part_of[node as usize]);
    let mut state = part_of.to_vec();
    // The order is its own queue: the nodes from `next` on are still to be expanded.
    let (mut order, mut next) = (Vec::with_capacity(roots.len()), 0);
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
