//! The CUDA backend. Each `.rs` file launches the kernels of the `.cu` file beside it, through a
//! [`Driver`]: NVIDIA's, or in tests an emulator that runs the same kernels on the host.

mod adam;
mod attention;
mod cell;
mod cublas;
mod dense;
mod driver;
mod dtype;
#[cfg(feature = "emulator")]
mod emulator;
mod launch;
mod libraries;
mod loss;
mod memory;
mod norm;
mod nvidia;
mod nvrtc;
mod point;
mod rows;
mod sparse;

use std::sync::{Arc, Mutex};

#[cfg(feature = "emulator")]
pub use emulator::Emulator;
pub(crate) use nvidia::count;
#[cfg(feature = "emulator")]
pub use nvrtc::compile_kernels;

use self::driver::Driver;
use crate::base::Result;
use crate::storage::MemoryKind;
use crate::storage::backend::Backend;

/// Every kernel. NVRTC has no headers, so this includes none.
const SOURCE: &str = concat!(
    include_str!("common.cuh"),
    include_str!("rows.cu"),
    include_str!("dtype.cu"),
    include_str!("point.cu"),
    include_str!("dense.cu"),
    include_str!("sparse.cu"),
    include_str!("attention.cu"),
    include_str!("norm.cu"),
    include_str!("cell.cu"),
    include_str!("loss.cu"),
    include_str!("adam.cu"),
);

fn kernel_names() -> impl Iterator<Item = &'static str> {
    SOURCE.lines().filter_map(|line| Some(line.strip_prefix("KERNEL ")?.split_once('(')?.0))
}

/// A GPU, and the software that drives it.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct GpuInfo {
    pub ordinal: usize,
    /// Of the card, or of its MIG instance.
    pub uuid: [u8; 16],
    pub name: String,
    /// Such as `sm_90`.
    pub architecture: String,
    pub total_bytes: usize,
    /// The newest CUDA version that the driver supports.
    pub driver: String,
    /// The file of each library.
    pub nvrtc: String,
    pub cublas: String,
}

pub(crate) struct Cuda {
    driver: Arc<dyn Driver>,
    info: GpuInfo,
    staging: Mutex<memory::Staging>,
    /// Holds the partial sums of a reduction, from its first kernel to its last.
    partials: Mutex<memory::Owned>,
}

pub(crate) fn open(ordinal: usize) -> Result<Cuda> {
    let (driver, info) = nvidia::Nvidia::open(ordinal)?;
    Cuda::new(Arc::new(driver), info)
}

impl Cuda {
    fn new(driver: Arc<dyn Driver>, info: GpuInfo) -> Result<Self> {
        let staging = Mutex::new(memory::Staging::new(&driver)?);
        let partials = Mutex::new(memory::Owned::new(&driver, 256, MemoryKind::Device)?);
        Ok(Self { driver, info, staging, partials })
    }
}

impl Backend for Cuda {
    fn gpu(&self) -> Option<&GpuInfo> {
        Some(&self.info)
    }
}
