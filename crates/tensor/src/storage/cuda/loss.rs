use super::Cuda;
use super::launch::{Grid, args};
use crate::base::Result;
use crate::storage::backend::LossKernels;
use crate::storage::{EntryLoss, View, ViewMut};

impl LossKernels for Cuda {
    fn cross_entropy(
        &self,
        logits: View,
        nodes: View<u32>,
        labels: View<u32>,
        scale: f32,
        losses: ViewMut,
        grad: ViewMut,
    ) -> Result<()> {
        let args = args![logits, nodes, labels, scale, &losses, &grad];
        self.launch("cross_entropy", Grid::flat(logits.rows), args)
    }

    fn entry_loss(
        &self,
        loss: EntryLoss,
        outputs: View,
        nodes: View<u32>,
        targets: View,
        scale: f32,
        [losses, grad]: [ViewMut; 2],
    ) -> Result<()> {
        let kernel = match loss {
            EntryLoss::BinaryCrossEntropy => "binary_cross_entropy",
            EntryLoss::SquaredError => "squared_error",
        };
        let args = args![outputs, nodes, targets, scale, &losses, &grad];
        self.launch(kernel, Grid::flat(outputs.rows), args)
    }

    fn log_sum_exp(
        &self,
        skipped: View<u32>,
        weights: View,
        logits: ViewMut,
        losses: ViewMut,
    ) -> Result<()> {
        let args = args![skipped, weights, &logits, &losses];
        self.launch("log_sum_exp", Grid::flat(logits.rows()), args)
    }

    fn argmax(&self, logits: View, out: ViewMut<u32>) -> Result<()> {
        self.launch("argmax", Grid::flat(logits.rows), args![logits, &out])
    }
}
