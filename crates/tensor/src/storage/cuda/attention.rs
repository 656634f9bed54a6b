//! Each of attention's sums is one launch, which computes α again.

use super::Cuda;
use super::launch::{Arg, args};
use super::sparse::grid;
use crate::base::Result;
use crate::storage::backend::{Attended, Attention, AttentionKernels, DenseKernels, SparseProduct};
use crate::storage::{View, ViewMut};

/// The weights of one sum.
#[derive(Clone, Copy)]
struct Weights<'a> {
    attention: Attention<'a>,
    peaks: View<'a>,
    sums: Option<View<'a>>,
    /// Whether the output has a row for each source.
    transposed: bool,
    sloped: bool,
}

impl Weights<'_> {
    fn sloped(self) -> Self {
        Self { sloped: true, ..self }
    }

    fn undropped(self) -> Self {
        Self { attention: Attention { dropout: None, ..self.attention }, ..self }
    }
}

impl From<Weights<'_>> for Arg {
    fn from(Weights { attention, peaks, sums, transposed, sloped }: Weights) -> Self {
        let Attention { sources, targets, dropout } = attention;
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

impl Cuda {
    /// If it `counts`, it sums the weights alone.
    fn weigh(
        &self,
        product: SparseProduct,
        weights: Weights,
        counts: bool,
        out: &ViewMut,
    ) -> Result<()> {
        self.launch("attend", grid(out), args![product, weights, counts, out])
    }
}

impl AttentionKernels for Cuda {
    fn attend(&self, product: SparseProduct, attention: Attention, out: Attended) -> Result<()> {
        let Attended { plain, sloped, totals: [peaks, sums, slopes] } = out;
        let scores = SparseProduct { x: attention.sources.head(product.x.rows), ..product };
        self.launch("extremes", grid(&peaks), args![scores, 1.0, &peaks, None::<View<u32>>])?;
        let peaks = peaks.view();
        let weights = Weights { attention, peaks, sums: None, transposed: false, sloped: false };
        self.weigh(scores, weights.undropped(), true, &sums)?;
        let weights = Weights { sums: Some(sums.view()), ..weights };
        self.weigh(product, weights, false, &plain)?;
        let Some(sloped) = sloped else { return Ok(()) };
        self.weigh(product, weights.sloped(), false, &sloped)?;
        self.weigh(scores, weights.sloped().undropped(), true, &slopes)
    }

    fn attend_backward(
        &self,
        product: SparseProduct,
        attention: Attention,
        [peaks, sums, dots]: [View; 3],
        x: View,
        [dx, ahead, behind]: [ViewMut; 3],
    ) -> Result<()> {
        let weights =
            Weights { attention, peaks, sums: Some(sums), transposed: true, sloped: false };
        self.weigh(product, weights.sloped(), false, &dx)?;
        self.head_dots(dx.view(), x, ahead)?;
        self.weigh(
            SparseProduct { x: dots, ..product },
            weights.sloped().undropped(),
            false,
            &behind,
        )?;
        self.weigh(product, weights, false, &dx)
    }
}
