//! Consecutive rows of a sparse matrix, wherever that lies.

use std::ops::Range;

/// Consecutive rows of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Band<'a> {
    /// The first row.
    pub first: usize,
    /// The matrix's offsets of these rows, and of the next. `columns` starts at `offsets[0]`.
    pub offsets: &'a [u64],
    /// Each entry's column, ascending within a row.
    pub columns: &'a [u32],
    /// Each entry's value; `None` where all are 1.
    pub values: Option<&'a [f32]>,
}

impl<'a> Band<'a> {
    /// The rows, as the matrix numbers them.
    pub fn rows(&self) -> Range<usize> {
        self.first..self.first + self.offsets.len() - 1
    }

    /// Where one of [`Band::rows`] lies in `columns` and `values`.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        let at = |row: usize| (self.offsets[row - self.first] - self.offsets[0]) as usize;
        at(row)..at(row + 1)
    }

    /// The columns of one of [`Band::rows`].
    #[inline]
    pub fn row(&self, row: usize) -> &'a [u32] {
        &self.columns[self.span(row)]
    }

    #[inline]
    pub(crate) fn value(&self, at: usize) -> f32 {
        self.values.map_or(1.0, |values| values[at])
    }

    pub(crate) fn has_loop(&self, row: usize) -> bool {
        self.row(row).binary_search(&(row as u32)).is_ok()
    }
}
