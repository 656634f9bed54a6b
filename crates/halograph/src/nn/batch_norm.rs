use halograph_tensor::{Matrix, Moments, Norm};

use super::{Group, Init, Layout, Rows, Step, WeightId, Weights};
use crate::Result;

const MOMENTUM: f32 = 0.1;

/// `torch.nn.BatchNorm1d` with its defaults. In training it covers the rows at hand.
#[derive(Clone, Copy)]
pub struct BatchNorm {
    weight: WeightId,
    bias: WeightId,
    running_mean: WeightId,
    running_var: WeightId,
}

impl BatchNorm {
    /// Adds `NAME.weight`, `NAME.bias`, `NAME.running_mean` and `NAME.running_var` to `layout`.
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

    /// ReLU(norm(x)), in one pass.
    pub fn relu(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        step.activate(x, Some(self), None)
    }

    /// Lets starting weights lack the running moments, which are then measured on the data. It must
    /// be the only norm of its layer.
    pub(crate) fn measurable(self, layout: &mut Layout) -> Self {
        self.running().into_iter().for_each(|id| layout.mark_measurable(id));
        self
    }

    pub(crate) fn running(&self) -> [WeightId; 2] {
        [self.running_mean, self.running_var]
    }

    /// Sets the running moments to those of all rows of some batches, from each one's moments and
    /// number of rows. The variance is biased, as in a norm that keeps no running moments.
    pub(crate) fn measure(
        &self,
        weights: &mut Weights,
        batches: &[(Moments, usize)],
    ) -> Result<()> {
        let rows: usize = batches.iter().map(|batch| batch.1).sum();
        let mut sums = vec![[0.0; 2]; weights.get(self.weight).value.cols()];
        for (Moments { mean, variance }, count) in batches {
            let share = *count as f64 / rows as f64;
            for ((sum, mean), variance) in
                sums.iter_mut().zip(mean.to_vec()?).zip(variance.to_vec()?)
            {
                sum[0] += share * f64::from(mean);
                sum[1] += share * (f64::from(variance) + f64::from(mean).powi(2));
            }
        }
        let moments = sums
            .iter()
            .map(|[mean, square]| (*mean as f32, (square - mean * mean).max(0.0) as f32));
        for (id, values) in self.running().into_iter().zip(<[Vec<f32>; 2]>::from(moments.unzip())) {
            let running = weights.get_mut(id);
            *running = Matrix::new(running.device(), &values, values.len())?;
        }
        Ok(())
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
    pub(crate) fn track(
        &self,
        weights: &mut Weights,
        moments: &Moments,
        rows: usize,
    ) -> Result<()> {
        if rows > 1 {
            let (keep, unbias) = (1.0 - MOMENTUM, rows as f32 / (rows - 1) as f32);
            weights.get_mut(self.running_mean).mix(MOMENTUM, &moments.mean, keep)?;
            weights.get_mut(self.running_var).mix(MOMENTUM * unbias, &moments.variance, keep)?;
        }
        Ok(())
    }
}
