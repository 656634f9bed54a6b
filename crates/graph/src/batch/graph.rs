//! The adjacency in memory, renumbered so that each part is a range.

use std::ops::Range;

use super::batcher::Batcher;
use super::layout::{Adjacency, Layout};
use crate::base::{MemoryBudget, Progress, Result};
use crate::matrix::{Csr, SparseRows};
use crate::partition::Partition;

/// The adjacency that models multiply by, in the new node ids.
#[derive(Clone, Debug)]
pub struct Graph {
    /// A row is a target, and its columns are the sources.
    pub adjacency: Csr,
    /// The adjacency's transpose; `None` where the two are equal.
    pub transposed: Option<Csr>,
    /// The parts and their halos.
    pub batches: Batcher,
}

impl Graph {
    /// Takes a [`Dataset`](crate::Dataset)'s edges by value, to free them. Where `budget` cannot
    /// hold them beside the result, they pass through scratch files. Only the rows of the new ids in
    /// `kept` have entries.
    pub fn new(
        mut edges: SparseRows,
        symmetric: bool,
        partition: &Partition,
        kept: Range<u32>,
        adjacency: Adjacency,
        budget: &MemoryBudget,
    ) -> Result<Graph> {
        let nodes = edges.rows();
        let symmetric = symmetric && kept.len() == nodes;
        // The copy with its self-loops, and the partition and the layout.
        let beside = edges.bytes() as usize + 32 * nodes;
        let spills = edges.in_memory().is_some() && edges.resident_bytes() + beside > budget.bytes;
        let _step = Progress::step("laying out the edges", 3 + u64::from(spills));
        if spills {
            edges = edges.to_files(budget)?;
        }
        let mut layout = Layout::new(&edges, &partition.original, kept, adjacency)?;
        let entries = layout.offsets[nodes] as usize;
        let mut columns = vec![0; entries];
        let mut values = layout.weights.then(|| vec![0.0; entries]);
        layout.scan(&edges, |new, sources, weights| {
            let at = layout.offsets[new] as usize;
            place(sources, &mut columns[at..]);
            values.iter_mut().for_each(|values| place(weights, &mut values[at..]));
            Ok(())
        })?;
        drop(edges);
        let values = values.or_else(|| layout.has_values().then(|| vec![0.0; entries]));
        let offsets = std::mem::take(&mut layout.offsets);
        let mut matrix = Csr { offsets, columns, values, width: nodes };
        layout.finish(0, &mut matrix);
        drop(layout);
        Ok(Graph {
            transposed: (!symmetric).then(|| matrix.transposed()),
            batches: Batcher::new(&matrix, partition.bounds.clone()),
            adjacency: matrix,
        })
    }
}

fn place<T: Copy>([given, added]: [&[T]; 2], to: &mut [T]) {
    to[..given.len()].copy_from_slice(given);
    to[given.len()..][..added.len()].copy_from_slice(added);
}
