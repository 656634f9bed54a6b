//! What models are made of.

mod batch_norm;
mod graph;
mod linear;
mod step;
mod weights;

pub(crate) use batch_norm::BatchNorm;
pub(crate) use graph::{DeviceFeatures, DeviceGraph};
use halograph_tensor::Var;
pub(crate) use linear::Linear;
pub(crate) use step::{Phase, Step};
pub(crate) use weights::{Group, Init, Layout, NamedTensor, WeightId, Weights};

use crate::Result;

/// A graph network, written once for training and inference, every mode and every device.
///
/// Its three kinds of step are pure functions of their input and of the [`Step`]. The step alone
/// knows where halo rows, random numbers and batch norm's moments come from, so a mode may run a
/// step on any batch, as often as it needs.
pub(crate) trait Model {
    /// The width of each layer's output. There is at least one layer.
    fn widths(&self) -> &[usize];

    /// The last layer whose output is a hidden embedding, if any is.
    fn last_hidden(&self) -> Option<usize>;

    /// From features, without neighbours. It runs on own and halo rows.
    fn encode(&self, step: &mut Step, x: Var) -> Result<Var>;

    /// From own and halo rows to own rows. The output of every layer but the last is a history.
    fn layer(&self, step: &mut Step, index: usize, x: Var) -> Result<Var>;

    /// From the last layer's output to logits, without neighbours.
    fn readout(&self, step: &mut Step, x: Var) -> Result<Var>;
}
