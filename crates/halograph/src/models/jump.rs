//! Jumping knowledge (Xu et al. 2018): a readout from the output of every layer.
//!
//! ```text
//! cat:  linear(dropout(x₁ ‖ … ‖ xₗ))        max:  linear(dropout(max(x₁, …, xₗ)))
//! lstm: linear(dropout(Σ αᵢ xᵢ)), with α = softmax(att(bidirectional LSTM(x₁, …, xₗ)))
//! ```

use super::Spec;
use crate::base::Result;
use crate::config::Jump;
use crate::layers::{Group, Layout, Linear, RecurrentLayer, Rows, Step};

/// Reads out from the carry, to which every layer has added its output.
pub(super) struct Readout {
    combine: Combine,
    linear: Linear,
    dropout: f32,
}

enum Combine {
    Cat,
    Max,
    Lstm { lstm: RecurrentLayer, att: Linear },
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
        let combine = match jump {
            Jump::Cat => Combine::Cat,
            Jump::Max => Combine::Max,
            Jump::Lstm => {
                let hidden = (count * width / 2).max(1);
                let lstm = RecurrentLayer::bidirectional_lstm(layout, "jk.lstm", width, hidden);
                let att = Linear::new(layout, "jk.att", lstm.outputs(), 1, Group::Reg);
                Combine::Lstm { lstm, att }
            }
        };
        let linear = Linear::new(layout, name, inputs, spec.outputs(), group);
        Self { combine, linear, dropout: spec.dropout() }
    }

    pub fn forward(&self, step: &mut Step) -> Result<Rows> {
        let all = step.all_kept()?;
        let x = match &self.combine {
            Combine::Cat => step.concat(&all)?,
            // max(a, b) = a + ReLU(b − a)
            Combine::Max => all[1..].iter().try_fold(all[0].clone(), |a, b| {
                let lead = step.add(1.0, b.clone(), -1.0, a.clone())?;
                let lead = step.relu(lead)?;
                step.add(1.0, lead, 1.0, a)
            })?,
            Combine::Lstm { lstm, att } => {
                let layers = step.concat(&all)?;
                let keys = step.recurrent_steps(lstm, layers)?;
                step.attention_pool(&all, keys, att)?
            }
        };
        let x = step.dropout(x, self.dropout)?;
        self.linear.forward(step, x)
    }
}
