//! One row of numbers for each node.

use rayon::prelude::*;

use crate::Csr;
use crate::dataset::check_rows;

const MAX_WIDTH: usize = 1 << 24;
/// Sparse rows beat a dense product where they are at least this wide and at most this full.
const SPARSE_WIDTH: usize = 32;
const SPARSE_PERCENT: usize = 12;
const DEGREE_BUCKETS: usize = 32;

/// The nodes' features.
#[derive(Clone, Debug, PartialEq)]
pub enum Features {
    /// Every value is stored.
    Dense {
        /// Values in a row.
        width: usize,
        /// Row-major.
        values: Vec<f32>,
    },
    /// Zeros are left out.
    Sparse(Csr),
}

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

impl Features {
    /// Values in a row.
    pub fn width(&self) -> usize {
        match self {
            Self::Dense { width, .. } => *width,
            Self::Sparse(matrix) => matrix.width,
        }
    }

    /// Scales in place. Sparse features stay sparse where their zeros stay zero.
    pub fn normalize(&mut self, normalization: Normalization) {
        match (normalization, &mut *self) {
            (Normalization::None, _) => {}
            (Normalization::Row, Self::Sparse(matrix)) if minimum_is_zero(matrix) => {
                matrix.store_values();
                matrix.update_rows(|_, _, values| scale_row(values, 0.0));
            }
            (_, Self::Sparse(matrix)) => {
                let width = matrix.width;
                let mut values = vec![0.0; matrix.rows() * width];
                for (row, column, value) in matrix.entries() {
                    values[row as usize * width + column as usize] = value;
                }
                *self = Self::Dense { width, values };
                self.normalize(normalization);
            }
            (Normalization::Row, Self::Dense { width, values }) => {
                let minimum = values.iter().copied().fold(f32::INFINITY, f32::min);
                values.par_chunks_mut(*width).for_each(|row| scale_row(row, minimum));
            }
            (Normalization::Standard, Self::Dense { width, values }) => standardize(values, *width),
        }
    }

    /// Dense values, stored in whichever form is faster.
    pub(crate) fn from_values(width: usize, values: Vec<f32>) -> Features {
        let filled = |row: &[f32]| row.iter().filter(|&&value| value != 0.0).count();
        if width < SPARSE_WIDTH
            || values.par_chunks(width).map(filled).sum::<usize>() * 100
                > values.len() * SPARSE_PERCENT
        {
            return Self::Dense { width, values };
        }
        let mut matrix = Csr::with_lengths(values.chunks(width).map(filled), width, true);
        matrix.update_rows(|row, columns, kept| {
            let entries = (0..).zip(values[row * width..][..width].iter().copied());
            for (at, entry) in entries.filter(|&(_, value)| value != 0.0).enumerate() {
                (columns[at], kept[at]) = entry;
            }
        });
        Self::Sparse(matrix)
    }

    /// One-hot in-degree, in the buckets 0, 1, 2–3, 4–7 and so on.
    pub(crate) fn from_degrees(edges: &Csr) -> Features {
        let bucket = |node| {
            (edges.span(node).len().checked_ilog2().map_or(0, |log| log + 1))
                .min(DEGREE_BUCKETS as u32 - 1)
        };
        Self::Sparse(Csr {
            offsets: (0..=edges.rows() as u64).collect(),
            columns: (0..edges.rows()).map(bucket).collect(),
            values: None,
            width: DEGREE_BUCKETS,
        })
    }

    /// Checks that there is a row of finite values for each node.
    pub(crate) fn check(&self, nodes: usize) -> Result<(), String> {
        let width = self.width();
        if !(1..=MAX_WIDTH).contains(&width) {
            return Err(format!("has {width} columns, but must have from 1 to {MAX_WIDTH}"));
        }
        let not_finite = match self {
            Self::Dense { values, .. } if values.len() % width != 0 => {
                return Err(format!("{} values do not make whole rows of {width}", values.len()));
            }
            Self::Dense { values, .. } => {
                check_rows(values.len() / width, nodes)?;
                let at = values.iter().position(|value| !value.is_finite());
                at.map(|at| (at / width, at % width, values[at]))
            }
            Self::Sparse(matrix) if !matrix.is_well_formed() => {
                return Err("is not a valid CSR matrix with ascending columns in each row".into());
            }
            Self::Sparse(matrix) => {
                check_rows(matrix.rows(), nodes)?;
                let entry = matrix.entries().find(|(.., value)| !value.is_finite());
                entry.map(|(row, column, value)| (row as usize, column as usize, value))
            }
        };
        not_finite.map_or(Ok(()), |(row, column, value)| {
            Err(format!("row {row}, column {column} is {value} as a 32-bit float; replace such features with finite numbers"))
        })
    }

    /// Row `new` becomes what row `original[new]` was. Dense rows move in place.
    pub(crate) fn renumber(&mut self, original: &[u32]) {
        match self {
            Self::Dense { width, values } => {
                let (width, mut placed) = (*width, vec![false; original.len()]);
                let mut spare = vec![0.0; width];
                for first in 0..original.len() {
                    if placed[first] {
                        continue;
                    }
                    spare.copy_from_slice(&values[first * width..][..width]);
                    let mut row = first;
                    while original[row] as usize != first {
                        let from = original[row] as usize;
                        values.copy_within(from * width..(from + 1) * width, row * width);
                        placed[from] = true;
                        row = from;
                    }
                    values[row * width..][..width].copy_from_slice(&spare);
                }
            }
            Self::Sparse(matrix) => {
                let span = |row: usize| matrix.span(original[row] as usize);
                let lengths = (0..original.len()).map(|row| span(row).len());
                let mut moved = Csr::with_lengths(lengths, matrix.width, matrix.values.is_some());
                moved.update_rows(|row, columns, values| {
                    columns.copy_from_slice(&matrix.columns[span(row)]);
                    if let Some(from) = &matrix.values {
                        values.copy_from_slice(&from[span(row)]);
                    }
                });
                *matrix = moved;
            }
        }
    }
}

fn minimum_is_zero(matrix: &Csr) -> bool {
    matrix.columns.len() < matrix.rows() * matrix.width
        && matrix.values.iter().flatten().all(|&value| value >= 0.0)
}

fn scale_row(row: &mut [f32], minimum: f32) {
    let shifted = |value: f32| f64::from(value) - f64::from(minimum);
    let sum = row.iter().map(|&value| shifted(value)).sum::<f64>().max(1.0);
    row.iter_mut().for_each(|value| *value = (shifted(*value) / sum) as f32);
}

fn standardize(values: &mut [f32], width: usize) {
    // Sums of one repeated f32 are exact in f64, so a constant column has exactly no spread.
    let rows = (values.len() / width) as f64;
    let (mut means, mut squares) = (vec![0.0; width], vec![0.0; width]);
    for row in values.chunks(width) {
        means.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    means.iter_mut().for_each(|sum| *sum /= rows);
    for row in values.chunks(width) {
        for ((sum, mean), &value) in squares.iter_mut().zip(&means).zip(row) {
            let distance = f64::from(value) - mean;
            *sum += distance * distance;
        }
    }
    let scales: Vec<f64> = squares
        .iter()
        .map(|&sum| if sum > 0.0 { ((rows - 1.0) / sum).sqrt() } else { 0.0 })
        .collect();
    values.par_chunks_mut(width).for_each(|row| {
        for ((value, mean), scale) in row.iter_mut().zip(&means).zip(&scales) {
            *value = ((f64::from(*value) - mean) * scale) as f32;
        }
    });
}
