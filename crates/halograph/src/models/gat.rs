//! The graph attention network (Veličković et al. 2018), as PyG's `GATConv`.
//!
//! ```text
//! h = x Wᵀ        α[i, j] = softmax over j of leaky_relu(a_src · h[j] + a_dst · h[i], 0.2)
//! head[i] = Σⱼ dropout(α[i, j]) h[j]
//! ```
//!
//! A hidden layer joins its heads, adds b and applies ELU. The last averages its heads and adds b.
//! Dropout comes before each layer. With `jk`, every layer is a hidden one.

use super::{Kind, Spec, jump};
use crate::base::Result;
use crate::layers::{Group, Init, Layout, Model, Rows, Step, WeightId};

pub(super) const KIND: Kind = Kind {
    name: "gat",
    keys: &[
        "num_layers",
        "hidden_channels",
        "dropout",
        "drop_input",
        "hidden_heads",
        "out_heads",
        "jk",
    ],
    defaults: &[("norm", "false"), ("hidden_channels", "16")],
    weighted: false,
    build,
};

struct Gat {
    convs: Vec<GatConv>,
    jump: Option<jump::Readout>,
    input_dropout: f32,
    dropout: f32,
}

struct GatConv {
    weight: WeightId,
    attention: [WeightId; 2],
    bias: WeightId,
    heads: usize,
    hidden: bool,
    outputs: usize,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let settings = spec.settings;
    let count = spec.num_layers();
    let group = Group::Reg;
    let mut convs = Vec::new();
    let mut inputs = spec.features();
    for i in 0..count {
        let hidden = settings.jk.is_some() || i + 1 < count;
        let name = |part| format!("convs.{i}.{part}");
        let (heads, channels) = match hidden {
            true => (settings.hidden_heads, settings.hidden_channels),
            false => (settings.out_heads, spec.outputs()),
        };
        let outputs = if hidden { heads * channels } else { channels };
        convs.push(GatConv {
            weight: layout.glorot(name("lin.weight"), &[heads * channels, inputs], group),
            attention: ["att_src", "att_dst"]
                .map(|part| layout.glorot(name(part), &[1, heads, channels], group)),
            bias: layout.add(name("bias"), &[outputs], Init::Constant(0.0), group),
            heads,
            hidden,
            outputs,
        });
        inputs = outputs;
    }
    let jump =
        settings.jk.map(|jk| jump::Readout::new(spec, layout, "lin", jk, [count, inputs], group));
    Ok(Box::new(Gat { convs, jump, input_dropout: spec.input_dropout(), dropout: spec.dropout() }))
}

impl Model for Gat {
    fn widths(&self) -> Vec<usize> {
        self.convs.iter().map(|conv| conv.outputs).collect()
    }

    fn last_hidden(&self) -> Option<usize> {
        self.convs.iter().rposition(|conv| conv.hidden)
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let conv = &self.convs[index];
        let x = step.dropout(x, if index == 0 { self.input_dropout } else { self.dropout })?;
        let h = step.linear(x, conv.weight, None)?;
        let heads = step.attention(h, conv.attention, conv.heads, self.dropout)?;
        if !conv.hidden {
            return step.mean_of_heads(heads, conv.heads, conv.bias);
        }
        let joined = step.mean_of_heads(heads, 1, conv.bias)?;
        let x = step.elu(joined)?;
        if self.jump.is_some() {
            step.keep(&x);
        }
        Ok(x)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        self.jump.as_ref().map_or(Ok(x), |jump| jump.forward(step))
    }
}
