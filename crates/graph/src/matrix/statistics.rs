//! Measuring features, to scale them.

use super::features::FeatureRows;
use super::ranks::Ranks;
use super::scaling::{Normalization, Scaling};
use crate::base::{Progress, Result};

impl FeatureRows {
    /// From now on, scales by these features' own statistics. Returns those.
    pub fn normalize(&mut self, normalization: Normalization) -> Result<Scaling> {
        let passes = 1 + u64::from(normalization == Normalization::Standard);
        let _step = Progress::step("measuring the features", passes);
        let scaling = match normalization {
            Normalization::None => Scaling::None,
            Normalization::Row => Scaling::Row(self.minimum()?),
            Normalization::Standard => Scaling::Standard(column_statistics(self)?),
            Normalization::Rank => {
                self.scale(&Scaling::None);
                Scaling::Rank(Ranks::measure(self)?)
            }
        };
        self.scale(&scaling);
        Ok(scaling)
    }
}

fn column_statistics(features: &FeatureRows) -> Result<Vec<(f64, f64)>> {
    // Sums of one repeated f32 are exact in f64, so a constant column has exactly no spread.
    let rows = features.rows() as f64;
    let width = features.width();
    let mut means = vec![0.0; width];
    let mut squares = vec![0.0; width];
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
