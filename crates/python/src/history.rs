//! A history on the host.

use std::path::PathBuf;
use std::sync::Mutex;

use halograph::{Device, bindings};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{Array, Given, array, tensor};
use crate::errors::raise;
use crate::jobs::{Words, settings};

#[pyclass(frozen)]
pub struct History(Mutex<halograph::History>);

#[pymethods]
impl History {
    #[new]
    fn new(py: Python, shape: [usize; 2], words: Words, folder: Option<PathBuf>) -> PyResult<Self> {
        let settings = settings(words)?;
        let history = py.detach(|| bindings::history(shape, &settings, folder.as_deref()));
        Ok(Self(Mutex::new(history.map_err(raise)?)))
    }

    fn pull<'py>(&self, ids: PyReadonlyArray1<'py, u32>) -> PyResult<Array<'py>> {
        let (py, ids) = (ids.py(), ids.as_slice()?);
        array(py, &py.detach(|| self.0.lock().unwrap().pull(ids)).map_err(raise)?)
    }

    fn push(&self, rows: Given, ids: PyReadonlyArray1<u32>) -> PyResult<()> {
        let py = rows.py();
        let rows = tensor(&rows, &Device::cpu())?;
        let ids = ids.as_slice()?;
        py.detach(|| self.0.lock().unwrap().push(&rows, ids)).map_err(raise)
    }

    fn reset(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.0.lock().unwrap().reset()).map_err(raise)
    }
}
