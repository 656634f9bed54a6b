//! GCNII (Chen et al. 2020), as PyG's `GCN2Conv`.
//!
//! ```text
//! x₀ = ReLU(linear(dropout(x)))        β = ln(θ / l + 1), for layer l from 1
//! layer: (1 − α) A x ((1 − β) I + β W₁)  +  α x₀ ((1 − β) I + β W₂)
//! ```
//!
//! With `shared_weights`, W₂ is W₁. Every layer is a hidden step, and a linear layer reads out.

use super::hidden::HiddenStep;
use super::stack::{dropout_linear, outer_linears};
use super::{Kind, Spec};
use crate::base::Result;
use crate::layers::{Aggregator, Group, Layout, Linear, Model, Rows, Step, WeightId};

pub(super) const KIND: Kind = Kind {
    name: "gcn2",
    keys: &[
        "num_layers",
        "hidden_channels",
        "dropout",
        "drop_input",
        "batch_norm",
        "residual",
        "alpha",
        "theta",
        "shared_weights",
    ],
    defaults: &[("num_layers", "8")],
    weighted: true,
    build,
};

struct Gcn2 {
    lins: [Linear; 2],
    layers: Vec<(WeightId, Option<WeightId>, HiddenStep)>,
    width: usize,
    alpha: f32,
    theta: f32,
    input_dropout: f32,
    dropout: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let settings = spec.settings;
    let width = spec.hidden_channels();
    let lins = outer_linears(spec, layout, Group::Nonreg);
    let layers = (0..spec.num_layers()).map(|i| {
        let mut weight = |n| layout.glorot(format!("convs.{i}.weight{n}"), &[width; 2], Group::Reg);
        (
            weight(1),
            (!settings.shared_weights).then(|| weight(2)),
            HiddenStep::new(spec, layout, i, width),
        )
    });
    let layers = layers.collect();
    let input_dropout = spec.input_dropout();
    let alpha = settings.alpha;
    let theta = settings.theta;
    let dropout = settings.dropout;
    Ok(Box::new(Gcn2 { lins, layers, width, alpha, theta, input_dropout, dropout }))
}

impl Model for Gcn2 {
    fn widths(&self) -> Vec<usize> {
        vec![self.width; self.layers.len()]
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let x = dropout_linear(step, x, self.input_dropout, &self.lins[0])?;
        let start = step.relu(x)?;
        step.keep(&start);
        Ok(start)
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let (first, second, hidden) = &self.layers[index];
        let alpha = self.alpha;
        let beta = (self.theta / (index + 1) as f32).ln_1p();
        let x = step.dropout(x, self.dropout)?;
        hidden.around(step, x, |step, x| {
            let start = step.kept(0)?;
            let Some(second) = second else {
                let mixed = step.teleport(x, alpha, start)?;
                return step.identity_mapping(mixed, *first, beta);
            };
            let neighbours = step.aggregate(x, Aggregator::Sum)?;
            let neighbours = step.identity_mapping(neighbours, *first, beta)?;
            let start = step.identity_mapping(start, *second, beta)?;
            step.add(1.0 - alpha, neighbours, alpha, start)
        })
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        dropout_linear(step, x, self.dropout, &self.lins[1])
    }
}
