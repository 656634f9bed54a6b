//! Weighted sums of rows, held in registers.

use std::array::from_fn;
use std::ops::Range;

use pulp::Simd;

use super::terms::{AHEAD, PAGED_TERMS, Terms};
use crate::storage::cpu::{paged, prefetch};

/// The vectors that hold sums at one time.
const REGISTERS: usize = 8;

/// `K` sums of the same rows, each with weights of its own.
#[derive(Clone, Copy)]
pub(super) struct Sums<'a, const K: usize> {
    pub terms: &'a Terms,
    /// From the first column that is summed, with the distance between its rows.
    pub x: (&'a [f32], usize),
    /// With the distance from one term's to the next one's.
    pub weights: ([&'a [f32]; K], usize),
    /// Of all weights.
    pub scale: f32,
}

/// What sums start from, and its factor.
type Start<'a, const K: usize> = Option<(f32, [&'a [f32]; K])>;

impl<const K: usize> Sums<'_, K> {
    /// Those of row `i` of the tile.
    #[inline(always)]
    pub fn row<S: Simd>(self, simd: S, i: usize, start: Start<K>, mut out: [&mut [f32]; K]) {
        let Range { start: mut first, end } = self.terms.row(i);
        if !paged::any() {
            return self.piece(simd, first..end, start, &mut out);
        }
        let mut so_far: Option<[Vec<f32>; K]> = None;
        // A sum goes on from where its last piece ended, so the pieces change no bit.
        loop {
            let terms = first..first + PAGED_TERMS.min(end - first);
            paged::touched_rows(self.terms.sources[terms.clone()].iter().copied(), self.x.1);
            let start = so_far.as_ref().map_or(start, |it| Some((1.0, from_fn(|k| &it[k][..]))));
            first = terms.end;
            self.piece(simd, terms, start, &mut out);
            if first == end {
                break;
            }
            so_far = Some(from_fn(|k| out[k].to_vec()));
        }
    }

    #[inline(always)]
    fn piece<S: Simd>(
        self,
        simd: S,
        terms: Range<usize>,
        start: Start<K>,
        out: &mut [&mut [f32]; K],
    ) {
        let cols = out[0].len();
        if cols < S::F32_LANES {
            return self.narrow(simd, terms, start, out);
        }
        // With twice the registers, the usual row is read in one go.
        let is_wide =
            K == 1 && S::REGISTER_COUNT >= 32 && cols.is_multiple_of(2 * REGISTERS * S::F32_LANES);
        let vectors = if is_wide { 2 * REGISTERS } else { REGISTERS / K };
        let mut first = 0;
        while first < cols {
            let part = Part { sums: self, terms: terms.clone(), start, first, out: &mut *out };
            match (cols - first).div_ceil(S::F32_LANES).min(vectors) {
                1 => part.run::<S, 1>(simd),
                2 => part.run::<S, 2>(simd),
                3 => part.run::<S, 3>(simd),
                5 if K == 1 => part.run::<S, 5>(simd),
                6 if K == 1 => part.run::<S, 6>(simd),
                7 if K == 1 => part.run::<S, 7>(simd),
                REGISTERS if K == 1 => part.run::<S, REGISTERS>(simd),
                _ if is_wide => part.run::<S, { 2 * REGISTERS }>(simd),
                _ => part.run::<S, 4>(simd),
            }
            first += vectors * S::F32_LANES;
        }
    }

    /// Of less than one vector.
    #[inline(always)]
    fn narrow<S: Simd>(
        self,
        simd: S,
        terms: Range<usize>,
        start: Start<K>,
        out: &mut [&mut [f32]; K],
    ) {
        let Self { x: (x, stride), weights: (weights, step), .. } = self;
        let cols = out[0].len();
        let mut sums = [simd.splat_f32s(0.0); K];
        if let Some((factor, rows)) = start {
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = simd.mul_f32s(simd.splat_f32s(factor), simd.partial_load_f32s(row));
            }
        }
        for (term, &source) in terms.clone().zip(&self.terms.sources[terms]) {
            let values = simd.partial_load_f32s(&x[source as usize * stride..][..cols]);
            for (sum, weights) in sums.iter_mut().zip(weights) {
                let weight = simd.splat_f32s(self.scale * weights[term * step]);
                *sum = simd.mul_add_e_f32s(weight, values, *sum);
            }
        }
        for (out, sum) in out.iter_mut().zip(sums) {
            simd.partial_store_f32s(out, sum);
        }
    }
}

/// The columns from `first`.
struct Part<'a, 'b, const K: usize> {
    sums: Sums<'a, K>,
    terms: Range<usize>,
    start: Start<'a, K>,
    first: usize,
    out: &'a mut [&'b mut [f32]; K],
}

impl<const K: usize> Part<'_, '_, K> {
    /// Sums `N` vectors. One that would pass the end of the row is moved back to end with it, and
    /// so computes a few columns again.
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S) {
        let Self { sums, terms, start, first, out } = self;
        let Sums { terms: all, x: (x, stride), weights: (weights, step), scale } = sums;
        let (lanes, cols) = (S::F32_LANES, out[0].len());
        assert!(first + (N - 1) * lanes < cols && lanes <= cols);
        let last = (first + (N - 1) * lanes).min(cols - lanes);
        let column = |v: usize| if v + 1 == N { last } else { first + v * lanes };
        let load = |row: &[f32], v: usize| {
            // SAFETY: `row` has `cols` values, and by the assertion above every vector ends within
            // them. Any bits make a valid vector.
            unsafe { row.as_ptr().add(column(v)).cast::<S::f32s>().read_unaligned() }
        };
        let mut sums = [[simd.splat_f32s(0.0); N]; K];
        if let Some((factor, rows)) = start {
            for (sums, row) in sums.iter_mut().zip(rows) {
                for (v, sum) in sums.iter_mut().enumerate() {
                    *sum = simd.mul_f32s(simd.splat_f32s(factor), load(&row[..cols], v));
                }
            }
        }
        let sources = all.sources[terms.clone()].iter().zip(&all.sources[terms.start + AHEAD..]);
        for (term, (&source, &later)) in (terms.start..).zip(sources) {
            let later = x.as_ptr().wrapping_add(later as usize * stride + first);
            (0..N * lanes).step_by(16).for_each(|at| prefetch(later.wrapping_add(at)));
            let values = &x[source as usize * stride..][..cols];
            for (sums, weights) in sums.iter_mut().zip(weights) {
                let weight = simd.splat_f32s(scale * weights[term * step]);
                for (v, sum) in sums.iter_mut().enumerate() {
                    *sum = simd.mul_add_e_f32s(weight, load(values, v), *sum);
                }
            }
        }
        for (out, sums) in out.iter_mut().zip(sums) {
            for (v, sum) in sums.into_iter().enumerate() {
                out[column(v)..][..lanes].copy_from_slice(bytemuck::cast_slice(&[sum]));
            }
        }
    }
}
