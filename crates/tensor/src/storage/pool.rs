//! Keeps released memory for the next matrix, since fresh pages cost more than most ops, and keeps
//! all short-lived matrices of a device within a limit.
//!
//! A region is handed out again at once, while a GPU may still have work queued on it. That is
//! right for the compute lane, which runs in order; `table/pinned.rs` orders the others against it.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::base::{Error, Result};
use crate::storage::MemoryKind;
use crate::storage::backend::{Allocation, Backend};
use crate::storage::cpu::paged;

/// A smaller matrix is not worth a file, and may pass the limit.
const SMALLEST_PAGED: usize = 1 << 17;

pub(crate) struct Region {
    pub memory: Box<dyn Allocation>,
    /// Its size in memory, which is 0 if it is paged.
    pub bytes: usize,
    /// What it adds to the meter.
    metered: usize,
}

impl Region {
    pub fn new(backend: &dyn Backend, bytes: usize, place: MemoryKind) -> Result<Self> {
        Ok(Self { memory: backend.allocate(bytes, place)?, bytes, metered: 0 })
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    /// From the smallest to the largest.
    free: Vec<Region>,
    /// The bytes of all regions, free or in use.
    held: usize,
    /// The most to hold, and the folder of the matrices that are paged to keep to that.
    pub limit: Option<(usize, PathBuf)>,
    /// The bytes of all matrices that were paged.
    pub paged: u64,
    pub meter: Option<Meter>,
}

/// Follows the bytes in one row of all live matrices that have about some number of rows.
pub(crate) struct Meter {
    pub rows: RangeInclusive<usize>,
    pub now: usize,
    pub peak: usize,
}

impl Pool {
    pub fn take(&mut self, backend: &dyn Backend, rows: usize, bytes: usize) -> Result<Region> {
        let mut region = self.region(backend, bytes)?;
        if let Some(meter) = self.meter.as_mut().filter(|meter| meter.rows.contains(&rows)) {
            region.metered = bytes / rows;
            meter.now += region.metered;
            meter.peak = meter.peak.max(meter.now);
        }
        Ok(region)
    }

    fn region(&mut self, backend: &dyn Backend, bytes: usize) -> Result<Region> {
        // The headroom lets the next batch, which is a little larger, use the same region.
        let padded = bytes.saturating_add(bytes / 16).max(256);
        let at = self.free.partition_point(|region| region.bytes < bytes);
        if self.free.get(at).is_some_and(|region| region.bytes / 2 <= padded) {
            return Ok(self.free.remove(at));
        }
        // A region that the new one could stand in for has been outgrown.
        if at > 0 && self.free[at - 1].bytes > bytes / 2 {
            self.release(at - 1);
        }
        if !self.make_room(padded)
            && let Some((_, folder)) = self.limit.as_ref().filter(|_| bytes >= SMALLEST_PAGED)
        {
            self.paged += bytes as u64;
            return Ok(Region { memory: paged::allocate(folder, bytes)?, bytes: 0, metered: 0 });
        }
        let region = match Region::new(backend, padded, MemoryKind::Device) {
            Err(Error::OutOfMemory { .. }) => {
                self.clear();
                Region::new(backend, bytes.max(1), MemoryKind::Device)
            }
            other => other,
        }?;
        self.held += region.bytes;
        Ok(region)
    }

    /// Releases as little as lets `bytes` more fit the limit, and tells whether they do.
    pub fn make_room(&mut self, bytes: usize) -> bool {
        let Some((limit, _)) = self.limit else { return true };
        while self.held + bytes > limit {
            let Some(largest) = self.free.len().checked_sub(1) else { return false };
            let enough =
                self.free.partition_point(|region| region.bytes < self.held + bytes - limit);
            self.release(enough.min(largest));
        }
        true
    }

    pub fn give_back(&mut self, mut region: Region) {
        if let Some(meter) = &mut self.meter {
            meter.now = meter.now.saturating_sub(region.metered);
        }
        if region.bytes > 0 {
            region.metered = 0;
            self.free.insert(self.free.partition_point(|other| other.bytes < region.bytes), region);
        }
    }

    pub fn clear(&mut self) {
        self.held -= self.free.drain(..).map(|region| region.bytes).sum::<usize>();
    }

    fn release(&mut self, at: usize) {
        self.held -= self.free.remove(at).bytes;
    }
}
