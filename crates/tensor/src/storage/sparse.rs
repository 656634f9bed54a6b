use std::sync::OnceLock;

use rayon::prelude::*;

use crate::base::{Result, ensure};
use crate::storage::backend::SparseProduct;
use crate::storage::{Device, Matrix, MemoryKind};

/// A matrix in compressed sparse rows on a device.
pub struct Csr {
    pub(crate) offsets: Matrix<u64>,
    pub(crate) columns: Matrix<u32>,
    /// Absent where all are 1.
    pub(crate) values: Option<Matrix>,
    pub(crate) width: usize,
}

impl Csr {
    /// Checks the arrays and moves them to the device. Without `values`, every entry is 1. Without
    /// a `place`, the matrix is short-lived.
    pub fn new(
        device: &Device,
        place: impl Into<Option<MemoryKind>>,
        offsets: Vec<u64>,
        columns: Vec<u32>,
        values: Option<Vec<f32>>,
        width: usize,
    ) -> Result<Self> {
        let entries = columns.len();
        ensure!(
            offsets.is_sorted()
                && offsets.last() == Some(&(entries as u64))
                && values.as_ref().is_none_or(|values| values.len() == entries),
            "sparse matrix",
            "the offsets must rise to the {entries} entries, and each entry needs a value"
        );
        let inside = columns.par_iter().all(|&column| (column as usize) < width);
        ensure!(inside, "sparse matrix", "a column is not below the width {width}");
        fn moved<T: bytemuck::Pod>(
            device: &Device,
            at: Option<MemoryKind>,
            list: Vec<T>,
        ) -> Result<Matrix<T>> {
            at.map_or_else(
                || Matrix::new(device, &list, 1),
                |at| Matrix::stored(device, at, &list, 1),
            )
        }
        let place = place.into();
        Ok(Self {
            offsets: moved(device, place, offsets)?,
            columns: moved(device, place, columns)?,
            values: values.map(|values| moved(device, place, values)).transpose()?,
            width,
        })
    }

    pub(crate) fn rows(&self) -> usize {
        self.offsets.rows() - 1
    }
}

/// A sparse matrix and its transpose, with which gradients are summed in a fixed order.
pub struct Sparse {
    pub(crate) forward: Csr,
    transposed: Option<Csr>,
    degrees: OnceLock<Matrix>,
}

impl Sparse {
    /// Without `transposed`, the matrix is taken to be symmetric.
    pub fn new(forward: Csr, transposed: Option<Csr>) -> Result<Self> {
        let sparse = Self { forward, transposed, degrees: OnceLock::new() };
        let a = &sparse.forward;
        let b = sparse.backward();
        let shape = (a.rows(), a.width);
        let flipped = (b.width, b.rows());
        ensure!(
            shape == flipped,
            "sparse matrix",
            "it is {shape:?}, its transpose says {flipped:?}"
        );
        Ok(sparse)
    }

    /// The number of entries in each row.
    pub(crate) fn degrees(&self, device: &Device) -> Result<&Matrix> {
        if let Some(degrees) = self.degrees.get() {
            return Ok(degrees);
        }
        let matrix = &self.forward;
        let ones = Matrix::ones(device, self.forward.width, 1)?;
        let rows = None;
        let positions = None;
        let mask = None;
        let product =
            SparseProduct { matrix, weighted: false, rows, positions, mask, x: ones.view() };
        let degrees = product.run(device)?;
        Ok(self.degrees.get_or_init(|| degrees))
    }

    pub(crate) fn backward(&self) -> &Csr {
        self.transposed.as_ref().unwrap_or(&self.forward)
    }
}
