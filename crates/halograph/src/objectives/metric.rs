//! The metrics, as scikit-learn defines them.
//!
//! A mean over classes or columns leaves out those that cannot be scored. Whether a score exists
//! depends on the labels alone, so a run has it in every epoch or in none.

use std::collections::HashMap;
use std::fmt::{self, Display};

use halograph_graph::Labels;
use halograph_tensor::NO_CLASS;
use rayon::prelude::*;

/// A score of predictions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Metric {
    MicroF1,
    MacroF1,
    RocAuc,
    R2,
    PrAuc,
    LogLoss,
    Mae,
    Rmse,
    Recall,
    Ndcg,
    Mrr,
}

impl Metric {
    pub const NAMED: &[(&str, Metric)] = &[
        ("micro_f1", Metric::MicroF1),
        ("macro_f1", Metric::MacroF1),
        ("roc_auc", Metric::RocAuc),
        ("r2", Metric::R2),
        ("pr_auc", Metric::PrAuc),
        ("log_loss", Metric::LogLoss),
        ("mae", Metric::Mae),
        ("rmse", Metric::Rmse),
        ("recall", Metric::Recall),
        ("ndcg", Metric::Ndcg),
        ("mrr", Metric::Mrr),
    ];

    /// The first is the default.
    pub const OF_LINKS: [Metric; 4] = [Metric::Recall, Metric::Ndcg, Metric::Mrr, Metric::RocAuc];

    /// A `score` with the sign that makes higher better.
    pub fn merit(self, score: Option<f64>) -> Option<f64> {
        score.map(|score| if self.is_error() { -score } else { score })
    }

    /// How far a `score` is from a perfect one.
    pub fn shortfall(self, score: f64) -> f64 {
        if self.is_error() { score } else { 1.0 - score }
    }

    /// Whether `ours` makes up more than this `share` of what `theirs` falls short.
    pub fn gains(self, ours: f64, theirs: f64, share: f64) -> bool {
        self.shortfall(ours) < (1.0 - share) * self.shortfall(theirs)
    }

    fn is_error(self) -> bool {
        matches!(self, Metric::LogLoss | Metric::Mae | Metric::Rmse)
    }

    /// Whether it counts the predicted classes or labels, and so depends on a threshold.
    pub fn is_of_decisions(self) -> bool {
        matches!(self, Metric::MicroF1 | Metric::MacroF1)
    }
}

impl Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Metric::NAMED[*self as usize].0)
    }
}

/// What a model gave for every node of a graph.
pub(crate) enum Outputs {
    Classes(Predicted),
    Rows(Vec<f32>),
    /// One row for all.
    Constant(Vec<f32>),
}

/// What accuracy and F1 need, which is far less than the logits.
#[derive(Debug, Default)]
pub(crate) struct Predicted {
    /// Each node's, or `u32::MAX` where its logits are not finite.
    pub classes: Vec<u32>,
    /// The sum of the cross-entropies of the validation nodes.
    pub val_loss: f64,
}

impl Outputs {
    pub fn are_finite(&self) -> bool {
        match self {
            Outputs::Classes(predicted) => !predicted.classes.contains(&NO_CLASS),
            Outputs::Rows(rows) | Outputs::Constant(rows) => {
                rows.iter().all(|value| value.is_finite())
            }
        }
    }

    /// Those of one node. The objective must have asked for rows.
    pub fn row(&self, labels: &Labels, node: u32) -> &[f32] {
        match self {
            Outputs::Rows(rows) => &rows[node as usize * labels.classes..][..labels.classes],
            Outputs::Constant(row) => row,
            Outputs::Classes(_) => panic!("only the classes were fetched"),
        }
    }

    /// In one column, the output and the label of each of the `nodes` that has a label there.
    pub(super) fn column(&self, labels: &Labels, nodes: &[u32], column: usize) -> Vec<(f64, f64)> {
        let pairs = nodes.iter().map(|&node| {
            let label = labels.values[node as usize * labels.classes + column];
            (f64::from(self.row(labels, node)[column]), f64::from(label))
        });
        pairs.filter(|(_, label)| !label.is_nan()).collect()
    }
}

/// Each of a node's `outputs` that has a label, with that label.
pub(super) fn known_entries(
    outputs: &[f32],
    labels: &Labels,
    node: usize,
) -> impl Iterator<Item = (f64, f64)> {
    let pairs = outputs.iter().zip(&labels.values[node * labels.classes..]);
    pairs.filter(|(_, label)| !label.is_nan()).map(|(&x, &y)| (x.into(), y.into()))
}

/// How a model did on each class, label or target. What does not apply is empty.
#[derive(Default)]
pub(crate) struct Breakdown {
    pub tallies: Vec<Tally>,
    /// The nodes of each actual and predicted class.
    pub confusion: HashMap<(usize, usize), u64>,
    /// Each target's nodes, R² and mean absolute error in the user's unit.
    pub errors: Vec<(usize, Option<f64>, f64)>,
}

pub(crate) fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub(super) fn mean_over(
    columns: usize,
    score: impl Fn(usize) -> Option<f64> + Send + Sync,
) -> Option<f64> {
    mean(&(0..columns).into_par_iter().filter_map(score).collect::<Vec<_>>())
}

/// The nodes that are predicted to have one class or label, that have it, and both.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub predicted: u64,
    pub actual: u64,
    pub both: u64,
}

/// 2 both / (predicted + actual): of all tallies together, or the mean of each one's.
pub(super) fn f1(metric: Metric, tallies: &[Tally]) -> Option<f64> {
    let of = |tallies: &[Tally]| {
        let both: u64 = tallies.iter().map(|tally| tally.both).sum();
        let either: u64 = tallies.iter().map(|tally| tally.predicted + tally.actual).sum();
        (either > 0).then(|| 2.0 * both as f64 / either as f64)
    };
    match metric {
        _ if tallies.iter().all(|tally| tally.actual == 0) => None,
        Metric::MacroF1 => mean(&Vec::from_iter(tallies.chunks(1).filter_map(of))),
        _ => of(tallies),
    }
}

/// Of (score, label) pairs: how often a 1 has a higher score than a 0, where a tie counts half.
pub(crate) fn roc_auc(mut pairs: Vec<(f64, f64)>) -> Option<f64> {
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut ones = 0.0;
    let mut zeros = 0.0;
    let mut wins = 0.0;
    for tied in pairs.chunk_by(|a, b| a.0 == b.0) {
        let tied_ones: f64 = tied.iter().map(|pair| pair.1).sum();
        let tied_zeros = tied.len() as f64 - tied_ones;
        wins += tied_ones * (zeros + tied_zeros / 2.0);
        ones += tied_ones;
        zeros += tied_zeros;
    }
    (ones * zeros > 0.0).then(|| wins / (ones * zeros))
}

/// The area under the curve that `metric` names, of (score, label) pairs.
pub(super) fn area(metric: Metric, pairs: Vec<(f64, f64)>) -> Option<f64> {
    if metric == Metric::PrAuc { average_precision(pairs) } else { roc_auc(pairs) }
}

/// The mean over the 1s of the precision among all whose score is at least as high.
fn average_precision(mut pairs: Vec<(f64, f64)>) -> Option<f64> {
    pairs.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let mut ones = 0.0;
    let mut all = 0.0;
    let mut sum = 0.0;
    for tied in pairs.chunk_by(|a, b| a.0 == b.0) {
        let tied_ones: f64 = tied.iter().map(|pair| pair.1).sum();
        ones += tied_ones;
        all += tied.len() as f64;
        sum += tied_ones * ones / all;
    }
    (0.0 < ones && ones < all).then(|| sum / ones)
}

/// The mean absolute error of (x, y) pairs, or the root of their mean squared error.
pub(super) fn error(metric: Metric, pairs: &[(f64, f64)]) -> Option<f64> {
    let power = if metric == Metric::Rmse { 2.0 } else { 1.0 };
    let errors = Vec::from_iter(pairs.iter().map(|(x, y)| (x - y).abs().powf(power)));
    mean(&errors).map(|mean| mean.powf(power.recip()))
}

/// Of (x, y) pairs: 1 − Σ (y − x)² / Σ (y − mean y)².
pub(crate) fn r2(pairs: &[(f64, f64)]) -> Option<f64> {
    // Sums of one repeated f32 are exact in f64, so a constant target has exactly no spread.
    let mean = pairs.iter().map(|(_, y)| y).sum::<f64>() / pairs.len() as f64;
    let spread: f64 = pairs.iter().map(|(_, y)| (y - mean).powi(2)).sum();
    let error: f64 = pairs.iter().map(|(x, y)| (y - x).powi(2)).sum();
    (spread > 0.0).then(|| 1.0 - error / spread)
}
