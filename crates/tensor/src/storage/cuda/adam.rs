use super::Cuda;
use super::launch::{Grid, args};
use crate::base::Result;
use crate::storage::backend::{AdamKernels, AdamStep};
use crate::storage::{View, ViewMut};

impl AdamKernels for Cuda {
    fn adam(&self, step: AdamStep, grad: View, [m, v]: [ViewMut; 2], w: ViewMut) -> Result<()> {
        let AdamStep { betas: [b1, b2], rate, correction, decay, scale, squared_norm, max_norm } =
            step;
        let args = args![
            b1[0],
            b1[1],
            b2[0],
            b2[1],
            rate,
            correction,
            decay,
            scale,
            squared_norm,
            max_norm,
            grad,
            &m,
            &v,
            &w
        ];
        self.launch("adam", Grid::flat(grad.len()), args)
    }
}
