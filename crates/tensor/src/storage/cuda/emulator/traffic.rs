//! What an emulated GPU is asked to do, for tests of what must not be asked.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

/// The calls and the bytes of some work.
#[derive(Debug, Default)]
pub struct Traffic {
    /// The kernels that were launched, in order.
    pub kernels: Vec<&'static str>,
    /// The times that the host waited for all that it had queued. Freeing is one.
    pub stalls: usize,
    /// Of either kind of memory.
    pub allocations: usize,
    /// The bytes that the host read back.
    pub fetched: usize,
    /// Those that came from tables on the host.
    pub pulled: usize,
    /// Those that went there.
    pub pushed: usize,
}

/// Counts for one emulated GPU.
#[derive(Clone, Default)]
pub struct Observer(Arc<Mutex<Traffic>>);

impl Observer {
    /// All since the last call.
    pub fn take(&self) -> Traffic {
        mem::take(&mut self.counts())
    }

    pub(super) fn counts(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().unwrap()
    }
}
