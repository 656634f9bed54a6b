//! The labels that training sees, and the loss that they call for.
//!
//! Only the labels of the training nodes are taken in, so no other can leak into training.

use halograph_graph::Labels;
use halograph_tensor::{EntryLoss, Matrix, NO_CLASS, Place, Var};

use super::Engine;
use crate::task::Task;
use crate::{Error, Result};

/// A row for every node, which is blank unless the node trains.
pub(super) enum Targets {
    Classes(Matrix<u32>),
    Values {
        loss: EntryLoss,
        values: Matrix,
        /// How many of each node's values are not NaN.
        known: Vec<u32>,
    },
}

impl Targets {
    /// The number of terms that these training nodes add to the loss.
    pub fn terms(&self, nodes: &[u32]) -> usize {
        match self {
            Targets::Classes(_) => nodes.len(),
            Targets::Values { known, .. } => {
                nodes.iter().map(|&node| known[node as usize] as usize).sum()
            }
        }
    }

    /// The sum of the terms, and the gradient of `scale` times that.
    pub fn loss(&self, logits: &Var, scale: f32) -> Result<(Matrix, Matrix)> {
        Ok(match self {
            Targets::Classes(classes) => logits.cross_entropy(classes, scale),
            Targets::Values { loss, values, .. } => logits.entry_loss(*loss, values, scale),
        }?)
    }
}

impl Engine {
    /// Trains on the `train` nodes from now on, with the loss of the labels' task.
    pub fn set_targets(&mut self, labels: &Labels, train: &[u32]) -> Result<()> {
        let loss = match labels.task {
            Task::Classes => return self.set_labels(&labels.of_node, train),
            Task::Multilabel => EntryLoss::BinaryCrossEntropy,
            Task::Regression => EntryLoss::SquaredError,
        };
        let width = labels.classes;
        let (nodes, rows) = self.training_rows(&labels.values, width, f32::NAN, train);
        let known = rows.chunks(width).map(|row| row.iter().filter(|y| !y.is_nan()).count() as u32);
        // Where the features have no room on the device, neither have these.
        let values = Matrix::stored(&self.device, self.plan.features, &rows, width)?;
        self.labelled = Some((nodes, Targets::Values { loss, values, known: known.collect() }));
        Ok(())
    }

    /// [`Engine::set_targets`] for each node's class.
    pub(super) fn set_labels(&mut self, of_node: &[u32], train: &[u32]) -> Result<()> {
        let (nodes, rows) = self.training_rows(of_node, 1, NO_CLASS, train);
        let classes = Matrix::stored(&self.device, Place::Device, &rows, 1)?;
        self.labelled = Some((nodes, Targets::Classes(classes)));
        Ok(())
    }

    pub(super) fn labelled(&self) -> Result<&(Vec<u32>, Targets)> {
        self.labelled.as_ref().ok_or_else(|| Error::bad_input("training needs labels"))
    }

    /// In our ids: the `train` nodes in ascending order, and `rows` with all others `blank`.
    fn training_rows<T: Copy>(
        &self,
        rows: &[T],
        width: usize,
        blank: T,
        train: &[u32],
    ) -> (Vec<u32>, Vec<T>) {
        let mut nodes = Vec::from_iter(train.iter().map(|&node| self.renumbered[node as usize]));
        let mut ours = vec![blank; rows.len()];
        for (&from, &to) in train.iter().zip(&nodes) {
            ours[to as usize * width..][..width]
                .copy_from_slice(&rows[from as usize * width..][..width]);
        }
        nodes.sort_unstable();
        (nodes, ours)
    }
}
