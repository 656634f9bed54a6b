//! How often each value occurs in each column: exactly, and within the budget.
//!
//! What does not fit is written as sorted runs, which are merged at the end.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use crate::base::{Cancellation, MemoryBudget, Result, Stretch};

/// A longer value is not counted.
pub(super) const LONGEST_VALUE: usize = 128;
/// What a counted value takes beside its text, while it is sorted too.
const ENTRY_BYTES: usize = 96;
/// More would only miss the cache.
const MOST_BYTES: usize = 64 << 20;

/// A column, a value, and a count of it.
type Entry = (u32, Box<[u8]>, u64);

pub(super) struct Counts<'a> {
    columns: Vec<HashMap<Box<[u8]>, u64>>,
    bytes: usize,
    file: Option<Arc<File>>,
    runs: Vec<Range<u64>>,
    budget: &'a MemoryBudget,
}

/// The most frequent values of a column.
#[derive(Clone, Default)]
pub(super) struct Frequent {
    /// The different values of all.
    pub distinct: u64,
    /// The rarest comes out first, and of equals the last in sorted order.
    heap: BinaryHeap<(Reverse<u64>, Box<[u8]>)>,
}

impl Frequent {
    /// Those that occur at least so often, sorted, and how often they occur in all.
    pub fn at_least(self, least: u64) -> (Vec<String>, u64) {
        let mut all = Vec::from_iter(self.heap.into_iter().filter(|(count, _)| count.0 >= least));
        all.sort_unstable_by(|a, b| a.1.cmp(&b.1));
        let total = all.iter().map(|(count, _)| count.0).sum();
        (all.into_iter().map(|(_, value)| String::from_utf8_lossy(&value).into()).collect(), total)
    }
}

impl<'a> Counts<'a> {
    pub fn new(columns: usize, budget: &'a MemoryBudget) -> Self {
        Self {
            columns: vec![HashMap::new(); columns],
            bytes: 0,
            file: None,
            runs: Vec::new(),
            budget,
        }
    }

    pub fn add(&mut self, column: usize, value: &str) -> Result<()> {
        if let Some(count) = self.columns[column].get_mut(value.as_bytes()) {
            *count += 1;
        } else if (1..=LONGEST_VALUE).contains(&value.len()) {
            self.columns[column].insert(value.as_bytes().into(), 1);
            self.bytes += ENTRY_BYTES + value.len();
            if self.bytes > (self.budget.bytes / 4).clamp(1 << 12, MOST_BYTES) {
                self.spill()?;
            }
        }
        Ok(())
    }

    /// Keeps the `most(column)` most frequent values of each.
    pub fn finish(mut self, most: impl Fn(usize) -> usize) -> Result<Vec<Frequent>> {
        let mut found = vec![Frequent::default(); self.columns.len()];
        let mut keep = |(column, value, count): Entry| {
            let Frequent { distinct, heap } = &mut found[column as usize];
            *distinct += 1;
            heap.push((Reverse(count), value));
            if heap.len() > most(column as usize) {
                heap.pop();
            }
        };
        if self.runs.is_empty() {
            self.drain().for_each(keep);
        } else {
            self.spill()?;
            self.merge(&mut keep).map_err(|error| self.budget.unwritable(error))?;
        }
        Cancellation::check().map(|()| found)
    }

    fn drain(&mut self) -> impl Iterator<Item = Entry> {
        self.bytes = 0;
        (0..).zip(&mut self.columns).flat_map(|(column, counts)| {
            std::mem::take(counts).into_iter().map(move |(value, count)| (column, value, count))
        })
    }

    fn spill(&mut self) -> Result<()> {
        let mut entries = Vec::from_iter(self.drain());
        entries.sort_unstable();
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(self.budget.scratch_file()?.into()),
        };
        let mut out = BufWriter::new(&**file);
        let written = entries.iter().try_for_each(|(column, value, count)| {
            let head = [&column.to_le_bytes()[..], &count.to_le_bytes(), &[value.len() as u8]];
            head.into_iter().chain([&**value]).try_for_each(|bytes| out.write_all(bytes))
        });
        let end = written.and_then(|()| out.stream_position());
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..end.map_err(|error| self.budget.unwritable(error))?);
        Ok(())
    }

    /// Visits each value once, with the sum of its counts.
    fn merge(&self, visit: &mut dyn FnMut(Entry)) -> io::Result<()> {
        let reader = |(left, file): (Range<u64>, &Arc<File>)| {
            BufReader::with_capacity(1 << 12, Stretch { file: file.clone(), left })
        };
        let mut runs =
            Vec::from_iter(self.runs.iter().cloned().zip(self.file.iter().cycle()).map(reader));
        let mut heads = BinaryHeap::new();
        let mut current = None::<Entry>;
        for (run, reader) in runs.iter_mut().enumerate() {
            heads.extend(next_entry(reader)?.map(|entry| Reverse((entry, run))));
        }
        while let Some(Reverse((entry, run))) = heads.pop() {
            heads.extend(next_entry(&mut runs[run])?.map(|entry| Reverse((entry, run))));
            match &mut current {
                Some(same) if (same.0, &same.1) == (entry.0, &entry.1) => same.2 += entry.2,
                other => other.replace(entry).into_iter().for_each(&mut *visit),
            }
        }
        current.into_iter().for_each(visit);
        Ok(())
    }
}

fn next_entry(run: &mut BufReader<Stretch>) -> io::Result<Option<Entry>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut column = [0; 4];
    let mut count = [0; 8];
    let mut length = [0];
    [&mut column[..], &mut count, &mut length].into_iter().try_for_each(|it| run.read_exact(it))?;
    let mut value = vec![0; length[0].into()];
    run.read_exact(&mut value)?;
    Ok(Some((u32::from_le_bytes(column), value.into(), u64::from_le_bytes(count))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_that_go_through_the_disk_are_exact() -> Result<()> {
        let budget = MemoryBudget { bytes: 0, ..MemoryBudget::unlimited() };
        let mut counts = Counts::new(2, &budget);
        // Each number occurs once for each of its divisors, and 840 has 32.
        for divisor in 1..=1000 {
            for multiple in (divisor..=1000).step_by(divisor) {
                counts.add(0, &multiple.to_string())?;
                counts.add(1, &divisor.to_string())?;
            }
        }
        assert!(counts.runs.len() > 100);
        let found = counts.finish(|column| column + 1)?;
        assert_eq!(found[0].distinct, 1000);
        assert_eq!(found[0].clone().at_least(2), (vec!["840".into()], 32));
        assert_eq!(found[1].clone().at_least(2), (vec!["1".into(), "2".into()], 1500));
        Ok(())
    }
}
