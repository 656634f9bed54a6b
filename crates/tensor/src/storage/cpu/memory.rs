use memmap2::{MmapMut, MmapRaw};
use rayon::prelude::*;

use super::{Cpu, TILE, paged, timed};
use crate::base::{Error, Result};
use crate::storage::backend::{Allocation, Event, Memory};
use crate::storage::{Lane, MemoryKind, View, ViewMut};

impl Allocation for MmapRaw {
    fn address(&self) -> *mut u8 {
        self.as_mut_ptr()
    }
}

pub(super) fn copy<T: Copy + Send + Sync>(from: &[T], to: &mut [T]) {
    let _timed = timed(1, 0);
    let tiles = to.par_chunks_mut(4 * TILE).zip(from.par_chunks(4 * TILE));
    tiles.for_each(|(to, from)| {
        paged::touched(2 * size_of_val(from));
        to.copy_from_slice(from);
    });
}

/// All work is done when its call returns, so the lanes need no ordering.
impl Memory for Cpu {
    fn allocate(&self, bytes: usize, _: MemoryKind) -> Result<Box<dyn Allocation>> {
        let full = |_| Error::OutOfMemory { memory: "the machine's memory", bytes, advice: "" };
        let pages = MmapMut::map_anon(bytes).map_err(full)?;
        // Aggregation reads rows at random, and with small pages most reads miss the TLB. This is
        // only advice, which a kernel may decline.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Ok(Box::new(MmapRaw::from(pages)))
    }

    fn free_bytes(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    fn upload(&self, from: &[u8], to: ViewMut<u8>) -> Result<()> {
        copy(from, to.host());
        Ok(())
    }

    fn download(&self, from: View<u8>, to: &mut [u8]) -> Result<()> {
        copy(from.host(), to);
        Ok(())
    }

    fn record(&self, lane: Lane) -> Result<Event> {
        Ok(Event { lane, serial: 0 })
    }

    fn wait(&self, _: Lane, _: Event) -> Result<()> {
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
