//! PyTorch's recurrent layers: the same options, tensors and numbers, on any [`Device`](crate::Device).
//!
//! [`Rnn`], [`Lstm`] and [`Gru`] are each a [`Recurrent`], and their cells are each a [`Cell`]. They
//! take a [`Tensor`] or a [`Packed`] batch. To train one, run it with `forward_train`, give `backward`
//! the gradient of your loss, and take a step:
//!
//! ```
//! use halograph::nn::rnn::{Gru, Options};
//! use halograph::{Device, Tensor};
//!
//! let cpu = Device::cpu();
//! let mut gru = Gru::new(&Options::new(1, 4), &cpu, 0)?;
//! let steps = Tensor::new(&cpu, &[3, 1], &[1.0, 0.0, -1.0])?;
//! for _ in 0..100 {
//!     // The loss is half the squared distance of each output from 0.5.
//!     let (output, _, trace) = gru.forward_train(&steps, None)?;
//!     let errors = Vec::from_iter(output.to_vec()?.iter().map(|y| y - 0.5));
//!     gru.backward(trace, Some(&Tensor::new(&cpu, output.shape(), &errors)?), None)?;
//!     gru.weights_mut().step(0.05)?;
//! }
//! let (output, _) = gru.forward(&steps, None)?;
//! assert!(output.to_vec()?.iter().all(|y| (y - 0.5).abs() < 0.05));
//! # Ok::<(), halograph::Error>(())
//! ```
//!
//! A graph model gets such layers from the settings `encoder`, `model=ggnn` and `jk=lstm`.

mod base;
mod cell;
mod kinds;
mod options;
mod packed;
mod pass;
mod sequences;
mod stored;
#[cfg(test)]
mod tests;
mod weights;

pub use self::base::Recurrent;
pub use self::cell::Cell;
pub use self::kinds::{Gru, GruCell, Lstm, LstmCell, Rnn, RnnCell};
pub use self::options::{Mode, Options};
pub use self::packed::Packed;
pub use self::pass::Trace;
pub use self::sequences::Sequences;
pub use self::weights::Weights;
use crate::base::Tensor;

/// What a layer carries from step to step, or the gradient of that.
///
/// A layer's has the axes [layers × directions, batch, width], whatever `batch_first` is, and a
/// cell's [batch, width]. With unbatched input there is no axis for the batch. Sequences are in the
/// caller's order.
#[derive(Clone, Debug)]
pub struct State {
    /// It is `proj_size` wide if there is a projection, and else `hidden_size`.
    pub h: Tensor,
    /// Only an LSTM has it. It is `hidden_size` wide. As a gradient, it may be left out to mean 0.
    pub c: Option<Tensor>,
}
