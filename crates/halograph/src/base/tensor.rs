use std::fmt;
use std::sync::Arc;

use halograph_tensor::Matrix;

use crate::base::{Device, Error, Result};

/// `f32` values on a [`Device`], in row-major order. It never changes, and clones share it.
///
/// ```
/// use halograph::{Device, Tensor};
///
/// let rows = Tensor::new(&Device::cpu(), &[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// assert_eq!(rows.shape(), [2, 3]);
/// assert_eq!(rows.to_vec()?[3], 4.0);
/// # Ok::<(), halograph::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    /// Its columns are the last axis.
    pub(crate) matrix: Arc<Matrix>,
    shape: Vec<usize>,
}

impl Tensor {
    /// Copies `values` to `device`. There must be as many as `shape` holds.
    pub fn new(device: &Device, shape: &[usize], values: &[f32]) -> Result<Self> {
        if shape.iter().try_fold(1, |size, &axis| axis.checked_mul(size)) != Some(values.len()) {
            let count = values.len();
            return Err(Error::bad_input(format!(
                "{count} values do not have the shape {shape:?}"
            )));
        }
        let cols = shape.last().map_or(1, |&cols| cols.max(1));
        Ok(Self { matrix: Matrix::new(&device.0, values, cols)?.into(), shape: shape.to_vec() })
    }

    pub(crate) fn from_matrix(matrix: Arc<Matrix>) -> Self {
        Self { shape: vec![matrix.rows(), matrix.cols()], matrix }
    }

    /// All values of `matrix`, in a `shape` that has a last axis.
    pub(crate) fn shaped(matrix: Matrix, shape: Vec<usize>) -> Result<Self> {
        Ok(Self { matrix: matrix.reshaped(shape[shape.len() - 1])?.into(), shape })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Where the values are.
    pub fn device(&self) -> Device {
        Device(self.matrix.device().clone())
    }

    /// Copies the values to the host.
    pub fn to_vec(&self) -> Result<Vec<f32>> {
        Ok(self.matrix.to_vec()?)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tensor({:?} on {})", self.shape, self.device())
    }
}

/// A tensor on the host, under its name in PyG.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NamedTensor {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}
