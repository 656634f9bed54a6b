use super::Cuda;
use super::launch::{Arg, Grid, args};
use crate::base::Result;
use crate::storage::backend::{Affine, Mask, NormKernels, RowKernels};
use crate::storage::{View, ViewMut};

fn affine(norm: Option<Affine>) -> Arg {
    Arg::of(&norm.map_or([0; 4], |Affine { mean, variance, weight, bias }| {
        [mean, variance, weight, bias].map(|view| view.gpu_address())
    }))
}

impl NormKernels for Cuda {
    fn moments(&self, z: View, mean: ViewMut, variance: ViewMut) -> Result<()> {
        self.reduce("distances", z, args![z], &[&mean, &variance])?;
        self.launch("moments", Grid::flat(z.cols), args![z, &mean, &variance])
    }

    fn relu(
        &self,
        z: Option<View>,
        norm: Option<Affine>,
        skip: Option<View>,
        out: ViewMut,
    ) -> Result<()> {
        let z = z.unwrap_or(out.view());
        self.launch("relu", Grid::over(z), args![z, affine(norm), skip, &out])
    }

    fn signs(&self, x: View, out: ViewMut<u32>) -> Result<()> {
        self.launch("signs", Grid::flat(out.view().len()), args![x, &out])
    }

    fn gate(&self, signs: View<u32>, grad: ViewMut) -> Result<()> {
        self.launch("gate", Grid::over(grad.view()), args![signs, &grad])
    }

    fn relu_backward(
        &self,
        z: View,
        norm: Affine,
        skip: Option<View>,
        mask: Option<Mask>,
        mut grad: ViewMut,
        [db, dw]: [ViewMut; 2],
    ) -> Result<()> {
        mask.map_or(Ok(()), |mask| self.drop_out(mask, grad.reborrow()))?;
        self.reduce("relu_backward", z, args![z, affine(Some(norm)), skip, &grad], &[&db, &dw])
    }

    fn norm_backward(
        &self,
        z: View,
        norm: Affine,
        [db, dw]: [View; 2],
        share: f32,
        grad: ViewMut,
    ) -> Result<()> {
        let args = args![z, affine(Some(norm)), db, dw, share, &grad];
        self.launch("norm_backward", Grid::over(z), args)
    }
}
