//! How one job scores outputs: by its objective and its metric, in the user's unit and at their threshold.

use halograph_graph::{LabelKind, Labels};

use super::classes::positive_class;
use super::metric::{error, mean_over};
use super::{Breakdown, Metric, Outputs, Scale, Task, r2};

/// The most targets that a breakdown has, and the most nodes of a [`Sampled`].
const LISTED: usize = 200;
const SAMPLED: usize = 20_000;

#[derive(Clone)]
pub(crate) struct Scoring {
    pub task: Task,
    pub metric: Metric,
    pub scales: Vec<Scale>,
    pub threshold: Option<f32>,
}

/// For evenly spaced nodes, what the model said and what is true.
pub(crate) enum Sampled {
    /// The probability of this one of two classes, or of every label, and whether the node has it.
    Probabilities(Option<usize>, Vec<(f64, f64)>),
    /// The probability of the predicted class, and whether that is right.
    Confidences(Vec<(f64, f64)>),
    /// Of the first target.
    Amounts(Vec<(f64, f64)>),
}

/// The label of a node in one `column`, where a class is 1 in its own. NaN is no label.
pub(crate) fn target(labels: &Labels, node: u32, column: usize) -> f32 {
    match labels.task {
        LabelKind::Classes => f32::from(labels.of_node[node as usize] as usize == column),
        _ => labels.values[node as usize * labels.classes + column],
    }
}

/// A node's labels minus what its `outputs` expect, and 0 where it has none.
pub(crate) fn residuals(task: Task, outputs: &[f32], labels: &Labels, node: u32) -> Vec<f32> {
    let mut all = task.expected(outputs);
    for (column, value) in all.iter_mut().enumerate() {
        let label = target(labels, node, column);
        *value = if label.is_nan() { 0.0 } else { label - *value };
    }
    all
}

/// The outputs that ignore the features: they expect the mean of the `train` nodes' labels.
pub(crate) fn constant_outputs(task: Task, labels: &Labels, train: &[u32]) -> Vec<f32> {
    let mut sums = vec![(0.0, 0); labels.classes];
    if labels.task == LabelKind::Classes {
        sums.fill((0.0, train.len()));
        train.iter().for_each(|&node| sums[labels.of_node[node as usize] as usize].0 += 1.0);
    } else {
        for (column, (sum, count)) in sums.iter_mut().enumerate() {
            for label in
                train.iter().map(|&node| target(labels, node, column)).filter(|it| !it.is_nan())
            {
                *sum += f64::from(label);
                *count += 1;
            }
        }
    }
    sums.into_iter().map(|(sum, count)| task.link(sum / count.max(1) as f64) as f32).collect()
}

impl Scoring {
    /// Whether it needs every output, and not only each node's class.
    pub fn needs_rows(&self) -> bool {
        self.threshold.is_some() || self.task.needs_rows(self.metric)
    }

    /// The score of labelled `nodes`, or `None` if their labels allow none.
    pub fn score(&self, outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Option<f64> {
        let Scoring { task, metric, .. } = *self;
        match metric {
            Metric::Mae | Metric::Rmse => mean_over(labels.classes, |column| {
                error(metric, &self.amounts(outputs, labels, nodes, column))
            }),
            Metric::LogLoss => {
                let known = |&node: &u32| {
                    (0..labels.classes).filter(|&at| !target(labels, node, at).is_nan()).count()
                };
                let terms: usize = if labels.task == LabelKind::Classes {
                    nodes.len()
                } else {
                    nodes.iter().map(known).sum()
                };
                (terms > 0).then(|| {
                    task.validation_loss(outputs, labels, nodes) * nodes.len() as f64 / terms as f64
                })
            }
            _ if metric.is_of_decisions() => task.score(
                metric,
                self.shifted(outputs, labels).as_ref().unwrap_or(outputs),
                labels,
                nodes,
            ),
            _ => task.score(metric, outputs, labels, nodes),
        }
    }

    /// How it did on each class, label or target of these `nodes`.
    pub fn breakdown(&self, outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Breakdown {
        if !self.predicts_amounts() {
            return self.task.breakdown(
                self.shifted(outputs, labels).as_ref().unwrap_or(outputs),
                labels,
                nodes,
            );
        }
        let errors = (0..labels.classes.min(LISTED)).map(|column| {
            let pairs = self.amounts(outputs, labels, nodes, column);
            (pairs.len(), r2(&pairs), error(Metric::Mae, &pairs).unwrap_or(0.0))
        });
        Breakdown { errors: errors.collect(), ..Breakdown::default() }
    }

    /// `None` if only the classes were fetched.
    pub fn sample(&self, outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> Option<Sampled> {
        if let Outputs::Classes(_) = outputs {
            return None;
        }
        let per_node = if labels.task == LabelKind::Multilabel { labels.classes } else { 1 };
        let some = Vec::from_iter(
            nodes.iter().copied().step_by((nodes.len() * per_node).div_ceil(SAMPLED).max(1)),
        );
        let pairs = |node: u32| {
            let expected = self.task.expected(outputs.row(labels, node)).into_iter().enumerate();
            expected.map(move |(column, value)| {
                (f64::from(value), f64::from(target(labels, node, column)))
            })
        };
        Some(match (labels.task, labels.classes) {
            _ if self.predicts_amounts() => {
                Sampled::Amounts(self.amounts(outputs, labels, &some, 0))
            }
            (LabelKind::Classes, 2) => {
                let class = positive_class(labels, nodes);
                Sampled::Probabilities(
                    Some(class),
                    some.iter().filter_map(|&node| pairs(node).nth(class)).collect(),
                )
            }
            (LabelKind::Classes, _) => {
                let likeliest = |&node: &u32| pairs(node).max_by(|a, b| a.0.total_cmp(&b.0));
                Sampled::Confidences(some.iter().filter_map(likeliest).collect())
            }
            _ => {
                let known =
                    some.iter().flat_map(|&node| pairs(node)).filter(|pair| !pair.1.is_nan());
                Sampled::Probabilities(None, known.collect())
            }
        })
    }

    /// What [`constant_outputs`] do, for people.
    pub fn constant_name(&self) -> &'static str {
        match self.task.label_kind() {
            LabelKind::Classes if self.metric.is_of_decisions() => {
                "always guessing the commonest class"
            }
            LabelKind::Regression => "always guessing the mean",
            _ => "guessing by frequency alone",
        }
    }

    fn predicts_amounts(&self) -> bool {
        self.task.amount(0.0, [0.0, 1.0]).is_some()
    }

    /// The predicted and the true values in one `column`, in the user's unit.
    fn amounts(
        &self,
        outputs: &Outputs,
        labels: &Labels,
        nodes: &[u32],
        column: usize,
    ) -> Vec<(f64, f64)> {
        let scale = self.scales.get(column).copied().unwrap_or([0.0, 1.0]);
        let of_pair = |(output, label): (f64, f64)| {
            let expected = self.task.expected(&[output as f32])[0];
            self.task.amount(expected.into(), scale).zip(self.task.amount(label, scale))
        };
        outputs.column(labels, nodes, column).into_iter().filter_map(of_pair).collect()
    }

    fn shifted(&self, outputs: &Outputs, labels: &Labels) -> Option<Outputs> {
        let shift = |rows| Some(self.task.shifted(rows, labels.classes, self.threshold?));
        match outputs {
            Outputs::Rows(rows) => shift(rows).map(Outputs::Rows),
            Outputs::Constant(row) => shift(row).map(Outputs::Constant),
            Outputs::Classes(_) => None,
        }
    }
}
