//! How features are scaled, and the statistics that this takes.

use crate::{FeatureRows, Progress, Result};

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
}

/// A [`Normalization`] with the statistics of one graph, so that others can be scaled alike.
#[derive(Clone, Debug)]
pub enum Scaling {
    /// No change.
    None,
    /// The smallest value of all.
    Row(f32),
    /// Each column's mean, and its 1 / std, or 0 if it is constant.
    Standard(Vec<(f64, f64)>),
}

impl Scaling {
    pub(crate) fn of(features: &FeatureRows, normalization: Normalization) -> Result<Scaling> {
        let passes = 1 + u64::from(normalization == Normalization::Standard);
        let _step = Progress::step("measuring the features", passes);
        Ok(match normalization {
            Normalization::None => Scaling::None,
            Normalization::Row => Scaling::Row(features.minimum()?),
            Normalization::Standard => Scaling::Standard(column_statistics(features)?),
        })
    }

    pub(crate) fn keeps_zeros(&self) -> bool {
        matches!(self, Scaling::None | Scaling::Row(0.0))
    }

    /// Scales a whole row, or the entries of a sparse one if zeros stay zero.
    pub fn apply(&self, row: &mut [f32]) {
        match self {
            Scaling::None => {}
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

fn column_statistics(features: &FeatureRows) -> Result<Vec<(f64, f64)>> {
    // Sums of one repeated f32 are exact in f64, so a constant column has exactly no spread.
    let (rows, width) = (features.rows() as f64, features.width());
    let (mut means, mut squares) = (vec![0.0; width], vec![0.0; width]);
    features.scan(|band| {
        for row in band.chunks(width) {
            means.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        Ok(())
    })?;
    means.iter_mut().for_each(|sum| *sum /= rows);
    features.scan(|band| {
        for row in band.chunks(width) {
            for ((sum, mean), &value) in squares.iter_mut().zip(&means).zip(row) {
                let distance = f64::from(value) - mean;
                *sum += distance * distance;
            }
        }
        Ok(())
    })?;
    let scale = |sum: f64| if sum > 0.0 { ((rows - 1.0) / sum).sqrt() } else { 0.0 };
    Ok(means.into_iter().zip(squares.into_iter().map(scale)).collect())
}
