//! The graph isomorphism network (Xu et al. 2019), as in PyGAS's example.
//!
//! ```text
//! layer: x + MLP((1 + ε) x + sum(x))        MLP = linear, batch norm, ReLU, linear, ReLU
//! ```
//!
//! A linear layer and ReLU come first, and a linear layer last. `lipschitz` weighs a penalty that
//! keeps histories close to fresh values: how far noise on an MLP's input moves its output, summed
//! over all layers but the first and the last, over `num_layers` − 1.

use super::stack::{dropout_linear, outer_linears};
use super::{Kind, Spec};
use crate::base::Result;
use crate::layers::{
    Aggregator, BatchNorm, Group, Init, Layout, Linear, Model, Rows, Step, WeightId,
};

pub(super) const KIND: Kind = Kind {
    name: "gin",
    keys: &["num_layers", "hidden_channels", "dropout", "drop_input", "lipschitz"],
    defaults: &[("loop", "false"), ("norm", "false"), ("dropout", "0")],
    weighted: false,
    build,
};

/// The standard deviation of the penalty's noise.
const NOISE: f32 = 0.1;

struct Gin {
    lins: [Linear; 2],
    layers: Vec<Layer>,
    width: usize,
    input_dropout: f32,
    dropout: f32,
}

struct Layer {
    epsilon: WeightId,
    first: Linear,
    norm: BatchNorm,
    second: Linear,
    penalty: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let count = spec.num_layers();
    let width = spec.hidden_channels();
    let group = Group::Reg;
    let lins = outer_linears(spec, layout, Group::Nonreg);
    let layers = (0..count).map(|i| Layer {
        epsilon: layout.add(format!("convs.{i}.eps"), &[1], Init::Constant(0.0), group),
        first: Linear::new(layout, &format!("mlps.{i}.0"), width, width, group),
        // PyGAS keeps no running moments here, which makes its inference depend on the partition.
        norm: BatchNorm::new(layout, &format!("mlps.{i}.1"), width, group).measurable(layout),
        second: Linear::new(layout, &format!("mlps.{i}.3"), width, width, group),
        penalty: if i > 0 && i + 1 < count {
            spec.settings.lipschitz / (count - 1) as f32
        } else {
            0.0
        },
    });
    let layers = layers.collect();
    let input_dropout = spec.input_dropout();
    let dropout = spec.dropout();
    Ok(Box::new(Gin { lins, layers, width, input_dropout, dropout }))
}

impl Layer {
    fn mlp(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let x = self.first.forward(step, x)?;
        let x = self.norm.relu(step, x)?;
        let x = self.second.forward(step, x)?;
        step.relu(x)
    }
}

impl Model for Gin {
    fn widths(&self) -> Vec<usize> {
        vec![self.width; self.layers.len()]
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        dropout_linear(step, x, self.input_dropout, &self.lins[0]).and_then(|x| step.relu(x))
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let layer = &self.layers[index];
        let x = step.dropout(x, self.dropout)?;
        let own = step.own(x.clone())?;
        let sum = step.aggregate(x, Aggregator::Sum)?;
        let root = step.scale_by_one_plus(own.clone(), layer.epsilon)?;
        let h = step.add(1.0, sum, 1.0, root)?;
        let h =
            step.with_lipschitz_penalty(h, layer.penalty, NOISE, |step, h| layer.mlp(step, h))?;
        step.add(1.0, h, 1.0, own)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        dropout_linear(step, x, self.dropout, &self.lins[1])
    }
}
