//! Weighted sums of rows, held in registers.

use std::ops::Range;

use pulp::Simd;

use super::terms::{AHEAD, PAGED_TERMS, Term, Terms};
use crate::cpu::{paged, prefetch};
use crate::matrix::View;

/// The vectors of a row that are summed at one time.
const REGISTERS: usize = 8;

/// Fills `columns` of each row of the tile `out` with `bias` plus the sum of its terms.
#[inline(always)]
pub(super) fn sum_terms<S: Simd>(
    simd: S,
    all: &Terms,
    x: View,
    bias: Option<&[f32]>,
    columns: Range<usize>,
    out: &mut [f32],
) {
    let (stride, x) = (x.cols, x.host().get(columns.start..).unwrap_or(&[]));
    let (piece, mut so_far) = (if paged::any() { PAGED_TERMS } else { usize::MAX }, Vec::new());
    for (out, ends) in out.chunks_exact_mut(stride).zip(all.ends.windows(2)) {
        let (out, mut first) = (&mut out[columns.clone()], ends[0]);
        // A sum goes on from where its last piece ended, so the pieces change no bit.
        loop {
            let terms = &all.all[first..][..piece.min(ends[1] - first)];
            paged::touched_rows(terms.iter().map(|term| term.0), stride);
            let bias = if first == ends[0] { bias } else { Some(&so_far[..]) };
            let later = &all.all[first + AHEAD..];
            Sum { x, stride, bias, terms, later, start: 0, out }.row(simd);
            first += terms.len();
            if first == ends[1] {
                break;
            }
            out.clone_into(&mut so_far);
        }
    }
}

/// The weighted sum of some rows of `x`, in the columns from `start`.
struct Sum<'a> {
    x: &'a [f32],
    /// The distance between the rows of `x`.
    stride: usize,
    bias: Option<&'a [f32]>,
    terms: &'a [Term],
    /// The terms [`AHEAD`] of these. Past the tile's last, they are left over from other tiles.
    later: &'a [Term],
    start: usize,
    out: &'a mut [f32],
}

impl Sum<'_> {
    #[inline(always)]
    fn row<S: Simd>(self, simd: S) {
        let Self { x, stride, bias, terms, later, out, .. } = self;
        let cols = out.len();
        if cols == 1 {
            let products =
                terms.iter().map(|&(source, weight)| weight * x[source as usize * stride]);
            out[0] = products.fold(bias.map_or(0.0, |bias| bias[0]), |sum, term| sum + term);
        } else if cols < S::F32_LANES {
            let mut sum = bias.map_or(simd.splat_f32s(0.0), |bias| simd.partial_load_f32s(bias));
            for &(source, weight) in terms {
                let values = simd.partial_load_f32s(&x[source as usize * stride..][..cols]);
                sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), values, sum);
            }
            simd.partial_store_f32s(out, sum);
        } else {
            // With twice the registers, the usual row is read in one go.
            let is_wide =
                S::REGISTER_COUNT >= 32 && cols.is_multiple_of(2 * REGISTERS * S::F32_LANES);
            for start in (0..cols).step_by((1 + usize::from(is_wide)) * REGISTERS * S::F32_LANES) {
                let sum = Sum { x, stride, bias, terms, later, start, out: &mut *out };
                match (cols - start).div_ceil(S::F32_LANES) {
                    _ if is_wide => sum.run::<S, { 2 * REGISTERS }>(simd),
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
            for (v, sum) in sums.iter_mut().enumerate() {
                *sum = load(&bias[..cols], v);
            }
        }
        for (&(source, weight), &(later, _)) in self.terms.iter().zip(self.later) {
            let later = self.x.as_ptr().wrapping_add(later as usize * self.stride + self.start);
            (0..N * lanes).step_by(16).for_each(|at| prefetch(later.wrapping_add(at)));
            let (values, weight) =
                (&self.x[source as usize * self.stride..][..cols], simd.splat_f32s(weight));
            for (v, sum) in sums.iter_mut().enumerate() {
                *sum = simd.mul_add_e_f32s(weight, load(values, v), *sum);
            }
        }
        for (v, sum) in sums.into_iter().enumerate() {
            self.out[column(v)..][..lanes].copy_from_slice(bytemuck::cast_slice(&[sum]));
        }
    }
}
