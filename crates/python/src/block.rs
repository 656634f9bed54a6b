//! The block of a batch, from an adjacency in PyTorch's arrays.
//!
//! It takes one thread, as a loader may run several of these side by side.

use std::ops::Range;

use halograph::bindings::localise;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// For own nodes in ascending `runs`: the block's `rowptr` and `col`, the place of each of its
/// entries in the whole adjacency, and the halo, ascending. Columns ascend if they did.
#[pyfunction]
pub fn block<'py>(
    rowptr: PyReadonlyArray1<'py, i64>,
    col: PyReadonlyArray1<i64>,
    runs: Vec<(u32, u32)>,
) -> PyResult<[Bound<'py, PyArray1<i64>>; 4]> {
    let py = rowptr.py();
    let offsets = rowptr.as_slice()?;
    let columns = col.as_slice()?;
    let runs = Vec::from_iter(runs.into_iter().map(|(start, end)| start..end));
    let arrays = py.detach(|| relabelled(offsets, columns, &runs));
    let damaged = || PyValueError::new_err("adj_t has an index that is out of range");
    Ok(arrays.ok_or_else(damaged)?.map(|values| PyArray1::from_vec(py, values)))
}

fn relabelled(offsets: &[i64], columns: &[i64], runs: &[Range<u32>]) -> Option<[Vec<i64>; 4]> {
    let nodes = u32::try_from(offsets.len().checked_sub(1)?).ok()?;
    let span = |row: usize| Some(*offsets.get(row)? as usize..*offsets.get(row + 1)? as usize);
    let rows = runs.iter().flat_map(Range::clone).map(|row| span(row as usize));
    let spans = rows.collect::<Option<Vec<_>>>()?;
    let mut places = Vec::new();
    for span in &spans {
        for &node in columns.get(span.clone())? {
            places.push(u32::try_from(node).ok().filter(|&node| node < nodes)?);
        }
    }
    let listed = localise(&mut places, runs, nodes as usize);
    let own = spans.len();
    let mut rowptr = vec![0];
    let mut col = Vec::with_capacity(places.len());
    let mut entries = Vec::with_capacity(places.len());
    for span in spans {
        let row = &places[col.len()..][..span.len()];
        for is_own in [true, false] {
            for (at, &place) in span.clone().zip(row) {
                if ((place as usize) < own) == is_own {
                    col.push(place.into());
                    entries.push(at as i64);
                }
            }
        }
        rowptr.push(col.len() as i64);
    }
    Some([rowptr, col, entries, listed[own..].iter().map(|&node| node.into()).collect()])
}
