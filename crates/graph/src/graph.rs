//! A data set renumbered so that each part is a range, with the adjacency that models multiply by.

use rayon::prelude::*;

use crate::csr::sort_row;
use crate::{Batcher, Csr, Features, Partition, SparseRows};

/// What is done to the edges: always on the whole graph, never on a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adjacency {
    /// Give a self-loop of weight 1 to each node that has none.
    pub self_loops: bool,
    /// Then take D^-1/2 A D^-1/2, with D the weighted in-degree, and 0 where that is 0.
    pub norm: bool,
}

/// Everything a model reads, in the new node ids.
#[derive(Clone, Debug)]
pub struct Graph {
    /// A row is a target, and its columns are the sources.
    pub adjacency: Csr,
    /// The adjacency's transpose; `None` where the two are equal.
    pub transposed: Option<Csr>,
    /// One row for each node.
    pub features: Features,
    /// The parts and their halos.
    pub batches: Batcher,
    /// The user's id of each node.
    pub original: Vec<u32>,
}

impl Graph {
    /// Takes the fields of a [`Dataset`](crate::Dataset) by value, to reuse or free their memory.
    pub fn new(
        edges: SparseRows,
        symmetric: bool,
        mut features: Features,
        partition: Partition,
        adjacency: Adjacency,
    ) -> Graph {
        let Partition { original, bounds, .. } = partition;
        assert_eq!(original.len(), edges.rows(), "the partition is of another graph");
        let (mut matrix, ()) = rayon::join(
            || {
                renumber(
                    edges.in_memory().expect("edges are in memory"),
                    &original,
                    adjacency.self_loops,
                )
            },
            || features.renumber(&original),
        );
        if adjacency.norm {
            normalize(&mut matrix);
        }
        Graph {
            transposed: (!symmetric).then(|| matrix.transposed()),
            batches: Batcher::new(&matrix, bounds),
            adjacency: matrix,
            features,
            original,
        }
    }
}

fn renumber(edges: &Csr, original: &[u32], self_loops: bool) -> Csr {
    let mut new_id = vec![0; original.len()];
    for (new, &old) in original.iter().enumerate() {
        new_id[old as usize] = new as u32;
    }
    let length =
        |old: usize| edges.span(old).len() + usize::from(self_loops && !edges.has_loop(old));
    let lengths: Vec<usize> = original.par_iter().map(|&old| length(old as usize)).collect();
    let mut matrix = Csr::with_lengths(lengths.into_iter(), edges.width, edges.values.is_some());
    matrix.update_rows(|row, columns, values| {
        let span = edges.span(original[row] as usize);
        for (column, &old) in columns.iter_mut().zip(&edges.columns[span.clone()]) {
            *column = new_id[old as usize];
        }
        // A place left over is for the self-loop.
        columns[span.len()..].fill(row as u32);
        if let Some(weights) = &edges.values {
            values[span.len()..].fill(1.0);
            values[..span.len()].copy_from_slice(&weights[span]);
        }
        sort_row(columns, values);
    });
    matrix
}

fn normalize(matrix: &mut Csr) {
    let scales: Vec<f64> = (0..matrix.rows())
        .into_par_iter()
        .map(|row| matrix.span(row).map(|at| f64::from(matrix.value(at))).sum())
        .map(|degree: f64| if degree > 0.0 { degree.sqrt().recip() } else { 0.0 })
        .collect();
    matrix.store_values();
    matrix.update_rows(|row, columns, values| {
        for (value, &column) in values.iter_mut().zip(&*columns) {
            // The scales meet first, so that a symmetric matrix stays symmetric to the bit.
            *value = (f64::from(*value) * (scales[row] * scales[column as usize])) as f32;
        }
    });
}
