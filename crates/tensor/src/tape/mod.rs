//! Reverse-mode differentiation. The ops themselves are in `ops/`.

mod gradients;
mod norm;
mod var;

use std::sync::Arc;

pub(crate) use self::gradients::{Gradients, Owed};
pub(crate) use self::norm::Activation;
pub use self::norm::{Moments, Norm, Over};
pub(crate) use self::var::{Data, Rest};
pub use self::var::{Noise, Var};

use crate::base::{Result, ensure};
use crate::storage::{Lane, Matrix, NodeList, accumulate};

/// A learned tensor, and its place in the list of gradients that [`Tape::backward`] gives.
#[derive(Clone)]
pub struct Parameter {
    /// Its place in that list.
    pub index: usize,
    /// Its values.
    pub value: Arc<Matrix>,
}

impl Parameter {
    /// Checks that it is one row of `cols` values.
    pub(crate) fn check_row(&self, cols: usize) -> Result<()> {
        let shape = (self.value.rows(), self.value.cols());
        ensure!(shape == (1, cols), "parameter", "expected one row of {cols}, got {shape:?}");
        Ok(())
    }
}

/// Where a value's gradient goes. Only its first `rows` rows have one: a halo from a history
/// has none.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub index: usize,
    pub rows: usize,
}

/// Turns the gradient of an op's output into those of its inputs. It owns what it needs of the
/// forward pass, so everything else is released as soon as the model lets go of it.
type Backward = Box<dyn FnOnce(Matrix, Option<Owed>, &mut Gradients) -> Result<()>>;

/// Runs ops and, if it is recording, remembers how to differentiate them.
pub struct Tape {
    recording: bool,
    /// For each output: the rows that have a gradient, and the way back.
    entries: Vec<(usize, Backward)>,
    /// Terms of the loss that came up on the way: their sum, and their gradients.
    penalty: Option<Matrix>,
    seeds: Vec<(Option<Slot>, Matrix)>,
}

impl Tape {
    /// An empty tape. One that is not `recording` keeps nothing, and lets ops work in place.
    pub fn new(recording: bool) -> Self {
        Self { recording, entries: Vec::new(), penalty: None, seeds: Vec::new() }
    }

    /// Whether gradients can be taken.
    pub fn is_recording(&self) -> bool {
        self.recording
    }

    /// Makes `out` the result of an op. `backward` gets the gradient of its first `rows` rows.
    pub(crate) fn record(
        &mut self,
        out: impl Into<Arc<Matrix>>,
        nodes: &Arc<NodeList>,
        rows: usize,
        backward: impl FnOnce(Matrix, &mut Gradients) -> Result<()> + 'static,
    ) -> Var {
        let slot = self.slot(rows, backward);
        let out = out.into();
        let (rows, cols) = (out.rows(), out.cols());
        Var { data: Data::Dense(out), nodes: nodes.clone(), rows, cols, slot }
    }

    fn slot(
        &mut self,
        rows: usize,
        backward: impl FnOnce(Matrix, &mut Gradients) -> Result<()> + 'static,
    ) -> Option<Slot> {
        self.slot_with_dropout(rows, |mut grad, owed, gradients| {
            owed.map_or(Ok(()), |owed| owed.apply(&mut grad))?;
            backward(grad, gradients)
        })
    }

    /// For a way back that applies any dropout that its gradient still owes.
    pub(crate) fn slot_with_dropout(
        &mut self,
        rows: usize,
        backward: impl FnOnce(Matrix, Option<Owed>, &mut Gradients) -> Result<()> + 'static,
    ) -> Option<Slot> {
        (self.recording && rows > 0).then(|| {
            self.entries.push((rows, Box::new(backward)));
            Slot { index: self.entries.len() - 1, rows }
        })
    }

    /// Adds `value`, whose gradient with respect to `slot` is `grad`, to the loss.
    pub(crate) fn add_to_loss(
        &mut self,
        value: Matrix,
        slot: Option<Slot>,
        grad: Matrix,
    ) -> Result<()> {
        self.seeds.push((slot, grad));
        accumulate(&mut self.penalty, value)
    }

    /// What ops have added to the loss, 1 × 1. [`Self::backward`] includes its gradient.
    pub fn penalty(&self) -> Option<&Matrix> {
        self.penalty.as_ref()
    }

    /// Gives a gradient to those last rows of `x` that have none, such as rows from a table. It is
    /// listed with the parameters', as number `index`.
    pub fn watch(&mut self, x: Var, index: usize) -> Var {
        let (slot, first) = (x.slot, x.needed());
        let slot = self.slot(x.rows, move |grad, gradients| {
            if first == 0 {
                return gradients.add_parameter(index, grad);
            }
            let last = Matrix::copy_of(grad.device(), grad.view().slice(first..grad.rows()))?;
            gradients.add_parameter(index, last)?;
            gradients.add(slot, grad)
        });
        Var { slot, ..x }
    }

    /// Adds `grad` to the gradient of `x`.
    pub fn seed(&mut self, x: &Var, grad: Matrix) -> Result<()> {
        let shape = x.shape();
        let given = (grad.rows(), grad.cols());
        ensure!(shape == given, "backward", "the output is {shape:?}, its gradient {given:?}");
        self.seeds.push((x.slot, grad));
        Ok(())
    }

    /// Given the gradient of `output`, gives that of each parameter that led to it, by index.
    pub fn backward(mut self, output: Var, grad: Matrix) -> Result<Vec<Option<Matrix>>> {
        self.seed(&output, grad)?;
        drop(output);
        let mut gradients = Gradients::new(self.entries.len());
        self.seeds.into_iter().try_for_each(|(slot, grad)| gradients.add(slot, grad))?;
        for (index, (rows, backward)) in self.entries.into_iter().enumerate().rev() {
            if let (Some(grad), owed) = gradients.take(index) {
                backward(padded(grad, rows)?, owed, &mut gradients)?;
            }
        }
        Ok(gradients.parameters)
    }
}

fn padded(grad: Matrix, rows: usize) -> Result<Matrix> {
    if grad.rows() == rows {
        return Ok(grad);
    }
    let mut out = Matrix::scratch(grad.device(), rows, grad.cols())?;
    grad.device().backend.gather(Lane::Compute, grad.view(), None, None, out.view_mut())?;
    Ok(out)
}
