use super::Cuda;
use super::launch::{Arg, Grid, args};
use crate::base::Result;
use crate::storage::backend::{Scaling, SparseKernels, SparseProduct};
use crate::storage::{Matrix, View, ViewMut};

/// The threads across a row. Strips of columns run one after another, and the rows of a narrow
/// strip stay in the L2 cache.
const LANES: usize = 16;

pub(super) fn grid(out: &ViewMut) -> Grid {
    Grid::strips(out.rows(), out.cols(), LANES, usize::MAX)
}

impl From<SparseProduct<'_>> for Arg {
    fn from(SparseProduct { matrix, weighted, rows, positions, mask, x }: SparseProduct) -> Self {
        Self::join(args![
            Self::pointer(Some(matrix.offsets.view())),
            Self::pointer(Some(matrix.columns.view())),
            Self::pointer(matrix.values.as_ref().filter(|_| weighted).map(Matrix::view)),
            Self::pointer(rows),
            Self::pointer(positions),
            Self::dropout(mask.map(|mask| (mask.dropout, mask.original))),
            mask.is_some_and(|mask| mask.transposed),
            mask.is_some_and(|mask| mask.edges),
            x,
        ])
    }
}

impl SparseKernels for Cuda {
    fn sparse_multiply(
        &self,
        product: SparseProduct,
        scaling: Scaling,
        out: ViewMut,
    ) -> Result<()> {
        let Scaling { start, gain, of_rows, of_terms } = scaling;
        let (factor, start) = start.unzip();
        let args = args![product, factor.unwrap_or(0.0), start, gain, of_rows, of_terms, &out];
        self.launch("sparse_multiply", grid(&out), args)
    }

    fn extremes(
        &self,
        product: SparseProduct,
        sign: f32,
        out: ViewMut,
        winners: ViewMut<u32>,
    ) -> Result<()> {
        self.launch("extremes", grid(&out), args![product, sign, &out, &winners])
    }

    fn extremes_backward(
        &self,
        product: SparseProduct,
        winners: View<u32>,
        out: ViewMut,
    ) -> Result<()> {
        self.launch("extremes_backward", grid(&out), args![product, winners, &out])
    }
}
