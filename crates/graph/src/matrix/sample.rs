//! Some rows of the features, by column.

use std::collections::BTreeMap;

use super::features::FeatureRows;
use crate::base::Result;

/// The most rows of a sample, and about the most values that are not zero.
const ROWS: u64 = 1 << 14;
const VALUES: u64 = 1 << 19;

/// The scaled values of evenly spaced nodes.
pub struct Sample {
    /// The number of those nodes.
    pub rows: usize,
    /// The values that are not zero, of each column that has any.
    columns: BTreeMap<u32, Vec<f32>>,
}

impl FeatureRows {
    /// It takes a few MiB, whatever the size of the graph.
    pub fn sample(&self) -> Result<Sample> {
        let nodes = self.rows() as u64;
        let rows = (VALUES / (self.filled() / nodes + 1)).clamp(64, ROWS).min(nodes);
        let ids = Vec::from_iter((0..rows).map(|row| (row * nodes / rows) as u32));
        let mut columns = BTreeMap::<_, Vec<_>>::new();
        for ids in ids.chunks(64) {
            for (column, value) in self.entries(ids)?.into_iter().flatten() {
                columns.entry(column).or_default().push(value);
            }
        }
        Ok(Sample { rows: ids.len(), columns })
    }
}

impl Sample {
    pub(super) fn columns(&self) -> impl Iterator<Item = (u32, &[f32])> {
        self.columns.iter().map(|(&column, values)| (column, &values[..]))
    }

    /// All values of one `column`, ascending.
    pub fn sorted(&self, column: u32) -> Vec<f32> {
        let mut values = self.columns.get(&column).cloned().unwrap_or_default();
        values.resize(self.rows, 0.0);
        values.sort_unstable_by(f32::total_cmp);
        values
    }
}
