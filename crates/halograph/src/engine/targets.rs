//! The labels that training sees, and the loss that they call for.
//!
//! Training has only the labels of the training nodes, so no other can leak into it.

use std::sync::Arc;

use halograph_graph::Labels;
use halograph_tensor::{Device, EntryLoss, Matrix, NO_CLASS, NodeList, Place, Tape, Var};

use super::Engine;
use super::edges::Batch;
use crate::task::Task;
use crate::{Error, Result};

pub(super) struct Labelled {
    /// The training nodes, ascending.
    nodes: Vec<u32>,
    targets: Targets,
    /// The number of terms that they add to the loss.
    pub terms: usize,
}

/// A row for every node, which is blank unless the node trains.
enum Targets {
    Classes(Matrix<u32>),
    Values {
        loss: EntryLoss,
        values: Matrix,
        /// How many of each node's values are not NaN.
        known: Vec<u32>,
    },
}

impl Targets {
    fn terms(&self, nodes: &[u32]) -> usize {
        match self {
            Targets::Classes(_) => nodes.len(),
            Targets::Values { known, .. } => {
                nodes.iter().map(|&node| known[node as usize] as usize).sum()
            }
        }
    }
}

impl Labelled {
    fn new(nodes: Vec<u32>, targets: Targets) -> Self {
        Self { terms: targets.terms(&nodes), nodes, targets }
    }

    /// The training nodes of a batch, and the number of their terms.
    pub fn in_batch(&self, batch: &Batch, device: &Device) -> Result<(Arc<NodeList>, usize)> {
        let (ids, list) = batch.own_among(&self.nodes, device)?;
        Ok((list, self.targets.terms(&ids)))
    }

    /// The gradients of a loss: the sum of the terms over `divisor`, plus the tape's penalty.
    /// `divisor` times that loss is added to `total`.
    pub fn backward(
        &self,
        tape: Tape,
        logits: Var,
        divisor: f32,
        total: &mut Matrix,
    ) -> Result<Vec<Option<Matrix>>> {
        let (sum, grad) = match &self.targets {
            Targets::Classes(classes) => logits.cross_entropy(classes, 1.0 / divisor),
            Targets::Values { loss, values, .. } => logits.entry_loss(*loss, values, 1.0 / divisor),
        }?;
        tape.penalty().map_or(Ok(()), |penalty| total.mix(divisor, penalty, 1.0))?;
        total.mix(1.0, &sum, 1.0)?;
        Ok(tape.backward(logits, grad)?)
    }
}

impl Engine {
    /// Trains on the `train` nodes from now on, with the loss of the labels' task.
    pub fn set_targets(&mut self, labels: &Labels, train: &[u32]) -> Result<()> {
        self.labelled = None;
        let loss = match labels.task {
            Task::Classes => return self.set_labels(&labels.of_node, train),
            Task::Multilabel => EntryLoss::BinaryCrossEntropy,
            Task::Regression => EntryLoss::SquaredError,
        };
        let width = labels.classes;
        let (nodes, rows) = self.training_rows(&labels.values, width, f32::NAN, train);
        let known = rows.chunks(width).map(|row| row.iter().filter(|y| !y.is_nan()).count() as u32);
        // A kernel reads each of these once an epoch, which it can do over the bus.
        let values = Matrix::stored(&self.device, Place::Host, &rows, width)?;
        self.labelled =
            Some(Labelled::new(nodes, Targets::Values { loss, values, known: known.collect() }));
        Ok(())
    }

    /// [`Engine::set_targets`] for each node's class.
    pub(super) fn set_labels(&mut self, of_node: &[u32], train: &[u32]) -> Result<()> {
        let (nodes, rows) = self.training_rows(of_node, 1, NO_CLASS, train);
        let classes = Matrix::stored(&self.device, Place::Device, &rows, 1)?;
        self.labelled = Some(Labelled::new(nodes, Targets::Classes(classes)));
        Ok(())
    }

    /// [`Engine::predict`] sums the loss of these `nodes` from now on.
    pub fn set_validation(&mut self, of_node: &[u32], nodes: &[u32]) -> Result<()> {
        let (_, rows) = self.training_rows(of_node, 1, NO_CLASS, nodes);
        self.validation = Some(Matrix::stored(&self.device, Place::Device, &rows, 1)?.into());
        Ok(())
    }

    pub(super) fn labelled(&self) -> Result<&Labelled> {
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
