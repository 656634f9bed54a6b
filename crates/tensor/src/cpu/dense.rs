//! Products are cut into tiles here, and `product.rs` computes each.

use rayon::prelude::*;

use super::product::{PIECE, Panels, ROWS, Start, Strided, multiply};
use super::{Cpu, for_rows, narrow, paged, row, row_or_only, sum_tiles, tile_rows, timed};
use crate::Result;
use crate::backend::DenseKernels;
use crate::matrix::{View, ViewMut};

/// The rows in a tile of a product.
const TILE_ROWS: usize = 42 * ROWS;
/// Up to so many rows are cheaper to transpose than a weight.
const FEW_ROWS: usize = 48;
/// The most partial results of a contraction, and the fewest rows in one.
const SHARES: (usize, usize) = (64, 1024);
/// The rows that a contraction takes at one time.
const DEPTH: usize = 128;

fn strided(view: View<'_>) -> Strided<'_> {
    Strided::new(view.host(), view.cols)
}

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
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|i| sums[i] += a[i] * b[i]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

impl DenseKernels for Cpu {
    fn multiply(
        &self,
        x: View,
        w: View,
        transposed: bool,
        bias: Option<View>,
        out: ViewMut,
    ) -> Result<()> {
        let (cols, bias, mut room) = (out.cols(), bias.map(View::host), Vec::new());
        if transposed && (1..=FEW_ROWS.min(cols / 2)).contains(&x.rows) {
            let mut flipped = vec![0.0; cols * x.rows];
            flipped
                .chunks_mut(x.rows)
                .zip(bias.unwrap_or_default())
                .for_each(|(row, &bias)| row.fill(bias));
            multiply(
                strided(w),
                Panels::of(strided(x).transposed(), &mut room),
                Start::Output,
                &mut flipped,
                None,
            );
            transpose(&flipped, x.rows, out.host());
            return Ok(());
        }
        let w = Panels::copied(
            if transposed { strided(w).transposed() } else { strided(w) },
            &mut room,
        );
        let _timed = timed(cols, 2 * x.len() * cols);
        out.host().par_chunks_mut(TILE_ROWS * cols).enumerate().for_each(|(tile, out)| {
            let x = x.slice(tile * TILE_ROWS..tile * TILE_ROWS + out.len() / cols);
            paged::touched(4 * (x.len() + out.len()));
            multiply(strided(x), w, bias.map_or(Start::Zero, Start::Bias), out, None);
        });
        Ok(())
    }

    fn multiply_step(&self, x: View, w: View, adds: bool, out: ViewMut) -> Result<()> {
        let start = if adds { Start::Output } else { Start::Zero };
        multiply(
            strided(x),
            Panels::of(strided(w), &mut Vec::new()),
            start,
            out.host(),
            Some([&[]; 2]),
        );
        Ok(())
    }

    fn contract(&self, a: View, b: View, out: ViewMut) -> Result<()> {
        // A share covers at least as many rows as it has, so all shares are no larger than `b`.
        let (rows, size) = (a.rows.div_ceil(SHARES.0).max(SHARES.1).max(a.cols), a.cols * b.cols);
        let strip = (PIECE * PIECE / b.cols).max(PIECE / 2).next_multiple_of(ROWS);
        let mut shares = vec![0.0; a.rows.div_ceil(rows) * size];
        let timed = timed(a.cols, 2 * a.rows * size);
        shares.par_chunks_mut(size).enumerate().for_each(|(share, out)| {
            let end = a.rows.min((share + 1) * rows);
            out.par_chunks_mut(strip * b.cols).enumerate().for_each(|(number, out)| {
                let (columns, mut room) =
                    (number * strip..number * strip + out.len() / b.cols, Vec::new());
                for first in (share * rows..end).step_by(DEPTH) {
                    let from = |first: usize| {
                        [a, b].map(|view| view.slice(first.min(end)..end.min(first + DEPTH)))
                    };
                    let ([a, b], [next_a, next_b]) =
                        (from(first), from(first + DEPTH).map(View::host));
                    paged::touched(4 * (a.len() + b.len()));
                    let upcoming = [if columns.len() == a.cols { next_a } else { &[] }, next_b];
                    let left = strided(a).transposed().rows(columns.clone());
                    multiply(
                        left,
                        Panels::of(strided(b), &mut room),
                        Start::Output,
                        out,
                        Some(upcoming),
                    );
                }
            });
        });
        drop(timed);
        for_rows(
            out.host(),
            b.cols,
            #[inline(always)]
            |i, out| {
                out.fill(0.0);
                for share in shares.chunks_exact(size) {
                    out.iter_mut()
                        .zip(row(share, b.cols, i))
                        .for_each(|(sum, value)| *sum += value);
                }
            },
        );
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
                let (a, b) = (row(a.host(), a.cols, i), row_or_only(b, i));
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
