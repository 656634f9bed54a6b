use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Cuda;
use super::driver::Driver;
use crate::base::Result;
use crate::storage::backend::{Allocation, Event, Memory};
use crate::storage::cpu::paged;
use crate::storage::{Lane, MemoryKind, View, ViewMut};

/// The bytes on all devices that this process holds, and the most that it has held.
static HELD: AtomicU64 = AtomicU64::new(0);
static PEAK: AtomicU64 = AtomicU64::new(0);

pub(crate) fn peak_bytes() -> u64 {
    PEAK.load(Relaxed)
}

pub(super) struct Owned {
    driver: Arc<dyn Driver>,
    place: MemoryKind,
    pub address: u64,
    pub bytes: usize,
}

impl Owned {
    pub fn new(driver: &Arc<dyn Driver>, bytes: usize, place: MemoryKind) -> Result<Self> {
        let new =
            Self { address: driver.allocate(bytes, place)?, driver: driver.clone(), place, bytes };
        PEAK.fetch_max(HELD.fetch_add(new.on_device(), Relaxed) + new.on_device(), Relaxed);
        Ok(new)
    }

    fn on_device(&self) -> u64 {
        if self.place == MemoryKind::Device { self.bytes as u64 } else { 0 }
    }
}

impl Allocation for Owned {
    fn address(&self) -> *mut u8 {
        self.address as *mut u8
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        HELD.fetch_sub(self.on_device(), Relaxed);
        // SAFETY: this value is the only owner of the allocation.
        unsafe { self.driver.free(self.address, self.place) }
    }
}

/// The pool of pinned buffers through which the host's ordinary memory reaches the device. An
/// upload returns once its bytes are in the pool, so the host prepares the next batch while the
/// device computes this one.
pub(super) struct Staging {
    pinned: Owned,
    /// Each buffer's offset and the end of its latest use, the longest unused first.
    buffers: VecDeque<(usize, Option<Event>)>,
}

const BUFFERS: usize = 32;
const BUFFER_BYTES: usize = 1 << 20;

impl Staging {
    pub fn new(driver: &Arc<dyn Driver>) -> Result<Self> {
        let pinned = Owned::new(driver, BUFFERS * BUFFER_BYTES, MemoryKind::Host)?;
        Ok(Self { pinned, buffers: (0..BUFFERS).map(|i| (i * BUFFER_BYTES, None)).collect() })
    }

    /// Gives `work` a buffer that nothing queued still uses. It returns the end of its own use.
    fn with_buffer(&mut self, work: impl FnOnce(&mut [u8]) -> Result<Option<Event>>) -> Result<()> {
        self.buffers.rotate_left(1);
        let (offset, used) = &mut self.buffers[BUFFERS - 1];
        used.map_or(Ok(()), |event| self.pinned.driver.finish(event))?;
        // SAFETY: this is a part of pinned host memory that we own, and the device is done with it.
        let buffer = unsafe {
            std::slice::from_raw_parts_mut(self.pinned.address().add(*offset), BUFFER_BYTES)
        };
        *used = work(buffer)?;
        Ok(())
    }
}

impl Memory for Cuda {
    fn allocate(&self, bytes: usize, place: MemoryKind) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(Owned::new(&self.driver, bytes, place)?))
    }

    fn free_bytes(&self) -> Result<Option<usize>> {
        self.driver.free_bytes().map(Some)
    }

    fn upload(&self, from: &[u8], to: ViewMut<u8>) -> Result<()> {
        let mut staging = self.staging.lock().unwrap();
        for (i, chunk) in from.chunks(BUFFER_BYTES).enumerate() {
            let to = to.view().slice(i * BUFFER_BYTES..i * BUFFER_BYTES + chunk.len());
            staging.with_buffer(|buffer| {
                paged::touched(chunk.len());
                buffer[..chunk.len()].copy_from_slice(chunk);
                let from = buffer.as_ptr() as u64;
                // SAFETY: both the buffer and `to` hold at least the chunk.
                unsafe { self.driver.copy(Lane::Compute, from, to.gpu_address(), chunk.len()) }?;
                self.driver.record(Lane::Compute).map(Some)
            })?;
        }
        Ok(())
    }

    fn download(&self, from: View<u8>, to: &mut [u8]) -> Result<()> {
        let mut staging = self.staging.lock().unwrap();
        for (i, chunk) in to.chunks_mut(BUFFER_BYTES).enumerate() {
            let from = from.slice(i * BUFFER_BYTES..i * BUFFER_BYTES + chunk.len());
            staging.with_buffer(|buffer| {
                let to = buffer.as_mut_ptr() as u64;
                // SAFETY: both `from` and the buffer hold at least the chunk.
                unsafe { self.driver.copy(Lane::Compute, from.gpu_address(), to, chunk.len()) }?;
                self.driver.finish(self.driver.record(Lane::Compute)?)?;
                paged::touched(chunk.len());
                chunk.copy_from_slice(&buffer[..chunk.len()]);
                Ok(None)
            })?;
        }
        Ok(())
    }

    fn record(&self, lane: Lane) -> Result<Event> {
        self.driver.record(lane)
    }

    fn wait(&self, lane: Lane, event: Event) -> Result<()> {
        self.driver.wait(lane, event)
    }

    fn synchronize(&self) -> Result<()> {
        self.driver.synchronize()
    }
}
