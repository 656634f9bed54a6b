//! Gradient-boosted trees on each node's row (Friedman 2001), whose outputs are further features.
//!
//! Trees find thresholds and pass over columns of noise, which networks do badly on a few thousand rows.
//! They are cross-fitted: the training rows fall into folds by their values, and each fold has trees
//! that never saw it. A training row gets its fold's outputs, and any other row the mean of all folds'.
//! So no feature holds a node's own label, and a row gives the same features in any job.

mod bins;
mod boost;
mod grow;
#[cfg(test)]
mod tests;

use std::hash::Hasher;

use halograph_graph::{Dataset, MemoryBudget};
use rayon::prelude::*;
use twox_hash::XxHash3_64;

pub(crate) use self::boost::{FITTING_BYTES, MOST_WORK};
use crate::base::{Error, NamedTensor, Result};
use crate::formats::{keys_of, keys_tensor, take_tensor};

const FOLDS: usize = 4;
/// The outputs are multiplied by this, so that a network starts from them and not from the noise.
const EMPHASIS: f32 = 5.0;
const TENSORS: [&str; 4] = ["trees.features", "trees.splits", "trees.leaves", "trees.rows"];

/// The features of a row that are not zero, ascending.
type Entries = [(u32, f32)];

#[derive(Debug)]
pub(crate) struct Forest {
    /// The features that it reads, ascending.
    features: Vec<u32>,
    /// A tree for each fold in turn, round after round.
    trees: Vec<Tree>,
    /// The keys of the training rows, ascending.
    rows: Vec<u64>,
    /// The outputs for a row.
    pub width: usize,
}

/// A complete binary tree. The children of split i are 2i + 1 and 2i + 2.
#[derive(Clone, Debug)]
struct Tree {
    /// A place among the forest's features, and the value above which a row goes to the second child.
    splits: Vec<(u32, f32)>,
    /// The outputs of each leaf in turn.
    leaves: Vec<f32>,
}

fn key(row: &Entries) -> u64 {
    let mut hasher = XxHash3_64::new();
    for (feature, value) in row {
        hasher.write(&(u64::from(*feature) << 32 | u64::from(value.to_bits())).to_le_bytes());
    }
    hasher.finish()
}

fn fold(key: u64) -> usize {
    (key % FOLDS as u64) as usize
}

impl Tree {
    fn add(&self, values: &[f32], outputs: &mut [f32]) {
        let mut at = 0;
        while let Some(&(feature, threshold)) = self.splits.get(at) {
            at = 2 * at + 1 + usize::from(values[feature as usize] > threshold);
        }
        let leaf = &self.leaves[(at - self.splits.len()) * outputs.len()..];
        outputs.iter_mut().zip(leaf).for_each(|(output, value)| *output += value);
    }
}

impl Forest {
    /// Gives each node of `data` that is predicted its outputs, as its last features.
    pub fn extend(&self, data: &mut Dataset, budget: &MemoryBudget) -> Result<()> {
        let predicted = data.predicted_nodes() as u32;
        data.features = data.features.extended(self.width, budget, |ids, rows| {
            let rows = &rows[..ids.partition_point(|&id| id < predicted)];
            rows.par_iter().flat_map_iter(|row| self.outputs_of(row)).collect()
        })?;
        Ok(())
    }

    /// The outputs for one `row`. Those of a training row are its fold's.
    pub fn outputs_of(&self, row: &Entries) -> Vec<f32> {
        self.outputs(
            row,
            Some(key(row)).filter(|key| self.rows.binary_search(key).is_ok()).map(fold),
        )
    }

    /// [`Forest::extend`] for dense `rows` of this `width`, which count as new ones.
    pub fn extend_rows(&self, rows: &[f32], width: usize) -> Vec<f32> {
        let extended = |row: &[f32]| {
            let entries =
                Vec::from_iter((0..).zip(row.iter().copied()).filter(|entry| entry.1 != 0.0));
            [row, &self.outputs(&entries, None)].concat()
        };
        rows.par_chunks(width).flat_map_iter(extended).collect()
    }

    /// Those of one `fold`, or the mean of all.
    fn outputs(&self, row: &Entries, fold: Option<usize>) -> Vec<f32> {
        let mut values = vec![0.0; self.features.len()];
        for (feature, value) in row {
            self.features.binary_search(feature).into_iter().for_each(|at| values[at] = *value);
        }
        let mut outputs = vec![0.0; self.width];
        let step = if fold.is_some() { FOLDS } else { 1 };
        self.trees[fold.unwrap_or(0)..]
            .iter()
            .step_by(step)
            .for_each(|tree| tree.add(&values, &mut outputs));
        let scale = EMPHASIS * step as f32 / FOLDS as f32;
        outputs.iter().map(|output| scale * output).collect()
    }

    /// The splits that one new row passes.
    pub fn steps(&self) -> usize {
        self.trees.len() * (self.trees[0].splits.len() + 1).ilog2() as usize
    }

    pub fn tensors(&self) -> Vec<NamedTensor> {
        let tensor = |name: &str, shape: &[usize], values| NamedTensor {
            name: name.into(),
            shape: shape.into(),
            values,
        };
        let [trees, splits] = [self.trees.len(), self.trees[0].splits.len()];
        let all_splits = self
            .trees
            .iter()
            .flat_map(|tree| &tree.splits)
            .flat_map(|&(at, value)| [at as f32, value]);
        let leaves = self.trees.iter().flat_map(|tree| &tree.leaves).copied();
        vec![
            tensor(
                TENSORS[0],
                &[self.features.len()],
                self.features.iter().map(|&it| it as f32).collect(),
            ),
            tensor(TENSORS[1], &[trees, splits, 2], all_splits.collect()),
            tensor(TENSORS[2], &[trees, splits + 1, self.width], leaves.collect()),
            keys_tensor(TENSORS[3], &self.rows),
        ]
    }

    /// Takes those out of `tensors`.
    pub fn take(tensors: &mut Vec<NamedTensor>) -> Result<Forest> {
        let read = |[features, splits, leaves, rows]: [Option<NamedTensor>; 4]| {
            let (features, splits, leaves) = (features?.values, splits?, leaves?);
            let [trees, count, 2] = splits.shape[..] else { return None };
            let width = *leaves.shape.last()?;
            let is_sound = leaves.shape == [trees, count + 1, width]
                && trees * count * width > 0
                && trees % FOLDS == 0
                && splits.values.iter().step_by(2).all(|&at| (at as usize) < features.len());
            let tree = |(splits, leaves): (&[f32], &[f32])| Tree {
                splits: splits.chunks(2).map(|split| (split[0] as u32, split[1])).collect(),
                leaves: leaves.into(),
            };
            let all = || {
                splits
                    .values
                    .chunks(2 * count)
                    .zip(leaves.values.chunks((count + 1) * width))
                    .map(tree)
                    .collect()
            };
            let features = features.iter().map(|&it| it as u32).collect();
            Some(Forest { trees: is_sound.then(all)?, features, rows: keys_of(&rows?), width })
        };
        read(TENSORS.map(|name| take_tensor(tensors, name)))
            .ok_or_else(|| Error::bad_input("its trees are damaged; copy the file again"))
    }
}
