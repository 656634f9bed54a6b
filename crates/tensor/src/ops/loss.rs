use crate::base::{Result, ensure};
use crate::storage::backend::Map;
use crate::storage::{EntryLoss, Matrix};
use crate::tape::Var;

impl Var {
    /// Takes these rows as logits, and `labels` as the class of each node of the graph. Gives the
    /// sum of the cross-entropies, 1 × 1, and the gradient of `scale` times that sum.
    pub fn cross_entropy(&self, labels: &Matrix<u32>, scale: f32) -> Result<(Matrix, Matrix)> {
        let given = labels.rows();
        let nodes = self.nodes.in_graph().universe();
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
        self.check_targets(targets)?;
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

    /// [`Var::entry_loss`] for a loss that has no kernel. From the outputs and the targets, `formula`
    /// gives each entry's loss and its derivative. It sees 0 in place of NaN.
    pub fn composed_loss(
        &self,
        targets: &Matrix,
        scale: f32,
        formula: impl FnOnce(&Matrix, &Matrix) -> Result<[Matrix; 2]>,
    ) -> Result<(Matrix, Matrix)> {
        self.check_targets(targets)?;
        let outputs = Matrix::copy_of(self.device(), self.matrix()?.view().head(self.rows))?;
        let nodes = self.nodes.in_graph().ids().head(self.rows);
        let targets = Matrix::rows_of(self.device(), targets.view(), nodes)?;
        let [losses, slopes] = formula(&outputs, &targets.mapped(Map::NanToZero, 0.0)?)?;
        let is_known = targets.mapped(Map::IsNumber, 0.0)?;
        let sum = losses.product(1.0, &is_known)?.reshaped(1)?.column_sums()?;
        Ok((sum, slopes.product(scale, &is_known)?))
    }

    fn check_targets(&self, targets: &Matrix) -> Result<()> {
        let given = (targets.rows(), targets.cols());
        let needed = (self.nodes.in_graph().universe(), self.cols);
        ensure!(given == needed, "loss", "targets of {given:?} for outputs of {needed:?}");
        Ok(())
    }

    /// The first largest column of each row, or [`NO_CLASS`](crate::NO_CLASS) if the row is not finite.
    pub fn argmax(&self) -> Result<Matrix<u32>> {
        let mut out = Matrix::scratch(self.device(), self.rows, 1)?;
        self.device().backend.argmax(self.matrix()?.view().head(self.rows), out.view_mut())?;
        Ok(out)
    }
}
