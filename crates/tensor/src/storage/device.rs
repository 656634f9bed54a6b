use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::base::{Precision, Result};
use crate::storage::backend::Backend;
use crate::storage::pool::{Meter, Pool};
use crate::storage::{GpuInfo, cpu, cuda};

/// A processor and its memory. Clones share both.
///
/// The CPU computes on the calling thread's rayon pool.
#[derive(Clone)]
pub struct Device {
    pool: Arc<Mutex<Pool>>,
    pub(crate) backend: Arc<dyn Backend>,
}

impl Device {
    pub(crate) fn new(backend: impl Backend + 'static) -> Self {
        Self { pool: Arc::default(), backend: Arc::new(backend) }
    }

    /// The CPU.
    pub fn cpu() -> Self {
        Self::new(cpu::Cpu::F32)
    }

    /// The same processor with products in this `precision`, if it has instructions for that. It
    /// shares no matrices with this one.
    pub fn in_precision(&self, precision: Precision) -> Option<Self> {
        Some(Self { pool: Arc::default(), backend: self.backend.in_precision(precision)? })
    }

    pub(crate) fn in_f32(&self) -> Self {
        self.in_precision(Precision::F32).expect("every device has f32")
    }

    /// An NVIDIA GPU, not yet checked: see [`Self::self_check`]. Its compiled kernels are kept in
    /// the folder `cache`.
    pub fn cuda(ordinal: usize, cache: Option<&Path>) -> Result<Self> {
        cuda::open(ordinal, cache).map(Self::new)
    }

    /// The most memory of GPUs that this process has held, if it has used one. The driver's own is not in it.
    pub fn peak_gpu_bytes() -> Option<u64> {
        Some(cuda::peak_bytes()).filter(|&bytes| bytes > 0)
    }

    /// The NVIDIA GPUs that this process can see.
    pub fn gpus() -> usize {
        cuda::count().unwrap_or(0)
    }

    /// What is known of the GPU, if this is one.
    pub fn gpu(&self) -> Option<&GpuInfo> {
        self.backend.gpu()
    }

    /// The bytes left in a GPU's own memory.
    pub fn free_bytes(&self) -> Result<Option<usize>> {
        self.release();
        self.backend.free_bytes()
    }

    /// Gives back the memory that is kept for later matrices.
    pub fn release(&self) {
        self.pool().clear();
    }

    pub(crate) fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap()
    }

    /// Keeps the CPU's short-lived matrices within `bytes` of resident memory. What does not fit is
    /// paged to a scratch file in `folder`, which is slow. It does nothing on a GPU.
    pub fn limit(&self, bytes: usize, folder: &Path) {
        let mut pool = self.pool();
        pool.limit = self.gpu().is_none().then(|| (bytes, folder.into()));
        pool.make_room(0);
    }

    /// What [`Self::limit`] has set.
    pub fn limit_bytes(&self) -> Option<usize> {
        self.pool().limit.as_ref().map(|limit| limit.0)
    }

    /// The bytes of all matrices so far that were paged.
    pub fn paged_bytes(&self) -> u64 {
        self.pool().paged
    }

    /// Runs `work`, and gives the peak of the bytes in one row of each short-lived matrix that it
    /// made with a number of rows within `rows`.
    pub fn peak_row_bytes<E>(
        &self,
        rows: RangeInclusive<usize>,
        work: impl FnOnce() -> Result<(), E>,
    ) -> Result<usize, E> {
        self.pool().meter = Some(Meter { rows, now: 0, peak: 0 });
        let outcome = work();
        let peak = self.pool().meter.take().map_or(0, |meter| meter.peak);
        outcome.map(|()| peak)
    }

    /// Until the result is dropped, [`Self::peak_row_bytes`] counts no new matrix.
    pub(crate) fn unmetered(&self) -> impl Drop {
        struct Paused<'a>(&'a Device, Option<Meter>);
        impl Drop for Paused<'_> {
            fn drop(&mut self) {
                self.0.pool().meter = self.1.take();
            }
        }
        Paused(self, self.pool().meter.take())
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
