//! Matrices on a CPU or a GPU, and a reverse-mode tape over a few coarse ops.
//!
//! This crate knows nothing of formats, partitions or models. Every reduction has an order fixed by
//! the shapes alone, and every random number is a function of its coordinates, so results do not
//! depend on the number of threads.

mod adam;
mod base;
mod ops;
mod recurrent;
mod self_check;
mod storage;
mod table;
mod tape;
#[cfg(feature = "emulator")]
pub mod testing;

pub use adam::Adam;
pub use base::{Cell, Dropout, Dtype, Error, Key, Precision, Result};
pub use ops::{
    Block, Contrast, Factors, Lengths, Onto, Products, Relations, Sequences, Sieve, Summation, Take,
};
pub use recurrent::{InputGradients, Outputs, Recurrence, Schedule, Shape, States, Trace};
pub use storage::{
    Csr, Device, EntryLoss, GpuInfo, KernelSet, Lane, Matrix, MemoryKind, NO_CLASS, NodeList, Slab,
    Sparse, accumulate, count_above,
};
pub use table::{Disk, Failure, Halos, Parcels, Pull, Ranks, Table, TableStorage, Transport};
pub use tape::{Moments, Noise, Norm, Over, Parameter, Tape, Var};
