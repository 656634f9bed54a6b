use super::launch::{Arg, Grid};
use crate::base::{Precision, Result};
use crate::storage::backend::Event;
use crate::storage::{Lane, MemoryKind};

/// Column-major `c = op(a) op(b) + beta c`, as BLAS takes it: `c` is `m` × `n`, and each operand is
/// its address, its leading dimension and whether it is transposed.
#[derive(Clone, Copy)]
pub(super) struct Gemm {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: (u64, usize, bool),
    pub b: (u64, usize, bool),
    pub beta: f32,
    pub c: u64,
    pub precision: Precision,
}

/// What the backend needs of a GPU.
///
/// The unsafe methods queue work on raw addresses. Their callers promise that the work stays inside
/// live allocations of this driver. Freeing waits for all queued work, so they are still live when
/// it runs.
pub(super) trait Driver: Send + Sync {
    /// Host memory is pinned, and has the same address on the host and in kernels.
    fn allocate(&self, bytes: usize, place: MemoryKind) -> Result<u64>;
    unsafe fn free(&self, address: u64, place: MemoryKind);
    fn free_bytes(&self) -> Result<usize>;

    unsafe fn copy(&self, lane: Lane, from: u64, to: u64, bytes: usize) -> Result<()>;
    unsafe fn launch(
        &self,
        lane: Lane,
        kernel: &'static str,
        grid: Grid,
        args: &[Arg],
    ) -> Result<()>;
    /// On the compute lane.
    unsafe fn gemm(&self, gemm: Gemm) -> Result<()>;

    fn record(&self, lane: Lane) -> Result<Event>;
    fn wait(&self, lane: Lane, event: Event) -> Result<()>;
    /// Blocks the host until `event` is reached.
    fn finish(&self, event: Event) -> Result<()>;
    fn synchronize(&self) -> Result<()>;
}
