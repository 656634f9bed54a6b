//! A pass forwards and back, for layers and cells alike, with the checks of what the caller gives.

use std::sync::Arc;

use halograph_tensor::{Key, Matrix, Schedule, States};

use super::weights::Index;
use super::{Sequences, State, Weights};
use crate::base::{Error, Result, Tensor};

/// What `forward_train` keeps for `backward`, of an input of the form `S`.
pub struct Trace<S = Tensor> {
    inner: halograph_tensor::Trace,
    frame: Frame<S>,
    /// Tells whose it is.
    index: Arc<Index>,
}

/// An input, and what follows from its shape.
pub(super) struct Frame<S> {
    pub input: S,
    pub schedule: Arc<Schedule>,
    /// Those of a state, before its width.
    pub state_axes: Vec<usize>,
}

impl<S: Sequences> Frame<S> {
    /// The input's shape with another `width`.
    fn shape(&self, width: usize) -> Vec<usize> {
        let shape = self.input.steps().shape();
        [&shape[..shape.len() - 1], &[width]].concat()
    }

    /// From the order of the schedule to the input's form.
    fn restored(&self, steps: &Matrix) -> Result<S> {
        let steps = Tensor::shaped(self.schedule.restored(steps)?, self.shape(steps.cols()))?;
        Ok(self.input.with_steps(steps))
    }

    fn state(&self, states: States<Matrix>) -> Result<State> {
        let shaped = |state: Matrix| {
            let shape = [&self.state_axes[..], &[state.cols()]].concat();
            Tensor::shaped(state, shape)
        };
        let [h, c] = states.map(|state| state.map(shaped).transpose());
        Ok(State { h: h?.expect("every cell has an h"), c: c? })
    }
}

impl Weights {
    /// Gives the output, the last state, and with `training`'s dropout a trace.
    pub(super) fn forward<S: Sequences>(
        &self,
        frame: Frame<S>,
        first: Option<&State>,
        training: Option<(f32, Key)>,
    ) -> Result<(S, State, Option<Trace<S>>)> {
        let shape = &self.index.shape;
        let Frame { input, schedule, .. } = &frame;
        let x = self.checked("an input", input.steps(), &frame.shape(shape.inputs))?;
        if shape.state_widths()[1].is_some() && first.is_some_and(|state| state.c.is_none()) {
            return Err(Error::bad_input(
                "expected a state with h and c for an LSTM, but got only h",
            ));
        }
        let x = schedule.arranged(x)?;
        let first = self.checked_state("a state", first, &frame)?;
        let outputs =
            self.recurrence()?.forward(schedule, x, first, training, training.is_some())?;
        let output = frame.restored(&outputs.steps)?;
        let last = frame.state(outputs.states)?;
        let trace = outputs.trace.map(|inner| Trace { inner, frame, index: self.index.clone() });
        Ok((output, last, trace))
    }

    /// Adds to the weights' gradients, and gives those of the input and of the first state.
    pub(super) fn backward<S: Sequences>(
        &mut self,
        Trace { inner, frame, index }: Trace<S>,
        of_output: Option<&S>,
        of_last: Option<&State>,
    ) -> Result<(S, State)> {
        if !Arc::ptr_eq(&index, &self.index) {
            return Err(Error::bad_input("expected a trace of this layer, but got one of another"));
        } else if of_output.is_some_and(|grad| !grad.is_ordered_as(&frame.input)) {
            return Err(Error::bad_input(
                "expected a gradient that is packed as the output is, but got other batch_sizes or \
                 sorted_indices; make it with the output's `with_data`",
            ));
        }
        let shape = frame.shape(index.shape.outputs());
        let of_output =
            of_output.map(|grad| self.checked("an output's gradient", grad.steps(), &shape));
        let of_output =
            of_output.transpose()?.map(|grad| frame.schedule.arranged(grad)).transpose()?;
        let found =
            inner.backward(of_output, self.checked_state("a gradient", of_last, &frame)?, true)?;
        self.add_gradients(&found.weights)?;
        Ok((frame.restored(&found.steps.expect("it was asked for"))?, frame.state(found.states)?))
    }

    fn checked<'a>(&self, what: &str, tensor: &'a Tensor, shape: &[usize]) -> Result<&'a Matrix> {
        let ours = &self.device;
        let theirs = tensor.device();
        let (expected, got) = if tensor.shape() != shape {
            (format!("of {shape:?}"), format!("{:?}", tensor.shape()))
        } else if !ours.0.shares_memory_with(&theirs.0) {
            (format!("on the layer's device {ours}"), format!("one on {theirs}"))
        } else {
            return Ok(&tensor.matrix);
        };
        Err(Error::bad_input(format!("expected {what} {expected}, but got {got}")))
    }

    fn checked_state<'a, S>(
        &self,
        what: &str,
        state: Option<&'a State>,
        frame: &Frame<S>,
    ) -> Result<States<&'a Matrix>> {
        let Some(State { h, c }) = state else { return Ok([None; 2]) };
        let [h, c] = [("h", 0, Some(h)), ("c", 1, c.as_ref())].map(|(name, which, tensor)| {
            let Some(tensor) = tensor else { return Ok(None) };
            let only_h = || {
                Error::bad_input(format!(
                    "expected {what} with only h, as this is no LSTM, but got c too"
                ))
            };
            let width = self.index.shape.state_widths()[which].ok_or_else(only_h)?;
            self.checked(
                &format!("{what} {name}"),
                tensor,
                &[&frame.state_axes[..], &[width]].concat(),
            )
            .map(Some)
        });
        Ok([h?, c?])
    }
}
