//! Any number of labels, each by a sigmoid and binary cross-entropy.

use std::ops::Range;

use halograph_graph::{LabelKind, Labels};
use halograph_tensor::{EntryLoss, Matrix, Var};

use super::metric::{area, f1, known_entries, mean_over};
use super::{
    Breakdown, Conventions, Loss, Metric, Objective, Outputs, Predictions, Tally, Targets,
};
use crate::base::Result;

pub(super) struct Multilabel;

impl Objective for Multilabel {
    fn name(&self) -> &'static str {
        "multilabel"
    }

    fn label_kind(&self) -> LabelKind {
        LabelKind::Multilabel
    }

    fn loss_function(&self) -> Loss {
        Loss::BinaryCrossEntropy
    }

    fn loss(&self, logits: &Var, targets: &Targets, scale: f32) -> Result<(Matrix, Matrix)> {
        Ok(logits.entry_loss(EntryLoss::BinaryCrossEntropy, targets.values(), scale)?)
    }

    fn node_loss(&self, logits: &[f32], labels: &Labels, node: usize) -> f64 {
        let entries = known_entries(logits, labels, node);
        entries.map(|(x, y)| x.max(0.0) - x * y + (-x.abs()).exp().ln_1p()).sum()
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::MicroF1, Metric::MacroF1, Metric::RocAuc, Metric::PrAuc, Metric::LogLoss]
    }

    fn default_metric(&self, _: usize, conventions: Conventions) -> Metric {
        if conventions.is_ranked { Metric::RocAuc } else { Metric::MicroF1 }
    }

    fn score(
        &self,
        metric: Metric,
        outputs: &Outputs,
        labels: &Labels,
        nodes: &[u32],
    ) -> Option<f64> {
        match metric {
            Metric::RocAuc | Metric::PrAuc => mean_over(labels.classes, |label| {
                area(metric, outputs.column(labels, nodes, label))
            }),
            _ => f1(metric, &tallies(outputs, labels, nodes)),
        }
    }

    fn breakdown(&self, outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Breakdown {
        Breakdown { tallies: tallies(outputs, labels, nodes), ..Breakdown::default() }
    }

    fn expected(&self, logits: &[f32]) -> Vec<f32> {
        logits.iter().map(|logit| (1.0 + (-logit).exp()).recip()).collect()
    }

    fn link(&self, share: f64) -> f64 {
        (share.max(1e-9) / (1.0 - share).max(1e-9)).ln()
    }

    fn thresholded(&self, labels: usize) -> Range<usize> {
        0..labels
    }

    fn predictions(&self, logits: &[f32], _: usize) -> Predictions {
        Predictions::Flags(logits.iter().map(|&logit| logit > 0.0).collect())
    }

    fn probabilities(&self, logits: &[f32], _: usize) -> Option<Vec<f32>> {
        Some(self.expected(logits))
    }
}

fn tallies(outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Vec<Tally> {
    let mut tallies = vec![Tally::default(); labels.classes];
    for &node in nodes {
        let actual = &labels.values[node as usize * labels.classes..];
        let pairs = outputs.row(labels, node).iter().zip(actual);
        for (tally, (&logit, &label)) in tallies.iter_mut().zip(pairs) {
            let is_predicted = logit > 0.0 && !label.is_nan();
            let is_actual = label == 1.0;
            tally.predicted += u64::from(is_predicted);
            tally.actual += u64::from(is_actual);
            tally.both += u64::from(is_predicted && is_actual);
        }
    }
    tallies
}
