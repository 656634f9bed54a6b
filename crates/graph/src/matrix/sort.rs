//! Sorts entries into rows without repeats, a band of rows at a time.
//!
//! One pass counts each row, which fixes the bands. A second appends each entry to its band's
//! stretch of a scratch file. Then each band is read and sorted in memory. So the work is linear,
//! however small the budget. In memory there is one band, and no file.

use std::collections::HashMap;

use super::csr::Csr;
use super::repeats::{Merged, Repeats};
use super::rows::{RowsWriter, SparseRows, bands};
use crate::base::{Buckets, Destination, FileArray, MemoryBudget, Progress, Result, pieces};

const STRETCH: usize = 1024;

/// Entries that can be read more than once.
pub(crate) trait Entries {
    /// Calls `visit(row, column, value)` for each.
    fn each(&self, visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()>;
}

/// The square matrix of `entries`, with their `repeats` merged, and the number of places whose
/// values differed. The entries are freed as early as possible. In a folder, the result is called `name`.
pub(crate) fn sort(
    entries: impl Entries,
    shape: (usize, bool),
    repeats: Repeats,
    destination: (Destination, &str),
    budget: &MemoryBudget,
) -> Result<(SparseRows, u64)> {
    sort_and_then(entries, shape, repeats, |_, _| (), destination, budget)
}

/// The same, where `settle` may shorten each sorted band, given its first row.
pub(crate) fn sort_and_then(
    entries: impl Entries,
    (nodes, valued): (usize, bool),
    repeats: Repeats,
    mut settle: impl FnMut(usize, &mut Csr),
    (destination, name): (Destination, &str),
    budget: &MemoryBudget,
) -> Result<(SparseRows, u64)> {
    let _step = Progress::step("sorting the edges", 3);
    let mut offsets = vec![0u64; nodes + 1];
    entries.each(|row, _, _| {
        offsets[row as usize + 1] += 1;
        Ok(())
    })?;
    (0..nodes).for_each(|row| offsets[row + 1] += offsets[row]);
    let total = offsets[nodes] as usize;
    if let Destination::Memory = destination {
        let values = valued.then(|| vec![0.0; total]);
        let mut matrix = Csr { offsets, columns: vec![0; total], values, width: nodes };
        scatter(&entries, 0, &mut matrix)?;
        drop(entries);
        let unequal = matrix.merge_repeats(repeats);
        settle(0, &mut matrix);
        matrix.shrink();
        return Ok((matrix.into(), unequal));
    }

    let words = 2 + usize::from(valued);
    let entry_bytes = if valued || repeats == Repeats::Sum { 8 } else { 4 };
    let size = (budget.band() / entry_bytes).max(2 * nodes).min(total);
    let bands: Vec<_> = bands(&offsets, size as u64).collect();
    let file = FileArray::scratch(&budget.scratch)?;
    let starts = bands.iter().map(|rows| offsets[rows.start] * words as u64);
    let mut buckets = Buckets::new(&file, starts, size);
    let ends: Vec<u32> = bands.iter().map(|rows| rows.end as u32).collect();
    let band_of = |row: u32| ends.partition_point(|&end| end <= row);
    // Most stretches of rows lie in one band, and then need no search.
    let firsts = Vec::from_iter((0..nodes).step_by(STRETCH).map(|row| band_of(row as u32)));
    entries.each(|row, column, value| {
        let first = firsts[row as usize / STRETCH];
        let band = if row < ends[first] { first } else { band_of(row) };
        match valued {
            true => buckets.push(band, &[row, column, value.to_bits()]),
            false => buckets.push(band, &[row, column]),
        }
    })?;
    buckets.finish()?;
    drop(entries);

    let mut sorted = RowsWriter::new((nodes, nodes), valued, 0, (destination, name), budget)?;
    let mut band = Csr::reserved(size, valued);
    let mut unequal = 0;
    for rows in Progress::pass(bands) {
        let span = offsets[rows.start]..offsets[rows.end];
        let is_hub = span.end - span.start > size as u64;
        let bucket = Bucket { file: &file, span, words, buffer: budget.buffer() };
        band.values = band.values.take().filter(|_| valued);
        if is_hub && (valued || repeats == Repeats::Sum) {
            unequal += merge_hub(&bucket, repeats, &mut band)?;
        } else if is_hub {
            collect_hub(&bucket, size, &mut band)?;
        } else {
            band.reshape(&offsets[rows.start..=rows.end]);
            scatter(&bucket, rows.start, &mut band)?;
        }
        unequal += band.merge_repeats(repeats);
        settle(rows.start, &mut band);
        if band.values.is_some() {
            sorted.keep_values((destination, name), budget)?;
        }
        sorted.push(band.band())?;
    }
    Ok((sorted.finish(), unequal))
}

/// A matrix, with the new place of each row.
struct Moved<'a>(&'a SparseRows, Vec<u32>);

impl Entries for Moved<'_> {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        self.0.scan(|band| {
            band.rows().try_for_each(|row| {
                band.span(row)
                    .try_for_each(|at| visit(self.1[row], band.columns[at], band.value(at)))
            })
        })
    }
}

impl SparseRows {
    /// Its rows in another `order`, in scratch files. Gathering them would take a read for each.
    pub(super) fn reordered(&self, order: &[u32], budget: &MemoryBudget) -> Result<SparseRows> {
        let mut places = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
        let shape = (self.rows(), self.has_values());
        let (mut rows, _) =
            sort(Moved(self, places), shape, Repeats::Max, (Destination::Scratch, ""), budget)?;
        rows.set_width(self.width());
        Ok(rows)
    }
}

/// Fills `band`, whose offsets fit `entries` and whose rows are those from `first` on.
fn scatter(entries: &impl Entries, first: usize, band: &mut Csr) -> Result<()> {
    // Shifted by one, a row's end starts out as its start, and counts up to what it was.
    band.offsets.rotate_right(1);
    band.offsets[0] = 0;
    entries.each(|row, column, value| {
        let next = &mut band.offsets[row as usize - first + 1];
        band.columns[*next as usize] = column;
        if let Some(values) = &mut band.values {
            values[*next as usize] = value;
        }
        *next += 1;
        Ok(())
    })
}

/// Reads one row of more than `size` entries without values. Repeats are dropped whenever it has
/// that many, or twice its distinct ones if those are more.
fn collect_hub(entries: &impl Entries, mut size: usize, row: &mut Csr) -> Result<()> {
    row.reshape(&[0, 0]);
    entries.each(|_, column, _| {
        if row.columns.len() == size {
            row.merge_repeats(Repeats::Max);
            size = size.max(2 * row.columns.len());
        }
        row.columns.push(column);
        row.offsets[1] += 1;
        Ok(())
    })
}

/// The same with values, which cannot be merged piece by piece without rounding twice. Returns the
/// number of places whose values differed.
fn merge_hub(entries: &impl Entries, repeats: Repeats, row: &mut Csr) -> Result<u64> {
    let mut places = HashMap::<u32, Merged>::new();
    entries.each(|_, column, value| {
        places.entry(column).or_default().add(value);
        Ok(())
    })?;
    let merged = places.iter().filter_map(|(&column, all)| Some((column, all.value(repeats)?)));
    let (columns, values) = merged.unzip();
    row.offsets = vec![0, places.len() as u64];
    row.columns = columns;
    row.values = Some(values);
    Ok(places.values().filter(|all| all.is_unequal()).count() as u64)
}

/// One band's entries in the scratch file. Each is `words` words: row, column and perhaps value.
struct Bucket<'a> {
    file: &'a FileArray<u32>,
    span: std::ops::Range<u64>,
    words: usize,
    buffer: usize,
}

impl Entries for Bucket<'_> {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        let words = self.words as u64;
        let mut buffer = Vec::new();
        for piece in pieces(self.span.clone(), self.buffer / 32) {
            let piece = self.file.read_span(piece.start * words..piece.end * words, &mut buffer)?;
            for entry in piece.chunks_exact(self.words) {
                visit(entry[0], entry[1], entry.get(2).map_or(1.0, |&bits| f32::from_bits(bits)))?;
            }
        }
        Ok(())
    }
}
