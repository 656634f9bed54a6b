//! The one sparse format, for edges and for features.

use std::ops::Range;

use rayon::prelude::*;

use super::band::Band;

/// Rows in one parallel task.
const BAND: usize = 512;

/// A matrix of compressed sparse rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr {
    /// Row `r` has the entries `offsets[r]..offsets[r + 1]`.
    pub offsets: Vec<u64>,
    /// Each entry's column, ascending within a row.
    pub columns: Vec<u32>,
    /// Each entry's value; `None` where all are 1.
    pub values: Option<Vec<f32>>,
    /// The number of columns.
    pub width: usize,
}

impl Csr {
    /// The entries of dense rows that are not zero.
    pub fn from_dense(dense: &[f32], width: usize) -> Csr {
        let mut offsets = vec![0];
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for row in dense.chunks(width) {
            for (column, &value) in (0..).zip(row).filter(|(_, value)| **value != 0.0) {
                columns.push(column);
                values.push(value);
            }
            offsets.push(columns.len() as u64);
        }
        Csr { offsets, columns, values: Some(values), width }
    }

    /// The matrix of these `rows`, each with its columns and values.
    pub fn from_rows<R: IntoIterator<Item = (u32, f32)>>(
        rows: impl IntoIterator<Item = R>,
        width: usize,
    ) -> Csr {
        let mut matrix = Csr { width, ..Csr::reserved(0, true) };
        rows.into_iter().for_each(|row| matrix.push_row(row));
        matrix
    }

    /// Adds a last row. Its values count only if the matrix has any.
    pub(crate) fn push_row(&mut self, entries: impl IntoIterator<Item = (u32, f32)>) {
        for (column, value) in entries {
            self.columns.push(column);
            self.values.iter_mut().for_each(|values| values.push(value));
        }
        self.offsets.push(self.columns.len() as u64);
    }

    /// The columns and values of one row.
    pub fn entries_of(&self, row: usize) -> impl Iterator<Item = (u32, f32)> + Clone {
        self.span(row).map(|at| (self.columns[at], self.value(at)))
    }

    /// A matrix of so many `rows`, in which these are the ascending `ids`, and all others empty.
    pub fn spread(mut self, ids: &[u32], rows: usize) -> Csr {
        let mut offsets = vec![0; rows + 1];
        ids.iter().zip(&self.offsets[1..]).for_each(|(&id, &end)| offsets[id as usize + 1] = end);
        (0..rows).for_each(|row| offsets[row + 1] = offsets[row + 1].max(offsets[row]));
        self.offsets = offsets;
        self
    }

    /// Its rows, and then those of `below`.
    pub fn above(mut self, below: &Csr) -> Csr {
        let entries = self.columns.len();
        self.offsets.extend(below.offsets[1..].iter().map(|end| end + entries as u64));
        self.columns.extend(&below.columns);
        let values = self.values.get_or_insert_with(|| vec![1.0; entries]);
        values.extend((0..below.columns.len()).map(|at| below.value(at)));
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// All rows.
    pub fn band(&self) -> Band<'_> {
        let Csr { offsets, columns, values, .. } = self;
        Band { first: 0, offsets, columns, values: values.as_deref() }
    }

    /// The matrix with rows and columns swapped.
    pub fn transposed(&self) -> Csr {
        self.transposed_in(0..self.rows())
    }

    /// The same, with each row's entries in the `order` of their columns, which has each once.
    pub fn transposed_in(&self, order: impl IntoIterator<Item = usize>) -> Csr {
        // While the entries are placed, `offsets[r + 1]` is the next free place of row r.
        let mut offsets = vec![0; self.width + 2];
        self.columns.iter().for_each(|&column| offsets[column as usize + 2] += 1);
        (1..=self.width).for_each(|row| offsets[row + 1] += offsets[row]);
        let mut columns = vec![0; self.columns.len()];
        let mut values = self.values.as_ref().map(|values| vec![0.0; values.len()]);
        for row in order {
            for from in self.span(row) {
                let next = &mut offsets[self.columns[from] as usize + 1];
                columns[*next as usize] = row as u32;
                if let Some((values, given)) = values.as_mut().zip(self.values.as_ref()) {
                    values[*next as usize] = given[from];
                }
                *next += 1;
            }
        }
        offsets.pop();
        Csr { offsets, columns, values, width: self.rows() }
    }

    /// A matrix with rows of these lengths, for [`Csr::update_rows`] to fill.
    pub(crate) fn with_lengths(
        lengths: impl Iterator<Item = usize>,
        width: usize,
        valued: bool,
    ) -> Csr {
        let mut total = 0;
        let mut offsets = Vec::with_capacity(lengths.size_hint().0 + 1);
        offsets.push(0);
        offsets.extend(lengths.map(|length| {
            total += length;
            total as u64
        }));
        Csr { offsets, columns: vec![0; total], values: valued.then(|| vec![0.0; total]), width }
    }

    /// A matrix that [`Csr::reshape`] can give up to `entries` entries without moving them.
    pub(crate) fn reserved(entries: usize, valued: bool) -> Csr {
        let values = valued.then(|| Vec::with_capacity(entries));
        Csr { offsets: vec![0], columns: Vec::with_capacity(entries), values, width: 0 }
    }

    /// Takes the rows that `offsets` have in a larger matrix. The entries are still to be filled.
    pub(crate) fn reshape(&mut self, offsets: &[u64]) {
        self.offsets.clear();
        self.offsets.extend(offsets.iter().map(|offset| offset - offsets[0]));
        let entries = self.offsets[self.rows()] as usize;
        self.columns.resize(entries, 0);
        self.values.iter_mut().for_each(|values| values.resize(entries, 0.0));
    }

    /// A counting sort of (row, column, value) by row. Within a row, entries keep their order.
    pub(crate) fn from_entries(
        rows: usize,
        width: usize,
        valued: bool,
        entries: impl Iterator<Item = (u32, u32, f32)> + Clone,
    ) -> Csr {
        let mut lengths = vec![0; rows];
        entries.clone().for_each(|(row, ..)| lengths[row as usize] += 1);
        let mut matrix = Csr::with_lengths(lengths.into_iter(), width, valued);
        let mut next = matrix.offsets.clone();
        entries.for_each(|(row, column, value)| {
            let at = next[row as usize] as usize;
            next[row as usize] += 1;
            matrix.columns[at] = column;
            if let Some(values) = &mut matrix.values {
                values[at] = value;
            }
        });
        matrix
    }

    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The columns of one row.
    pub fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.span(row)]
    }

    pub(crate) fn value(&self, at: usize) -> f32 {
        self.values.as_ref().map_or(1.0, |values| values[at])
    }

    /// Every (row, column, value), in storage order.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (u32, u32, f32)> + Clone {
        (0..self.rows()).flat_map(move |row| {
            self.span(row).map(move |at| (row as u32, self.columns[at], self.value(at)))
        })
    }

    /// Calls `update(row, columns, values)` for all rows in parallel. Implied values are empty.
    pub(crate) fn update_rows(&mut self, update: impl Fn(usize, &mut [u32], &mut [f32]) + Sync) {
        fn take<'a, T>(rest: &mut &'a mut [T], count: u64) -> &'a mut [T] {
            rest.split_off_mut(..count as usize).unwrap_or_default()
        }
        let rows = self.rows();
        let offsets = &self.offsets;
        let mut columns = &mut self.columns[..];
        let mut values = self.values.as_deref_mut().unwrap_or_default();
        let bands: Vec<_> = (0..rows)
            .step_by(BAND)
            .map(|first| {
                let band = first..rows.min(first + BAND);
                let count = offsets[band.end] - offsets[first];
                (band, take(&mut columns, count), take(&mut values, count))
            })
            .collect();
        bands.into_par_iter().for_each(|(band, mut columns, mut values)| {
            for row in band {
                let count = offsets[row + 1] - offsets[row];
                update(row, take(&mut columns, count), take(&mut values, count));
            }
        });
    }

    /// Frees the room of entries that are gone.
    pub(crate) fn shrink(&mut self) {
        self.columns.shrink_to_fit();
        self.values.iter_mut().for_each(Vec::shrink_to_fit);
    }

    /// Whether the fields agree with each other and with their documentation.
    pub(crate) fn is_well_formed(&self) -> bool {
        self.offsets.first() == Some(&0)
            && self.offsets.is_sorted()
            && self.offsets.last() == Some(&(self.columns.len() as u64))
            && self.values.as_ref().is_none_or(|values| values.len() == self.columns.len())
            && self.columns.iter().all(|&column| (column as usize) < self.width)
            && (0..self.rows()).all(|row| self.row(row).is_sorted_by(|a, b| a < b))
    }
}

/// Sorts a row by column. `values` is empty or moves along.
pub(crate) fn sort_row(columns: &mut [u32], values: &mut [f32]) {
    if values.is_empty() {
        columns.sort_unstable();
    } else if !columns.is_sorted() {
        let mut entries: Vec<_> = columns.iter().copied().zip(values.iter().copied()).collect();
        entries.sort_unstable_by_key(|&(column, _)| column);
        for (at, entry) in entries.into_iter().enumerate() {
            (columns[at], values[at]) = entry;
        }
    }
}
