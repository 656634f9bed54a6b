//! Sums, scalings and joins of rows.

use std::ops::Range;

use crate::base::{Result, ensure};
use crate::storage::Matrix;
use crate::storage::backend::Map;
use crate::tape::{Parameter, Tape, Var};

/// A factor for each row, from its node's degree d.
#[derive(Clone, Copy)]
pub enum Factors {
    /// 1 / d, or 0 where d is 0.
    Mean,
    /// ln(d + 1) / δ.
    Amplify(f32),
    /// δ / (ln(d + 1) + 1e-5).
    Attenuate(f32),
}

impl Factors {
    pub(super) fn of(self, degrees: &Matrix, rows: usize) -> Result<Matrix> {
        let shape = (degrees.rows(), degrees.cols());
        ensure!(shape == (rows, 1), "scale", "degrees of {shape:?} for {rows} rows");
        match self {
            Factors::Mean => degrees.mapped(Map::Reciprocal, 1.0),
            Factors::Amplify(delta) => degrees.mapped(Map::Amplify, delta),
            Factors::Attenuate(delta) => degrees.mapped(Map::Attenuate, delta),
        }
    }
}

impl Tape {
    /// `a x + b y`.
    pub fn add(&mut self, a: f32, x: Var, b: f32, y: Var) -> Result<Var> {
        self.add_rows(a, x, b, None, y)
    }

    /// `x + scale_rows(y)`, in one pass.
    pub fn add_scaled(
        &mut self,
        x: Var,
        y: Var,
        degrees: &Matrix,
        factors: Factors,
    ) -> Result<Var> {
        self.add_rows(1.0, x, 1.0, Some(factors.of(degrees, y.rows)?), y)
    }

    fn add_rows(&mut self, a: f32, x: Var, b: f32, factors: Option<Matrix>, y: Var) -> Result<Var> {
        x.check_beside(&y, "add")?;
        ensure!(x.cols == y.cols, "add", "the widths {} and {} must be equal", x.cols, y.cols);
        let nodes = x.nodes.clone();
        let slots = [x.slot, y.slot];
        let rows = x.needed().max(y.needed());
        let mut out = x.into_matrix()?;
        nodes.device().backend.mix(
            b,
            factors.as_ref().map(Matrix::view),
            y.matrix()?.view().head(y.rows),
            a,
            out.view_mut(),
        )?;

        Ok(self.record(out, &nodes, rows, move |grad, gradients| {
            let factors = factors.as_ref().map(Matrix::view);
            gradients.add_scaled(slots[1], grad.device(), (b, factors), grad.view())?;
            gradients.add_times(slots[0], a, grad)
        }))
    }

    /// `x + bias` in each row.
    pub fn add_bias(&mut self, x: Var, bias: &Parameter) -> Result<Var> {
        bias.check_row(x.cols)?;
        let nodes = x.nodes.clone();
        let slot = x.slot;
        let rows = x.rows;
        let index = bias.index;
        let mut out = x.into_matrix()?;
        nodes.device().backend.mix(1.0, None, bias.value.view(), 1.0, out.view_mut())?;

        Ok(self.record(out, &nodes, rows, move |grad, gradients| {
            gradients.add_bias(Some(index), &grad)?;
            gradients.add(slot, grad)
        }))
    }

    /// `(1 + epsilon) x`, with one learned number.
    pub fn gain(&mut self, x: Var, epsilon: &Parameter) -> Result<Var> {
        epsilon.check_row(1)?;
        let input = x.matrix()?;
        let rows = x.rows;
        let slot = x.slot;
        let index = epsilon.index;
        let mut gain = Matrix::ones(x.device(), 1, 1)?;
        gain.mix(1.0, &epsilon.value, 1.0)?;
        let out =
            Matrix::scaled(x.device(), rows, 1.0, Some(gain.view()), input.view().head(rows))?;

        Ok(self.record(out, &x.nodes, rows, move |grad, gradients| {
            let (device, g) = (grad.device(), grad.view());
            let products = Matrix::head_dots(device, g, input.view().head(rows), 1)?;
            gradients.add_parameter(index, products.column_sums()?)?;
            gradients.add_scaled(slot, device, (1.0, Some(gain.view())), g)
        }))
    }

    /// Scales each row by a function of its entry in `degrees`.
    pub fn scale_rows(&mut self, x: Var, degrees: &Matrix, factors: Factors) -> Result<Var> {
        let rows = x.rows;
        let factors = factors.of(degrees, x.rows)?;
        let scale = move |x: &Matrix| {
            Matrix::scaled(x.device(), rows, 1.0, Some(factors.view()), x.view().head(rows))
        };
        let out = scale(&*x.matrix()?)?;
        let slot = x.slot;
        let rows = slot.map_or(0, |_| rows);
        Ok(self
            .record(out, &x.nodes, rows, move |grad, gradients| gradients.add(slot, scale(&grad)?)))
    }

    /// The columns of all `parts`, side by side.
    pub fn concat(&mut self, parts: &[Var]) -> Result<Var> {
        ensure!(!parts.is_empty(), "concat", "it needs at least one input");
        let first = &parts[0];
        let mut pieces = Vec::new();
        let mut start = 0;
        for part in parts {
            first.check_beside(part, "concat")?;
            pieces.extend(part.slot.map(|slot| (slot, start..start + part.cols)));
            start += part.cols;
        }
        let inputs = parts.iter().map(Var::matrix).collect::<Result<Vec<_>>>()?;
        let views = Vec::from_iter(inputs.iter().map(|input| input.view()));
        let out = Matrix::side_by_side(first.device(), first.rows, &views)?;

        let rows = parts.iter().map(Var::needed).max().unwrap_or(0);
        Ok(self.record(out, &first.nodes, rows, move |grad, gradients| {
            pieces.into_iter().try_for_each(|(slot, columns)| {
                gradients.add(Some(slot), grad.columns(slot.rows, columns)?)
            })
        }))
    }

    /// Some of the `columns` of `x`.
    pub fn columns(&mut self, x: Var, columns: Range<usize>) -> Result<Var> {
        let width = x.cols;
        let fits = !columns.is_empty() && columns.end <= width;
        ensure!(fits, "columns", "{columns:?} are not among the {width} columns");
        let out = x.matrix()?.columns(x.rows, columns.clone())?;
        let slot = x.slot;
        Ok(self.record(out, &x.nodes, x.needed(), move |grad, gradients| {
            let device = grad.device();
            let mut all = Matrix::blank(device, grad.rows(), width)?;
            device.backend.copy_columns(
                grad.view(),
                [0, columns.start],
                columns.len(),
                all.view_mut(),
            )?;
            gradients.add(slot, all)
        }))
    }

    /// Adds `weight` times the mean length of the rows of `x` to the loss.
    pub fn penalize(&mut self, x: Var, weight: f32) -> Result<()> {
        let device = x.device();
        let input = x.matrix()?;
        let share = weight / x.rows.max(1) as f32;
        let rows = input.view().head(x.rows);
        let lengths = Matrix::head_dots(device, rows, rows, 1)?.mapped(Map::Root, 0.0)?;
        let factors = lengths.mapped(Map::Reciprocal, share)?;
        let grad = Matrix::scaled(device, x.rows, 1.0, Some(factors.view()), rows)?;
        self.add_to_loss(lengths.column_sums()?.times(share)?, x.slot, grad)
    }
}
