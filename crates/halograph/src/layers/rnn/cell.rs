//! One step of one layer.

use std::fmt;

use halograph_tensor::{Key, Schedule};

use super::pass::Frame;
use super::weights::Index;
use super::{Mode, Options, State, Trace, Weights};
use crate::base::{Device, Error, Result, Tensor};

/// One step of a recurrent layer of any [`Mode`], as PyTorch's `RNNCellBase`. Its tensors are
/// `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh`.
///
/// ```
/// use halograph::nn::LstmCell;
/// use halograph::{Device, Tensor};
///
/// let cell = LstmCell::new(3, 5, true, &Device::cpu(), 0)?;
/// let input = Tensor::new(&Device::cpu(), &[4, 3], &[0.5; 12])?;
/// let state = cell.forward(&input, None)?;
/// assert_eq!(cell.forward(&input, Some(&state))?.h.shape(), [4, 5]);
/// # Ok::<(), halograph::Error>(())
/// ```
pub struct Cell {
    mode: Mode,
    options: Options,
    weights: Weights,
}

impl Cell {
    /// `seed` draws the weights, uniform within ±1/√`hidden_size`.
    pub fn new(
        mode: Mode,
        input_size: usize,
        hidden_size: usize,
        bias: bool,
        device: &Device,
        seed: u64,
    ) -> Result<Self> {
        let options = Options { bias, ..Options::new(input_size, hidden_size) };
        let weights = Weights::drawn(Index::new(options.shape(mode)?, true), device, seed)?;
        Ok(Self { mode, options, weights })
    }

    /// Its tensors and their gradients.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The same, to replace or train them.
    pub fn weights_mut(&mut self) -> &mut Weights {
        &mut self.weights
    }

    /// The next state, from an input of `[batch, width]` or `[width]`. Without a `state`, that is zeros.
    pub fn forward(&self, input: &Tensor, state: Option<&State>) -> Result<State> {
        Ok(self.weights.forward(frame(input)?, state, None)?.1)
    }

    /// The same, with a trace for [`Self::backward`].
    pub fn forward_train(&self, input: &Tensor, state: Option<&State>) -> Result<(State, Trace)> {
        let (_, next, trace) =
            self.weights.forward(frame(input)?, state, Some((0.0, Key::new(0))))?;
        Ok((next, trace.expect("training keeps a trace")))
    }

    /// From the gradient of the next state to those of the input and of the state before. Those of
    /// the weights are added to their sums.
    pub fn backward(&mut self, trace: Trace, of_next: &State) -> Result<(Tensor, State)> {
        self.weights.backward(trace, None, Some(of_next))
    }
}

fn frame(input: &Tensor) -> Result<Frame<Tensor>> {
    let (batch, state_axes) = match *input.shape() {
        [_] => (1, Vec::new()),
        [batch, (1..)] => (batch, vec![batch]),
        ref shape => {
            return Err(Error::bad_input(format!(
                "expected an input of [batch, width] or [width], but got {shape:?}"
            )));
        }
    };
    let schedule =
        Schedule::new(input.matrix.device(), &vec![1; batch], batch, |sequence, _| sequence)?;
    Ok(Frame { input: input.clone(), schedule: schedule.into(), state_axes })
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.options.describe(self.mode, "Cell", f)
    }
}

impl fmt::Debug for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self} on {}", self.weights.device)
    }
}
