//! `torch.nn.BatchNorm1d` with its defaults. [`Step::relu`](super::Step::relu) applies it.

use halograph_tensor::{Moments, Norm};

use super::{Group, Init, Layout, WeightId, Weights};
use crate::Result;

const MOMENTUM: f32 = 0.1;

#[derive(Clone, Copy)]
pub(crate) struct BatchNorm {
    weight: WeightId,
    bias: WeightId,
    running_mean: WeightId,
    running_var: WeightId,
}

impl BatchNorm {
    pub fn new(layout: &mut Layout, name: &str, width: usize, group: Group) -> Self {
        let mut add = |part, value| {
            layout.add(format!("{name}.{part}"), &[width], Init::Constant(value), group)
        };
        Self {
            weight: add("weight", 1.0),
            bias: add("bias", 0.0),
            running_mean: add("running_mean", 0.0),
            running_var: add("running_var", 1.0),
        }
    }

    /// The norm with the moments of the rows at hand, or else with the running ones.
    pub(super) fn with(&self, weights: &Weights, moments: Option<Moments>) -> Norm {
        Norm {
            weight: weights.get(self.weight),
            bias: weights.get(self.bias),
            of_these_rows: moments.is_some(),
            moments: moments.unwrap_or_else(|| Moments {
                mean: weights.get(self.running_mean).value,
                variance: weights.get(self.running_var).value,
            }),
        }
    }

    /// Moves the running moments toward those of `rows` rows. The running variance is unbiased, so
    /// one row, which PyTorch refuses, leaves them as they are.
    pub fn track(&self, weights: &mut Weights, moments: &Moments, rows: usize) -> Result<()> {
        if rows > 1 {
            let (keep, unbias) = (1.0 - MOMENTUM, rows as f32 / (rows - 1) as f32);
            weights.get_mut(self.running_mean).mix(MOMENTUM, &moments.mean, keep)?;
            weights.get_mut(self.running_var).mix(MOMENTUM * unbias, &moments.variance, keep)?;
        }
        Ok(())
    }
}
