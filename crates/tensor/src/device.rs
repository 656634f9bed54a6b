use std::fmt;
use std::sync::Arc;

use crate::backend::Backend;
use crate::pool::Pool;
use crate::{GpuInfo, Result, cpu, cuda};

/// A processor and its memory. Clones share both.
///
/// The CPU computes on the calling thread's rayon pool.
#[derive(Clone)]
pub struct Device {
    pub(crate) pool: Arc<Pool>,
    pub(crate) backend: Arc<dyn Backend>,
}

impl Device {
    pub(crate) fn new(backend: impl Backend + 'static) -> Self {
        Self { pool: Arc::default(), backend: Arc::new(backend) }
    }

    /// The CPU.
    pub fn cpu() -> Self {
        Self::new(cpu::Cpu)
    }

    /// An NVIDIA GPU, not yet checked: see [`Self::self_check`].
    pub fn cuda(ordinal: usize) -> Result<Self> {
        cuda::open(ordinal).map(Self::new)
    }

    /// What is known of the GPU, if this is one.
    pub fn gpu(&self) -> Option<&GpuInfo> {
        self.backend.gpu()
    }

    /// Runs every kernel on this device and on the CPU, and gives their largest relative
    /// difference. More than rounding explains is an error.
    pub fn self_check(&self) -> Result<f32> {
        cuda::self_check(self)
    }

    /// The bytes left in a GPU's own memory.
    pub fn free_bytes(&self) -> Result<Option<usize>> {
        self.pool.clear();
        self.backend.free_bytes()
    }

    /// Waits for all queued work.
    pub fn synchronize(&self) -> Result<()> {
        self.backend.synchronize()
    }

    /// Whether matrices of `other` can be used here.
    pub fn shares_memory_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.backend, &other.backend) || self.gpu().or(other.gpu()).is_none()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.gpu() {
            Some(gpu) => write!(f, "cuda:{}", gpu.ordinal),
            None => f.write_str("cpu"),
        }
    }
}
