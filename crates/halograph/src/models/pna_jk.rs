//! PyGAS's PNA with jumping knowledge.
//!
//! ```text
//! x₀ = ReLU(batch_norm(linear(dropout(x))))        readout: linear(dropout(x₀ ‖ x₁ ‖ … ‖ xₗ))
//! ```
//!
//! Every layer is a hidden step of `pna`. There is no dropout before the first.

use super::hidden::HiddenStep;
use super::jump::Readout;
use super::pna::{self, PnaConv};
use super::stack::{Conv, dropout_linear};
use super::{Kind, Spec};
use crate::base::Result;
use crate::config::Jump;
use crate::layers::{BatchNorm, Group, Layout, Linear, Model, Rows, Step};

pub(super) const KIND: Kind = Kind {
    name: "pna_jk",
    keys: &[
        "num_layers",
        "hidden_channels",
        "dropout",
        "drop_input",
        "batch_norm",
        "residual",
        "aggregators",
        "scalers",
    ],
    build,
    ..pna::KIND
};

struct PnaJk {
    first: Linear,
    norm: Option<BatchNorm>,
    layers: Vec<(PnaConv, HiddenStep)>,
    jump: Readout,
    width: usize,
    input_dropout: f32,
    dropout: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let count = spec.num_layers();
    let width = spec.hidden_channels();
    let group = Group::Nonreg;
    let layer = |i| {
        let conv = PnaConv::new(spec, layout, &format!("convs.{i}"), [width; 2], Group::Reg);
        (conv, HiddenStep::new(spec, layout, i, width))
    };
    Ok(Box::new(PnaJk {
        layers: (0..count).map(layer).collect(),
        first: Linear::new(layout, "lins.0.0", spec.features(), width, group),
        norm: spec.settings.batch_norm.then(|| BatchNorm::new(layout, "lins.0.1", width, group)),
        jump: Readout::new(spec, layout, "lins.1", Jump::Cat, [count + 1, width], group),
        width,
        input_dropout: spec.input_dropout(),
        dropout: spec.dropout(),
    }))
}

impl Model for PnaJk {
    fn widths(&self) -> Vec<usize> {
        vec![self.width; self.layers.len()]
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let z = dropout_linear(step, x, self.input_dropout, &self.first)?;
        let start = step.norm_relu(z, self.norm.as_ref(), None)?;
        step.keep(&start);
        Ok(start)
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let (conv, hidden) = &self.layers[index];
        let x = if index == 0 { x } else { step.dropout(x, self.dropout)? };
        let x = hidden.around(step, x, |step, x| conv.forward(step, x))?;
        step.keep(&x);
        Ok(x)
    }

    fn readout(&self, step: &mut Step, _: Rows) -> Result<Rows> {
        self.jump.forward(step)
    }
}
