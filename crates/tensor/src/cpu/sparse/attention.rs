//! The attention of each term of a tile, in all heads at once.

use std::hint::select_unpredictable;

use super::terms::Terms;
use crate::backend::{Attention, SLOPE};
use crate::cpu::point::exp;
use crate::cpu::row;
use crate::matrix::View;

/// Heads that come in fours take one short vector for each term.
const GROUP: usize = 4;

#[derive(Default)]
pub(super) struct Weights {
    /// Term after term, each with its heads.
    all: Vec<f32>,
    exponents: Vec<f32>,
    heads: usize,
}

impl Weights {
    /// For `terms`, whose first row is `first`.
    #[inline(always)]
    pub fn compute(&mut self, attention: &Attention, first: usize, terms: &Terms) {
        self.heads = attention.sources.cols;
        let count = self.heads * terms.ends[terms.ends.len() - 1];
        self.all.resize(count, 0.0);
        self.exponents.resize(count, 0.0);
        match self.heads % GROUP {
            0 => self.factors::<GROUP>(attention, first, terms),
            _ => self.factors::<1>(attention, first, terms),
        }
        self.all
            .iter_mut()
            .zip(&self.exponents)
            .for_each(|(weight, &exponent)| *weight *= exp(exponent));
    }

    /// Each exponent, and what its power is to be multiplied by.
    #[inline(always)]
    fn factors<const H: usize>(&mut self, attention: &Attention, first: usize, terms: &Terms) {
        let &Attention { transposed, sloped, dropout, .. } = attention;
        let [sources, targets, peaks] =
            [attention.sources, attention.targets, attention.peaks].map(in_groups::<H>);
        let (groups, sums) = (self.heads / H, attention.sums.map(in_groups::<H>));
        let (all, exponents) =
            (self.all.as_chunks_mut::<H>().0, self.exponents.as_chunks_mut::<H>().0);
        let (leaky, below) =
            (|score: f32| score.max(SLOPE * score), if sloped { SLOPE } else { 1.0 });
        for (own, ends) in (first..).zip(terms.ends.windows(2)) {
            for term in ends[0]..ends[1] {
                let other = terms.all[term].0 as usize;
                let (source, target) = if transposed { (own, other) } else { (other, own) };
                for group in 0..groups {
                    let at = target * groups + group;
                    let (of_source, of_target, peak) =
                        (sources[source * groups + group], targets[at], peaks[at]);
                    let (sum, mut factor, mut exponent) =
                        (sums.map_or([1.0; H], |sums| sums[at]), [0.0; H], [0.0; H]);
                    for h in 0..H {
                        let score = of_source[h] + of_target[h];
                        exponent[h] = leaky(score) - leaky(peak[h] + of_target[h]);
                        // The sign of a score would be a branch that is never foreseen.
                        factor[h] = select_unpredictable(score <= 0.0, below, 1.0) / sum[h];
                    }
                    if let Some((mask, nodes)) = dropout {
                        let (key, name) =
                            (mask.key(target), mask.original.host()[nodes.host()[source] as usize]);
                        let column =
                            name.wrapping_mul(self.heads as u32).wrapping_add((group * H) as u32);
                        for (h, factor) in (0..).zip(&mut factor) {
                            *factor *= mask.dropout.factor(key, column.wrapping_add(h));
                        }
                    }
                    (all[term * groups + group], exponents[term * groups + group]) =
                        (factor, exponent);
                }
            }
        }
    }

    /// Gives `terms` their weights in one head.
    #[inline(always)]
    pub fn apply(&self, head: usize, terms: &mut Terms) {
        terms
            .all
            .iter_mut()
            .zip(self.all.chunks_exact(self.heads))
            .for_each(|(term, all)| term.1 = all[head]);
    }

    /// The sums where `x` has one column for each head.
    #[inline(always)]
    pub fn sum_columns(&self, terms: &Terms, x: &[f32], out: &mut [f32]) {
        match self.heads % GROUP {
            0 => self.sum_groups::<GROUP>(terms, x, out),
            _ => self.sum_groups::<1>(terms, x, out),
        }
    }

    #[inline(always)]
    fn sum_groups<const H: usize>(&self, terms: &Terms, x: &[f32], out: &mut [f32]) {
        let (groups, all, x) = (self.heads / H, self.all.as_chunks::<H>().0, x.as_chunks::<H>().0);
        for (i, out) in out.as_chunks_mut::<H>().0.chunks_exact_mut(groups).enumerate() {
            for (group, out) in out.iter_mut().enumerate() {
                let mut sum = [0.0; H];
                for (term, &(source, _)) in (terms.ends[i]..).zip(terms.of(i, self.heads)) {
                    let (weights, values) =
                        (all[term * groups + group], row(x, groups, source as usize)[group]);
                    (0..H).for_each(|h| sum[h] += weights[h] * values[h]);
                }
                *out = sum;
            }
        }
    }
}

#[inline(always)]
fn in_groups<const H: usize>(view: View<'_>) -> &[[f32; H]] {
    view.host().as_chunks().0
}
