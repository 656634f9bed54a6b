//! Attention reads each term's row once on the way there, and once on the way back.

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::softmax::{GROUP, Softmax};
use super::sum::Sums;
use super::terms::{ROWS, Terms};
use crate::base::Result;
use crate::storage::backend::{Attended, Attention, AttentionKernels, SparseProduct};
use crate::storage::cpu::dense::dot;
use crate::storage::cpu::{Cpu, timed, widest};
use crate::storage::{View, ViewMut};

/// What a thread keeps from tile to tile.
#[derive(Default)]
struct Scratch {
    terms: Terms,
    softmax: Softmax,
    sloped: Vec<f32>,
}

impl AttentionKernels for Cpu {
    fn attend(&self, product: SparseProduct, attention: Attention, out: Attended) -> Result<()> {
        let cols = product.x.cols;
        let heads = attention.sources.cols;
        let _timed = timed(product.x.cols, 0);
        let [peaks, sums, slopes] =
            out.totals.map(|total| total.host().par_chunks_mut(ROWS * heads));
        let mut tiles = out.sloped.map(|sloped| sloped.host().chunks_mut(ROWS * cols));
        let sloped = Vec::from_iter((0..peaks.len()).map(|_| tiles.as_mut()?.next()));
        let tiles = (out.plain.host().par_chunks_mut(ROWS * cols), sloped, peaks, sums, slopes);
        tiles.into_par_iter().enumerate().for_each_init(
            Scratch::default,
            |scratch, (tile, (plain, sloped, peaks, sums, slopes))| {
                let way = Way::There { sloped, totals: [peaks, sums, slopes] };
                widest().dispatch(Tile {
                    product,
                    attention,
                    first: tile * ROWS,
                    scratch,
                    plain,
                    way,
                });
            },
        );
        Ok(())
    }

    fn attend_backward(
        &self,
        product: SparseProduct,
        attention: Attention,
        totals: [View; 3],
        x: View,
        [dx, ahead, behind]: [ViewMut; 3],
    ) -> Result<()> {
        let heads = attention.sources.cols;
        let _timed = timed(x.cols, 0);
        let [ahead, behind] = [ahead, behind].map(|out| out.host().par_chunks_mut(ROWS * heads));
        let tiles = (
            dx.host().par_chunks_mut(ROWS * x.cols),
            x.host().par_chunks(ROWS * x.cols),
            ahead,
            behind,
        );
        tiles.into_par_iter().enumerate().for_each_init(
            Scratch::default,
            |scratch, (tile, (plain, x, ahead, behind))| {
                let way = Way::Back { totals, x, ahead, behind };
                widest().dispatch(Tile {
                    product,
                    attention,
                    first: tile * ROWS,
                    scratch,
                    plain,
                    way,
                });
            },
        );
        Ok(())
    }
}

struct Tile<'a> {
    product: SparseProduct<'a>,
    attention: Attention<'a>,
    first: usize,
    scratch: &'a mut Scratch,
    plain: &'a mut [f32],
    way: Way<'a>,
}

enum Way<'a> {
    There { sloped: Option<&'a mut [f32]>, totals: [&'a mut [f32]; 3] },
    Back { totals: [View<'a>; 3], x: &'a [f32], ahead: &'a mut [f32], behind: &'a mut [f32] },
}

impl WithSimd for Tile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            product,
            attention,
            first,
            scratch: Scratch { terms, softmax, sloped },
            plain,
            way,
        } = self;
        let cols = product.x.cols;
        let heads = attention.sources.cols;
        let width = cols / heads;
        terms.list(&product, first, plain.len() / cols);
        let tile = (first, &*terms);
        let is_grouped = heads.is_multiple_of(GROUP);
        let (mut sloped, dots) = match way {
            Way::There { sloped, totals } => {
                match is_grouped {
                    true => softmax.of_targets::<GROUP>(&attention, tile, totals),
                    false => softmax.of_targets::<1>(&attention, tile, totals),
                }
                (sloped, None)
            }
            Way::Back { totals, x, ahead, behind } => {
                match is_grouped {
                    true => softmax.of_sources::<GROUP>(&attention, tile, totals, behind),
                    false => softmax.of_sources::<1>(&attention, tile, totals, behind),
                }
                sloped.resize(plain.len(), 0.0);
                (Some(&mut sloped[..]), Some((x, ahead)))
            }
        };
        // The heads of one row follow each other, and so find their terms' pages at hand.
        let mut parts = plain.chunks_exact_mut(width).zip((0..).step_by(width));
        for i in 0..terms.ends.len() - 1 {
            for (head, (plain, at)) in (0..heads).zip(&mut parts) {
                let x = (product.x.host().get(head * width..).unwrap_or_default(), cols);
                let both =
                    softmax.weights.each_ref().map(|all| all.get(head..).unwrap_or_default());
                match &mut sloped {
                    Some(sloped) => {
                        let sums = Sums { terms, x, weights: (both, heads), scale: 1.0 };
                        sums.row(simd, i, None, [plain, &mut sloped[at..][..width]]);
                    }
                    None => {
                        let sums = Sums { terms, x, weights: ([both[0]], heads), scale: 1.0 };
                        sums.row(simd, i, None, [plain]);
                    }
                }
            }
        }
        if let Some((sloped, (x, ahead))) = sloped.zip(dots) {
            for ((out, a), b) in ahead.iter_mut().zip(sloped.chunks(width)).zip(x.chunks(width)) {
                *out = dot(a, b);
            }
        }
    }
}
