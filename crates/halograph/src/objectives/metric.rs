//! The metrics, as scikit-learn defines them.
//!
//! A mean over classes or columns leaves out those that cannot be scored. Whether a score exists
//! depends on the labels alone, so a run has it in every epoch or in none.

use std::collections::HashMap;
use std::fmt::{self, Display};

use halograph_graph::Labels;
use halograph_tensor::NO_CLASS;
use rayon::prelude::*;

/// The most targets that a breakdown has.
const LISTED: usize = 200;

/// A score of predictions. Higher is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Metric {
    MicroF1,
    MacroF1,
    RocAuc,
    R2,
}

impl Metric {
    pub const NAMED: &[(&str, Metric)] = &[
        ("micro_f1", Metric::MicroF1),
        ("macro_f1", Metric::MacroF1),
        ("roc_auc", Metric::RocAuc),
        ("r2", Metric::R2),
    ];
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
            Outputs::Rows(rows) => rows.iter().all(|value| value.is_finite()),
        }
    }

    /// Those of one node. The objective must have asked for rows.
    pub(super) fn row(&self, labels: &Labels, node: u32) -> &[f32] {
        let Outputs::Rows(rows) = self else { panic!("only the classes were fetched") };
        &rows[node as usize * labels.classes..][..labels.classes]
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

impl Breakdown {
    /// `column` gives a target's predicted and actual values, and what 1 of them is in the user's unit.
    pub(super) fn of_amounts(
        targets: usize,
        column: impl Fn(usize) -> (Vec<(f64, f64)>, f64),
    ) -> Self {
        let errors = (0..targets.min(LISTED)).map(column).map(|(pairs, unit)| {
            let sum: f64 = pairs.iter().map(|(x, y)| (x - y).abs()).sum();
            (pairs.len(), r2(&pairs), unit * sum / pairs.len().max(1) as f64)
        });
        Breakdown { errors: errors.collect(), ..Breakdown::default() }
    }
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
pub(super) fn roc_auc(mut pairs: Vec<(f64, f64)>) -> Option<f64> {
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

/// Of (x, y) pairs: 1 − Σ (y − x)² / Σ (y − mean y)².
pub(super) fn r2(pairs: &[(f64, f64)]) -> Option<f64> {
    // Sums of one repeated f32 are exact in f64, so a constant target has exactly no spread.
    let mean = pairs.iter().map(|(_, y)| y).sum::<f64>() / pairs.len() as f64;
    let spread: f64 = pairs.iter().map(|(_, y)| (y - mean).powi(2)).sum();
    let error: f64 = pairs.iter().map(|(x, y)| (y - x).powi(2)).sum();
    (spread > 0.0).then(|| 1.0 - error / spread)
}
