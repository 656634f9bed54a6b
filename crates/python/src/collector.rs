//! A collector of bytes. The Python side knows their type and their shape.

use halograph::{BatchCollector, Device, ElementType};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::raise;

#[pyclass(frozen)]
pub struct Collector {
    slots: BatchCollector<'static>,
    /// Why the GPU that was asked for is not used.
    #[pyo3(get)]
    warning: Option<String>,
    /// Whether only a GPU can read the batch in place.
    #[pyo3(get)]
    is_on_gpu: bool,
}

/// The memory of an array, which it keeps alive.
struct Borrowed {
    _array: Py<PyArray1<u8>>,
    address: usize,
    bytes: usize,
}

impl AsMut<[u8]> for Borrowed {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the array is contiguous and writable, and NumPy does not move the memory of one
        // that is referred to. As with any array, its user must not race on it.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.bytes) }
    }
}

#[pymethods]
impl Collector {
    #[new]
    fn new(py: Python, shape: [usize; 2], device: &str, pinned: bool) -> PyResult<Self> {
        let made = py.detach(|| {
            let (device, warning) = Device::open(device)?;
            let make = if pinned { BatchCollector::pinned } else { BatchCollector::new };
            let slots = make(&device, &shape, ElementType::U8)?;
            let is_gpu = device.to_string() != "cpu";
            halograph::Result::<_>::Ok(Self { slots, warning, is_on_gpu: is_gpu && !pinned })
        });
        made.map_err(raise)
    }

    #[staticmethod]
    fn wrap(shape: [usize; 2], array: Bound<PyArray1<u8>>) -> PyResult<Self> {
        let address = array.try_readwrite()?.as_slice_mut()?.as_mut_ptr() as usize;
        let buffer = Borrowed { address, bytes: array.len(), _array: array.unbind() };
        let slots = BatchCollector::wrap(buffer, &shape).map_err(raise)?;
        Ok(Self { slots, warning: None, is_on_gpu: false })
    }

    fn collect(&self, sample: PyReadonlyArray1<u8>) -> PyResult<Option<usize>> {
        let bytes = sample.as_slice()?;
        sample.py().detach(|| self.slots.collect_bytes(bytes)).map_err(raise)
    }

    fn collect_at(
        &self,
        sample: PyReadonlyArray1<u8>,
        slot: usize,
        overwrite: bool,
    ) -> PyResult<()> {
        let bytes = sample.as_slice()?;
        let put = if overwrite { BatchCollector::overwrite } else { BatchCollector::collect_at };
        sample.py().detach(|| put(&self.slots, slot, bytes)).map_err(raise)
    }

    /// Gives those that were free already. All are in range.
    fn free(&self, py: Python, mut slots: Vec<usize>) -> Vec<usize> {
        py.detach(|| slots.retain(|&slot| self.slots.free(&[slot]).is_err()));
        slots
    }

    fn taken(&self, py: Python) -> Vec<usize> {
        py.detach(|| self.slots.taken())
    }

    /// Once the copies that have begun are done.
    fn address(&self, py: Python) -> PyResult<usize> {
        py.detach(|| self.slots.view().map(|view| view.as_ptr() as usize)).map_err(raise)
    }

    fn copy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u8>>> {
        Ok(PyArray1::from_vec(py, py.detach(|| self.slots.view()?.to_vec()).map_err(raise)?))
    }
}
