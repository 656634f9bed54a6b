//! A model for tables, which keeps a node's own row apart from its neighbours': GraphSAGE with
//! skips, after Platonov et al. 2023.
//!
//! ```text
//! layer: x + dropout(ReLU(batch norm(root(x) + Σₖ aggregateₖ(x) Wₖᵀ)))
//! ```
//!
//! k runs over the aggregators. ReLU(linear) comes before the layers, and a linear layer after them.

use super::stack::{dropout_linear, outer_linears};
use super::{Kind, Spec};
use crate::base::Result;
use crate::layers::{
    Added, Aggregator, BatchNorm, Group, Init, Layout, Linear, Model, Rows, Step, WeightId,
};

pub(super) const KIND: Kind = Kind {
    name: "tabular",
    keys: &["num_layers", "hidden_channels", "dropout", "drop_input", "batch_norm", "aggregators"],
    defaults: &[
        ("loop", "false"),
        ("norm", "false"),
        ("dropout", "0.2"),
        ("drop_input", "false"),
        ("batch_norm", "true"),
        ("reg_weight_decay", "0"),
    ],
    weighted: false,
    build,
};

struct Tabular {
    lins: [Linear; 2],
    layers: Vec<Layer>,
    width: usize,
    input_dropout: f32,
    dropout: f32,
}

struct Layer {
    root: Linear,
    neighbours: Vec<(Aggregator, WeightId)>,
    norm: Option<BatchNorm>,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    Ok(Box::new(Tabular {
        lins: outer_linears(spec, layout, Group::Nonreg),
        layers: (0..spec.num_layers()).map(|i| Layer::new(spec, layout, i)).collect(),
        width: spec.hidden_channels(),
        input_dropout: spec.input_dropout(),
        dropout: spec.dropout(),
    }))
}

impl Layer {
    fn new(spec: &Spec, layout: &mut Layout, i: usize) -> Self {
        let width = spec.hidden_channels();
        let root = Linear::new(layout, &format!("convs.{i}.root"), width, width, Group::Reg);
        let mut neighbours = Vec::new();
        for (k, &aggregator) in spec.settings.aggregators.iter().enumerate() {
            let name = format!("convs.{i}.neighbours.{k}.weight");
            let weight = layout.add(name, &[width, width], Init::fan_in(width), Group::Reg);
            neighbours.push((aggregator, weight));
        }
        let norm = || BatchNorm::new(layout, &format!("bns.{i}"), width, Group::Reg);
        let norm = spec.settings.batch_norm.then(norm);
        Self { root, neighbours, norm }
    }
}

impl Model for Tabular {
    fn widths(&self) -> Vec<usize> {
        vec![self.width; self.layers.len()]
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let x = dropout_linear(step, x, self.input_dropout, &self.lins[0])?;
        step.relu(x)
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let Layer { root, neighbours, norm } = &self.layers[index];
        let x = step.gathered(x)?;
        let own = step.own(x.clone())?;
        let mut sum = root.forward(step, own.clone())?;
        for &(aggregator, weight) in neighbours {
            sum = match aggregator {
                Aggregator::Sum | Aggregator::Mean => {
                    step.convolve(x.clone(), weight, aggregator, Added::Rows(sum))?
                }
                // `convolve` would apply W first, which does not commute with these.
                Aggregator::Min | Aggregator::Max => {
                    let extremes = step.aggregate(x.clone(), aggregator)?;
                    let term = step.linear(extremes, weight, None)?;
                    step.add(1.0, sum, 1.0, term)?
                }
            };
        }
        let update = match norm {
            Some(norm) => norm.relu(step, sum)?,
            None => step.relu(sum)?,
        };
        let update = step.dropout(update, self.dropout)?;
        step.add(1.0, own, 1.0, update)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        self.lins[1].forward(step, x)
    }
}
