//! One of several classes, by softmax and cross-entropy.

use std::collections::HashMap;
use std::ops::Range;

use halograph_graph::{Dataset, LabelKind, Labels, UNLABELLED};
use halograph_tensor::{Matrix, Var};

use super::metric::{area, f1, mean_over};
use super::{
    Breakdown, Conventions, Loss, Metric, NewRun, Objective, Outputs, Predictions, Tally, Targets,
};
use crate::base::{Error, Result};

/// Whole numbers of up to so many values are classes, whatever they are.
const FEW: usize = 32;

pub(super) struct Classes;

impl Objective for Classes {
    fn name(&self) -> &'static str {
        "classes"
    }

    fn label_kind(&self) -> LabelKind {
        LabelKind::Classes
    }

    fn check(&self, data: &Dataset, job: NewRun) -> Result<()> {
        let counts = counts(&data.labels, 0..data.nodes() as u32);
        let labelled: usize = counts.iter().sum();
        let present = counts.iter().filter(|&&count| count > 0).count();
        if present == 1 && job.trains {
            return Err(Error::bad_input(
                "all labelled nodes have one class, so there is nothing to learn. A blank, and -1 in an \
                 array, is no label: give the other nodes a class of their own",
            ));
        }
        let is_guessed = !job.names_task && data.schema.labels.is_none();
        let are_spread = counts.len() > 4 * present || present > labelled / 2;
        if is_guessed && present > FEW && are_spread {
            return Err(Error::bad_input(format!(
                "y has {present} different whole numbers, which are far apart or seldom recur; set \
                 task=regression if they are amounts, or task=classes"
            )));
        }
        Ok(())
    }

    fn loss_function(&self) -> Loss {
        Loss::CrossEntropy
    }

    fn loss(&self, logits: &Var, targets: &Targets, scale: f32) -> Result<(Matrix, Matrix)> {
        Ok(logits.cross_entropy(targets.classes(), scale)?)
    }

    fn node_loss(&self, logits: &[f32], labels: &Labels, node: usize) -> f64 {
        -log_softmax(logits)(logits[labels.of_node[node] as usize])
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::MicroF1, Metric::MacroF1, Metric::RocAuc, Metric::PrAuc, Metric::LogLoss]
    }

    /// If one of two classes is rare, accuracy cannot tell a good model from one that never predicts it.
    fn default_metric(&self, classes: usize, conventions: Conventions) -> Metric {
        if classes == 2 && !conventions.has_preset { Metric::RocAuc } else { Metric::MicroF1 }
    }

    fn needs_rows(&self, metric: Metric) -> bool {
        !metric.is_of_decisions()
    }

    fn score(
        &self,
        metric: Metric,
        outputs: &Outputs,
        labels: &Labels,
        nodes: &[u32],
    ) -> Option<f64> {
        if metric.is_of_decisions() {
            return f1(metric, &tallies(outputs, labels, nodes));
        }
        let normalisers =
            Vec::from_iter(nodes.iter().map(|&node| log_softmax(outputs.row(labels, node))));
        let only =
            (metric == Metric::PrAuc && labels.classes == 2).then(|| positive_class(labels, nodes));
        mean_over(labels.classes, |class| {
            if only.is_some_and(|only| only != class) {
                return None;
            }
            let pairs = nodes.iter().zip(&normalisers).map(|(&node, log_softmax)| {
                let is_member = labels.of_node[node as usize] as usize == class;
                (log_softmax(outputs.row(labels, node)[class]), f64::from(is_member))
            });
            area(metric, pairs.collect())
        })
    }

    fn breakdown(&self, outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Breakdown {
        let mut confusion = HashMap::new();
        for &node in nodes {
            *confusion.entry(actual_and_predicted(outputs, labels, node)).or_default() += 1;
        }
        Breakdown { tallies: tallies(outputs, labels, nodes), confusion, errors: Vec::new() }
    }

    fn expected(&self, logits: &[f32]) -> Vec<f32> {
        softmax(logits).collect()
    }

    /// The other classes move the other way at the same time.
    fn variance(&self, share: f32) -> f32 {
        2.0 * share * (1.0 - share)
    }

    fn link(&self, share: f64) -> f64 {
        share.max(1e-9).ln()
    }

    fn thresholded(&self, classes: usize) -> Range<usize> {
        if classes == 2 { 1..2 } else { 0..0 }
    }

    fn predictions(&self, logits: &[f32], width: usize) -> Predictions {
        Predictions::Classes(logits.chunks(width).map(argmax).collect())
    }

    fn probabilities(&self, logits: &[f32], width: usize) -> Option<Vec<f32>> {
        Some(logits.chunks(width).flat_map(softmax).collect())
    }
}

/// The one of two classes that is looked for: the second, unless over 60% of the `nodes` have that.
pub(super) fn positive_class(labels: &Labels, nodes: &[u32]) -> usize {
    usize::from(5 * counts(labels, nodes.iter().copied())[1] <= 3 * nodes.len())
}

/// How many of the `nodes` each class has.
fn counts(labels: &Labels, nodes: impl Iterator<Item = u32>) -> Vec<usize> {
    let mut counts = vec![0; labels.classes];
    let classes = nodes.map(|node| labels.of_node[node as usize]);
    classes.filter(|&class| class != UNLABELLED).for_each(|class| counts[class as usize] += 1);
    counts
}

fn actual_and_predicted(outputs: &Outputs, labels: &Labels, node: u32) -> (usize, usize) {
    let predicted = match outputs {
        Outputs::Classes(predicted) => predicted.classes[node as usize] as usize,
        Outputs::Rows(_) | Outputs::Constant(_) => argmax(outputs.row(labels, node)),
    };
    (labels.of_node[node as usize] as usize, predicted)
}

fn tallies(outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Vec<Tally> {
    let mut tallies = vec![Tally::default(); labels.classes];
    for &node in nodes {
        let (actual, predicted) = actual_and_predicted(outputs, labels, node);
        tallies[predicted].predicted += 1;
        tallies[actual].actual += 1;
        tallies[actual].both += u64::from(predicted == actual);
    }
    tallies
}

/// The first of the largest.
fn argmax(row: &[f32]) -> usize {
    (1..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
}

fn softmax(row: &[f32]) -> impl Iterator<Item = f32> {
    let largest = row[argmax(row)];
    let powers = row.iter().map(move |logit| (logit - largest).exp());
    let sum: f32 = powers.clone().sum();
    powers.map(move |power| power / sum)
}

/// From a logit of `row` to its log-probability. Probabilities that would round to 1 stay apart.
fn log_softmax(row: &[f32]) -> impl Fn(f32) -> f64 + use<> {
    let largest = row.iter().copied().fold(f32::MIN, f32::max);
    let gap = move |logit: f32| f64::from(logit) - f64::from(largest);
    let ties = row.iter().filter(|&&logit| logit == largest).count() - 1;
    let below = row.iter().filter(|&&logit| logit < largest).map(|&logit| gap(logit).exp());
    let log_sum = (below.sum::<f64>() + ties as f64).ln_1p();
    move |logit| gap(logit) - log_sum
}
