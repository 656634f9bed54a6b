//! Features that arrive a row at a time, as their entries.

use super::csr::Csr;
use super::features::{FEATURES, FeatureRows, Form};
use super::rows::RowsWriter;
use crate::base::{Destination, MemoryBudget, Result, Values};

/// Sparse rows beat a dense product where they are at least this wide and at most this full.
pub(crate) const SPARSE_WIDTH: usize = 32;
const SPARSE_PERCENT: u64 = 12;

/// Whether a matrix of this shape, of which so many values are not zero, is kept sparse.
pub(crate) fn is_sparse([rows, width]: [usize; 2], filled: u64) -> bool {
    width >= SPARSE_WIDTH && filled * 100 <= rows as u64 * width as u64 * SPARSE_PERCENT
}

/// The values that are gathered for one write.
const BAND: usize = 1 << 15;

/// A column and its value.
pub(crate) type Entry = (u32, f32);

pub(crate) enum FeatureWriter {
    Dense { width: usize, values: Values<f32>, band: Vec<f32> },
    Sparse { rows: RowsWriter, band: Csr },
}

impl FeatureWriter {
    /// For a matrix of this shape, of which about so many values are `filled`.
    pub fn new(
        [rows, width]: [usize; 2],
        filled: u64,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<Self> {
        Ok(if is_sparse([rows, width], filled) {
            Self::sparse([rows, width], filled, destination, budget)?
        } else {
            let values = Values::new(
                destination,
                &format!("{FEATURES}.values"),
                (rows * width) as u64,
                budget,
            )?;
            Self::Dense { width, values, band: Vec::new() }
        })
    }

    /// The same, however full it is.
    pub fn sparse(
        [rows, width]: [usize; 2],
        filled: u64,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<Self> {
        let rows = RowsWriter::new((rows, width), true, filled, (destination, FEATURES), budget)?;
        Ok(Self::Sparse { rows, band: Csr::reserved(0, true) })
    }

    /// Adds a row, and empties `entries`. They may be in any order; of a repeat, one counts.
    pub fn push(&mut self, entries: &mut Vec<Entry>) -> Result<()> {
        let held = match self {
            Self::Dense { width, band, .. } => {
                let start = band.len();
                band.resize(start + *width, 0.0);
                entries.iter().for_each(|&(column, value)| band[start + column as usize] = value);
                band.len()
            }
            Self::Sparse { band, .. } => {
                entries.retain(|entry| entry.1 != 0.0);
                entries.sort_by_key(|entry| entry.0);
                entries.dedup_by_key(|entry| entry.0);
                band.columns.extend(entries.iter().map(|entry| entry.0));
                band.values.get_or_insert_default().extend(entries.iter().map(|entry| entry.1));
                band.offsets.push(band.columns.len() as u64);
                band.columns.len() + band.offsets.len()
            }
        };
        entries.clear();
        if held >= BAND { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<FeatureRows> {
        self.flush()?;
        Ok(FeatureRows::new(match self {
            Self::Dense { width, values, .. } => Form::Dense { width, values },
            Self::Sparse { rows, .. } => Form::Sparse(rows.finish()),
        }))
    }

    fn flush(&mut self) -> Result<()> {
        match self {
            Self::Dense { values, band, .. } => values.push(band).map(|()| band.clear()),
            Self::Sparse { rows, band } => rows.push(band.band()).map(|()| band.reshape(&[0])),
        }
    }
}
