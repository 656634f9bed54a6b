use super::Cuda;
use super::launch::{Grid, args};
use crate::Result;
use crate::backend::LossKernels;
use crate::matrix::{View, ViewMut};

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

    fn argmax(&self, logits: View, out: ViewMut<u32>) -> Result<()> {
        self.launch("argmax", Grid::flat(logits.rows), args![logits, &out])
    }
}
