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

pub use crate::layers::rnn::{self, Gru, GruCell, Lstm, LstmCell, Rnn, RnnCell};
pub use crate::layers::{
    Added, Aggregator, BatchNorm, DegreeScaler, Group, Init, Layout, Linear, Model, RecurrentLayer,
    Rows, Step, WeightId,
};
pub use crate::models::{Spec, register};
