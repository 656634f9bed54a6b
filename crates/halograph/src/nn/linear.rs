//! `torch.nn.Linear`: x Wᵀ + b.

use halograph_tensor::Var;

use super::{Group, Init, Layout, Step, WeightId};
use crate::Result;

pub(crate) struct Linear {
    weight: WeightId,
    bias: WeightId,
}

impl Linear {
    pub fn new(
        layout: &mut Layout,
        name: &str,
        inputs: usize,
        outputs: usize,
        group: Group,
    ) -> Self {
        let init = Init::Uniform((inputs as f32).sqrt().recip());
        Self {
            weight: layout.add(format!("{name}.weight"), &[outputs, inputs], init, group),
            bias: layout.add(format!("{name}.bias"), &[outputs], init, group),
        }
    }

    pub fn forward(&self, step: &mut Step, x: Var) -> Result<Var> {
        step.linear(x, self.weight, Some(self.bias))
    }
}
