//! Turns the entries of a few rows of a sparse matrix into lists of rows of `x` and their weights.

use crate::backend::{EntryMask, SparseProduct};
use crate::cpu::paged;
use crate::matrix::View;

/// The rows in a tile: few, because their lengths differ widely.
pub(super) const ROWS: usize = 128;
/// How many terms ahead of a sum their rows are requested from memory.
pub(super) const AHEAD: usize = 12;
/// The terms whose rows are touched at one time, while any matrix is paged.
pub(super) const PAGED_TERMS: usize = 64;

/// A row of `x` and its weight.
pub(super) type Term = (u32, f32);

/// The terms of one tile. Row `i` has `all[ends[i]..ends[i + 1]]`, and [`AHEAD`] more follow the last.
#[derive(Clone, Default)]
pub(super) struct Terms {
    pub all: Vec<Term>,
    pub ends: Vec<usize>,
}

impl Terms {
    /// Lists the terms of `rows` output rows from `first`.
    #[inline(always)]
    pub fn list(&mut self, product: &SparseProduct, first: usize, rows: usize) {
        paged::touched(8 * rows * product.x.cols);
        self.ends.clear();
        self.ends.push(0);
        for i in 0..rows {
            self.ends.push(list_terms(product, first + i, &mut self.all, self.ends[i]));
        }
    }

    /// The terms of row `i`, each of which touches `cols` values.
    #[inline(always)]
    pub fn of(&self, i: usize, cols: usize) -> impl Iterator<Item = &Term> {
        self.all[self.ends[i]..self.ends[i + 1]].chunks(PAGED_TERMS).flat_map(move |terms| {
            paged::touched_rows(terms.iter().map(|term| term.0), cols);
            terms
        })
    }
}

/// Writes the terms of output row `i` to `terms[end..]`, and gives their new end. Entries that are
/// dropped or outside the batch are left out without a branch, since they come at random.
#[inline(always)]
fn list_terms(product: &SparseProduct, i: usize, terms: &mut Vec<Term>, mut end: usize) -> usize {
    let SparseProduct { matrix, mask, x, .. } = *product;
    let id = product.rows.map_or(i, |rows| rows.host()[i] as usize);
    let offsets = matrix.offsets.view().host();
    let entries = offsets[id] as usize..offsets[id + 1] as usize;
    let columns = &matrix.columns.view().host()[entries.clone()];
    let values = matrix
        .values
        .as_ref()
        .filter(|_| product.weighted)
        .map(|values| &values.view().host()[entries]);
    let positions = product.positions.map(View::host);
    if terms.len() < end + columns.len() + AHEAD {
        terms.resize(end + columns.len() + AHEAD, (0, 0.0));
    }
    // The weights get loops of their own, which vectorise.
    let (start, listed) = (end, &mut terms[end..end + columns.len()]);
    match values {
        Some(values) => listed.iter_mut().zip(values).for_each(|(term, &value)| term.1 = value),
        None => listed.iter_mut().for_each(|term| term.1 = 1.0),
    }
    if let Some(EntryMask { dropout, original, transposed, edges }) = mask {
        let (original, entries) = (original.host(), listed.iter_mut().zip(columns));
        let name = |index: u32| if edges { original[index as usize] } else { index };
        if transposed {
            let column = name(id as u32);
            for (term, &node) in entries {
                term.1 *= dropout.factor(dropout.row(original[node as usize]), column);
            }
        } else {
            let key = dropout.row(original[id]);
            entries.for_each(|(term, &column)| term.1 *= dropout.factor(key, name(column)));
        }
    }
    for (entry, &column) in columns.iter().enumerate() {
        let source = positions.map_or(column, |positions| positions[column as usize]);
        let weight = terms[start + entry].1;
        terms[end] = (source, weight);
        end += usize::from(((source as usize) < x.rows) & ((weight != 0.0) | mask.is_none()));
    }
    end
}
