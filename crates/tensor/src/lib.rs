//! Matrices on a CPU or a GPU, and a reverse-mode tape over a few coarse ops.
//!
//! This crate knows nothing of formats, partitions or models. Every reduction has an order fixed by
//! the shapes alone, and every random number is a function of its coordinates, so results do not
//! depend on the number of threads.

mod adam;
mod backend;
mod cpu;
mod cuda;
mod device;
mod dtype;
mod error;
mod gradients;
mod matrix;
mod nodes;
mod ops;
mod pool;
mod random;
mod ranks;
mod recurrent;
mod slab;
mod sparse;
mod table;
mod tape;
#[cfg(feature = "emulator")]
pub mod testing;
mod var;

pub use adam::Adam;
pub use backend::{Lane, Place};
pub use cuda::GpuInfo;
pub use device::Device;
pub use dtype::Dtype;
pub use error::{Error, Result};
pub use gradients::accumulate;
pub use matrix::Matrix;
pub use nodes::NodeList;
pub use ops::{
    Block, EntryLoss, Factors, Lengths, Moments, NO_CLASS, Norm, Onto, Over, Sequences, Summation,
    Take,
};
pub use random::{Dropout, Key};
pub use ranks::{Failure, Parcels, Ranks, Transport};
pub use recurrent::{Cell, InputGradients, Outputs, Recurrence, Schedule, Shape, States, Trace};
pub use slab::Slab;
pub use sparse::{Csr, Sparse};
pub use table::{Disk, Home, Pull, Table};
pub use tape::{Parameter, Tape};
pub use var::{Noise, Var};
