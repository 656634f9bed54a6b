//! A model for several types of node: R-GCN (Schlichtkrull et al. 2018) with weights by type too, as PyG's
//! `HeteroConv` of `SAGEConv`s.
//!
//! ```text
//! layer, for a node of type t: x + dropout(ReLU(x Wₜᵀ + Σᵣ meanᵣ(x) Wᵣᵀ + bₜ))
//! ```
//!
//! r runs over the relations into t. ReLU(linear) comes before the layers. Each type has features of its
//! own, so that is an encoder for each. A small network follows the layers.
//!
//! A layer has no weights for the types that are too far away for it to reach a prediction. There is no
//! batch norm, whose moments would mix the types, and the future with the past.

use super::stack::{dropout_linear, outer_linears};
use super::{Kind, Spec};
use crate::base::Result;
use crate::layers::{Group, Layout, Linear, Model, Rows, Step};

pub(super) const KIND: Kind = Kind {
    name: "relational",
    keys: &["num_layers", "hidden_channels", "dropout", "drop_input"],
    defaults: &[
        ("loop", "false"),
        ("norm", "false"),
        ("dropout", "0.2"),
        ("drop_input", "false"),
        ("lr", "0.005"),
    ],
    weighted: false,
    build,
};

struct Relational {
    lins: [Linear; 2],
    /// For each layer and type: Wₜ and each Wᵣ side by side, and bₜ.
    layers: Vec<Vec<Linear>>,
    head: Linear,
    width: usize,
    input_dropout: f32,
    dropout: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let width = spec.hidden_channels();
    let lins = outer_linears(spec, layout, Group::Reg);
    let mut layers = Vec::new();
    for i in 0..spec.num_layers() {
        let types = spec.relations(spec.num_layers() - 1 - i).into_iter().enumerate();
        let linear = |(t, relations)| {
            Linear::new(
                layout,
                &format!("convs.{i}.{t}"),
                (1 + relations) * width,
                width,
                Group::Reg,
            )
        };
        layers.push(types.map(linear).collect());
    }
    let head = Linear::new(layout, "head", width, width, Group::Reg);
    Ok(Box::new(Relational {
        lins,
        layers,
        head,
        width,
        input_dropout: spec.input_dropout(),
        dropout: spec.dropout(),
    }))
}

impl Model for Relational {
    fn widths(&self) -> Vec<usize> {
        vec![self.width; self.layers.len()]
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let x = dropout_linear(step, x, self.input_dropout, &self.lins[0])?;
        step.relu(x)
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let x = step.gathered(x)?;
        let own = step.own(x.clone())?;
        let sum = step.convolve_by_relation(x, &self.layers[index])?;
        let update = step.relu(sum)?;
        let update = step.dropout(update, self.dropout)?;
        step.add(1.0, own, 1.0, update)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let x = self.head.forward(step, x)?;
        let x = step.relu(x)?;
        dropout_linear(step, x, self.dropout, &self.lins[1])
    }
}
