//! Batch norm's operands, and an activation that is computed only where its rows are needed.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Result, ensure};
use crate::storage::backend::Affine;
use crate::storage::{Matrix, ViewMut};
use crate::tape::{Parameter, Var};

/// The mean and the biased variance of each column.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Moments {
    pub mean: Arc<Matrix>,
    pub variance: Arc<Matrix>,
}

impl Var {
    /// The moments of these rows.
    pub fn moments(&self) -> Result<Moments> {
        ensure!(self.rows > 0, "batch norm", "it needs at least one row");
        let row = || Matrix::scratch(self.device(), 1, self.cols);
        let z = self.matrix()?;
        let mut mean = row()?;
        let mut variance = row()?;
        let z = z.view().head(self.rows);
        self.device().backend.moments(z, mean.view_mut(), variance.view_mut())?;
        Ok(Moments { mean: mean.into(), variance: variance.into() })
    }
}

/// One application of batch norm: `weight · (z − mean) / √(variance + 1e-5) + bias`.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Norm {
    pub weight: Parameter,
    pub bias: Parameter,
    pub moments: Moments,
    pub over: Over,
}

/// The rows that a norm's moments are those of, and that gradients flow to through them.
#[derive(Clone)]
pub enum Over {
    /// None: the moments are constants.
    Nothing,
    /// The rows at hand.
    TheseRows,
    /// The own rows of all batches. Going back takes two sums over all of those batches.
    Graph {
        /// The number of those rows.
        nodes: usize,
        /// The sums. Until they are known, the gradient ends here, and this batch's shares of them
        /// are listed with the parameters' gradients.
        sums: Option<[Arc<Matrix>; 2]>,
        /// The first of the two places in that list.
        index: usize,
    },
}

impl Norm {
    pub(crate) fn affine(&self) -> Affine<'_> {
        Affine {
            mean: self.moments.mean.view(),
            variance: self.moments.variance.view(),
            weight: self.weight.value.view(),
            bias: self.bias.value.view(),
        }
    }
}

/// `max(0, norm(z) + skip)`. Going back takes all of these, so the result need not be kept.
pub(crate) struct Activation {
    pub z: Arc<Matrix>,
    pub norm: Norm,
    pub skip: Option<Arc<Matrix>>,
}

impl Activation {
    pub fn write(&self, rows: Range<usize>, out: ViewMut) -> Result<()> {
        let skip = self.skip.as_ref().map(|skip| skip.view().slice(rows.clone()));
        let z = Some(self.z.view().slice(rows));
        self.z.device().backend.relu(z, Some(self.norm.affine()), skip, out)
    }
}
