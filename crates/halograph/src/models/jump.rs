//! Jumping knowledge (Xu et al. 2018): a readout from the output of every layer.
//!
//! ```text
//! cat:  linear(dropout(x₁ ‖ … ‖ xₗ))        max:  linear(dropout(max(x₁, …, xₗ)))
//! lstm: linear(dropout(Σ αᵢ xᵢ)), with α = softmax(att(bidirectional LSTM(x₁, …, xₗ)))
//! ```

use halograph_tensor::{Cell, Sequences, Shape, Take};

use super::Spec;
use crate::Result;
use crate::nn::{Group, Layout, Linear, Recurrence, Rows, Step};

/// A value of the setting `jk`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Cat,
    Max,
    Lstm,
}

/// Reads out from the carry, to which every layer has added its output.
pub(super) struct Readout {
    combine: Combine,
    linear: Linear,
    dropout: f32,
}

enum Combine {
    Cat,
    Max,
    Lstm { lstm: Recurrence, att: Linear },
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
                let one_way = Shape::new(Cell::Lstm, width, (count * width / 2).max(1));
                let shape = Shape { bidirectional: true, ..one_way };
                Combine::Lstm {
                    lstm: Recurrence::new(layout, shape, |name| format!("jk.lstm.{name}")),
                    att: Linear::new(layout, "jk.att", shape.outputs(), 1, Group::Reg),
                }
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
                let layers = Sequences { steps: step.concat(&all)?.0, lengths: None, first: None };
                let keys = step.recur(lstm, layers, Take::Steps)?;
                step.blend(&all, keys, att)?
            }
        };
        let x = step.dropout(x, self.dropout)?;
        self.linear.forward(step, x)
    }
}
