//! The gated graph neural network (Li et al. 2016), as PyG's `GatedGraphConv`.
//!
//! ```text
//! layer l: GRU cell(input = A x Wₗ, state = x)
//! ```
//!
//! All layers share the cell. A linear layer comes first and one last, with dropout before each.

use super::stack::{dropout_linear, outer_linears};
use super::{Kind, Spec};
use crate::base::Result;
use crate::layers::{
    Aggregator, Group, Init, Layout, Linear, Model, RecurrentLayer, Rows, Step, WeightId,
};

pub(super) const KIND: Kind = Kind {
    name: "ggnn",
    keys: &["num_layers", "hidden_channels", "dropout", "drop_input"],
    defaults: &[("loop", "false"), ("norm", "false")],
    weighted: true,
    build,
};

struct Ggnn {
    lins: [Linear; 2],
    weights: WeightId,
    cell: RecurrentLayer,
    widths: Vec<usize>,
    input_dropout: f32,
    dropout: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let count = spec.num_layers();
    let width = spec.hidden_channels();
    Ok(Box::new(Ggnn {
        lins: outer_linears(spec, layout, Group::Nonreg),
        weights: layout.add(
            "conv.weight".into(),
            &[count, width, width],
            Init::fan_in(width),
            Group::Reg,
        ),
        cell: RecurrentLayer::gru_cell(layout, "conv.rnn", width, width),
        widths: vec![width; count],
        input_dropout: spec.input_dropout(),
        dropout: spec.dropout(),
    }))
}

impl Model for Ggnn {
    fn widths(&self) -> Vec<usize> {
        self.widths.clone()
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        dropout_linear(step, x, self.input_dropout, &self.lins[0])
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let state = step.own(x.clone())?;
        let sum = step.aggregate(x, Aggregator::Sum)?;
        let input = step.linear_from_stack(sum, self.weights, index)?;
        step.recurrent_cell(&self.cell, input, state)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        dropout_linear(step, x, self.dropout, &self.lins[1])
    }
}
