//! Between NumPy's arrays and tensors.

use halograph::{Device, Tensor};
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::raise;

pub type Given<'py> = PyReadonlyArrayDyn<'py, f32>;
pub type Array<'py> = Bound<'py, PyArrayDyn<f32>>;

/// `array` is in row-major order.
pub fn tensor(array: &Given, device: &Device) -> PyResult<Tensor> {
    let shape = array.shape();
    let values = array.as_slice()?;
    array.py().detach(|| Tensor::new(device, shape, values)).map_err(raise)
}

pub fn array<'py>(py: Python<'py>, tensor: &Tensor) -> PyResult<Array<'py>> {
    shaped(py, py.detach(|| tensor.to_vec()).map_err(raise)?, tensor.shape())
}

/// It takes over the memory of `values`.
pub fn shaped<'py>(py: Python<'py>, values: Vec<f32>, shape: &[usize]) -> PyResult<Array<'py>> {
    PyArray1::from_vec(py, values).reshape(shape)
}
