use super::Cuda;
use super::launch::{Grid, args};
use crate::Result;
use crate::backend::{AdamKernels, AdamStep};
use crate::matrix::{View, ViewMut};

impl AdamKernels for Cuda {
    fn adam(&self, step: AdamStep, grad: View, [m, v]: [ViewMut; 2], w: ViewMut) -> Result<()> {
        let AdamStep { rate, correction, decay, squared_norm, max_norm } = step;
        let args = args![rate, correction, decay, squared_norm, max_norm, grad, &m, &v, &w];
        self.launch("adam", Grid::flat(grad.len()), args)
    }
}
