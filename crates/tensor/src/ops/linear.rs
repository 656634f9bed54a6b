use std::sync::Arc;

use crate::backend::SparseProduct;
use crate::error::ensure;
use crate::var::{Data, Noise};
use crate::{Matrix, Parameter, Result, Sparse, Tape, Var};

impl Tape {
    /// `x weightᵀ + bias`, with a weight of [outputs, inputs].
    pub fn linear(&mut self, x: Var, weight: &Parameter, bias: Option<&Parameter>) -> Result<Var> {
        let (outputs, inputs) = (weight.value.rows(), weight.value.cols());
        ensure!(
            x.cols == inputs,
            "linear",
            "the weight takes {inputs} columns, but got {}",
            x.cols
        );
        bias.map_or(Ok(()), |bias| bias.check_row(outputs))?;
        match &x.data {
            Data::Sparse(sparse, noise) => {
                self.sparse_linear(&x, sparse.clone(), noise.clone(), weight, bias)
            }
            _ => self.dense_linear(x, weight.clone(), bias),
        }
    }

    fn dense_linear(&mut self, x: Var, weight: Parameter, bias: Option<&Parameter>) -> Result<Var> {
        let (input, rows, slot) = (x.matrix()?, x.rows, x.slot);
        let mut out = Matrix::scratch(x.device(), rows, weight.value.rows())?;
        let (w, b) = (weight.value.view(), bias.map(|bias| bias.value.view()));
        x.device().backend.multiply(input.view().head(rows), w, true, b, out.view_mut())?;

        let bias = bias.map(|bias| bias.index);
        Ok(self.record(out, &x.nodes, rows, move |grad, gradients| {
            let (device, w) = (grad.device(), weight.value.view());
            gradients.add_bias(bias, &grad)?;
            let mut dw = Matrix::scratch(device, w.rows, w.cols)?;
            device.backend.contract(grad.view(), input.view().head(rows), dw.view_mut())?;
            gradients.add_parameter(weight.index, dw)?;
            drop(input);
            let Some(rows) = slot.map(|slot| slot.rows) else { return Ok(()) };
            let mut dx = Matrix::scratch(device, rows, w.cols)?;
            device.backend.multiply(grad.view().head(rows), w, false, None, dx.view_mut())?;
            gradients.add(slot, dx)
        }))
    }

    fn sparse_linear(
        &mut self,
        x: &Var,
        sparse: Arc<Sparse>,
        noise: Option<Noise>,
        weight: &Parameter,
        bias: Option<&Parameter>,
    ) -> Result<Var> {
        let (w, b) = (weight.value.transposed()?, bias.map(|bias| &*bias.value));
        let out = x.sparse_times(&sparse, noise.as_ref(), &w, b)?;

        let (nodes, weight, bias) = (x.nodes.clone(), weight.index, bias.map(|bias| bias.index));
        Ok(self.record(out, &x.nodes, x.rows, move |grad, gradients| {
            gradients.add_bias(bias, &grad)?;
            let mut dw = Matrix::scratch(grad.device(), sparse.forward.width, grad.cols())?;
            let product = SparseProduct {
                matrix: sparse.backward(),
                rows: None,
                positions: Some(nodes.positions()?),
                mask: noise.as_ref().map(|noise| noise.on_entries(true)),
                x: grad.view(),
                bias: None,
            };
            grad.device().backend.sparse_multiply(product, dw.view_mut())?;
            gradients.add_parameter(weight, dw.transposed()?)
        }))
    }
}
