//! A named data set, as arrays.

use std::path::PathBuf;

use halograph::bindings::{self, Dataset, UNLABELLED};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::shaped;
use crate::jobs::{Words, settings};
use crate::worker;

/// The adjacency's `rowptr` and `col`, `x`, `y`, `classes`, and the three lists of each of the
/// `splits`. Inductive data has none of those, and `graph` says which of its three is meant.
#[pyfunction]
pub fn benchmark<'py>(
    root: PathBuf,
    name: String,
    graph: usize,
    words: Words,
    listener: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let settings = settings(words)?;
    let py = listener.py();
    let (edges, x, labels, splits) = worker::run(py, Some(listener), move |emit| {
        let mut graphs = bindings::benchmark(&root, &name, &settings, |event| _ = emit(event))?;
        let is_single = graphs.len() == 1;
        let Dataset { edges, features, labels, .. } =
            graphs.swap_remove(graph.min(graphs.len() - 1));
        let ids = Vec::from_iter(0..edges.rows() as u32);
        let mut x = vec![0.0; ids.len() * features.width()];
        features.gather_dense(&ids, &mut x)?;
        let splits = (0..labels.splits()).filter(|_| is_single).map(|index| labels.split(index, 0));
        let splits = splits.collect::<Result<Vec<_>, _>>()?;
        Ok((edges.gather(&ids)?, x, labels, splits))
    })?;

    let arrays = PyDict::new(py);
    let nodes = labels.of_node.len();
    let width = x.len() / nodes;
    arrays
        .set_item("rowptr", PyArray1::from_iter(py, edges.offsets.iter().map(|&at| at as i64)))?;
    arrays
        .set_item("col", PyArray1::from_iter(py, edges.columns.iter().map(|&id| i64::from(id))))?;
    arrays.set_item("x", shaped(py, x, &[nodes, width])?)?;
    arrays.set_item("classes", labels.classes)?;
    if labels.values.is_empty() {
        let class = |&class| if class == UNLABELLED { -1 } else { i64::from(class) };
        arrays.set_item("y", PyArray1::from_iter(py, labels.of_node.iter().map(class)))?;
    } else {
        arrays.set_item(
            "y",
            PyArray1::from_vec(py, labels.values).reshape([nodes, labels.classes])?,
        )?;
    }
    let lists = splits
        .into_iter()
        .map(|split| [split.train, split.val, split.test].map(|ids| PyArray1::from_vec(py, ids)));
    arrays.set_item("splits", Vec::from_iter(lists))?;
    Ok(arrays)
}
