//! The block of a batch, from an adjacency in PyTorch's arrays.
//!
//! It takes one thread, as a loader may run several of these side by side.

use std::ops::Range;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// For own nodes in ascending `runs`: the block's `rowptr` and `col`, the place of each of its
/// entries in the whole adjacency, and the halo, ascending. Columns ascend if they did.
#[pyfunction]
pub fn block<'py>(
    rowptr: PyReadonlyArray1<'py, i64>,
    col: PyReadonlyArray1<i64>,
    runs: Vec<(usize, usize)>,
) -> PyResult<[Bound<'py, PyArray1<i64>>; 4]> {
    let (py, offsets, columns) = (rowptr.py(), rowptr.as_slice()?, col.as_slice()?);
    let runs = Vec::from_iter(runs.into_iter().map(|(start, end)| start..end));
    let arrays = py.detach(|| relabelled(offsets, columns, &runs));
    let damaged = || PyValueError::new_err("adj_t has an index that is out of range");
    Ok(arrays.ok_or_else(damaged)?.map(|values| PyArray1::from_vec(py, values)))
}

fn relabelled(offsets: &[i64], columns: &[i64], runs: &[Range<usize>]) -> Option<[Vec<i64>; 4]> {
    let (nodes, rows) = (offsets.len().checked_sub(1)?, runs.iter().flat_map(Range::clone));
    let [mut own, mut halo] = [Set::new(nodes), Set::new(nodes)];
    let span = |row: usize| Some(*offsets.get(row)? as usize..*offsets.get(row + 1)? as usize);
    let mut count = 0;
    for row in rows.clone() {
        count += columns.get(span(row)?)?.len();
        own.insert(row);
    }
    for row in rows.clone() {
        for node in columns[span(row)?].iter().map(|&node| node as usize) {
            if !own.has((node < nodes).then_some(node)?) {
                halo.insert(node);
            }
        }
    }
    let (own_count, _) = (own.count(), halo.count());
    let (mut rowptr, mut col, mut entries) =
        (vec![0], Vec::with_capacity(count), Vec::with_capacity(count));
    for row in rows {
        for (set, first) in [(&own, 0), (&halo, own_count)] {
            for at in span(row)?.filter(|&at| set.has(columns[at] as usize)) {
                col.push(first + set.rank(columns[at] as usize));
                entries.push(at as i64);
            }
        }
        rowptr.push(col.len() as i64);
    }
    Some([rowptr, col, entries, halo.members()])
}

/// For each 64 nodes, a bit for each, and the members before them.
struct Set(Vec<(u64, i64)>);

impl Set {
    fn new(nodes: usize) -> Set {
        Set(vec![(0, 0); nodes.div_ceil(64)])
    }

    fn insert(&mut self, node: usize) {
        self.0[node / 64].0 |= 1 << (node % 64);
    }

    fn has(&self, node: usize) -> bool {
        self.0[node / 64].0 >> (node % 64) & 1 == 1
    }

    /// Also prepares [`Set::rank`].
    fn count(&mut self) -> i64 {
        self.0.iter_mut().fold(0, |count, (bits, before)| {
            *before = count;
            count + i64::from(bits.count_ones())
        })
    }

    fn rank(&self, node: usize) -> i64 {
        let (bits, before) = self.0[node / 64];
        before + i64::from((bits & !(u64::MAX << (node % 64))).count_ones())
    }

    fn members(&self) -> Vec<i64> {
        let words = (0..self.0.len()).filter(|&word| self.0[word].0 != 0);
        let nodes = words.flat_map(|word| word * 64..(word + 1) * 64);
        nodes.filter(|&node| self.has(node)).map(|node| node as i64).collect()
    }
}
