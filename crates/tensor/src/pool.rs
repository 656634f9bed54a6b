//! Keeps released memory for the next matrix, since fresh pages cost more than most ops.
//!
//! A region is handed out again at once, while a GPU may still have work queued on it. That is
//! right for the compute lane, which runs in order; `table.rs` orders the other lanes against it.

use std::sync::Mutex;

use crate::backend::{Allocation, Backend};
use crate::{Error, Place, Result};

pub(crate) struct Region {
    pub memory: Box<dyn Allocation>,
    pub bytes: usize,
}

#[derive(Default)]
pub(crate) struct Pool {
    /// From the smallest to the largest.
    free: Mutex<Vec<Region>>,
}

impl Pool {
    pub fn take(&self, backend: &dyn Backend, bytes: usize) -> Result<Region> {
        // The headroom lets the next batch, which is a little larger, use the same region.
        let padded = bytes.saturating_add(bytes / 16).max(256);
        let mut free = self.free.lock().unwrap();
        let at = free.partition_point(|region| region.bytes < bytes);
        if free.get(at).is_some_and(|region| region.bytes / 2 <= padded) {
            return Ok(free.remove(at));
        }
        // A region that is only a little too small has been outgrown.
        if at > 0 && free[at - 1].bytes > bytes / 4 * 3 {
            free.remove(at - 1);
        }
        let allocate =
            |bytes| Ok(Region { memory: backend.allocate(bytes, Place::Device)?, bytes });
        match allocate(padded) {
            Err(Error::OutOfMemory { .. }) => {
                free.clear();
                allocate(bytes.max(1))
            }
            other => other,
        }
    }

    pub fn give_back(&self, region: Region) {
        let mut free = self.free.lock().unwrap();
        let at = free.partition_point(|other| other.bytes < region.bytes);
        free.insert(at, region);
    }

    pub fn clear(&self) {
        self.free.lock().unwrap().clear();
    }
}
