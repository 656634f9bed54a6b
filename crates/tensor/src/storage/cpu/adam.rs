use rayon::prelude::*;

use super::{Cpu, TILE, vectorized};
use crate::base::Result;
use crate::storage::backend::{AdamKernels, AdamStep};
use crate::storage::{View, ViewMut};

impl AdamKernels for Cpu {
    fn adam(&self, step: AdamStep, grad: View, moments: [ViewMut; 2], w: ViewMut) -> Result<()> {
        let AdamStep { betas: [b1, b2], rate, correction, decay, scale, squared_norm, max_norm } =
            step;
        let clip = squared_norm.map_or(1.0, |n| (max_norm / (n.host()[0].sqrt() + 1e-6)).min(1.0));
        let [first, second] = moments.map(|moment| moment.host().par_chunks_mut(TILE));
        let tiles = (w.host().par_chunks_mut(TILE), grad.host().par_chunks(TILE), first, second);
        tiles.into_par_iter().for_each(|(w, grad, first, second)| {
            vectorized(
                #[inline(always)]
                || {
                    for (((w, grad), m), v) in w.iter_mut().zip(grad).zip(first).zip(second) {
                        let grad = clip * scale * grad + decay * *w;
                        *m = b1[0] * *m + b1[1] * grad;
                        *v = b2[0] * *v + b2[1] * grad * grad;
                        *w -= rate * *m / (v.sqrt() * correction + 1e-8);
                    }
                },
            );
        });
        Ok(())
    }
}
