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
            _ => {
                let index = weight.index;
                self.dense_linear(x, weight.value.clone(), bias, move |dw| Ok(Some((index, dw))))
            }
        }
    }

    /// `x ((1 − beta) I + beta weight)`, with a square weight of [inputs, outputs].
    pub fn near_identity(&mut self, x: Var, weight: &Parameter, beta: f32) -> Result<Var> {
        let shape = (weight.value.rows(), weight.value.cols());
        ensure!(
            shape == (x.cols, x.cols),
            "linear",
            "a weight of {shape:?} for {} columns",
            x.cols
        );
        let mut mixed = Matrix::diagonal(x.device(), x.cols, 1.0 - beta)?;
        mixed.mix(beta, &weight.value.transposed()?, 1.0)?;
        let index = weight.index;
        self.dense_linear(x, mixed.into(), None, move |dw| {
            Ok(Some((index, dw.transposed()?.times(beta)?)))
        })
    }

    /// `x weights[number]`, where each row of `weights` is a square weight of [inputs, outputs].
    pub fn linear_from_stack(&mut self, x: Var, weights: &Parameter, number: usize) -> Result<Var> {
        let (count, size) = (weights.value.rows(), weights.value.cols());
        let fits = number < count && size == x.cols * x.cols;
        ensure!(fits, "linear", "no weight {number} for {} columns in {count} of {size}", x.cols);
        let weight = weights.value.view().slice(number..number + 1).in_rows_of(x.cols);
        let (weight, index) = (Matrix::transpose_of(x.device(), weight)?, weights.index);
        self.dense_linear(x, weight.into(), None, move |dw| {
            let mut all = Matrix::blank(dw.device(), count, size)?;
            all.mix_span(number * size, 1.0, &dw.transposed()?, 0.0)?;
            Ok(Some((index, all)))
        })
    }

    /// The mean of the `heads` equal parts of each row.
    pub fn head_mean(&mut self, x: Var, heads: usize) -> Result<Var> {
        ensure!(x.cols.is_multiple_of(heads), "mean", "{} columns are not {heads} heads", x.cols);
        if heads == 1 {
            return Ok(x);
        }
        let (width, cols) = (x.cols / heads, x.cols);
        let share = |i: usize| f32::from(i % cols % width == i / cols) / heads as f32;
        let weight = Matrix::new(x.device(), &Vec::from_iter((0..width * cols).map(share)), cols)?;
        self.dense_linear(x, weight.into(), None, |_| Ok(None))
    }

    /// `source` turns the gradient of `weight` into that of the parameter that it was made from.
    fn dense_linear(
        &mut self,
        x: Var,
        weight: Arc<Matrix>,
        bias: Option<&Parameter>,
        source: impl FnOnce(Matrix) -> Result<Option<(usize, Matrix)>> + 'static,
    ) -> Result<Var> {
        let (input, rows, slot) = (x.matrix()?, x.rows, x.slot);
        let mut out = Matrix::scratch(x.device(), rows, weight.rows())?;
        let (w, b) = (weight.view(), bias.map(|bias| bias.value.view()));
        x.device().backend.multiply(input.view().head(rows), w, true, b, out.view_mut())?;

        let bias = bias.map(|bias| bias.index);
        Ok(self.record(out, &x.nodes, rows, move |grad, gradients| {
            let (device, w) = (grad.device(), weight.view());
            gradients.add_bias(bias, &grad)?;
            let dw = Matrix::contracted(device, grad.view(), input.view().head(rows))?;
            source(dw)?.map_or(Ok(()), |(index, dw)| gradients.add_parameter(index, dw))?;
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
            let product = SparseProduct {
                matrix: sparse.backward(),
                weighted: true,
                rows: None,
                positions: Some(nodes.positions()?),
                mask: noise.as_ref().map(|noise| noise.on_entries(true)),
                x: grad.view(),
                bias: None,
            };
            gradients.add_parameter(weight, product.run(grad.device())?.transposed()?)
        }))
    }
}
