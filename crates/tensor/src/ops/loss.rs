use crate::error::ensure;
use crate::{Matrix, Result, Var};

/// As a label: the node takes no part in the loss. As a prediction: its logits are not finite.
pub const NO_CLASS: u32 = u32::MAX;

/// A loss of one output x and its target y.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryLoss {
    /// −y ln σ(x) − (1 − y) ln σ(−x), computed as max(x, 0) − x y + ln(1 + exp(−|x|)).
    BinaryCrossEntropy,
    /// (x − y)².
    SquaredError,
}

impl Var {
    /// Takes these rows as logits, and `labels` as the class of each node of the graph. Gives the
    /// sum of the cross-entropies, 1 × 1, and the gradient of `scale` times that sum.
    pub fn cross_entropy(&self, labels: &Matrix<u32>, scale: f32) -> Result<(Matrix, Matrix)> {
        let (given, nodes) = (labels.rows(), self.nodes.in_graph().universe());
        ensure!(given == nodes, "cross-entropy", "{given} labels for {nodes} nodes");
        let mut losses = Matrix::scratch(self.device(), self.rows, 1)?;
        let mut grad = Matrix::scratch(self.device(), self.rows, self.cols)?;
        self.device().backend.cross_entropy(
            self.matrix()?.view().head(self.rows),
            self.nodes.in_graph().ids().head(self.rows),
            labels.view(),
            scale,
            losses.view_mut(),
            grad.view_mut(),
        )?;
        Ok((losses.column_sums()?, grad))
    }

    /// Takes `targets` as a row for each node of the graph, in which NaN takes no part. Gives the
    /// sum of the entries' losses, 1 × 1, and the gradient of `scale` times that sum.
    pub fn entry_loss(
        &self,
        loss: EntryLoss,
        targets: &Matrix,
        scale: f32,
    ) -> Result<(Matrix, Matrix)> {
        let (given, needed) =
            ((targets.rows(), targets.cols()), (self.nodes.in_graph().universe(), self.cols));
        ensure!(given == needed, "loss", "targets of {given:?} for outputs of {needed:?}");
        let mut losses = Matrix::scratch(self.device(), self.rows, 1)?;
        let mut grad = Matrix::scratch(self.device(), self.rows, self.cols)?;
        self.device().backend.entry_loss(
            loss,
            self.matrix()?.view().head(self.rows),
            self.nodes.in_graph().ids().head(self.rows),
            targets.view(),
            scale,
            [losses.view_mut(), grad.view_mut()],
        )?;
        Ok((losses.column_sums()?, grad))
    }

    /// The first largest column of each row, or [`NO_CLASS`] if the row is not finite.
    pub fn argmax(&self) -> Result<Matrix<u32>> {
        let mut out = Matrix::scratch(self.device(), self.rows, 1)?;
        self.device().backend.argmax(self.matrix()?.view().head(self.rows), out.view_mut())?;
        Ok(out)
    }
}
