//! One or more counts, by Poisson regression. An output x is the logarithm of the expected count.
//!
//! ```text
//! loss = eˣ − y x
//! ```
//!
//! Counts are learned in units of their mean, so that an untrained model starts near it.

use halograph_graph::{Dataset, LabelKind, Labels};
use halograph_tensor::{Matrix, Var};

use super::metric::{known_entries, mean_over, r2};
use super::regression::Regression;
use super::{Loss, Metric, NewRun, Objective, Outputs, Predictions, Scale, Targets};
use crate::base::{Error, Result};

/// How far below 0 standardising in f32 may have moved a count, relative to its scale.
const ROUNDING: f64 = 1e-6;

pub(super) struct Counts;

fn unit([mean, _]: Scale) -> f64 {
    if mean > 0.0 { mean } else { 1.0 }
}

/// The expected and the actual counts of one `target`.
fn pairs(outputs: &Outputs, labels: &Labels, nodes: &[u32], target: usize) -> Vec<(f64, f64)> {
    outputs.column(labels, nodes, target).into_iter().map(|(x, y)| (x.exp(), y)).collect()
}

impl Objective for Counts {
    fn name(&self) -> &'static str {
        "counts"
    }

    fn label_kind(&self) -> LabelKind {
        LabelKind::Regression
    }

    fn check(&self, data: &Dataset, job: NewRun) -> Result<()> {
        Regression.check(data, job)
    }

    fn prepare(&self, labels: &mut Labels, scales: &[Scale]) -> Result<()> {
        for (value, &scale) in labels.values.iter_mut().zip(scales.iter().cycle()) {
            let [mean, deviation] = scale;
            let count = f64::from(*value) * deviation + mean;
            if count < -ROUNDING * (mean.abs() + deviation) {
                let cause = format!("a label is {count:.3}, and no count is negative");
                return Err(Error::bad_input(format!("{cause}; set task=regression")));
            }
            *value = (count.abs() / unit(scale)) as f32;
        }
        Ok(())
    }

    fn loss_function(&self) -> Loss {
        Loss::Other("PoissonNLLLoss")
    }

    fn loss(&self, outputs: &Var, targets: &Targets, scale: f32) -> Result<(Matrix, Matrix)> {
        Ok(outputs.composed_loss(targets.values(), scale, |x, y| {
            let mut slope = x.exp()?;
            let mut loss = x.product(-1.0, y)?;
            loss.mix(1.0, &slope, 1.0)?;
            slope.mix(-1.0, y, 1.0)?;
            Ok([loss, slope])
        })?)
    }

    fn node_loss(&self, outputs: &[f32], labels: &Labels, node: usize) -> f64 {
        known_entries(outputs, labels, node).map(|(x, y)| x.exp() - y * x).sum()
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::R2, Metric::Mae, Metric::Rmse]
    }

    fn score(&self, _: Metric, outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Option<f64> {
        mean_over(labels.classes, |target| r2(&pairs(outputs, labels, nodes, target)))
    }

    fn amount(&self, value: f64, scale: Scale) -> Option<f64> {
        Some(value * unit(scale))
    }

    fn expected(&self, outputs: &[f32]) -> Vec<f32> {
        outputs.iter().map(|x| x.exp()).collect()
    }

    fn variance(&self, mean: f32) -> f32 {
        mean
    }

    fn link(&self, mean: f64) -> f64 {
        mean.max(1e-9).ln()
    }

    fn unscale(&self, output: f32, scale: Scale) -> f32 {
        output + unit(scale).ln() as f32
    }

    fn predictions(&self, outputs: &[f32], _: usize) -> Predictions {
        Predictions::Amounts(self.expected(outputs))
    }
}
