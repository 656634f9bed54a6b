//! The gated graph neural network (Li et al. 2016), as PyG's `GatedGraphConv`.
//!
//! ```text
//! layer l: GRU cell(input = A x Wₗ, state = x)
//! ```
//!
//! All layers share the cell. A linear layer comes first and one last, with dropout before each.

use halograph_tensor::{Cell, Sequences, Shape, Take};

use super::stack::{dropped, ends};
use super::{Kind, Spec};
use crate::Result;
use crate::nn::{
    Aggregator, Group, Init, Layout, Linear, Model, Recurrence, Rows, Step, WeightId, in_cell,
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
    cell: Recurrence,
    widths: Vec<usize>,
    input_dropout: f32,
    dropout: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let (count, width) = (spec.num_layers(), spec.hidden_channels());
    let cell = Shape::new(Cell::Gru, width, width);
    Ok(Box::new(Ggnn {
        lins: ends(spec, layout, Group::Nonreg),
        weights: layout.add(
            "conv.weight".into(),
            &[count, width, width],
            Init::fan_in(width),
            Group::Reg,
        ),
        cell: Recurrence::new(layout, cell, |name| format!("conv.rnn.{}", in_cell(name))),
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
        dropped(step, x, self.input_dropout, &self.lins[0])
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let (state, sum) = (step.own(x.clone())?, step.aggregate(x, Aggregator::Sum)?);
        let input = step.linear_from_stack(sum, self.weights, index)?;
        let one_step = Sequences { steps: input.0, lengths: None, first: Some(state.0) };
        step.recur(&self.cell, one_step, Take::Last)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        dropped(step, x, self.dropout, &self.lins[1])
    }
}
