//! Makes tables, with a row for each node, where the plan says.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use halograph_tensor::{Device, Disk, Dtype, MemoryKind, Ranks, Table, TableStorage};

use super::storage::{Item, StoragePlan, Tier};
use crate::base::Result;
use crate::formats::checksummed::Field;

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

/// How many of a file's `rows` to read at one time, if they are wanted in another order. A quarter
/// of them lie so near each other that the reads are long. It is less if they take over `spare` bytes.
pub(super) fn rows_to_reorder(rows: usize, width: usize, spare: u64) -> usize {
    let fitting = spare / (4 * width as u64 + 16);
    rows.div_ceil(4).min(fitting as usize).max(BAND / width).max(1)
}

/// Writes all rows, as little-endian f32.
pub(super) fn save_table(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let (nodes, width) = table.shape();
    for band in bands(nodes, width) {
        let ids = Vec::from_iter(band.map(|id| id as u32));
        f32::put_all(&table.read(&ids).map_err(io::Error::other)?, out)?;
    }
    Ok(())
}

/// Reads what [`save_table`] wrote, and keeps the rows of this rank's `own` nodes.
pub(super) fn load_table(
    table: &mut Table,
    input: &mut dyn Read,
    own: Range<u32>,
) -> io::Result<()> {
    let (nodes, width) = table.shape();
    for band in bands(nodes, width) {
        let mut words = vec![[0; 4]; band.len() * width];
        input.read_exact(words.as_flattened_mut())?;
        let values = Vec::from_iter(words.into_iter().map(f32::from_le_bytes));
        let [start, end] = [own.start, own.end].map(|id| (id as usize).clamp(band.start, band.end));
        let kept = &values[(start - band.start) * width..(end - band.start) * width];
        table.write(start, kept).map_err(io::Error::other)?;
    }
    Ok(())
}
