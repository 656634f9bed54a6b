use super::Cuda;
use super::launch::{Grid, args};
use crate::base::Result;
use crate::storage::backend::{AdamKernels, AdamStep};
use crate::storage::{View, ViewMut};

impl AdamKernels for Cuda {
    fn adam(&self, step: AdamStep, grad: View, [m, v]: [ViewMut; 2], w: ViewMut) -> Result<()> {
        let AdamStep { rate, correction, decay, squared_norm, max_norm } = step;
        let args = args![rate, correction, decay, squared_norm, max_norm, grad, &m, &v, &w];
        self.launch("adam", Grid::flat(grad.len()), args)
    }
}
