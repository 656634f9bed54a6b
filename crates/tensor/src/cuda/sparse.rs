use super::Cuda;
use super::launch::{Arg, Grid, args};
use crate::backend::{Attention, SparseKernels, SparseProduct};
use crate::matrix::{View, ViewMut};
use crate::{Matrix, Result};

/// The threads across a row. Strips of columns run one after another, and the rows of a narrow
/// strip stay in the L2 cache.
const LANES: usize = 16;

fn grid(out: &ViewMut) -> Grid {
    Grid::strips(out.rows(), out.cols(), LANES, usize::MAX)
}

impl From<SparseProduct<'_>> for Arg {
    fn from(
        SparseProduct { matrix, weighted, rows, positions, mask, x, .. }: SparseProduct,
    ) -> Self {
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

impl From<Attention<'_>> for Arg {
    fn from(attention: Attention) -> Self {
        let Attention { sources, targets, peaks, sums, transposed, sloped, dropout } = attention;
        Self::join(args![
            sources,
            Self::pointer(Some(targets)),
            Self::pointer(Some(peaks)),
            Self::pointer(sums),
            transposed,
            sloped,
            Self::dropout(dropout.map(|(mask, _)| (mask.dropout, mask.original))),
            Self::pointer(dropout.map(|(mask, _)| mask.nodes)),
            Self::pointer(dropout.map(|(_, sources)| sources)),
        ])
    }
}

impl SparseKernels for Cuda {
    fn sparse_multiply(&self, product: SparseProduct, out: ViewMut) -> Result<()> {
        self.launch("sparse_multiply", grid(&out), args![product, product.bias, &out])
    }

    fn attend(&self, product: SparseProduct, attention: Attention, out: ViewMut) -> Result<()> {
        self.launch("attend", grid(&out), args![product, attention, &out])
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
