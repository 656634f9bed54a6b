//! Matrix products whose right factor is small: a weight, or a few hundred rows of a tall matrix.
//!
//! That factor is cut into panels a few vectors wide, and stays in the cache. The left one is read
//! once, where it lies. Each value of the result is one chain of multiply-adds in the order of the
//! inner index, so no bit depends on the tiles.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use super::words::Words;
use super::{prefetch, widest};
use crate::storage::View;

/// The rows whose sums are in registers at one time.
pub(super) const ROWS: usize = 6;
/// The side of the piece of the right factor that is in use, which fits any second-level cache.
pub(super) const PIECE: usize = 256;
/// The steps of a sum between two requests to the memory.
const BURST: usize = 32;
/// The steps by which a panel's rows are requested from the second-level cache ahead of their use.
const LEAD: usize = 8;
/// The values in a line of the cache, and in the widest vector.
const LINE: usize = 16;

/// A matrix whose value `(i, j)` is `values[i * strides[0] + j * strides[1]]`.
#[derive(Clone, Copy)]
pub(super) struct Strided<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> From<View<'a>> for Strided<'a> {
    fn from(view: View<'a>) -> Self {
        Self::new(view.host(), view.cols)
    }
}

impl<'a> Strided<'a> {
    /// Rows of `cols` values, one after the other.
    pub fn new(values: &'a [f32], cols: usize) -> Self {
        Self { values, shape: [values.len() / cols, cols], strides: [cols, 1] }
    }

    pub fn transposed(self) -> Self {
        let [rows, cols] = self.shape;
        let [down, across] = self.strides;
        Self { shape: [cols, rows], strides: [across, down], ..self }
    }

    /// At least one.
    pub fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.shape[0], "rows out of range");
        let values = &self.values[rows.start * self.strides[0]..];
        Self { values, shape: [rows.len(), self.shape[1]], ..self }
    }
}

/// The vectors in a panel's row: with the sums, they fill the registers.
const fn vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

/// A right factor whose rows can be read in whole vectors.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    /// From a row to the next, and for each column from a panel to the next.
    strides: [usize; 2],
}

impl<'a> Panels<'a> {
    /// Where it lies if it can be, and else [`Panels::copied`].
    pub fn of(matrix: Strided<'a>, scratch: &'a mut Vec<f32>) -> Self {
        match matrix {
            Strided { values, shape, strides: strides @ [_, 1] }
                if shape[1].is_multiple_of(LINE) =>
            {
                Self { values, shape, strides }
            }
            _ => Self::copied(matrix, scratch),
        }
    }

    /// Panel after panel, which is a little faster to read.
    pub fn copied(matrix: Strided, scratch: &'a mut Vec<f32>) -> Self {
        let Strided { values, shape: shape @ [depth, cols], strides: [down, across] } = matrix;
        let width = widest().dispatch(Width);
        let panels = aligned(scratch, depth * cols.next_multiple_of(width));
        for (first, panel) in (0..cols).step_by(width).zip(panels.chunks_mut(depth * width)) {
            let count = width.min(cols - first);
            for (k, to) in panel.chunks_exact_mut(width).enumerate() {
                let from = &values[k * down + first * across..];
                match across {
                    1 => to[..count].copy_from_slice(&from[..count]),
                    _ => (0..count).for_each(|j| to[j] = from[j * across]),
                }
                to[count..].fill(0.0);
            }
        }
        Self { values: panels, shape, strides: [width, depth] }
    }
}

/// So many values of `scratch`, from the start of a line of the cache.
pub(super) fn aligned(scratch: &mut Vec<f32>, count: usize) -> &mut [f32] {
    scratch.resize(scratch.len().max(LINE + count), 0.0);
    let start = scratch.as_ptr().align_offset(4 * LINE);
    &mut scratch[start..][..count]
}

/// Of a panel.
struct Width;

impl WithSimd for Width {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        vectors::<S>() * S::F32_LANES
    }
}

/// What the products are added to.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    /// In each row.
    pub bias: Option<&'a [f32]>,
    /// Whether what the output holds is part of it.
    pub adds: bool,
}

impl Start<'_> {
    pub const OUTPUT: Self = Self { bias: None, adds: true };
}

/// `out = start + left right`, on this thread. It brings what is `upcoming` into the cache meanwhile,
/// or without that its own next rows.
pub(super) fn multiply(
    words: Words,
    left: Strided,
    right: Panels,
    start: Start,
    out: &mut [f32],
    upcoming: Option<[&[f32]; 2]>,
) {
    let [rows, inner] = left.shape;
    let [depth, cols] = right.shape;
    assert!(inner == depth && depth > 0 && out.len() == rows * cols, "the shapes do not fit");
    assert!(start.bias.is_none_or(|bias| bias.len() == cols), "the bias does not fit");
    let product = Product { left, right, start, out, upcoming };
    match words {
        _ if rows == 0 => {}
        Words::Floats => widest().dispatch(product),
        Words::Pairs(unit) => unit.run(product),
    }
}

pub(super) struct Product<'a> {
    left: Strided<'a>,
    right: Panels<'a>,
    start: Start<'a>,
    out: &'a mut [f32],
    upcoming: Option<[&'a [f32]; 2]>,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.run(
            simd,
            #[inline(always)]
            |left, right, sum| simd.mul_add_e_f32s(left, right, sum),
        );
    }
}

/// `left · right + sum` in each lane.
pub(super) trait MulAdd<S: Simd>: Fn(S::f32s, S::f32s, S::f32s) -> S::f32s + Copy {}

impl<S: Simd, F: Fn(S::f32s, S::f32s, S::f32s) -> S::f32s + Copy> MulAdd<S> for F {}

impl Product<'_> {
    #[inline(always)]
    pub fn run<S: Simd>(self, simd: S, mul_add: impl MulAdd<S>) {
        let Self { left, right, start, out, upcoming } = self;
        let [rows, depth] = left.shape;
        let [down, across] = left.strides;
        let cols = right.shape[1];
        let width = Width.with_simd(simd);
        // A narrow factor fits the cache at a greater depth.
        let deepest = PIECE * (PIECE / cols.next_multiple_of(width)).max(1);
        let across_piece = cols.min(PIECE).div_ceil(width);
        let tiles = rows.div_ceil(ROWS) * cols.div_ceil(width);
        let paces = upcoming.map_or(
            [ROWS * depth.min(deepest), ROWS * cols.min(PIECE)].map(|count| (count, across_piece)),
            |both| both.map(|it| (it.len(), tiles)),
        );
        let paces =
            paces.map(|(count, tiles)| count.div_ceil(tiles * depth.min(deepest).div_ceil(BURST)));
        let mut ahead = upcoming.unwrap_or_default().map(<[f32]>::as_ptr);
        for k in (0..depth).step_by(deepest) {
            let steps = deepest.min(depth - k);
            let start = if k == 0 { start } else { Start::OUTPUT };
            for piece in (0..cols).step_by(PIECE) {
                for row in (0..rows).step_by(ROWS) {
                    // Past the last row, that one is computed again.
                    let mut sources = [left.values; ROWS];
                    for (i, source) in sources.iter_mut().enumerate() {
                        *source = &source[(row + i).min(rows - 1) * down + k * across..];
                    }
                    if upcoming.is_none() {
                        let next = [(left.values.as_ptr(), down, k), (out.as_ptr(), cols, piece)];
                        ahead = next.map(|(values, stride, at)| {
                            values.wrapping_add((row + ROWS) * stride + at)
                        });
                    }
                    for col in (piece..cols.min(piece + PIECE)).step_by(width) {
                        let tile = Tile {
                            sources,
                            across,
                            panel: (
                                &right.values[k * right.strides[0] + col * right.strides[1]..],
                                right.strides[0],
                            ),
                            steps,
                            ahead: &mut ahead,
                            paces,
                            start: Start { bias: start.bias.map(|bias| &bias[col..]), ..start },
                            out: &mut out[row * cols + col..],
                            shape: [ROWS.min(rows - row), width.min(cols - col)],
                            stride: cols,
                        };
                        match tile.shape[1].div_ceil(S::F32_LANES) {
                            1 => tile.run::<S, 1>(simd, mul_add),
                            3 if vectors::<S>() > 2 => tile.run::<S, 3>(simd, mul_add),
                            4 if vectors::<S>() > 2 => tile.run::<S, 4>(simd, mul_add),
                            _ => tile.run::<S, 2>(simd, mul_add),
                        }
                    }
                }
            }
        }
    }
}

/// Some rows of the left factor times one panel.
struct Tile<'a> {
    sources: [&'a [f32]; ROWS],
    across: usize,
    /// With the distance between its rows.
    panel: (&'a [f32], usize),
    steps: usize,
    /// What later tiles will touch, and how many values of each to ask for in a burst.
    ahead: &'a mut [*const f32; 2],
    paces: [usize; 2],
    start: Start<'a>,
    out: &'a mut [f32],
    shape: [usize; 2],
    stride: usize,
}

impl Tile<'_> {
    /// Its columns fit in `N` vectors.
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S, mul_add: impl MulAdd<S>) {
        let Self {
            sources,
            across,
            panel: (panel, down),
            steps,
            ahead,
            paces,
            start,
            out,
            shape: [rows, cols],
            stride,
        } = self;
        let lanes = S::F32_LANES;
        assert!(
            (steps - 1) * down + N * lanes <= panel.len()
                && sources.iter().all(|source| (steps - 1) * across < source.len())
        );
        let mut sums = [match start.bias {
            Some(bias) => read(simd, bias, cols),
            None => [simd.splat_f32s(0.0); N],
        }; ROWS];
        if start.adds {
            for (i, sums) in sums.iter_mut().enumerate() {
                let held: [_; N] = read(simd, &out[i.min(rows - 1) * stride..], cols);
                for (sum, held) in sums.iter_mut().zip(held) {
                    *sum = simd.add_f32s(*sum, held);
                }
            }
        }
        for first in (0..steps).step_by(BURST) {
            for (ahead, pace) in ahead.iter_mut().zip(paces) {
                (0..pace.div_ceil(LINE)).for_each(|line| prefetch(ahead.wrapping_add(line * LINE)));
                *ahead = ahead.wrapping_add(pace);
            }
            for k in first..steps.min(first + BURST) {
                let later = panel.as_ptr().wrapping_add((k + LEAD) * down);
                (0..N * lanes).step_by(LINE).for_each(|at| prefetch(later.wrapping_add(at)));
                // SAFETY: the row holds `N` vectors by the assertion above, and any bits make one.
                let right =
                    unsafe { panel.as_ptr().add(k * down).cast::<[S::f32s; N]>().read_unaligned() };
                for (sums, source) in sums.iter_mut().zip(sources) {
                    // SAFETY: by the same assertion.
                    let left = simd.splat_f32s(unsafe { *source.get_unchecked(k * across) });
                    for (sum, right) in sums.iter_mut().zip(right) {
                        *sum = mul_add(left, right, *sum);
                    }
                }
            }
        }
        for (i, sums) in sums.into_iter().enumerate().take(rows) {
            let to = &mut out[i * stride..];
            // With a length that is known, the copy is a few moves.
            match cols == N * lanes {
                true => to[..N * lanes].copy_from_slice(cast_slice(&sums)),
                false => to[..cols].copy_from_slice(&cast_slice(&sums)[..cols]),
            }
        }
    }
}

/// The first `cols` values of `from`, and then zeros.
#[inline(always)]
fn read<S: Simd, const N: usize>(simd: S, from: &[f32], cols: usize) -> [S::f32s; N] {
    let mut vectors = [simd.splat_f32s(0.0); N];
    match cols == N * S::F32_LANES {
        true => cast_slice_mut(&mut vectors).copy_from_slice(&from[..N * S::F32_LANES]),
        false => cast_slice_mut(&mut vectors)[..cols].copy_from_slice(&from[..cols]),
    }
    vectors
}
