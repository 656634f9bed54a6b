//! Matrices in a device's memory, and the backends whose kernels compute on them.

pub(crate) mod backend;
pub(crate) mod cpu;
pub(crate) mod cuda;
mod device;
mod matrix;
mod nodes;
mod pool;
mod slab;
mod sparse;

pub use self::backend::{EntryLoss, Lane, MemoryKind, NO_CLASS};
pub use self::cpu::count_above;
pub use self::cuda::{GpuInfo, KernelSet};
pub use self::device::Device;
pub use self::matrix::{Matrix, accumulate};
pub(crate) use self::matrix::{View, ViewMut};
pub use self::nodes::NodeList;
pub use self::slab::Slab;
pub use self::sparse::{Csr, Sparse};
