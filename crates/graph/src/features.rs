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

impl Features {
    /// Values in a row.
    pub fn width(&self) -> usize {
        match self {
            Self::Dense { width, .. } => *width,
            Self::Sparse(matrix) => matrix.width,
        }
    }

    pub(crate) fn resident_bytes(&self) -> usize {
        match self {
            Self::Dense { values, .. } => size_of_val(&values[..]),
            Self::Sparse(matrix) => 8 * (matrix.offsets.len() + matrix.columns.len()),
        }
    }

    pub(crate) fn hash(&self) -> crate::Result<u64> {
        Ok(match self {
            Self::Dense { width, values } => twox_hash::XxHash3_64::oneshot_with_seed(
                *width as u64,
                bytemuck::cast_slice(values),
            ),
            Self::Sparse(matrix) => crate::SparseRows::from(matrix.clone()).hashes(|_| ())?[1],
        })
    }

    /// Scales in place by these features' own statistics, and returns those.
    pub fn normalize(&mut self, normalization: Normalization) -> Scaling {
        let scaling = match normalization {
            Normalization::None => Scaling::None,
            Normalization::Row => Scaling::Row(self.minimum()),
            Normalization::Standard => {
                let width = self.width();
                Scaling::Standard(column_statistics(self.make_dense(), width))
            }
        };
        self.scale(&scaling);
        scaling
    }

    /// Scales in place. Sparse features stay sparse where their zeros stay zero.
    pub fn scale(&mut self, scaling: &Scaling) {
        let width = self.width();
        match (scaling, &mut *self) {
            (Scaling::None, _) => {}
            (Scaling::Row(0.0), Self::Sparse(matrix)) => {
                matrix.store_values();
                matrix.update_rows(|_, _, values| scale_row(values, 0.0));
            }
            (&Scaling::Row(minimum), _) => {
                self.make_dense().par_chunks_mut(width).for_each(|row| scale_row(row, minimum));
            }
            (Scaling::Standard(columns), _) => {
                self.make_dense().par_chunks_mut(width).for_each(|row| {
                    for (value, (mean, scale)) in row.iter_mut().zip(columns) {
                        *value = ((f64::from(*value) - mean) * scale) as f32;
                    }
                });
            }
        }
    }

    fn minimum(&self) -> f32 {
        match self {
            Self::Dense { values, .. } => values.iter().copied().fold(f32::INFINITY, f32::min),
            Self::Sparse(matrix) => {
                let has_zeros = matrix.columns.len() < matrix.rows() * matrix.width;
                let start = if has_zeros { 0.0 } else { f32::INFINITY };
                matrix.entries().map(|(.., value)| value).fold(start, f32::min)
            }
        }
    }

    fn make_dense(&mut self) -> &mut [f32] {
        match self {
            Self::Dense { values, .. } => values,
            Self::Sparse(matrix) => {
                let width = matrix.width;
                let mut values = vec![0.0; matrix.rows() * width];
                for (row, column, value) in matrix.entries() {
                    values[row as usize * width + column as usize] = value;
                }
                *self = Self::Dense { width, values };
                self.make_dense()
            }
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

fn scale_row(row: &mut [f32], minimum: f32) {
    let shifted = |value: f32| f64::from(value) - f64::from(minimum);
    let sum = row.iter().map(|&value| shifted(value)).sum::<f64>().max(1.0);
    row.iter_mut().for_each(|value| *value = (shifted(*value) / sum) as f32);
}

fn column_statistics(values: &[f32], width: usize) -> Vec<(f64, f64)> {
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
    let scale = |sum: f64| if sum > 0.0 { ((rows - 1.0) / sum).sqrt() } else { 0.0 };
    means.into_iter().zip(squares.into_iter().map(scale)).collect()
}
