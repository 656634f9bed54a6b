use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::{Cpu, row};
use crate::Result;
use crate::backend::{EntryMask, SparseKernels, SparseProduct};
use crate::matrix::{View, ViewMut};

/// The rows in a tile: few, because their lengths differ widely.
const ROWS: usize = 128;
/// The vectors of a row that are summed in registers at one time.
const REGISTERS: usize = 8;

/// How many terms ahead of the sum their rows are requested from memory.
const AHEAD: usize = 12;

/// A row of `x` and its weight.
type Term = (u32, f32);

impl SparseKernels for Cpu {
    fn sparse_multiply(&self, product: SparseProduct, out: ViewMut) -> Result<()> {
        let tiles = out.host().par_chunks_mut(ROWS * product.x.cols).enumerate();
        tiles.for_each_init(Vec::new, |terms, (tile, out)| {
            pulp::Arch::new().dispatch(Tile { product, first: tile * ROWS, terms, out });
        });
        Ok(())
    }
}

struct Tile<'a> {
    product: SparseProduct<'a>,
    first: usize,
    terms: &'a mut Vec<Term>,
    out: &'a mut [f32],
}

impl WithSimd for Tile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (x, cols) = (self.product.x.host(), self.product.x.cols);
        let bias = self.product.bias.map(View::host);
        let mut ends = [0; ROWS + 1];
        for i in 0..self.out.len() / cols {
            ends[i + 1] = list_terms(&self.product, self.first + i, self.terms, ends[i]);
        }
        for (i, out) in self.out.chunks_exact_mut(cols).enumerate() {
            let terms = &self.terms[ends[i]..ends[i + 1]];
            let later = &self.terms[ends[i] + AHEAD..];
            if cols < S::F32_LANES {
                let mut sum =
                    bias.map_or(simd.splat_f32s(0.0), |bias| simd.partial_load_f32s(bias));
                for &(source, weight) in terms {
                    let values = simd.partial_load_f32s(row(x, cols, source as usize));
                    sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), values, sum);
                }
                simd.partial_store_f32s(out, sum);
                continue;
            }
            for start in (0..cols).step_by(REGISTERS * S::F32_LANES) {
                let sum = Sum { x, bias, terms, later, start, out: &mut *out };
                match (cols - start).div_ceil(S::F32_LANES) {
                    1 => sum.run::<S, 1>(simd),
                    2 => sum.run::<S, 2>(simd),
                    3 => sum.run::<S, 3>(simd),
                    4 => sum.run::<S, 4>(simd),
                    5 => sum.run::<S, 5>(simd),
                    6 => sum.run::<S, 6>(simd),
                    7 => sum.run::<S, 7>(simd),
                    _ => sum.run::<S, REGISTERS>(simd),
                }
            }
        }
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
    let values = matrix.values.as_ref().map(|values| &values.view().host()[entries]);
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
    if let Some(EntryMask { dropout, original, transposed }) = mask {
        let (original, entries) = (original.host(), listed.iter_mut().zip(columns));
        if transposed {
            for (term, &node) in entries {
                term.1 *= dropout.factor(dropout.row(original[node as usize]), id as u32);
            }
        } else {
            let key = dropout.row(original[id]);
            entries.for_each(|(term, &column)| term.1 *= dropout.factor(key, column));
        }
    }
    for (entry, &column) in columns.iter().enumerate() {
        let source = positions.map_or(column, |positions| positions[column as usize]);
        let weight = terms[start + entry].1;
        terms[end] = (source, weight);
        end += usize::from(((source as usize) < x.rows) & (weight != 0.0));
    }
    end
}

/// The weighted sum of some rows of `x`, in the columns from `start`.
struct Sum<'a> {
    x: &'a [f32],
    bias: Option<&'a [f32]>,
    terms: &'a [Term],
    /// The terms [`AHEAD`] of these. Past the tile's last, they are left over from other tiles.
    later: &'a [Term],
    start: usize,
    out: &'a mut [f32],
}

impl Sum<'_> {
    /// Sums `N` vectors. One that would pass the end of the row is moved back to end with it, and
    /// so computes a few columns again.
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S) {
        let (lanes, cols) = (S::F32_LANES, self.out.len());
        assert!(self.start + (N - 1) * lanes < cols && lanes <= cols);
        let last = (self.start + (N - 1) * lanes).min(cols - lanes);
        let column = |v: usize| if v + 1 == N { last } else { self.start + v * lanes };
        let load = |row: &[f32], v: usize| {
            // SAFETY: `row` has `cols` values, and by the assertion above every vector ends within
            // them. Any bits make a valid vector.
            unsafe { row.as_ptr().add(column(v)).cast::<S::f32s>().read_unaligned() }
        };
        let mut sums = [simd.splat_f32s(0.0); N];
        if let Some(bias) = self.bias {
            sums = std::array::from_fn(|v| load(&bias[..cols], v));
        }
        for (&(source, weight), &(later, _)) in self.terms.iter().zip(self.later) {
            let later = self.x.as_ptr().wrapping_add(later as usize * cols + self.start);
            (0..N * lanes).step_by(16).for_each(|at| prefetch(later.wrapping_add(at)));
            let (values, weight) = (row(self.x, cols, source as usize), simd.splat_f32s(weight));
            for (v, sum) in sums.iter_mut().enumerate() {
                *sum = simd.mul_add_e_f32s(weight, load(values, v), *sum);
            }
        }
        for (v, sum) in sums.into_iter().enumerate() {
            self.out[column(v)..][..lanes].copy_from_slice(bytemuck::cast_slice(&[sum]));
        }
    }
}

/// Asks for the cache line at `address`. Rows are read in an order that no processor foresees.
#[inline(always)]
fn prefetch(address: *const f32) {
    // SAFETY: a prefetch reads nothing, and is allowed at any address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}
