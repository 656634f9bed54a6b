//! Makes tables, with a row for each node, where the plan says.

use std::ops::Range;
use std::sync::Arc;

use halograph_tensor::{Device, Disk, Dtype, MemoryKind, Ranks, Table, TableStorage};

use super::storage::{Item, StoragePlan, Tier};
use crate::base::Result;

/// The values that pass between a table and the host's ordinary memory at one time.
const BAND: usize = 1 << 18;

pub(super) struct TableAllocator {
    pub storage: StoragePlan,
    pub ranks: Ranks,
    /// Where each rank's nodes start, and the last one's end.
    pub bounds: Arc<[u32]>,
    pub device: Device,
    /// Present if anything is in files.
    pub disk: Option<Arc<Disk>>,
}

impl TableAllocator {
    pub fn table(&self, item: Item, dtype: Dtype, width: usize) -> Result<Table> {
        let storage = match (self.storage.of(item), &self.disk) {
            (Tier::File, Some(disk)) => TableStorage::File(disk.clone()),
            (Tier::Device, _) => TableStorage::Memory(MemoryKind::Device),
            _ => TableStorage::Memory(MemoryKind::Host),
        };
        Ok(Table::spread(&self.device, &storage, dtype, (&self.ranks, &self.bounds), width)?)
    }

    /// This rank's nodes.
    pub fn own(&self) -> Range<u32> {
        self.bounds[self.ranks.rank()]..self.bounds[self.ranks.rank() + 1]
    }
}

/// Cuts so many rows of `width` values into ranges of at most [`BAND`] values, or of one row.
pub(crate) fn bands(rows: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    let step = (BAND / width).max(1);
    (0..rows).step_by(step).map(move |first| first..rows.min(first + step))
}
