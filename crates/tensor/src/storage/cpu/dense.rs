//! Products are cut into tiles here, and `product.rs` computes each.

use std::ops::Range;

use rayon::prelude::*;

use super::product::{PIECE, Panels, ROWS, Start, multiply};
use super::words::Words;
use super::{
    Cpu, for_rows, narrow, paged, row, row_or_only, sum_tiles, tile_rows, timed, vectorized,
};
use crate::base::Result;
use crate::storage::backend::DenseKernels;
use crate::storage::{View, ViewMut};

/// The rows in a tile of a product.
const TILE_ROWS: usize = 42 * ROWS;
/// Up to so many rows are cheaper to transpose than a weight.
const FEW_ROWS: usize = 48;
/// The most partial results of a contraction, and the fewest rows in one.
const SHARES: (usize, usize) = (32, 1024);
/// The rows that a contraction takes at one time.
const DEPTH: usize = 256;
/// The rows that are rounded to bf16 at one time, which stay in the first-level cache.
const PAIRED_ROWS: usize = 2 * ROWS;
/// Squares of this side are transposed within the cache.
const SQUARE: usize = 32;

fn transpose(x: &[f32], cols: usize, out: &mut [f32]) {
    let rows = x.len() / cols;
    for (first, x) in (0..).step_by(SQUARE).zip(x.chunks(SQUARE * cols)) {
        for (col, out) in out.chunks_exact_mut(rows).enumerate() {
            out[first..]
                .iter_mut()
                .zip(x.chunks_exact(cols))
                .for_each(|(out, row)| *out = row[col]);
        }
    }
}

/// Eight sums side by side, so that it vectorises in an order that is fixed.
#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|i| sums[i] += a[i] * b[i]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// `aᵀ b`, and the sums of the columns of `a` if it `has_sums`. Shares of so many `rows` are added
/// in pairs, so that few exist at one time.
fn contracted(words: Words, [a, b]: [View; 2], rows: usize, has_sums: bool) -> [Vec<f32>; 2] {
    if a.rows > rows {
        let middle = a.rows.div_ceil(rows) / 2 * rows;
        let half = |of: Range<usize>| {
            contracted(words, [a.slice(of.clone()), b.slice(of)], rows, has_sums)
        };
        let (mut first, second) = rayon::join(|| half(0..middle), || half(middle..a.rows));
        second.iter().zip(&mut first).for_each(|(values, sums)| add(values, sums));
        return first;
    }
    let strip = (PIECE * PIECE / b.cols).max(PIECE / 2).next_multiple_of(ROWS);
    let [mut out, mut sums] = [a.cols * b.cols, a.cols].map(|size| vec![0.0; size]);
    let strips = out.par_chunks_mut(strip * b.cols).zip(sums.par_chunks_mut(strip));
    strips.enumerate().for_each(|(number, (out, sums))| {
        contract_strip(words, [a, b], number * strip, out, has_sums.then_some(sums));
    });
    [out, sums]
}

/// Adds the rows of `aᵀ b` from `first_column` to `out`, and those columns of `a` to `sums`.
fn contract_strip(
    words: Words,
    [a, b]: [View; 2],
    first_column: usize,
    out: &mut [f32],
    mut sums: Option<&mut [f32]>,
) {
    let columns = first_column..first_column + out.len() / b.cols;
    let [of_a, of_b, of_panels] = &mut <[Vec<f32>; 3]>::default();
    let from = |first| [a, b].map(|view| some_rows(view, first, DEPTH));
    for first in (0..a.rows).step_by(DEPTH) {
        let [a, b] = from(first);
        let [next_a, next_b] = from(first + DEPTH).map(View::host);
        paged::touched(4 * (a.len() + b.len()));
        let upcoming = [if columns.len() == a.cols { next_a } else { &[] }, next_b];
        let left = words.down_columns(a, of_a).transposed().rows(columns.clone());
        let right = Panels::of(words.down_columns(b, of_b), of_panels);
        multiply(words, left, right, Start::OUTPUT, out, Some(upcoming));
        let Some(sums) = &mut sums else { continue };
        vectorized(
            #[inline(always)]
            || {
                for row in a.host().chunks_exact(a.cols) {
                    add(&row[first_column..], sums);
                }
            },
        );
    }
}

#[inline(always)]
fn add(values: &[f32], sums: &mut [f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
    }
}

/// `out = start + x w`, on this thread.
fn multiply_tile(
    words: Words,
    x: View,
    w: Panels,
    start: Start,
    mut out: &mut [f32],
    scratch: &mut Vec<f32>,
) {
    if let Words::Floats = words {
        return multiply(words, x.into(), w, start, out, None);
    }
    let cols = out.len() / x.rows;
    for first in (0..x.rows).step_by(PAIRED_ROWS) {
        let [x, next] = [first, first + PAIRED_ROWS].map(|first| some_rows(x, first, PAIRED_ROWS));
        let sums = out.split_off_mut(..x.rows * cols).expect("it has a row for each of x");
        let upcoming = [next.host(), &out[..next.rows * cols]];
        multiply(words, words.along_rows(x, scratch), w, start, sums, Some(upcoming));
    }
}

/// Up to `count` of them, from `first` on.
fn some_rows(x: View, first: usize, count: usize) -> View {
    x.slice(first.min(x.rows)..x.rows.min(first + count))
}

impl DenseKernels for Cpu {
    fn multiply(
        &self,
        x: View,
        w: View,
        transposed: bool,
        bias: Option<View>,
        adds: bool,
        out: ViewMut,
    ) -> Result<()> {
        let cols = out.cols();
        let bias = bias.map(View::host);
        let mut scratch = Vec::new();
        let words = self.words;
        let [of_x, of_w] = &mut <[Vec<f32>; 2]>::default();
        if transposed && !adds && (1..=FEW_ROWS.min(cols / 2)).contains(&x.rows) {
            let mut flipped = vec![0.0; cols * x.rows];
            flipped
                .chunks_mut(x.rows)
                .zip(bias.unwrap_or_default())
                .for_each(|(row, &bias)| row.fill(bias));
            multiply(
                words,
                words.along_rows(w, of_w),
                Panels::of(words.along_rows(x, of_x).transposed(), &mut scratch),
                Start::OUTPUT,
                &mut flipped,
                None,
            );
            transpose(&flipped, x.rows, out.host());
            return Ok(());
        }
        let w = Panels::copied(
            if transposed {
                words.along_rows(w, of_w).transposed()
            } else {
                words.down_columns(w, of_w)
            },
            &mut scratch,
        );
        let _timed = timed(cols, 2 * x.len() * cols);
        let tiles = out.host().par_chunks_mut(TILE_ROWS * cols).enumerate();
        tiles.for_each_init(Vec::new, |scratch, (tile, out)| {
            let x = x.slice(tile * TILE_ROWS..tile * TILE_ROWS + out.len() / cols);
            paged::touched(4 * (x.len() + out.len()));
            multiply_tile(words, x, w, Start { bias, adds }, out, scratch);
        });
        Ok(())
    }

    fn multiply_step(&self, x: View, w: View, adds: bool, out: ViewMut) -> Result<()> {
        multiply(
            Words::Floats,
            x.into(),
            Panels::of(w.into(), &mut Vec::new()),
            Start { bias: None, adds },
            out.host(),
            Some([&[]; 2]),
        );
        Ok(())
    }

    fn contract(&self, a: View, b: View, out: ViewMut, sums: Option<ViewMut>) -> Result<()> {
        let _timed = timed(a.cols, 2 * a.len() * b.cols);
        // A share covers at least as many rows as it has, so all shares are no larger than `b`.
        let rows = a.rows.div_ceil(SHARES.0).max(SHARES.1).max(a.cols);
        let [product, of_columns] = contracted(self.words, [a, b], rows, sums.is_some());
        out.host().copy_from_slice(&product);
        sums.into_iter().for_each(|sums| sums.host().copy_from_slice(&of_columns));
        Ok(())
    }

    fn transpose(&self, x: View, out: ViewMut) -> Result<()> {
        transpose(x.host(), x.cols, out.host());
        Ok(())
    }

    fn head_dots(&self, a: View, b: View, out: ViewMut) -> Result<()> {
        let heads = out.cols();
        let width = a.cols / heads;
        for_rows(
            out.host(),
            heads,
            #[inline(always)]
            |i, out| {
                paged::touched(8 * a.cols);
                let a = row(a.host(), a.cols, i);
                let b = row_or_only(b, i);
                for ((out, a), b) in out.iter_mut().zip(a.chunks(width)).zip(b.chunks(width)) {
                    *out = dot(a, b);
                }
            },
        );
        Ok(())
    }

    fn column_sums(&self, x: View, squared: bool, out: ViewMut) -> Result<()> {
        // One column is summed as several, to fill the vectors.
        let width = if x.cols == 1 { 64 } else { x.cols };
        let sums = sum_tiles(
            x.host().par_chunks(tile_rows(width) * width),
            width,
            #[inline(always)]
            |tile, sums| {
                for row in tile.chunks(width) {
                    for (sum, &value) in sums.iter_mut().zip(row) {
                        *sum += if squared { value * value } else { value };
                    }
                }
            },
        );
        narrow(&if x.cols == 1 { vec![sums.iter().sum()] } else { sums }, out.host());
        Ok(())
    }
}
