//! What all recurrent layers are.

use std::fmt;

use halograph_tensor::Key;

use super::pass::Frame;
use super::weights::Index;
use super::{Mode, Options, Sequences, State, Trace, Weights};
use crate::base::{Device, Result};
use crate::layers::DROPOUT;

/// Recurrent layers of any [`Mode`], as PyTorch's `RNNBase`. `Display` shows the sizes, and the
/// options that are not the default.
///
/// ```
/// use halograph::nn::rnn::{Options, Recurrent};
/// use halograph::{Device, Tensor};
///
/// let (cpu, mut options) = (Device::cpu(), Options::new(3, 5));
/// options.bidirectional = true;
/// let layer = Recurrent::new("lstm".parse()?, &options, &cpu, 0)?;
/// assert_eq!(layer.to_string(), "LSTM(3, 5, bidirectional=True)");
///
/// let (output, state) = layer.forward(&Tensor::new(&cpu, &[7, 4, 3], &[0.5; 84])?, None)?;
/// assert_eq!((output.shape(), state.h.shape()), (&[7, 4, 10][..], &[2, 4, 5][..]));
/// # Ok::<(), halograph::Error>(())
/// ```
pub struct Recurrent {
    pub(super) mode: Mode,
    pub(super) options: Options,
    pub(super) weights: Weights,
    /// The key of the next dropout.
    key: Key,
}

impl Recurrent {
    /// `seed` draws the weights, uniform within ±1/√`hidden_size`, and the dropout. Both are the
    /// same on every device.
    pub fn new(mode: Mode, options: &Options, device: &Device, seed: u64) -> Result<Self> {
        let weights = Weights::drawn(Index::new(options.shape(mode)?, false), device, seed)?;
        Ok(Self::with(mode, options.clone(), weights, seed))
    }

    pub(super) fn with(mode: Mode, options: Options, weights: Weights, seed: u64) -> Self {
        Self { mode, options, weights, key: Key::new(seed).child(DROPOUT) }
    }

    /// Its kind.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// What it was built from.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What is allowed in its options, but is probably not meant.
    pub fn warning(&self) -> Option<String> {
        let Options { dropout, num_layers, .. } = self.options;
        (dropout > 0.0 && num_layers == 1).then(|| {
            format!(
                "dropout={dropout} has no effect with num_layers=1, as it comes only between layers"
            )
        })
    }

    /// Its tensors and their gradients.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The same, to replace or train them.
    pub fn weights_mut(&mut self) -> &mut Weights {
        &mut self.weights
    }

    /// The last layer's output at each step, and the state after each sequence's last. Without a
    /// `first` state, it starts from zeros. There is no dropout.
    pub fn forward<S: Sequences>(&self, input: &S, first: Option<&State>) -> Result<(S, State)> {
        let (output, last, _) = self.weights.forward(self.frame(input)?, first, None)?;
        Ok((output, last))
    }

    /// The same with dropout, which each call draws anew, and with a trace for [`Self::backward`].
    pub fn forward_train<S: Sequences>(
        &mut self,
        input: &S,
        first: Option<&State>,
    ) -> Result<(S, State, Trace<S>)> {
        let dropout = Some((self.options.dropout, self.key));
        let (output, last, trace) = self.weights.forward(self.frame(input)?, first, dropout)?;
        self.key = self.key.child(0);
        Ok((output, last, trace.expect("training keeps a trace")))
    }

    /// From the gradients of the output and of the last state, which are zero if not given, to
    /// those of the input and of the first state. Those of the weights are added to their sums.
    pub fn backward<S: Sequences>(
        &mut self,
        trace: Trace<S>,
        of_output: Option<&S>,
        of_last: Option<&State>,
    ) -> Result<(S, State)> {
        self.weights.backward(trace, of_output, of_last)
    }

    fn frame<S: Sequences>(&self, input: &S) -> Result<Frame<S>> {
        let (schedule, batch) = input.schedule(self.options.batch_first)?;
        let state_axes = [self.weights.index.shape.sweeps()].into_iter().chain(batch).collect();
        Ok(Frame { input: input.clone(), schedule: schedule.into(), state_axes })
    }
}

impl fmt::Display for Recurrent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.options.describe(self.mode, "", f)
    }
}

impl fmt::Debug for Recurrent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self} on {}", self.weights.device)
    }
}
