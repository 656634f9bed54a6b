//! New features from the rows of others.

use std::ops::Range;

use super::features::{FeatureRows, Features};
use super::rows::SparseRows;
use super::writer::{Entry, FeatureWriter};
use crate::base::{Destination, MemoryBudget, Random, RandomStream, Result};

/// The values that are rewritten at a time.
const BAND: u64 = 1 << 15;

impl FeatureRows {
    /// The values that are stored, once the rows are gathered.
    pub fn filled(&self) -> u64 {
        self.sparse().map_or(self.bytes() / 4, SparseRows::entries)
    }

    /// For each of the user's `ids`, the columns and the scaled values that are not zero.
    pub fn entries(&self, ids: &[u32]) -> Result<Vec<Vec<(u32, f32)>>> {
        let is_filled = |entry: &Entry| entry.1 != 0.0;
        Ok(match self.gather(ids)? {
            Features::Dense { width, values } => {
                let row = |row: &[f32]| (0..).zip(row.iter().copied()).filter(is_filled).collect();
                values.chunks(width).map(row).collect()
            }
            Features::Sparse(matrix) => {
                let all = matrix.band();
                let entries = |row| all.span(row).map(|at| (all.columns[at], all.value(at)));
                (0..ids.len()).map(|row| entries(row).filter(is_filled).collect()).collect()
            }
        })
    }

    /// These rows with so many `more` columns, after `edit` has seen the entries of each few nodes.
    /// They go to files unless they take a small part of the `budget`.
    pub(crate) fn rewritten(
        &self,
        more: usize,
        budget: &MemoryBudget,
        mut edit: impl FnMut(&[u32], &mut [Vec<Entry>]) -> Result<()>,
    ) -> Result<FeatureRows> {
        let nodes = self.rows();
        let filled = self.filled() + (nodes * more) as u64;
        let fits = filled <= budget.bytes as u64 / 32;
        let destination = if fits { Destination::Memory } else { Destination::Scratch };
        let mut writer =
            FeatureWriter::new([nodes, self.width() + more], filled, destination, budget)?;
        let step = (BAND / (filled / nodes as u64 + 4)).max(1) as usize;
        for first in (0..nodes).step_by(step) {
            let ids = Vec::from_iter(first as u32..nodes.min(first + step) as u32);
            let mut rows = self.entries(&ids)?;
            edit(&ids, &mut rows)?;
            rows.iter_mut().try_for_each(|row| writer.push(row))?;
        }
        writer.finish()
    }

    /// The scaled rows with so many `more` columns. `of_rows` gives their values for the entries of a few nodes.
    pub fn extended(
        &self,
        more: usize,
        budget: &MemoryBudget,
        of_rows: impl Fn(&[u32], &[Vec<(u32, f32)>]) -> Vec<f32>,
    ) -> Result<FeatureRows> {
        self.rewritten(more, budget, |ids, rows| {
            let values = of_rows(ids, rows);
            for (row, values) in rows.iter_mut().zip(values.chunks(more)) {
                row.extend((self.width() as u32..).zip(values.iter().copied()));
            }
            Ok(())
        })
    }

    /// The scaled rows, where each node has some `columns` of another. `seed` decides of which,
    /// among those between the same two `bounds`.
    pub fn shuffled(
        &self,
        columns: &[Range<usize>],
        bounds: &[u32],
        seed: u64,
        budget: &MemoryBudget,
    ) -> Result<FeatureRows> {
        let mut donors = Vec::from_iter(0..self.rows() as u32);
        let mut random = Random::new(seed, RandomStream::Batches, 0);
        bounds
            .windows(2)
            .for_each(|ends| random.shuffle(&mut donors[ends[0] as usize..ends[1] as usize]));
        let is_moved = |entry: &Entry| columns.iter().any(|it| it.contains(&(entry.0 as usize)));
        self.rewritten(0, budget, |ids, rows| {
            let donated = self.entries(&donors[ids[0] as usize..][..ids.len()])?;
            for (row, donated) in rows.iter_mut().zip(donated) {
                row.retain(|entry| !is_moved(entry));
                row.extend(donated.into_iter().filter(is_moved));
            }
            Ok(())
        })
    }
}
