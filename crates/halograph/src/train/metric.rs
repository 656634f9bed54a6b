//! The metrics, as scikit-learn defines them.
//!
//! A mean over classes or columns leaves out those that cannot be scored. Whether a score exists
//! depends on the labels alone, so a run has it in every epoch or in none.

use halograph_graph::Labels;
use halograph_tensor::NO_CLASS;
use rayon::prelude::*;

use crate::engine::Predicted;
use crate::task::{Metric, Task};

/// What a model gave for every node of a graph.
pub(crate) enum Outputs {
    Classes(Predicted),
    Rows(Vec<f32>),
}

impl Outputs {
    pub fn are_finite(&self) -> bool {
        match self {
            Outputs::Classes(said) => !said.classes.contains(&NO_CLASS),
            Outputs::Rows(rows) => rows.iter().all(|value| value.is_finite()),
        }
    }

    /// For each class, or from rows for each label.
    pub fn tallies(&self, labels: &Labels, nodes: &[u32]) -> Vec<Tally> {
        let (width, mut tallies) = (labels.classes, vec![Tally::default(); labels.classes]);
        for node in nodes.iter().map(|&node| node as usize) {
            match self {
                Outputs::Classes(said) => Tally::count(
                    &mut tallies,
                    labels.of_node[node] as usize,
                    said.classes[node] as usize,
                ),
                Outputs::Rows(rows) => {
                    let pairs = rows[node * width..].iter().zip(&labels.values[node * width..]);
                    for (tally, (&logit, &label)) in tallies.iter_mut().zip(pairs) {
                        let (said, is) = (logit > 0.0 && !label.is_nan(), label == 1.0);
                        tally.predicted += u64::from(said);
                        tally.actual += u64::from(is);
                        tally.both += u64::from(said && is);
                    }
                }
            }
        }
        tallies
    }

    /// The mean over the validation `nodes` of the sum of each one's losses.
    pub fn loss(&self, labels: &Labels, nodes: &[u32]) -> f64 {
        let sum = match self {
            Outputs::Classes(said) => said.val_loss,
            Outputs::Rows(rows) => {
                nodes.iter().map(|&node| loss(rows, labels, node as usize)).sum()
            }
        };
        sum / nodes.len().max(1) as f64
    }

    /// The score of labelled `nodes`, by a `metric` that fits the task.
    pub fn score(&self, metric: Metric, labels: &Labels, nodes: &[u32]) -> Option<f64> {
        let (width, all, nodes) = (labels.classes, nodes, nodes.iter().map(|&node| node as usize));
        match (self, metric) {
            (Outputs::Classes(_), _) | (_, Metric::MicroF1 | Metric::MacroF1) => {
                f1(metric, &self.tallies(labels, all))
            }
            (Outputs::Rows(rows), _) if labels.task == Task::Classes => {
                let rows = nodes.map(|node| (&rows[node * width..][..width], labels.of_node[node]));
                let rows: Vec<_> = rows.map(|(row, is)| (row, log_softmax(row), is)).collect();
                mean_over(width, |class| {
                    let pairs = rows.iter().map(|(row, log_softmax, is)| {
                        (log_softmax(row[class]), f64::from(*is as usize == class))
                    });
                    roc_auc(pairs.collect())
                })
            }
            (Outputs::Rows(rows), _) => mean_over(width, |column| {
                let entries = nodes.clone().map(|node| node * width + column);
                let pairs = entries.map(|at| (f64::from(rows[at]), f64::from(labels.values[at])));
                let pairs = pairs.filter(|(_, label)| !label.is_nan()).collect();
                if metric == Metric::RocAuc { roc_auc(pairs) } else { r2(&pairs) }
            }),
        }
    }
}

fn loss(rows: &[f32], labels: &Labels, node: usize) -> f64 {
    let width = labels.classes;
    let row = &rows[node * width..][..width];
    let of_entry: fn(f64, f64) -> f64 = match labels.task {
        Task::Classes => return -log_softmax(row)(row[labels.of_node[node] as usize]),
        Task::Multilabel => |x, y| x.max(0.0) - x * y + (-x.abs()).exp().ln_1p(),
        Task::Regression => |x, y| (x - y).powi(2),
    };
    let known = row.iter().zip(&labels.values[node * width..]).filter(|(_, y)| !y.is_nan());
    known.map(|(&x, &y)| of_entry(x.into(), y.into())).sum()
}

pub(super) fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn mean_over(columns: usize, score: impl Fn(usize) -> Option<f64> + Send + Sync) -> Option<f64> {
    mean(&(0..columns).into_par_iter().filter_map(score).collect::<Vec<_>>())
}

/// The nodes that are predicted to have one class or label, that have it, and both.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub predicted: u64,
    pub actual: u64,
    pub both: u64,
}

impl Tally {
    /// Counts a node that `is` of one class, and was `said` to be of one.
    pub fn count(tallies: &mut [Tally], is: usize, said: usize) {
        tallies[said].predicted += 1;
        tallies[is].actual += 1;
        tallies[is].both += u64::from(said == is);
    }
}

/// 2 both / (predicted + actual): of all tallies together, or the mean of each one's.
fn f1(metric: Metric, tallies: &[Tally]) -> Option<f64> {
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

/// From a logit of `row` to its log-probability. Probabilities that would round to 1 stay apart.
fn log_softmax(row: &[f32]) -> impl Fn(f32) -> f64 + use<> {
    let largest = row.iter().copied().fold(f32::MIN, f32::max);
    let gap = move |logit: f32| f64::from(logit) - f64::from(largest);
    let ties = row.iter().filter(|&&logit| logit == largest).count() - 1;
    let below = row.iter().filter(|&&logit| logit < largest).map(|&logit| gap(logit).exp());
    let log_sum = (below.sum::<f64>() + ties as f64).ln_1p();
    move |logit| gap(logit) - log_sum
}

/// Of (score, label) pairs: how often a 1 has a higher score than a 0, where a tie counts half.
fn roc_auc(mut pairs: Vec<(f64, f64)>) -> Option<f64> {
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut ones, mut zeros, mut wins) = (0.0, 0.0, 0.0);
    for tied in pairs.chunk_by(|a, b| a.0 == b.0) {
        let tied_ones: f64 = tied.iter().map(|pair| pair.1).sum();
        let tied_zeros = tied.len() as f64 - tied_ones;
        wins += tied_ones * (zeros + tied_zeros / 2.0);
        (ones, zeros) = (ones + tied_ones, zeros + tied_zeros);
    }
    (ones * zeros > 0.0).then(|| wins / (ones * zeros))
}

/// Of (x, y) pairs: 1 − Σ (y − x)² / Σ (y − mean y)².
pub(crate) fn r2(pairs: &[(f64, f64)]) -> Option<f64> {
    // Sums of one repeated f32 are exact in f64, so a constant target has exactly no spread.
    let mean = pairs.iter().map(|(_, y)| y).sum::<f64>() / pairs.len() as f64;
    let spread: f64 = pairs.iter().map(|(_, y)| (y - mean).powi(2)).sum();
    let error: f64 = pairs.iter().map(|(x, y)| (y - x).powi(2)).sum();
    (spread > 0.0).then(|| 1.0 - error / spread)
}

#[cfg(test)]
mod tests {
    use super::Metric::{MacroF1, MicroF1, R2, RocAuc};
    use super::*;

    const NAN: f32 = f32::NAN;

    fn labels(values: impl IntoIterator<Item = f32>, width: usize, task: Task) -> Labels {
        Labels::from_values(Vec::from_iter(values), width, Some(task)).unwrap()
    }

    /// Rows for 30 nodes, with many ties and zeros.
    fn logits(width: usize) -> Vec<f32> {
        (0..30 * width as i32).map(|i| ((i * i * 7 + i / 3) % 11 - 5) as f32 / 2.0).collect()
    }

    /// `expected` is what scikit-learn gives for the same nodes.
    #[track_caller]
    fn assert_scores(outputs: &Outputs, metric: Metric, labels: &Labels, expected: f64) {
        let nodes = Vec::from_iter((0..30).filter(|node| node % 5 != 1));
        let score = outputs.score(metric, labels, &nodes).unwrap();
        assert!((score - expected).abs() < 1e-12, "{metric} is {score}, not {expected}");
    }

    fn score(metric: Metric, task: Task, rows: &[[f32; 2]], labels: &[[f32; 2]]) -> Option<f64> {
        let (nodes, labels) = (Vec::from_iter(0..rows.len() as u32), labels.concat());
        Outputs::Rows(rows.concat()).score(metric, &self::labels(labels, 2, task), &nodes)
    }

    #[test]
    fn the_f1_of_classes_counts_those_that_are_only_predicted_or_never() {
        let classes =
            labels((0..30).map(|i| [0.0, 1.0, 0.0, 3.0][i * i / 3 % 4]), 1, Task::Classes);
        let said = (0..30).map(|i| i * 7 / 4 % 3).collect();
        let predicted = Outputs::Classes(Predicted { classes: said, val_loss: 0.0 });
        assert_scores(&predicted, MicroF1, &classes, 0.2916666666666667);
        assert_scores(&predicted, MacroF1, &classes, 0.19642857142857142);
    }

    #[test]
    fn the_roc_auc_of_classes_ranks_probabilities_one_against_the_rest() {
        for (width, expected) in [(2, 0.506993006993007), (4, 0.5922210038986354)] {
            let classes = labels((0..30).map(|i| (i * i / 7 % width) as f32), 1, Task::Classes);
            assert_scores(&Outputs::Rows(logits(width)), RocAuc, &classes, expected);
        }
        let certain = [[0.0, 60.0], [0.0, 70.0]];
        assert_eq!(score(RocAuc, Task::Classes, &certain, &[[1.0, 0.0], [0.0, 1.0]]), Some(1.0));
    }

    #[test]
    fn several_labels_and_regression_score_as_in_scikit_learn() {
        let outputs = Outputs::Rows(logits(4));
        let several = labels((0..120).map(|i| f32::from(i * i / 5 % 3 == 0)), 4, Task::Multilabel);
        assert_scores(&outputs, MicroF1, &several, 0.5142857142857142);
        assert_scores(&outputs, MacroF1, &several, 0.5106074481074481);
        assert_scores(&outputs, RocAuc, &several, 0.521875);
        let targets = (0..).zip(logits(4)).map(|(i, x)| x + (i % 7 - 3) as f32 / 4.0);
        assert_scores(&outputs, R2, &labels(targets, 4, Task::Regression), 0.9110088618904569);
    }

    #[test]
    fn nan_entries_and_columns_that_cannot_be_scored_are_left_out() {
        let rows = [[1.0, -1.0], [2.0, -2.0], [3.0, -3.0], [-1.0, -4.0]];
        let labels = [[1.0, 0.0], [0.0, 0.0], [NAN, 0.0], [0.0, NAN]];
        for (metric, expected) in [(MicroF1, 2.0 / 3.0), (MacroF1, 2.0 / 3.0), (RocAuc, 0.5)] {
            assert_eq!(score(metric, Task::Multilabel, &rows, &labels), Some(expected));
        }
        let targets = [[1.0, 0.1], [3.0, 0.1], [NAN, 0.1], [-1.0, NAN]];
        assert_eq!(score(R2, Task::Regression, &rows, &targets), Some(1.0 - 1.0 / 8.0));
    }

    #[test]
    fn each_task_has_its_own_loss() {
        // The logit ln 3 stands for a probability of 3/4, beside 0 and by itself.
        let outputs = Outputs::Rows(vec![0.0, 3f32.ln(), 0.0, 3f32.ln()]);
        for (labels, sum) in [
            (labels([0.0, 1.0], 1, Task::Classes), -(0.25f64 * 0.75).ln()),
            (labels([1.0, 0.0, NAN, 1.0], 2, Task::Multilabel), -(0.5f64 * 0.25 * 0.75).ln()),
            (labels([2.0, NAN, -1.0, NAN], 2, Task::Regression), 5.0),
        ] {
            assert!((outputs.loss(&labels, &[0, 1]) - sum / 2.0).abs() < 1e-6, "{}", labels.task);
        }
    }

    #[test]
    fn a_score_that_cannot_be_computed_is_missing() {
        let rows = [[1.0, -1.0], [2.0, 3.0]];
        for metric in [MicroF1, MacroF1, RocAuc] {
            assert_eq!(score(metric, Task::Multilabel, &rows, &[[0.0; 2]; 2]), None);
            assert_eq!(score(metric, Task::Multilabel, &[], &[[1.0; 2]]), None);
        }
        assert_eq!(score(RocAuc, Task::Classes, &rows, &[[0.0, 1.0]; 2]), None);
        assert_eq!(score(R2, Task::Regression, &rows, &[[0.1, 7.0]; 2]), None);
        assert_eq!(score(R2, Task::Regression, &[], &[[0.1, 7.0]]), None);
    }
}
