use std::sync::Arc;

use crate::base::{Result, ensure};
use crate::storage::backend::SparseProduct;
use crate::storage::{Matrix, Sparse};
use crate::tape::Noise;
use crate::tape::{Data, Parameter, Tape, Var};

impl Tape {
    /// `x weightᵀ + bias`, with a weight of [outputs, inputs].
    pub fn linear(&mut self, x: Var, weight: &Parameter, bias: Option<&Parameter>) -> Result<Var> {
        self.linear_onto(None, x, weight, bias)
    }

    /// `sum + x weightᵀ + bias`, in one pass.
    pub fn linear_onto(
        &mut self,
        sum: Option<Var>,
        x: Var,
        weight: &Parameter,
        bias: Option<&Parameter>,
    ) -> Result<Var> {
        let outputs = weight.value.rows();
        let inputs = weight.value.cols();
        ensure!(
            x.cols == inputs,
            "linear",
            "the weight takes {inputs} columns, but got {}",
            x.cols
        );
        bias.map_or(Ok(()), |bias| bias.check_row(outputs))?;
        if let Some(sum) = &sum {
            sum.check_beside(&x, "linear")?;
            ensure!(sum.cols == outputs, "linear", "cannot add {outputs} columns to {}", sum.cols);
        }
        let Data::Sparse(sparse, noise) = &x.data else {
            let index = weight.index;
            return self
                .dense_linear(sum, x, weight.value.clone(), bias, move |dw| Ok(Some((index, dw))));
        };
        let out = self.sparse_linear(&x, sparse.clone(), noise.clone(), weight, bias)?;
        match sum {
            Some(sum) => self.add(1.0, sum, 1.0, out),
            None => Ok(out),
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
        self.dense_linear(None, x, mixed.into(), None, move |dw| {
            Ok(Some((index, dw.transposed()?.times(beta)?)))
        })
    }

    /// `x weights[number]`, where each row of `weights` is a square weight of [inputs, outputs].
    pub fn linear_from_stack(&mut self, x: Var, weights: &Parameter, number: usize) -> Result<Var> {
        let count = weights.value.rows();
        let size = weights.value.cols();
        let fits = number < count && size == x.cols * x.cols;
        ensure!(fits, "linear", "no weight {number} for {} columns in {count} of {size}", x.cols);
        let weight = weights.value.view().slice(number..number + 1).in_rows_of(x.cols);
        let weight = Matrix::transpose_of(x.device(), weight)?;
        let index = weights.index;
        self.dense_linear(None, x, weight.into(), None, move |dw| {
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
        self.dense_linear(None, x, weight.into(), None, |_| Ok(None))
    }

    /// `source` turns the gradient of `weight` into that of the parameter that it was made from.
    fn dense_linear(
        &mut self,
        sum: Option<Var>,
        x: Var,
        weight: Arc<Matrix>,
        bias: Option<&Parameter>,
        source: impl FnOnce(Matrix) -> Result<Option<(usize, Matrix)>> + 'static,
    ) -> Result<Var> {
        // Features are cheaper to fetch again on the way back than to keep.
        let x = if x.table().is_some() && x.slot.is_none() { x } else { x.fetched()? };
        let (input, span) = match x.run_in_table().filter(|_| !self.is_recording()) {
            Some(in_place) => in_place,
            None => (x.matrix()?, 0..x.rows),
        };
        let rows = x.rows;
        let slot = x.slot;
        let adds = sum.is_some();
        let of_sum = sum.as_ref().and_then(|sum| sum.slot);
        let fresh = || Matrix::scratch(x.device(), rows, weight.rows());
        let mut out = sum.map_or_else(fresh, Var::into_matrix)?;
        let w = weight.view();
        let b = bias.map(|bias| bias.value.view());
        x.device().backend.multiply(input.view().slice(span), w, true, b, adds, out.view_mut())?;

        let nodes = x.nodes.clone();
        let bias = bias.map(|bias| bias.index);
        Ok(self.record(out, &nodes, rows, move |grad, gradients| {
            let device = grad.device();
            let w = weight.view();
            let input = x.matrix()?;
            let mut dw = Matrix::scratch(device, w.rows, w.cols)?;
            let mut db = bias.map(|_| Matrix::scratch(device, 1, w.rows)).transpose()?;
            let sums = db.as_mut().map(Matrix::view_mut);
            device.backend.contract(grad.view(), input.view().head(rows), dw.view_mut(), sums)?;
            drop((x, input));
            for (index, grad) in source(dw)?.into_iter().chain(bias.zip(db)) {
                gradients.add_parameter(index, grad)?;
            }
            gradients.add_with(slot, (device, w.cols), |dx, adds| {
                device.backend.multiply(grad.view().head(dx.rows()), w, false, None, adds, dx)
            })?;
            gradients.add(of_sum, grad)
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
        let w = weight.value.transposed()?;
        let b = bias.map(|bias| &*bias.value);
        let out = x.sparse_times(&sparse, noise.as_ref(), &w, b)?;

        let nodes = x.nodes.clone();
        let weight = weight.index;
        let bias = bias.map(|bias| bias.index);
        Ok(self.record(out, &x.nodes, x.rows, move |grad, gradients| {
            gradients.add_bias(bias, &grad)?;
            let product = SparseProduct {
                matrix: sparse.backward(),
                weighted: true,
                rows: None,
                positions: Some(nodes.positions()?),
                mask: noise.as_ref().map(|noise| noise.on_entries(true)),
                x: grad.view(),
            };
            gradients.add_parameter(weight, product.run(grad.device())?.transposed()?)
        }))
    }
}
