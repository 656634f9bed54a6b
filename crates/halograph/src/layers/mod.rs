//! What models are made of: the `Model` trait, its tensors, and the `Step` that runs its ops.

mod batch_norm;
mod context;
mod embedder;
mod gradients;
mod linear;
mod recurrence;
pub mod rnn;
mod stages;
mod step;
mod weights;

use halograph_tensor::Var;

pub use self::batch_norm::BatchNorm;
pub(crate) use self::context::{Inputs, NormUse, Phase, Projection, Subgraph, WholeGraph};
pub(crate) use self::embedder::Embedder;
pub(crate) use self::gradients::{Gradients, Recording, Watched};
pub use self::linear::Linear;
pub use self::recurrence::RecurrentLayer;
pub(crate) use self::recurrence::in_cell;
pub(crate) use self::stages::Stages;
pub use self::step::{Added, Aggregator, DegreeScaler, Step};
pub use self::weights::{Group, Init, Layout, WeightId};
pub(crate) use self::weights::{MAX_VALUES, Weights};
use crate::base::Result;

/// The children of a run's key.
const WEIGHTS: u64 = 0;
pub(crate) const DROPOUT: u64 = 1;
pub(crate) const IDS: u64 = 2;

/// One row of values for each of some nodes of a batch. Clones share the values.
#[derive(Clone)]
pub struct Rows(Var);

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
