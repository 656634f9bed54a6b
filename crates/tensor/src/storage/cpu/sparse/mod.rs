mod attention;
mod softmax;
mod sum;
mod terms;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use self::sum::Sums;
use self::terms::{ROWS, Terms};
use super::{Cpu, row, row_or_only, timed, vectorized, widest};
use crate::base::Result;
use crate::storage::backend::{Scaling, SparseKernels, SparseProduct};
use crate::storage::{View, ViewMut};

impl SparseKernels for Cpu {
    fn sparse_multiply(
        &self,
        product: SparseProduct,
        scaling: Scaling,
        out: ViewMut,
    ) -> Result<()> {
        let _timed = timed(product.x.cols, 0);
        let tiles = out.host().par_chunks_mut(ROWS * product.x.cols).enumerate();
        tiles.for_each_init(Terms::default, |terms, (tile, out)| {
            widest().dispatch(Tile { product, scaling, first: tile * ROWS, terms, out });
        });
        Ok(())
    }

    fn extremes(
        &self,
        product: SparseProduct,
        sign: f32,
        out: ViewMut,
        winners: ViewMut<u32>,
    ) -> Result<()> {
        let _timed = timed(product.x.cols, 0);
        let x = product.x.host();
        let cols = product.x.cols;
        let tiles =
            out.host().par_chunks_mut(ROWS * cols).zip(winners.host().par_chunks_mut(ROWS * cols));
        tiles.enumerate().for_each_init(Terms::default, |terms, (tile, (out, winners))| {
            vectorized(
                #[inline(always)]
                || {
                    terms.list(&product, tile * ROWS, out.len() / cols);
                    let rows = out.chunks_exact_mut(cols).zip(winners.chunks_exact_mut(cols));
                    for (i, (out, winners)) in rows.enumerate() {
                        out.fill(0.0);
                        winners.fill(u32::MAX);
                        for (rank, (source, weight)) in terms.of(i, cols).enumerate() {
                            let best = out.iter_mut().zip(winners.iter_mut());
                            for ((best, winner), value) in best.zip(row(x, cols, source as usize)) {
                                let value = weight * value;
                                let wins =
                                    (rank == 0) | (sign * value > sign * *best) | value.is_nan();
                                (*best, *winner) =
                                    if wins { (value, source) } else { (*best, *winner) };
                            }
                        }
                    }
                },
            );
        });
        Ok(())
    }

    fn extremes_backward(
        &self,
        product: SparseProduct,
        winners: View<u32>,
        out: ViewMut,
    ) -> Result<()> {
        let _timed = timed(product.x.cols, 0);
        let x = product.x.host();
        let winners = winners.host();
        let cols = product.x.cols;
        let tiles = out.host().par_chunks_mut(ROWS * cols).enumerate();
        tiles.for_each_init(Terms::default, |terms, (tile, out)| {
            vectorized(
                #[inline(always)]
                || {
                    terms.list(&product, tile * ROWS, out.len() / cols);
                    for (i, out) in out.chunks_exact_mut(cols).enumerate() {
                        out.fill(0.0);
                        let this = (tile * ROWS + i) as u32;
                        for (target, weight) in terms.of(i, 2 * cols) {
                            let at = target as usize;
                            let grads = row(x, cols, at).iter().zip(row(winners, cols, at));
                            for (sum, (&grad, &winner)) in out.iter_mut().zip(grads) {
                                *sum += if winner == this { weight * grad } else { 0.0 };
                            }
                        }
                    }
                },
            );
        });
        Ok(())
    }
}

struct Tile<'a> {
    product: SparseProduct<'a>,
    scaling: Scaling<'a>,
    first: usize,
    terms: &'a mut Terms,
    out: &'a mut [f32],
}

impl WithSimd for Tile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            product,
            scaling: Scaling { start, gain, of_rows, of_terms },
            first,
            terms,
            out,
        } = self;
        let x = (product.x.host(), product.x.cols);
        terms.list(&product, first, out.len() / x.1);
        if let Some(factors) = of_terms {
            terms.scale(factors.host());
        }
        for (i, out) in out.chunks_exact_mut(x.1).enumerate() {
            let scale = of_rows.map_or(gain, |factors| gain * factors.host()[first + i]);
            let start = start.map(|(factor, rows)| (factor, [row_or_only(rows, first + i)]));
            Sums { terms, x, weights: ([&terms.weights], 1), scale }.row(simd, i, start, [out]);
        }
    }
}
