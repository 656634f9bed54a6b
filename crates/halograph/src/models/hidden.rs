//! What follows a hidden layer in most models: ReLU(batch_norm(layer(x)) + x).

use super::Spec;
use crate::base::Result;
use crate::layers::{BatchNorm, Group, Layout, Rows, Step};

pub(super) struct HiddenStep {
    norm: Option<BatchNorm>,
    residual: bool,
}

impl HiddenStep {
    /// For layer `index`, from `inputs` columns to `hidden_channels`.
    pub fn new(spec: &Spec, layout: &mut Layout, index: usize, inputs: usize) -> Self {
        let name = format!("bns.{index}");
        let width = spec.hidden_channels();
        Self {
            norm: spec
                .settings
                .batch_norm
                .then(|| BatchNorm::new(layout, &name, width, Group::Reg)),
            residual: spec.settings.residual && inputs == width,
        }
    }

    pub fn around(
        &self,
        step: &mut Step,
        x: Rows,
        layer: impl FnOnce(&mut Step, Rows) -> Result<Rows>,
    ) -> Result<Rows> {
        let skip = self.residual.then(|| step.own(x.clone())).transpose()?;
        let z = layer(step, x)?;
        step.norm_relu(z, self.norm.as_ref(), skip)
    }
}
