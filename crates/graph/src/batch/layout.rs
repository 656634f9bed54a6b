//! From a data set's edges to the rows that models multiply by, in memory and in files alike.

use std::ops::Range;

use crate::base::Result;
use crate::matrix::{Band, Csr, SparseRows, sort_row};

/// What is done to the edges: always on the whole graph, never on a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adjacency {
    /// Give a self-loop of weight 1 to each node that has none.
    pub self_loops: bool,
    /// Then take D^-1/2 A D^-1/2, with D the weighted in-degree, and 0 where that is 0.
    pub norm: bool,
    /// Whether the model reads the values. If not, there are none.
    pub weighted: bool,
}

impl Adjacency {
    /// Whether the rows are normalised.
    pub fn is_scaled(self) -> bool {
        self.weighted && self.norm
    }

    fn adds_loop(self, band: Band, row: usize) -> bool {
        self.self_loops && !band.has_loop(row)
    }

    /// D^-1/2 of a node, from its `row` as it was given.
    pub(crate) fn scale(self, band: Band, row: usize) -> f64 {
        let span = band.span(row);
        let given = band.values.map_or(span.len() as f64, |weights| {
            weights[span].iter().copied().map(f64::from).sum()
        });
        self.scale_of(given, !self.adds_loop(band, row))
    }

    /// The same from the sum of its given weights.
    pub(crate) fn scale_of(self, given: f64, has_loop: bool) -> f64 {
        let degree = given + f64::from(self.self_loops && !has_loop);
        if degree > 0.0 { degree.sqrt().recip() } else { 0.0 }
    }

    /// The same for a `node` whose given row has these `entries`.
    pub(crate) fn scale_of_row(
        self,
        node: u32,
        mut entries: impl Iterator<Item = (u32, f32)> + Clone,
    ) -> f64 {
        self.scale_of(
            entries.clone().map(|entry| f64::from(entry.1)).sum(),
            entries.any(|entry| entry.0 == node),
        )
    }

    /// The rows that a model multiplies by, from those that are `given` for a few `nodes`. If they are
    /// normalised, `scales` has that of each entry's source.
    pub(crate) fn finish(self, nodes: &[u32], given: Csr, scales: &[f32]) -> Csr {
        if !self.self_loops && !self.is_scaled() {
            return given;
        }
        let mut rows = Csr::reserved(
            given.columns.len() + nodes.len(),
            self.is_scaled() || given.values.is_some(),
        );
        for (row, &node) in nodes.iter().enumerate() {
            let adds_loop = self.self_loops && !given.row(row).contains(&node);
            if self.is_scaled() {
                let own = self.scale_of_row(node, given.entries_of(row)) as f32;
                let entries = given.entries_of(row).zip(&scales[given.span(row)]);
                let entries =
                    entries.map(|((source, weight), scale)| (source, weight * (own * scale)));
                rows.push_row(entries.chain(adds_loop.then_some((node, own * own))));
            } else {
                rows.push_row(given.entries_of(row).chain(adds_loop.then_some((node, 1.0))));
            }
        }
        rows
    }
}

/// What must be known of every node before any row can be finished.
pub(crate) struct Layout {
    pub new_id: Vec<u32>,
    /// The new ids whose rows are kept. All others are empty.
    kept: Range<u32>,
    /// Of the finished rows.
    pub offsets: Vec<u64>,
    /// Whether the given weights are read.
    pub weights: bool,
    /// D^-1/2 by new id, if the rows are normalised.
    scales: Option<Vec<f64>>,
}

impl Layout {
    pub fn new(
        edges: &SparseRows,
        original: &[u32],
        kept: Range<u32>,
        adjacency: Adjacency,
    ) -> Result<Layout> {
        let nodes = edges.rows();
        assert_eq!(original.len(), nodes, "the partition is of another graph");
        let mut new_id = vec![0; nodes];
        original.iter().zip(0..).for_each(|(&old, new)| new_id[old as usize] = new);
        let mut offsets = vec![0; nodes + 1];
        let mut scales = adjacency.is_scaled().then(|| vec![0.0; nodes]);
        edges.scan(|band| {
            for old in band.rows() {
                let new = new_id[old] as usize;
                if kept.contains(&new_id[old]) {
                    offsets[new + 1] =
                        band.span(old).len() as u64 + u64::from(adjacency.adds_loop(band, old));
                }
                scales.iter_mut().for_each(|scales| scales[new] = adjacency.scale(band, old));
            }
            Ok(())
        })?;
        (0..nodes).for_each(|row| offsets[row + 1] += offsets[row]);
        Ok(Layout {
            new_id,
            kept,
            offsets,
            weights: adjacency.weighted && edges.has_values(),
            scales,
        })
    }

    /// Whether finished rows have values.
    pub fn has_values(&self) -> bool {
        self.weights || self.scales.is_some()
    }

    pub fn span(&self, new: usize) -> Range<u64> {
        self.offsets[new]..self.offsets[new + 1]
    }

    /// Visits each kept row in the user's order: its new id, and its columns and weights, both in two
    /// pieces. The second is the added self-loop, or empty. Columns are still the user's ids.
    pub fn scan(
        &self,
        edges: &SparseRows,
        mut visit: impl FnMut(usize, [&[u32]; 2], [&[f32]; 2]) -> Result<()>,
    ) -> Result<()> {
        edges.scan(|band| {
            band.rows().filter(|&old| self.kept.contains(&self.new_id[old])).try_for_each(|old| {
                let new = self.new_id[old] as usize;
                let span = band.span(old);
                let added = (self.offsets[new + 1] - self.offsets[new]) as usize - span.len();
                let weights = band.values.map_or(&[][..], |weights| &weights[span]);
                visit(new, [band.row(old), &[old as u32][..added]], [weights, &[1.0][..added]])
            })
        })
    }

    /// Renumbers, sorts and normalises the rows from `first` on, which `band` holds as
    /// [`Layout::scan`] gave them. Without weights, its values are only room for the result.
    pub fn finish(&self, first: usize, band: &mut Csr) {
        band.update_rows(|row, columns, values| {
            columns.iter_mut().for_each(|column| *column = self.new_id[*column as usize]);
            sort_row(columns, if self.weights { values } else { &mut [] });
            let Some(scales) = &self.scales else { return };
            for (value, &column) in values.iter_mut().zip(&*columns) {
                let weight = if self.weights { f64::from(*value) } else { 1.0 };
                // The scales meet first, so that a symmetric matrix stays symmetric to the bit.
                *value = (weight * (scales[first + row] * scales[column as usize])) as f32;
            }
        });
    }
}
