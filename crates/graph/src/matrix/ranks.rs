//! Scaling a column by rank, so that it is about normal however long its tail was.

use serde::{Deserialize, Serialize};

use super::features::FeatureRows;
use crate::base::Result;

/// The quantiles that are kept of a column: many if there are few columns, and else few.
const KNOTS: [usize; 2] = [128, 16];
const FEW_COLUMNS: usize = 128;

/// A monotone, piecewise linear map for some of the columns. Zero stays zero, so sparse rows stay sparse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranks {
    /// Ascending columns, each with some of its values, ascending, and what they become.
    columns: Vec<(u32, Vec<[f32; 2]>)>,
}

impl Ranks {
    /// Flags stay as they are, and so do those columns of sparse features that are nearly all zeros.
    pub(super) fn measure(features: &FeatureRows) -> Result<Ranks> {
        let sample = features.sample()?;
        let least = if features.is_sparse() { sample.rows.div_ceil(8) } else { 0 };
        let is_ranked =
            |values: &[f32]| values.len() >= least && values.iter().any(|&it| it != 1.0);
        let ranked = Vec::from_iter(sample.columns().filter(|(_, values)| is_ranked(values)));
        let count = KNOTS[usize::from(ranked.len() > FEW_COLUMNS)];
        let columns =
            ranked.iter().map(|&(column, _)| (column, knots(&sample.sorted(column), count)));
        Ok(Ranks { columns: columns.collect() })
    }

    pub(super) fn apply(&self, row: &mut [f32]) {
        for (column, knots) in &self.columns {
            if let Some(value) = row.get_mut(*column as usize).filter(|value| **value != 0.0) {
                *value = interpolate(knots, *value);
            }
        }
    }

    pub(super) fn apply_to_entries(&self, columns: &[u32], values: &mut [f32]) {
        for (column, value) in columns.iter().zip(values).filter(|(_, value)| **value != 0.0) {
            if let Ok(at) = self.columns.binary_search_by_key(column, |it| it.0) {
                *value = interpolate(&self.columns[at].1, *value);
            }
        }
    }
}

fn knots(sorted: &[f32], count: usize) -> Vec<[f32; 2]> {
    let mut values = Vec::from_iter((0..=count).map(|at| sorted[at * (sorted.len() - 1) / count]));
    values.dedup();
    let score = |value: f32| {
        let below = sorted.partition_point(|&it| it < value);
        let up_to = sorted.partition_point(|&it| it <= value);
        normal_quantile((below + up_to) as f64 / (2 * sorted.len()) as f64)
    };
    let mut knots = Vec::from_iter(values.into_iter().map(|value| [value, score(value)]));
    // Where 0 is outside the column's range, it stands for a blank, and so for the median.
    if (sorted[0]..=sorted[sorted.len() - 1]).contains(&0.0) {
        let at_zero = interpolate(&knots, 0.0);
        knots.iter_mut().for_each(|knot| knot[1] -= at_zero);
    }
    knots
}

/// Tukey's lambda distribution with λ = 0.14, which is within 0.02 of the normal one, up to ± 3.
fn normal_quantile(share: f64) -> f32 {
    (4.91 * (share.powf(0.14) - (1.0 - share).powf(0.14))).clamp(-3.0, 3.0) as f32
}

fn interpolate(knots: &[[f32; 2]], value: f32) -> f32 {
    let above = knots.partition_point(|knot| knot[0] <= value);
    match (knots[..above].last(), knots.get(above)) {
        (Some(low), Some(high)) => {
            let [from, to, value] = [low[0], high[0], value].map(f64::from);
            low[1] + (high[1] - low[1]) * ((value - from) / (to - from)) as f32
        }
        (low, high) => low.or(high).map_or(0.0, |end| end[1]),
    }
}
