//! Activations. Batch norm and a skip connection share one pass over the rows with ReLU.

use std::sync::Arc;

use crate::base::{Result, ensure};
use crate::storage::Matrix;
use crate::storage::backend::{Affine, Map};
use crate::tape::{Activation, Data, Norm, Over, Tape, Var};

impl Tape {
    /// `x` where it is positive, and `exp(x) − 1` elsewhere.
    pub fn elu(&mut self, x: Var) -> Result<Var> {
        let nodes = x.nodes.clone();
        let slot = x.slot;
        let rows = x.needed();
        let mut out = x.into_matrix()?;
        nodes.device().backend.map(Map::Elu, 0.0, None, out.view_mut())?;

        let out = Arc::new(out);
        Ok(self.record(out.clone(), &nodes, rows, move |mut grad, gradients| {
            let output = Some(out.view().head(rows));
            out.device().backend.map(Map::EluBackward, 0.0, output, grad.view_mut())?;
            gradients.add(slot, grad)
        }))
    }

    /// `max(0, norm(z) + skip)`.
    pub fn relu(&mut self, z: Var, norm: Option<Norm>, skip: Option<Var>) -> Result<Var> {
        if let Some(skip) = &skip {
            let fits = skip.shape() == z.shape() && Arc::ptr_eq(&skip.nodes, &z.nodes);
            ensure!(fits, "relu", "cannot add {:?} to {:?}", skip.shape(), z.shape());
        }
        match norm {
            Some(norm) => self.normed_relu(z, norm, skip),
            None => self.plain_relu(z, skip),
        }
    }

    fn plain_relu(&mut self, z: Var, skip: Option<Var>) -> Result<Var> {
        let nodes = z.nodes.clone();
        let slots = [z.slot, skip.as_ref().and_then(|skip| skip.slot)];
        let needed = z.needed().max(skip.as_ref().map_or(0, Var::needed));
        let device = nodes.device();
        let mut out = z.into_matrix()?;
        let skip = skip.map(|skip| skip.matrix()).transpose()?;
        let skip = skip.as_ref().map(|skip| skip.view().head(out.rows()));
        device.backend.relu(None, None, skip, out.view_mut())?;

        let needed = if self.is_recording() { needed } else { 0 };
        let mut signs = Matrix::scratch(device, needed, out.cols().div_ceil(32))?;
        if needed > 0 {
            device.backend.signs(out.view().head(needed), signs.view_mut())?;
        }
        Ok(self.record(out, &nodes, needed, move |mut grad, gradients| {
            signs.device().backend.gate(signs.view(), grad.view_mut())?;
            gradients.add_scaled(slots[1], grad.device(), (1.0, None), grad.view())?;
            gradients.add(slots[0], grad)
        }))
    }

    fn normed_relu(&mut self, z: Var, norm: Norm, skip: Option<Var>) -> Result<Var> {
        let (rows, cols) = z.shape();
        let own = z.nodes.own();
        let Affine { mean, variance, weight, bias } = norm.affine();
        let fits = [mean, variance, weight, bias].iter().all(|v| (v.rows, v.cols) == (1, cols));
        ensure!(fits, "batch norm", "it takes {} columns, but got {cols}", weight.cols);
        let slots = [z.slot, skip.as_ref().and_then(|skip| skip.slot)];
        let skip = skip.map(|skip| skip.matrix()).transpose()?;
        let activation = Arc::new(Activation { z: z.matrix()?, norm, skip });

        let data = Data::Activated(activation.clone());
        let slot = self.slot_with_dropout(rows, move |mut grad, owed, gradients| {
            let Activation { z, norm, skip } = &*activation;
            let device = z.device();
            let z = z.view().head(rows);
            let skip = skip.as_ref().map(|skip| skip.view().head(rows));
            let row = || Matrix::scratch(device, 1, cols);
            let mut db = row()?;
            let mut dw = row()?;
            let mask = owed.as_ref().map(|owed| owed.mask(rows));
            let sums = [db.view_mut(), dw.view_mut()];
            device.backend.relu_backward(z, norm.affine(), skip, mask, grad.view_mut(), sums)?;
            gradients.add_scaled(slots[1], device, (1.0, None), grad.view())?;
            let here = [db.view(), dw.view()];
            // A halo row is in the moments as some batch's own row, and takes its share there.
            let (sums, counted, share) = match &norm.over {
                Over::Nothing => (here, 0, 0.0),
                Over::TheseRows => (here, rows, 1.0 / rows as f32),
                Over::Graph { nodes, sums: Some(sums), .. } => {
                    (sums.each_ref().map(|sum| sum.view()), own.min(rows), 1.0 / *nodes as f32)
                }
                &Over::Graph { index, .. } => {
                    gradients.add_parameter(index, db)?;
                    return gradients.add_parameter(index + 1, dw);
                }
            };
            for (rows, share) in [(0..counted, share), (counted..rows, 0.0)] {
                if !rows.is_empty() {
                    let z = z.slice(rows.clone());
                    let grad = grad.view_mut().slice(rows);
                    device.backend.norm_backward(z, norm.affine(), sums, share, grad)?;
                }
            }
            gradients.add_parameter(norm.bias.index, db)?;
            gradients.add_parameter(norm.weight.index, dw)?;
            gradients.add(slots[0], grad)
        });
        Ok(Var { data, slot, ..z })
    }
}
