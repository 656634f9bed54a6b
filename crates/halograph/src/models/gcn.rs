//! The graph convolutional network of Kipf and Welling (2017), arranged as in PyGAS.
//!
//! ```text
//! layer:        A x Wᵀ + b
//! hidden step:  ReLU(batch_norm(layer(x)) + x), then dropout
//! ```
//!
//! All layers but the last are hidden steps. With `linear`, all are, between two linear layers.

use halograph_tensor::Var;

use super::Ends;
use crate::Result;
use crate::nn::{BatchNorm, Group, Init, Layout, Linear, Model, Step, WeightId};
use crate::settings::Config;

struct Gcn {
    convs: Vec<Conv>,
    /// The layers before and after the convolutions, with `linear`.
    lins: Option<[Linear; 2]>,
    widths: Vec<usize>,
    dropout: f32,
    drop_input: bool,
}

struct Conv {
    weight: WeightId,
    bias: WeightId,
    hidden: bool,
    norm: Option<BatchNorm>,
    residual: bool,
}

pub(super) fn build(config: &Config, ends: Ends, layout: &mut Layout) -> Box<dyn Model> {
    let &Config { num_layers, hidden_channels, linear, dropout, drop_input, .. } = config;
    let (mut convs, mut widths) = (Vec::new(), Vec::new());
    for i in 0..num_layers {
        let hidden = linear || i + 1 < num_layers;
        let inputs = if linear || i > 0 { hidden_channels } else { ends.features };
        let (outputs, group) =
            if hidden { (hidden_channels, Group::Reg) } else { (ends.classes, Group::Nonreg) };
        let glorot = Init::Uniform((6.0 / (inputs + outputs) as f32).sqrt());
        convs.push(Conv {
            weight: layout.add(format!("convs.{i}.lin.weight"), &[outputs, inputs], glorot, group),
            bias: layout.add(format!("convs.{i}.bias"), &[outputs], Init::Constant(0.0), group),
            hidden,
            norm: (hidden && config.batch_norm)
                .then(|| BatchNorm::new(layout, &format!("bns.{i}"), outputs, group)),
            residual: hidden && config.residual && inputs == outputs,
        });
        widths.push(outputs);
    }
    let lins = linear.then(|| {
        [
            Linear::new(layout, "lins.0", ends.features, hidden_channels, Group::Nonreg),
            Linear::new(layout, "lins.1", hidden_channels, ends.classes, Group::Nonreg),
        ]
    });
    Box::new(Gcn { convs, lins, widths, dropout, drop_input })
}

impl Model for Gcn {
    fn widths(&self) -> &[usize] {
        &self.widths
    }

    fn last_hidden(&self) -> Option<usize> {
        self.convs.iter().rposition(|conv| conv.hidden)
    }

    fn encode(&self, step: &mut Step, x: Var) -> Result<Var> {
        let x = if self.drop_input { step.dropout(x, self.dropout)? } else { x };
        let Some([first, _]) = &self.lins else { return Ok(x) };
        let x = first.forward(step, x)?;
        step.relu(x, None, None)
    }

    fn layer(&self, step: &mut Step, index: usize, x: Var) -> Result<Var> {
        let conv = &self.convs[index];
        let is_input = index == 0 && self.lins.is_none();
        let x = if is_input { x } else { step.dropout(x, self.dropout)? };
        let skip = conv.residual.then(|| step.own(x.clone())).transpose()?;
        let z = step.convolve(x, conv.weight, Some(conv.bias))?;
        if conv.hidden { step.relu(z, conv.norm.as_ref(), skip) } else { Ok(z) }
    }

    fn readout(&self, step: &mut Step, x: Var) -> Result<Var> {
        let Some([_, last]) = &self.lins else { return Ok(x) };
        let x = step.dropout(x, self.dropout)?;
        last.forward(step, x)
    }
}
