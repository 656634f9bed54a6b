//! One or more real numbers, by squared error on standardised targets.

use halograph_graph::{Dataset, LabelKind, Labels};
use halograph_tensor::{EntryLoss, Matrix, Var};

use super::metric::{known_entries, mean_over, r2};
use super::{Loss, Metric, NewRun, Objective, Outputs, Predictions, Scale, Targets};
use crate::base::{Error, Result};

pub(super) struct Regression;

impl Objective for Regression {
    fn name(&self) -> &'static str {
        "regression"
    }

    fn label_kind(&self) -> LabelKind {
        LabelKind::Regression
    }

    fn check(&self, data: &Dataset, job: NewRun) -> Result<()> {
        let mut targets = data.labels.values.iter().filter(|value| !value.is_nan());
        let are_equal = targets.next().is_some_and(|first| targets.all(|value| value == first));
        if are_equal && job.trains {
            return Err(Error::bad_input(
                "all targets are equal as 32-bit floats; if they differ in later digits, subtract their mean",
            ));
        }
        Ok(())
    }

    fn loss_function(&self) -> Loss {
        Loss::MeanSquaredError
    }

    fn loss(&self, outputs: &Var, targets: &Targets, scale: f32) -> Result<(Matrix, Matrix)> {
        Ok(outputs.entry_loss(EntryLoss::SquaredError, targets.values(), scale)?)
    }

    fn node_loss(&self, outputs: &[f32], labels: &Labels, node: usize) -> f64 {
        known_entries(outputs, labels, node).map(|(x, y)| (x - y).powi(2)).sum()
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::R2, Metric::Mae, Metric::Rmse]
    }

    fn score(&self, _: Metric, outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Option<f64> {
        mean_over(labels.classes, |target| r2(&outputs.column(labels, nodes, target)))
    }

    fn amount(&self, value: f64, [mean, deviation]: Scale) -> Option<f64> {
        Some(value * deviation + mean)
    }

    fn expected(&self, outputs: &[f32]) -> Vec<f32> {
        outputs.to_vec()
    }

    fn steepness(&self) -> f64 {
        2.0
    }

    fn variance(&self, _: f32) -> f32 {
        1.0
    }

    fn link(&self, mean: f64) -> f64 {
        mean
    }

    fn unscale(&self, output: f32, [mean, deviation]: Scale) -> f32 {
        (f64::from(output) * deviation + mean) as f32
    }

    fn predictions(&self, outputs: &[f32], _: usize) -> Predictions {
        Predictions::Amounts(outputs.to_vec())
    }
}
