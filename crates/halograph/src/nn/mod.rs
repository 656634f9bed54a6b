//! What models are made of, and how to add one of your own.
//!
//! Implement [`Model`], [`register`] it under a name, and that name works as the setting `model`:
//! in training, in prediction and in model files. `examples/own_model.rs` has a deeper one.
//!
//! ```
//! use std::ops::ControlFlow;
//! use halograph::nn::{self, Aggregator, Group, Linear, Model, Rows, Step};
//! use halograph::{Result, TrainJob};
//!
//! /// One layer: a linear map of the mean of each node's neighbours.
//! struct Smooth(Linear, usize);
//!
//! impl Model for Smooth {
//!     fn widths(&self) -> Vec<usize> {
//!         vec![self.1]
//!     }
//!
//!     fn layer(&self, step: &mut Step, _index: usize, x: Rows) -> Result<Rows> {
//!         let mean = step.aggregate(x, Aggregator::Mean)?;
//!         self.0.forward(step, mean)
//!     }
//! }
//!
//! nn::register("smooth", &[("norm", "false")], |spec, layout| {
//!     let linear = Linear::new(layout, "lin", spec.features(), spec.outputs(), Group::Reg);
//!     Ok(Box::new(Smooth(linear, spec.outputs())))
//! })?;
//!
//! # let folder = tempfile::tempdir()?;
//! let mut job = TrainJob::default();
//! job.data = Some("demo".into());
//! job.settings.set("model", "smooth")?.set("epochs", "50")?;
//! # job.out = Some(folder.path().into());
//! # job.settings.set("mode", "full")?.set("device", "cpu")?;
//! assert!(halograph::train(&job, |_| ControlFlow::Continue(()))?.test > Some(0.5));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Rnn`], [`Lstm`], [`Gru`] and their cells are PyTorch's recurrent layers, for use on their own.

mod batch_norm;
mod context;
mod linear;
mod recurrence;
pub mod rnn;
mod stages;
mod step;
mod weights;

pub use batch_norm::BatchNorm;
pub(crate) use context::{Inputs, NormUse, Phase, Subgraph, WholeGraph};
use halograph_tensor::Var;
pub use linear::Linear;
pub(crate) use recurrence::{Recurrence, in_cell};
pub use rnn::{Gru, GruCell, Lstm, LstmCell, Rnn, RnnCell};
pub(crate) use stages::Stages;
pub(crate) use step::Added;
pub use step::{Aggregator, Step};
pub use weights::{Group, Layout};
pub(crate) use weights::{Init, NamedTensor, WeightId, Weights};

use crate::Result;
pub use crate::models::{Spec, register};

/// The children of a run's key.
const WEIGHTS: u64 = 0;
pub(crate) const DROPOUT: u64 = 1;

/// One row of values for each of some nodes of a batch. Clones share the values.
#[derive(Clone)]
pub struct Rows(pub(crate) Var);

impl Rows {
    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.0.cols()
    }
}

/// A graph network, written once for training and inference, every mode and every device.
///
/// Its three kinds of step must be pure functions of their input and of the [`Step`]. The step
/// alone knows where halo rows, random numbers and batch norm's moments come from, so a mode may
/// run a step on any batch, as often as it needs.
pub trait Model: Send + Sync {
    /// The width of each layer's output. There is at least one layer.
    fn widths(&self) -> Vec<usize>;

    /// The layer whose output serves as the nodes' embeddings, if any does. By default, the last.
    fn last_hidden(&self) -> Option<usize> {
        self.widths().len().checked_sub(1)
    }

    /// From features to the first layer's input, without neighbours. It runs on own and halo rows.
    fn encode(&self, _step: &mut Step, x: Rows) -> Result<Rows> {
        Ok(x)
    }

    /// From own and halo rows to own rows. The output of every layer but the last is a history, so
    /// dropout belongs at the start of a layer.
    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows>;

    /// From the last layer's output to the model's, without neighbours.
    fn readout(&self, _step: &mut Step, x: Rows) -> Result<Rows> {
        Ok(x)
    }
}
