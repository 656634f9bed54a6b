use std::sync::Arc;

use crate::error::ensure;
use crate::var::{Data, Noise};
use crate::{Dropout, Matrix, Result, Tape, Var};

impl Tape {
    /// Dropout. `original` gives each node of the graph the id from which its mask is drawn.
    /// Sparse rows stay sparse.
    pub fn dropout(
        &mut self,
        x: Var,
        dropout: Dropout,
        original: &Arc<Matrix<u32>>,
    ) -> Result<Var> {
        let (ids, nodes) = (original.rows(), x.nodes.universe());
        ensure!(ids == nodes, "dropout", "{ids} original ids for {nodes} nodes");
        let noise = Noise { dropout, original: original.clone() };
        if let Data::Sparse(sparse, None) = &x.data {
            return Ok(Var { data: Data::Sparse(sparse.clone(), Some(noise)), ..x });
        }
        let out = x.copied(Some(&noise))?;

        let (slot, nodes) = (x.slot, x.nodes.clone());
        let rows = slot.map_or(0, |slot| slot.rows);
        Ok(self.record(out, &x.nodes, rows, move |mut grad, gradients| {
            nodes.device().backend.drop_out(noise.on_rows(&nodes, 0..rows), grad.view_mut())?;
            gradients.add(slot, grad)
        }))
    }
}
