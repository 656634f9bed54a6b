//! Turns the entries of a few rows of a sparse matrix into lists of rows of `x` and their weights.
//!
//! Rows are short, so each loop here runs over the entries of many at once.

use std::ops::Range;

use crate::storage::View;
use crate::storage::backend::{EntryMask, SparseProduct};
use crate::storage::cpu::paged;

/// The rows in a tile: few, because their lengths differ widely.
pub(super) const ROWS: usize = 128;
/// How many terms ahead of a sum their rows are requested from memory.
pub(super) const AHEAD: usize = 12;
/// The terms whose rows are touched at one time, while any matrix is paged.
pub(super) const PAGED_TERMS: usize = 64;
/// Entries are sifted once there are so many, as few of them may be terms.
const UNSIFTED: usize = 2048;

/// The terms of one tile. Row `i` has those in `ends[i]..ends[i + 1]`.
#[derive(Default)]
pub(super) struct Terms {
    /// Rows of `x`. [`AHEAD`] more follow the last.
    pub sources: Vec<u32>,
    pub weights: Vec<f32>,
    pub ends: Vec<usize>,
    /// Of the entries that are being sifted: what dropout knows their rows and columns by, and for
    /// each 64 a bit for those that count, with the number that count before them.
    names: [Vec<u32>; 2],
    counted: Vec<(u64, usize)>,
}

impl Terms {
    /// Lists the terms of `rows` output rows from `first`.
    #[inline(always)]
    pub fn list(&mut self, product: &SparseProduct, first: usize, rows: usize) {
        paged::touched(8 * rows * product.x.cols);
        let offsets = product.matrix.offsets.view().host();
        let ids = product.rows.map(View::host);
        let id = |i: usize| ids.map_or(first + i, |ids| ids[first + i] as usize);
        self.sources.clear();
        self.weights.clear();
        self.ends.clear();
        self.ends.push(0);
        let (mut sifted, mut run) = (0, 0);
        for i in 0..rows {
            let end = self.ends[i] + (offsets[id(i) + 1] - offsets[id(i)]) as usize;
            self.ends.push(end);
            let is_due = i + 1 == rows || end - self.ends[sifted] >= UNSIFTED;
            if is_due || id(i + 1) != id(i) + 1 {
                self.append(product, offsets[id(run)] as usize..offsets[id(i) + 1] as usize);
                run = i + 1;
            }
            if is_due {
                if let Some(mask) = product.mask {
                    self.mask(mask, sifted, (sifted..=i).map(id));
                }
                self.sift(product, sifted);
                sifted = i + 1;
            }
        }
        self.sources.extend([0; AHEAD]);
    }

    /// The places of the terms of row `i`.
    #[inline(always)]
    pub fn row(&self, i: usize) -> Range<usize> {
        self.ends[i]..self.ends[i + 1]
    }

    /// The terms of row `i`, each of which touches `cols` values.
    #[inline(always)]
    pub fn of(&self, i: usize, cols: usize) -> impl Iterator<Item = (u32, f32)> {
        let sources = self.sources[self.row(i)].chunks(PAGED_TERMS).flat_map(move |sources| {
            paged::touched_rows(sources.iter().copied(), cols);
            sources
        });
        sources.copied().zip(self.weights[self.row(i)].iter().copied())
    }

    /// Multiplies each weight by the factor of its row of `x`.
    #[inline(always)]
    pub fn scale(&mut self, factors: &[f32]) {
        for (weight, &source) in self.weights.iter_mut().zip(&self.sources) {
            *weight *= factors[source as usize];
        }
    }

    #[inline(always)]
    fn append(&mut self, product: &SparseProduct, entries: Range<usize>) {
        let matrix = product.matrix;
        self.sources.extend_from_slice(&matrix.columns.view().host()[entries.clone()]);
        match matrix.values.as_ref().filter(|_| product.weighted) {
            Some(values) => self.weights.extend_from_slice(&values.view().host()[entries]),
            None => self.weights.resize(self.sources.len(), 1.0),
        }
    }

    /// Dropout on the entries of the rows from `first`, which are the rows `ids` of the matrix.
    #[inline(always)]
    fn mask(&mut self, mask: EntryMask, first: usize, ids: impl Iterator<Item = usize>) {
        let EntryMask { dropout, transposed, edges, .. } = mask;
        let original = mask.original.host();
        let [of_rows, of_columns] = &mut self.names;
        let start = self.ends[first];
        of_rows.clear();
        for (id, end) in ids.zip(&self.ends[first + 1..]) {
            of_rows
                .resize(end - start, if edges || !transposed { original[id] } else { id as u32 });
        }
        let mut columns = &self.sources[start..];
        if edges || transposed {
            of_columns.resize(columns.len(), 0);
            for (name, &node) in of_columns.iter_mut().zip(columns) {
                *name = original[node as usize];
            }
            columns = of_columns;
        }
        let (nodes, columns) =
            if transposed { (columns, &of_rows[..]) } else { (&of_rows[..], columns) };
        for ((weight, &node), &column) in self.weights[start..].iter_mut().zip(nodes).zip(columns) {
            *weight *= dropout.factor(dropout.row(node), column);
        }
    }

    /// Turns the entries of the rows from `first` into terms. Those that are dropped or outside the
    /// batch come at random, so they are found first, without a branch.
    #[inline(always)]
    fn sift(&mut self, product: &SparseProduct, first: usize) {
        let start = self.ends[first];
        let positions = product.positions.map(View::host);
        let sources = &mut self.sources[start..];
        let weights = &mut self.weights[start..];
        if let Some(positions) = positions {
            for source in sources.iter_mut() {
                *source = positions[*source as usize];
            }
        }
        let rows = product.x.rows as u32;
        let keeps_zeros = product.mask.is_none();
        let mut kept = 0;
        self.counted.clear();
        for (sources, weights) in sources.chunks(64).zip(weights.chunks(64)) {
            let mut bits = 0;
            for (bit, (&source, &weight)) in sources.iter().zip(weights).enumerate() {
                bits |= u64::from((source < rows) & ((weight != 0.0) | keeps_zeros))
                    .wrapping_shl(bit as u32);
            }
            self.counted.push((bits, kept));
            kept += bits.count_ones() as usize;
        }
        if kept == sources.len() {
            return;
        }
        for (word, &(mut bits, before)) in self.counted.iter().enumerate() {
            for term in before..before + bits.count_ones() as usize {
                let entry = 64 * word + bits.trailing_zeros() as usize;
                sources[term] = sources[entry];
                weights[term] = weights[entry];
                bits = bits & (bits - 1);
            }
        }
        self.counted.push((0, kept));
        for end in &mut self.ends[first..] {
            let (bits, before) = self.counted[(*end - start) / 64];
            let bit = (*end - start) % 64;
            *end = start + before + (bits & !(u64::MAX << bit)).count_ones() as usize;
        }
        self.sources.truncate(start + kept);
        self.weights.truncate(start + kept);
    }
}
