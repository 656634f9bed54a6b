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
use crate::base::{NamedTensor, Result};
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
        ("normalize_features", "rank"),
        ("edge_features", "true"),
    ],
    weighted: false,
    build: |spec, layout| build(spec, layout, &spec.settings.aggregators),
};

/// The same model without edges: it lacks the last key and the last default.
pub(super) const MLP: Kind = Kind {
    name: "mlp",
    keys: KIND.keys.split_last().unwrap().1,
    defaults: KIND.defaults.split_last().unwrap().1,
    weighted: false,
    build: |spec, layout| build(spec, layout, &[]),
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

fn build(spec: &Spec, layout: &mut Layout, aggregators: &[Aggregator]) -> Result<Box<dyn Model>> {
    Ok(Box::new(Tabular {
        lins: outer_linears(spec, layout, Group::Nonreg),
        layers: (0..spec.num_layers()).map(|i| Layer::new(spec, layout, aggregators, i)).collect(),
        width: spec.hidden_channels(),
        input_dropout: spec.input_dropout(),
        dropout: spec.dropout(),
    }))
}

/// The `tensors` of a model that computes the same from so many `more` features.
pub(crate) fn ignoring_features(tensors: &[NamedTensor], more: usize) -> Vec<NamedTensor> {
    let mut tensors = tensors.to_vec();
    for NamedTensor { shape, values, .. } in
        tensors.iter_mut().filter(|it| it.name == "lins.0.weight")
    {
        *values =
            values.chunks(shape[1]).flat_map(|row| [row, &vec![0.0; more]].concat()).collect();
        shape[1] += more;
    }
    tensors
}

impl Layer {
    fn new(spec: &Spec, layout: &mut Layout, aggregators: &[Aggregator], i: usize) -> Self {
        let width = spec.hidden_channels();
        let root = Linear::new(layout, &format!("convs.{i}.root"), width, width, Group::Reg);
        let mut neighbours = Vec::new();
        for (k, &aggregator) in aggregators.iter().enumerate() {
            let name = format!("convs.{i}.neighbours.{k}.weight");
            let weight = layout.add(name, &[width, width], Init::fan_in(width), Group::Reg);
            neighbours.push((aggregator, weight));
        }
        let norm = || BatchNorm::new(layout, &format!("bns.{i}"), width, Group::Reg);
        Self { root, neighbours, norm: spec.settings.batch_norm.then(norm) }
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
        let update = step.norm_relu(sum, norm.as_ref(), None)?;
        let update = step.dropout(update, self.dropout)?;
        step.add(1.0, own, 1.0, update)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        self.lins[1].forward(step, x)
    }
}
