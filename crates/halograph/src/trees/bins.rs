//! The training rows by column, with each value as the number of its bin.

use std::collections::BTreeMap;

use halograph_graph::FeatureRows;

use super::key;
use crate::base::Result;

/// The most features that trees read, which are those that are filled most often.
const MOST_FEATURES: usize = 1024;
const MOST_CUTS: usize = 127;

pub(super) struct Binned {
    pub columns: Vec<Column>,
    /// Of each row.
    pub keys: Vec<u64>,
}

pub(super) struct Column {
    pub feature: u32,
    /// Ascending. A value's bin is the number of those below it.
    pub cuts: Vec<f32>,
    /// The rows whose value is not zero, and their bins.
    pub rows: Vec<u32>,
    pub bins: Vec<u8>,
    pub bin_of_zero: u8,
}

impl Binned {
    /// It has a column even if all values are zero.
    pub fn new(features: &FeatureRows, nodes: &[u32]) -> Result<Binned> {
        let mut values = BTreeMap::from([(0, Vec::new())]);
        let mut keys = Vec::new();
        for some in nodes.chunks(64) {
            for row in features.entries(some)? {
                row.iter().for_each(|&(feature, value)| {
                    values.entry(feature).or_default().push((keys.len() as u32, value))
                });
                keys.push(key(&row));
            }
        }
        let mut all = Vec::from_iter(values);
        all.sort_by_key(|(_, values)| std::cmp::Reverse(values.len()));
        all.truncate(MOST_FEATURES);
        all.sort_by_key(|(feature, _)| *feature);
        let columns =
            all.into_iter().map(|(feature, values)| Column::new(feature, &values)).collect();
        Ok(Binned { columns, keys })
    }
}

impl Column {
    fn new(feature: u32, values: &[(u32, f32)]) -> Column {
        let mut sorted = Vec::from_iter(values.iter().map(|it| it.1));
        sorted.sort_unstable_by(f32::total_cmp);
        let mut cuts = Vec::from_iter(
            sorted
                .iter()
                .copied()
                .step_by(sorted.len().div_ceil(MOST_CUTS - 1).max(1))
                .chain([0.0]),
        );
        cuts.sort_unstable_by(f32::total_cmp);
        cuts.dedup();
        let bin = |value: f32| cuts.partition_point(|&cut| cut < value) as u8;
        let (rows, bins) = values.iter().map(|&(row, value)| (row, bin(value))).unzip();
        Column { feature, rows, bins, bin_of_zero: bin(0.0), cuts }
    }
}
