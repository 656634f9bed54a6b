//! The CUDA backend. Each `.rs` file launches the kernels of the `.cu` file beside it, through a
//! [`Driver`]: NVIDIA's, or in tests an emulator that runs the same kernels on the host.

mod adam;
mod attention;
mod cache;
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
mod rank;
mod rows;
mod sets;
mod sparse;

use std::path::Path;
use std::sync::{Arc, Mutex};

#[cfg(feature = "emulator")]
pub use emulator::{Emulator, Observer, Traffic};
pub(crate) use memory::peak_bytes;
pub(crate) use nvidia::count;
#[cfg(feature = "emulator")]
pub use nvrtc::compile_kernels;
pub use sets::KernelSet;

use self::driver::Driver;
use crate::base::{Precision, Result};
use crate::storage::MemoryKind;
use crate::storage::backend::Backend;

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
    /// Whether it has tensor cores for TF32 and bf16.
    pub has_tensor_cores: bool,
    pub total_bytes: usize,
    /// The newest CUDA version that the driver supports.
    pub driver: String,
    /// The file of each library.
    pub nvrtc: String,
    pub cublas: String,
}

#[derive(Clone)]
pub(crate) struct Cuda {
    driver: Arc<dyn Driver>,
    info: GpuInfo,
    precision: Precision,
    staging: Arc<Mutex<memory::Staging>>,
    /// Holds the partial sums of a reduction, from its first kernel to its last.
    partials: Arc<Mutex<memory::Owned>>,
}

pub(crate) fn open(ordinal: usize, cache: Option<&Path>) -> Result<Cuda> {
    #[cfg(feature = "emulator")]
    if let Some(emulator) = Emulator::from_environment() {
        return Ok(emulator.start()?.0);
    }
    let (driver, info) = nvidia::Nvidia::open(ordinal, cache)?;
    Cuda::new(Arc::new(driver), info)
}

impl Cuda {
    fn new(driver: Arc<dyn Driver>, info: GpuInfo) -> Result<Self> {
        let staging = Mutex::new(memory::Staging::new(&driver)?).into();
        let partials = Mutex::new(memory::Owned::new(&driver, 256, MemoryKind::Device)?).into();
        Ok(Self { driver, info, precision: Precision::F32, staging, partials })
    }
}

impl Backend for Cuda {
    fn gpu(&self) -> Option<&GpuInfo> {
        Some(&self.info)
    }

    fn precision(&self) -> Precision {
        self.precision
    }

    fn in_precision(&self, precision: Precision) -> Option<Arc<dyn Backend>> {
        let is_known = precision == Precision::F32 || self.info.has_tensor_cores;
        is_known.then(|| Arc::new(Self { precision, ..self.clone() }) as _)
    }
}
