//! The array `x`, streamed into rows in whichever form is faster.

use std::path::Path;

use super::npy::Array;
use crate::base::{Destination, Error, MemoryBudget, Progress, Result, Values, pieces};
use crate::matrix::{
    Csr, FEATURES, FeatureRows, Form, RowsWriter, check_finite, check_width, is_sparse,
};

/// The features in an `.npy` file.
pub(crate) fn read_matrix(
    path: &Path,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<FeatureRows> {
    read_features(Array::within_budget(path, budget)?, destination, budget)
}

pub(crate) fn read_features(
    array: Array,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<FeatureRows> {
    let file = array.file.clone();
    let (rows, width) = array.matrix()?;
    check_width(width).map_err(|cause| array.error(cause))?;
    let count = rows as u64 * width as u64;
    let mut values = Values::new(destination, &format!("{FEATURES}.values"), count, budget)?;
    let mut filled = 0;
    stream_rows(array, [rows, width], destination, budget, |piece| {
        check_finite(piece, values.len() as usize, width)
            .map_err(|cause| Error::invalid(&file, cause))?;
        filled += piece.iter().filter(|&&value| value != 0.0).count() as u64;
        values.push(piece)
    })?;
    let dense = FeatureRows::new(Form::Dense { width, values });
    if !is_sparse([rows, width], filled) {
        return Ok(dense);
    }

    let mut sparse = RowsWriter::new((rows, width), true, filled, (destination, FEATURES), budget)?;
    dense.scan(|values| sparse.push(Csr::from_dense(values, width).band()))?;
    Ok(FeatureRows::new(Form::Sparse(sparse.finish())))
}

/// Visits the values of `array`, as a matrix of this shape, row after row and a piece at a time.
pub(crate) fn stream_rows(
    array: Array,
    [rows, width]: [usize; 2],
    destination: Destination,
    budget: &MemoryBudget,
    visit: impl FnMut(&[f32]) -> Result<()>,
) -> Result<()> {
    if !array.column_major || width == 1 {
        return array.stream_floats(visit);
    }
    let mut columns = Values::new(destination.passing(), "", rows as u64 * width as u64, budget)?;
    array.stream_floats(|piece| columns.push(piece))?;
    transpose(&columns, rows as u64, width, budget, visit)
}

/// Visits column-major values as bands of rows.
fn transpose(
    columns: &Values<f32>,
    rows: u64,
    width: usize,
    budget: &MemoryBudget,
    mut visit: impl FnMut(&[f32]) -> Result<()>,
) -> Result<()> {
    // Longer reads gain little, and a band of them would miss the cache.
    const MAX_ROWS: usize = 2048;
    let mut band = Vec::new();
    let mut buffer = Vec::new();
    for piece in Progress::pass(pieces(0..rows, (budget.band() / 4 / width).min(MAX_ROWS))) {
        band.resize((piece.end - piece.start) as usize * width, 0.0);
        for column in 0..width {
            let start = column as u64 * rows;
            let values = columns.get(start + piece.start..start + piece.end, &mut buffer)?;
            band.chunks_mut(width).zip(values).for_each(|(row, &value)| row[column] = value);
        }
        visit(&band)?;
    }
    Ok(())
}
