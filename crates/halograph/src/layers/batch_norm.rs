use halograph_tensor::{Device, Matrix, Moments, Norm, Over, Ranks};

use super::{Group, Init, Layout, NormUse, Rows, Step, WeightId, Weights};
use crate::base::Result;

const MOMENTUM: f32 = 0.1;

/// `torch.nn.BatchNorm1d` with its defaults. In training it covers the rows at hand.
#[derive(Clone, Copy)]
pub struct BatchNorm {
    width: usize,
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
            width,
            weight: add("weight", 1.0),
            bias: add("bias", 0.0),
            running_mean: add("running_mean", 0.0),
            running_var: add("running_var", 1.0),
        }
    }

    /// ReLU(norm(x)), in one pass.
    pub fn relu(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        step.norm_relu(x, Some(self), None)
    }

    /// Lets starting weights lack the running moments, which are then measured on the data. It must
    /// be the only norm of its layer.
    pub fn measurable(self, layout: &mut Layout) -> Self {
        self.running().into_iter().for_each(|id| layout.mark_measurable(id));
        self
    }

    pub(crate) fn running(&self) -> [WeightId; 2] {
        [self.running_mean, self.running_var]
    }

    /// The norm with these moments, or else with the running ones.
    pub(super) fn with(&self, weights: &Weights, taken: Option<(Moments, Over)>) -> Norm {
        let [mean, variance] = self.running().map(|id| weights.get(id).value);
        let (moments, over) = taken.unwrap_or((Moments { mean, variance }, Over::Nothing));
        Norm { weight: weights.get(self.weight), bias: weights.get(self.bias), moments, over }
    }
}

impl NormUse {
    /// A use like this one, on all the rows of the `uses` of its norm on all `ranks`.
    pub fn pooled(&self, uses: &[Self], ranks: &Ranks, device: &Device) -> Result<Self> {
        let batches = Vec::from_iter(uses.iter().filter_map(|used| used.moments.as_ref()));
        let [rows] = ranks.totals([batches.iter().map(|batch| batch.1 as f64).sum()])?;
        let mut sums = vec![[0.0; 2]; self.norm.width];
        for (Moments { mean, variance }, count) in batches {
            let share = *count as f64 / rows;
            for ((sum, mean), variance) in
                sums.iter_mut().zip(mean.to_vec()?).zip(variance.to_vec()?)
            {
                sum[0] += share * f64::from(mean);
                sum[1] += share * (f64::from(variance) + f64::from(mean).powi(2));
            }
        }
        ranks.sum_wide(sums.as_flattened_mut())?;
        let row = |value: fn(&[f64; 2]) -> f64| {
            Matrix::new(
                device,
                &Vec::from_iter(sums.iter().map(|sum| value(sum) as f32)),
                sums.len(),
            )
        };
        let (mean, variance) =
            (row(|sum| sum[0])?, row(|[mean, square]| (square - mean * mean).max(0.0))?);
        let moments = Moments { mean: mean.into(), variance: variance.into() };
        Ok(Self { moments: Some((moments, rows as usize)), ..*self })
    }

    /// Sets the running moments to these. The variance is biased, as in a norm that keeps none.
    pub fn replace_running(&self, weights: &mut Weights) -> Result<()> {
        self.mix_running(weights, 1.0, |_| 1.0)
    }

    /// Moves the running moments toward these. The running variance is unbiased, so one row, which
    /// PyTorch refuses, leaves them as they are.
    pub fn track(&self, weights: &mut Weights) -> Result<()> {
        if !self.tracked || self.moments.as_ref().is_some_and(|(_, rows)| *rows < 2) {
            return Ok(());
        }
        self.mix_running(weights, MOMENTUM, |rows| rows as f32 / (rows - 1) as f32)
    }

    fn mix_running(
        &self,
        weights: &mut Weights,
        share: f32,
        unbias: fn(usize) -> f32,
    ) -> Result<()> {
        let Some((Moments { mean, variance }, rows)) = &self.moments else { return Ok(()) };
        weights.get_mut(self.norm.running_mean).mix(share, mean, 1.0 - share)?;
        Ok(weights.get_mut(self.norm.running_var).mix(
            share * unbias(*rows),
            variance,
            1.0 - share,
        )?)
    }
}
