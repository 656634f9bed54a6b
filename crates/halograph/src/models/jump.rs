//! Jumping knowledge (Xu et al. 2018): a readout from the output of every layer.
//!
//! ```text
//! cat:  linear(dropout(x₁ ‖ … ‖ xₗ))        max:  linear(dropout(max(x₁, …, xₗ)))
//! ```

use super::Spec;
use crate::Result;
use crate::nn::{Group, Layout, Linear, Rows, Step};

/// A value of the setting `jk`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Cat,
    Max,
}

/// Reads out from the carry, to which every layer has added its output.
pub(super) struct Readout {
    jump: Jump,
    linear: Linear,
    dropout: f32,
}

impl Readout {
    /// From `count` embeddings of `width` columns. `name` is that of the linear layer.
    pub fn new(
        spec: &Spec,
        layout: &mut Layout,
        name: &str,
        jump: Jump,
        [count, width]: [usize; 2],
        group: Group,
    ) -> Self {
        let inputs = if jump == Jump::Cat { count * width } else { width };
        let linear = Linear::new(layout, name, inputs, spec.outputs(), group);
        Self { jump, linear, dropout: spec.dropout() }
    }

    pub fn forward(&self, step: &mut Step) -> Result<Rows> {
        let all = step.all_kept()?;
        let x = match self.jump {
            Jump::Cat => step.concat(&all)?,
            // max(a, b) = a + ReLU(b − a)
            Jump::Max => all[1..].iter().try_fold(all[0].clone(), |a, b| {
                let lead = step.add(1.0, b.clone(), -1.0, a.clone())?;
                let lead = step.relu(lead)?;
                step.add(1.0, lead, 1.0, a)
            })?,
        };
        let x = step.dropout(x, self.dropout)?;
        self.linear.forward(step, x)
    }
}
