mod sum;
mod terms;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use self::sum::sum_terms;
use self::terms::{ROWS, Terms};
use super::point::exp;
use super::{Cpu, row, vectorized};
use crate::Result;
use crate::backend::{Attention, SLOPE, SparseKernels, SparseProduct};
use crate::matrix::{View, ViewMut};

impl SparseKernels for Cpu {
    fn sparse_multiply(&self, product: SparseProduct, out: ViewMut) -> Result<()> {
        sum(product, None, out);
        Ok(())
    }

    fn attend(&self, product: SparseProduct, attention: Attention, out: ViewMut) -> Result<()> {
        sum(product, Some(attention), out);
        Ok(())
    }

    fn extremes(
        &self,
        product: SparseProduct,
        sign: f32,
        out: ViewMut,
        winners: ViewMut<u32>,
    ) -> Result<()> {
        let (x, cols) = (product.x.host(), product.x.cols);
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
                        for (rank, &(source, weight)) in terms.of(i, cols).enumerate() {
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
        let (x, winners, cols) = (product.x.host(), winners.host(), product.x.cols);
        let tiles = out.host().par_chunks_mut(ROWS * cols).enumerate();
        tiles.for_each_init(Terms::default, |terms, (tile, out)| {
            vectorized(
                #[inline(always)]
                || {
                    terms.list(&product, tile * ROWS, out.len() / cols);
                    for (i, out) in out.chunks_exact_mut(cols).enumerate() {
                        out.fill(0.0);
                        let this = (tile * ROWS + i) as u32;
                        for &(target, weight) in terms.of(i, 2 * cols) {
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

fn sum(product: SparseProduct, attention: Option<Attention>, out: ViewMut) {
    let tiles = out.host().par_chunks_mut(ROWS * product.x.cols).enumerate();
    tiles.for_each_init(Default::default, |(terms, exponents), (tile, out)| {
        let first = tile * ROWS;
        pulp::Arch::new().dispatch(Tile { product, attention, first, terms, exponents, out });
    });
}

struct Tile<'a> {
    product: SparseProduct<'a>,
    attention: Option<Attention<'a>>,
    first: usize,
    terms: &'a mut Terms,
    exponents: &'a mut Vec<f32>,
    out: &'a mut [f32],
}

impl WithSimd for Tile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { product, attention, first, terms, exponents, out } = self;
        terms.list(&product, first, out.len() / product.x.cols);
        let heads = attention.map_or(1, |attention| attention.sources.cols);
        let (width, bias) = (product.x.cols / heads, product.bias.map(View::host));
        for head in 0..heads {
            if let Some(attention) = &attention {
                attention.weigh(head, first, terms, exponents);
            }
            sum_terms(simd, terms, product.x, bias, head * width..(head + 1) * width, out);
        }
    }
}

impl Attention<'_> {
    /// Replaces the weights of `terms`, whose first row is `first`, with their attention in `head`.
    #[inline(always)]
    fn weigh(&self, head: usize, first: usize, terms: &mut Terms, exponents: &mut Vec<f32>) {
        let (heads, sums) = (self.sources.cols, self.sums.map(View::host));
        let [sources, targets, peaks] = [self.sources, self.targets, self.peaks].map(View::host);
        let leaky = |score: f32| score.max(SLOPE * score);
        exponents.clear();
        for (own, ends) in (first..).zip(terms.ends.windows(2)) {
            for term in &mut terms.all[ends[0]..ends[1]] {
                let other = term.0 as usize;
                let (source, target) = if self.transposed { (own, other) } else { (other, own) };
                let at = target * heads + head;
                let score = sources[source * heads + head] + targets[at];
                exponents.push(leaky(score) - leaky(peaks[at] + targets[at]));
                // Indexed, since the sign of a score is a branch that is never foreseen.
                let slope = [1.0, SLOPE][usize::from(self.sloped & (score <= 0.0))];
                term.1 = sums.map_or(slope, |sums| slope / sums[at]);
                if let Some((mask, nodes)) = self.dropout {
                    let name = mask.original.host()[nodes.host()[source] as usize];
                    let column = name.wrapping_mul(heads as u32).wrapping_add(head as u32);
                    term.1 *= mask.dropout.factor(mask.key(target), column);
                }
            }
        }
        terms.all.iter_mut().zip(&*exponents).for_each(|(term, &exponent)| term.1 *= exp(exponent));
    }
}
