use super::Cuda;
use super::launch::{Arg, Grid, args};
use crate::backend::{SparseKernels, SparseProduct};
use crate::matrix::ViewMut;
use crate::{Matrix, Result};

/// The threads across a row. Strips of columns run one after another, and the rows of a narrow
/// strip stay in the L2 cache.
const LANES: usize = 16;

impl SparseKernels for Cuda {
    fn sparse_multiply(&self, product: SparseProduct, out: ViewMut) -> Result<()> {
        let SparseProduct { matrix, rows, positions, mask, x, bias } = product;
        let args = args![
            matrix.offsets.view(),
            matrix.columns.view(),
            matrix.values.as_ref().map(Matrix::view),
            rows,
            positions,
            Arg::dropout(mask.map(|mask| (mask.dropout, mask.original))),
            u32::from(mask.is_some_and(|mask| mask.transposed)),
            x,
            bias,
            &out,
        ];
        self.launch("sparse_multiply", Grid::strips(out.rows(), x.cols, LANES, usize::MAX), args)
    }
}
