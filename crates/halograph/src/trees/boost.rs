//! Fitting a forest. The held-out folds choose its depth and its rounds, so it needs no validation node.

use halograph_graph::{Cancellation, Dataset, Labels, Progress};
use rayon::prelude::*;
use twox_hash::XxHash3_64;

use super::bins::Binned;
use super::grow::grow;
use super::{FOLDS, Forest, Tree, fold};
use crate::base::{Error, Result};
use crate::objectives::{Task, constant_outputs, target};

const DEPTHS: [usize; 2] = [3, 6];
const ROUNDS: usize = 300;
const PATIENCE: usize = 20;
/// The share of the columns that one tree may use.
const COLUMNS: f64 = 0.7;
/// Of more training nodes, evenly spaced ones are used: at most so many values times outputs.
pub(crate) const MOST_WORK: usize = 1 << 22;
/// What a row takes beside its values, counted as values.
const PER_ROW: usize = 16;
const MOST_OUTPUTS: usize = 256;
/// The most memory that fitting takes.
pub(crate) const FITTING_BYTES: u64 = 16 * MOST_WORK as u64;

struct Problem<'a> {
    task: Task,
    labels: &'a Labels,
    nodes: &'a [u32],
    data: Binned,
    /// The outputs before the first tree.
    start: Vec<f32>,
    seed: u64,
}

impl Forest {
    /// For the labels of the `train` nodes of `data`.
    pub fn fit(data: &Dataset, task: Task, train: &[u32], seed: u64) -> Result<Forest> {
        let labels = &data.labels;
        if train.is_empty() || labels.classes > MOST_OUTPUTS {
            return Err(Error::bad_input(format!(
                "trees=true needs training nodes, and at most {MOST_OUTPUTS} outputs"
            )));
        }
        let of_row = (data.features.filled() as usize / data.nodes() + PER_ROW) * labels.classes;
        let nodes = &Vec::from_iter(
            train.iter().copied().step_by((train.len() * of_row).div_ceil(MOST_WORK)),
        );
        let start = constant_outputs(task, labels, nodes);
        let problem =
            Problem { task, labels, nodes, data: Binned::new(&data.features, nodes)?, start, seed };

        let step = Progress::step("fitting the trees", DEPTHS.len() as u64);
        let mut best = (f64::INFINITY, Vec::new());
        for depth in DEPTHS {
            let fitted = problem.boost(depth)?;
            step.advance(1);
            if best.1.is_empty() || fitted.0 < best.0 {
                best = fitted;
            }
        }
        let Binned { columns, keys: mut rows } = problem.data;
        rows.sort_unstable();
        rows.dedup();
        Ok(Forest {
            features: columns.iter().map(|it| it.feature).collect(),
            trees: best.1,
            rows,
            width: labels.classes,
        })
    }
}

impl Problem<'_> {
    /// The least loss of the held-out rows, and the trees up to there.
    fn boost(&self, depth: usize) -> Result<(f64, Vec<Tree>)> {
        let mut outputs = vec![self.start.repeat(self.nodes.len()); FOLDS];
        let mut trees = Vec::new();
        let mut best = (f64::INFINITY, 0);
        for round in 0..ROUNDS {
            Cancellation::check()?;
            let grown = outputs
                .par_iter_mut()
                .enumerate()
                .map(|(fold, outputs)| self.round(round, fold, depth, outputs));
            let (grown, losses): (Vec<_>, Vec<f64>) = grown.unzip();
            trees.extend(grown);
            let loss = losses.iter().sum();
            if loss < best.0 {
                best = (loss, round);
            } else if round >= best.1 + PATIENCE {
                break;
            }
        }
        trees.truncate((best.1 + 1) * FOLDS);
        Ok((best.0, trees))
    }

    /// Adds a tree to the `outputs` of all rows. Also gives the loss of those that are `held_out`.
    fn round(
        &self,
        round: usize,
        held_out: usize,
        depth: usize,
        outputs: &mut [f32],
    ) -> (Tree, f64) {
        let width = self.labels.classes;
        let mut allowed = Vec::from_iter(0..self.data.columns.len());
        let chance = |&column: &usize| {
            let place = [round, held_out, column].map(|number| (number as u32).to_le_bytes());
            XxHash3_64::oneshot_with_seed(self.seed, place.as_flattened())
        };
        allowed.sort_by_cached_key(chance);
        allowed.truncate((COLUMNS * allowed.len() as f64).ceil() as usize);

        let (tree, leaves) = grow(&self.data, &self.statistics(held_out, outputs), depth, &allowed);
        let mut loss = 0.0;
        for (row, outputs) in outputs.chunks_mut(width).enumerate() {
            let steps = &tree.leaves[leaves[row] as usize * width..];
            outputs.iter_mut().zip(steps).for_each(|(output, step)| *output += step);
            if fold(self.data.keys[row]) == held_out {
                loss += self.task.node_loss(outputs, self.labels, self.nodes[row] as usize);
            }
        }
        (tree, loss)
    }

    fn statistics(&self, held_out: usize, outputs: &[f32]) -> Vec<f32> {
        let width = self.labels.classes;
        let mut all = vec![0.0; self.nodes.len() * (1 + 2 * width)];
        let rows = all.chunks_mut(1 + 2 * width).zip(outputs.chunks(width)).enumerate();
        for (row, (statistics, outputs)) in rows.filter(|it| fold(self.data.keys[it.0]) != held_out)
        {
            statistics[0] = 1.0;
            for (column, expected) in self.task.expected(outputs).into_iter().enumerate() {
                let label = target(self.labels, self.nodes[row], column);
                if !label.is_nan() {
                    statistics[1 + 2 * column] = expected - label;
                    statistics[2 + 2 * column] = self.task.variance(expected);
                }
            }
        }
        all
    }
}
