use super::{Group, Init, Layout, Rows, Step, WeightId};
use crate::base::Result;

/// `torch.nn.Linear`: x Wᵀ + b, starting uniform within ±1/√inputs.
#[non_exhaustive]
pub struct Linear {
    /// W, of [outputs, inputs].
    pub weight: WeightId,
    /// b.
    pub bias: WeightId,
}

impl Linear {
    /// Adds the tensors `NAME.weight`, of [outputs, inputs], and `NAME.bias` to `layout`.
    pub fn new(
        layout: &mut Layout,
        name: &str,
        inputs: usize,
        outputs: usize,
        group: Group,
    ) -> Self {
        let init = Init::fan_in(inputs);
        Self {
            weight: layout.add(format!("{name}.weight"), &[outputs, inputs], init, group),
            bias: layout.add(format!("{name}.bias"), &[outputs], init, group),
        }
    }

    /// Applies it to each row.
    pub fn forward(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        step.linear(x, self.weight, Some(self.bias))
    }
}
