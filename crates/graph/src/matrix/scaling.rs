//! How features are scaled, and the statistics that this takes.

use serde::{Deserialize, Serialize};

use super::ranks::Ranks;

/// How features are scaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Normalization {
    /// Not at all.
    None,
    /// PyG's NormalizeFeatures: subtract the smallest value of all, then divide each row by
    /// its sum, or by 1 if that is more.
    Row,
    /// (x − mean) / std in each column, with the unbiased std. A constant column becomes 0.
    Standard,
    /// Each column that is no flag becomes about normal, by the ranks of its values.
    Rank,
}

/// A [`Normalization`] with the statistics of one graph, so that others can be scaled alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scaling {
    /// No change.
    None,
    /// The smallest value of all.
    Row(f32),
    /// Each column's mean, and its 1 / std, or 0 if it is constant.
    Standard(Vec<(f64, f64)>),
    /// Quantiles of the columns.
    Rank(Ranks),
}

impl Scaling {
    pub(crate) fn keeps_zeros(&self) -> bool {
        matches!(self, Scaling::None | Scaling::Row(0.0) | Scaling::Rank(_))
    }

    /// Scales the entries of a sparse row, if zeros stay zero.
    pub(crate) fn apply_to_entries(&self, columns: &[u32], values: &mut [f32]) {
        match self {
            Scaling::Rank(ranks) => ranks.apply_to_entries(columns, values),
            other => other.apply(values),
        }
    }

    /// Scales a whole row.
    pub fn apply(&self, row: &mut [f32]) {
        match self {
            Scaling::None => {}
            Scaling::Rank(ranks) => ranks.apply(row),
            Scaling::Row(minimum) => {
                let shifted = |value: f32| f64::from(value) - f64::from(*minimum);
                let sum = row.iter().map(|&value| shifted(value)).sum::<f64>().max(1.0);
                row.iter_mut().for_each(|value| *value = (shifted(*value) / sum) as f32);
            }
            Scaling::Standard(columns) => {
                for (value, (mean, scale)) in row.iter_mut().zip(columns) {
                    *value = ((f64::from(*value) - mean) * scale) as f32;
                }
            }
        }
    }
}
