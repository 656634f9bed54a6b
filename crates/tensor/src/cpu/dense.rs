//! Products are faer's, called on one tile at a time so that our threads are the only ones.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::{Cpu, for_rows, narrow, paged, row, row_or_only, sum_tiles, tile_rows};
use crate::Result;
use crate::backend::DenseKernels;
use crate::matrix::{View, ViewMut};

/// The rows in a tile of a product.
const PANEL: usize = 512;
/// The most partial results of a contraction.
const SHARES: usize = 64;
/// The most values that one product of a contraction reads, which bounds the pages that it touches.
const PIECE: usize = 1 << 21;

/// Row-major values are the column-major values of the transpose, which is faer's native order.
fn flipped(view: View<'_>) -> MatRef<'_, f32> {
    MatRef::from_column_major_slice(view.host(), view.cols, view.rows)
}

fn flipped_mut(values: &mut [f32], cols: usize) -> MatMut<'_, f32> {
    let rows = values.len() / cols;
    MatMut::from_column_major_slice_mut(values, cols, rows)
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
        let cols = out.cols();
        // Transposing the weight once spares faer doing so for every tile.
        let w = if transposed { flipped(w).transpose() } else { flipped(w) };
        let copy = (x.rows > PANEL).then(|| w.to_owned());
        let w = copy.as_ref().map_or(w, Mat::as_ref);
        out.host().par_chunks_mut(PANEL * cols).enumerate().for_each(|(tile, out)| {
            let x = x.slice(tile * PANEL..tile * PANEL + out.len() / cols);
            paged::touched(4 * (x.len() + out.len()));
            if let Some(bias) = bias {
                out.chunks_exact_mut(cols).for_each(|row| row.copy_from_slice(bias.host()));
            }
            let accum = if bias.is_some() { Accum::Add } else { Accum::Replace };
            matmul(flipped_mut(out, cols), accum, w, flipped(x), 1.0, Par::Seq);
        });
        Ok(())
    }

    fn multiply_step(&self, x: View, w: View, adds: bool, out: ViewMut) -> Result<()> {
        let (cols, accum) = (out.cols(), if adds { Accum::Add } else { Accum::Replace });
        matmul(flipped_mut(out.host(), cols), accum, flipped(w), flipped(x), 1.0, Par::Seq);
        Ok(())
    }

    fn contract(&self, a: View, b: View, out: ViewMut) -> Result<()> {
        // A share covers at least as many rows as it has, so all shares are no larger than `b`.
        let rows = a.rows.div_ceil(SHARES).max(2 * PANEL).max(a.cols);
        let (size, piece) = (a.cols * b.cols, (PIECE / (a.cols + b.cols)).max(PANEL));
        let mut shares = vec![0.0; a.rows.div_ceil(rows) * size];
        shares.par_chunks_mut(size).enumerate().for_each(|(share, out)| {
            let (end, cols) = (a.rows.min((share + 1) * rows), b.cols);
            for start in (share * rows..end).step_by(piece) {
                let [a, b] = [a, b].map(|view| view.slice(start..end.min(start + piece)));
                paged::touched(4 * (a.len() + b.len()));
                let accum = if start == share * rows { Accum::Replace } else { Accum::Add };
                out.par_chunks_mut(PANEL * cols).enumerate().for_each(|(strip, out)| {
                    let a = flipped(a).subrows(strip * PANEL, out.len() / cols).transpose();
                    matmul(flipped_mut(out, cols), accum, flipped(b), a, 1.0, Par::Seq);
                });
            }
        });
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
        flipped_mut(out.host(), x.rows).copy_from(flipped(x).transpose());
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
