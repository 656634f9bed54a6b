//! One direction of one layer. All that does not depend on the step before is one large product.

use super::{Cell, Schedule};
use crate::base::Result;
use crate::storage::{Device, Lane, Matrix, View};

pub(super) struct Sweep<'a> {
    pub device: &'a Device,
    pub cell: Cell,
    pub schedule: &'a Schedule,
    pub reverse: bool,
    /// `weight_ih`, `weight_hh`, their biases, and `weight_hr`.
    pub input: View<'a>,
    pub hidden: View<'a>,
    pub biases: Option<[View<'a>; 2]>,
    pub projection: Option<View<'a>>,
}

/// A row for each step.
pub(super) struct Kept {
    /// As in `CellKernels`.
    gates: Matrix,
    more: Matrix,
    /// h before the step.
    before: Matrix,
    /// h after it, before the projection.
    unprojected: Matrix,
}

impl Sweep<'_> {
    /// A matrix with a row for each step. One column stands in for none.
    fn of_steps(&self, cols: usize) -> Result<Matrix> {
        Matrix::scratch(self.device, self.schedule.rows(), cols.max(1))
    }

    /// Gives h at each step, and takes h and c from the first `states` to the last. A sequence's
    /// row stays as it is while the steps do not concern it, which is all that either direction needs.
    pub fn forward(&self, x: View, states: &mut [Matrix; 2]) -> Result<(Matrix, Kept)> {
        let device = self.device;
        let backend = &self.device.backend;
        let cell = self.cell;
        let sums = self.hidden.rows;
        let width = self.hidden.cols;
        let units = self.projection.map_or(width, |projection| projection.cols);
        let mut gates = self.of_steps(sums)?;
        let mut more = self.of_steps(cell.kept(units))?;
        let mut before = self.of_steps(width)?;
        let mut out = self.of_steps(width)?;
        let mut unprojected = self.of_steps(self.projection.map_or(0, |_| units))?;
        backend.multiply(
            x,
            self.input,
            true,
            self.biases.map(|both| both[0]),
            false,
            gates.view_mut(),
        )?;

        let hidden = Matrix::transpose_of(device, self.hidden)?;
        let projection = self.projection.map(|w| Matrix::transpose_of(device, w)).transpose()?;
        let zeros = Matrix::blank(device, 1, sums)?;
        let hidden = hidden.view();
        let projection = projection.as_ref().map(Matrix::view);
        let bias = self.biases.map_or(zeros.view(), |both| both[1]);
        self.schedule.for_steps(
            self.reverse,
            [&mut gates, &mut more, &mut before, &mut unprojected, &mut out].map(Matrix::view_mut),
            states.each_mut().map(Matrix::view_mut),
            |[mut gates, mut more, before, mut unprojected, mut out], [mut h, c]| {
                backend.copy(Lane::Compute, h.view(), before)?;
                let state = if cell == Cell::Gru {
                    backend.multiply_step(h.view(), hidden, false, more.reborrow())?;
                    h.reborrow()
                } else {
                    backend.multiply_step(h.view(), hidden, true, gates.reborrow())?;
                    c
                };
                if let Some(projection) = projection {
                    backend.cell(cell, bias, [gates, more], state, unprojected.reborrow())?;
                    backend.multiply_step(unprojected.view(), projection, false, out.reborrow())?;
                } else {
                    backend.cell(cell, bias, [gates, more], state, out.reborrow())?;
                }
                backend.copy(Lane::Compute, out.view(), h)
            },
        )?;
        Ok((out, Kept { gates, more, before, unprojected }))
    }

    /// From the gradient of h at each step, if there is one, to those of the gates' sums and of the
    /// weights. It takes the gradients of the last `states` to those of the first.
    pub fn backward(
        &self,
        x: View,
        Kept { mut gates, mut more, before, unprojected }: Kept,
        of_out: Option<Matrix>,
        [of_h, of_c]: &mut [Matrix; 2],
    ) -> Result<(Matrix, Vec<Matrix>)> {
        let device = self.device;
        let backend = &self.device.backend;
        let cell = self.cell;
        let is_given = of_out.is_some();
        let is_gru = cell == Cell::Gru;
        let mut of_out =
            of_out.map_or_else(|| self.of_steps(self.projection.map_or(0, |w| w.rows)), Ok)?;
        let mut of_unprojected = Matrix::scratch(device, of_h.rows(), unprojected.cols())?;
        let hidden = self.hidden;
        let projection = self.projection;
        self.schedule.for_steps(
            !self.reverse,
            [&mut gates, &mut more, &mut of_out].map(Matrix::view_mut),
            [of_h, of_c, &mut of_unprojected].map(Matrix::view_mut),
            |[mut gates, mut more, of_out], [mut of_h, of_c, mut of_unprojected]| {
                if is_given {
                    backend.mix(1.0, None, of_out.view(), 1.0, of_h.reborrow())?;
                }
                let grad = if let Some(projection) = projection {
                    backend.copy(Lane::Compute, of_h.view(), of_out)?;
                    backend.multiply_step(
                        of_h.view(),
                        projection,
                        false,
                        of_unprojected.reborrow(),
                    )?;
                    of_unprojected
                } else {
                    of_h.reborrow()
                };
                backend.cell_backward(cell, [gates.reborrow(), more.reborrow()], of_c, grad)?;
                backend.multiply_step(
                    if is_gru { more.view() } else { gates.view() },
                    hidden,
                    is_gru,
                    of_h,
                )
            },
        )?;

        let contracted = |a: &Matrix, b: View| Matrix::contracted(device, a.view(), b);
        let of_hidden = if is_gru { &more } else { &gates };
        let mut weights = vec![contracted(&gates, x)?, contracted(of_hidden, before.view())?];
        if self.biases.is_some() {
            let first = gates.column_sums()?;
            let second =
                if is_gru { more.column_sums() } else { Matrix::copy_of(device, first.view()) };
            weights.extend([first, second?]);
        }
        weights.extend(projection.map(|_| contracted(&of_out, unprojected.view())).transpose()?);
        Ok((gates, weights))
    }

    /// The gradient of the input, from that of the gates' sums.
    pub fn of_input(&self, of_gates: &Matrix) -> Result<Matrix> {
        let mut grad = self.of_steps(self.input.cols)?;
        self.device.backend.multiply(
            of_gates.view(),
            self.input,
            false,
            None,
            false,
            grad.view_mut(),
        )?;
        Ok(grad)
    }
}
