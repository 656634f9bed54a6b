//! Recurrent layers inside a graph model. Those that stand alone are in `rnn/`.

use halograph_tensor::{Cell, Shape};

use super::{Group, Init, Layout, WeightId};

/// A recurrent layer or cell among a model's tensors, for [`Step::recurrent_steps`](super::Step::recurrent_steps)
/// and [`Step::recurrent_cell`](super::Step::recurrent_cell).
pub struct RecurrentLayer {
    pub(crate) shape: Shape,
    pub(super) weights: Vec<WeightId>,
}

impl RecurrentLayer {
    /// `torch.nn.LSTM` of one layer in both directions, with tensors such as `NAME.weight_ih_l0`.
    pub fn bidirectional_lstm(
        layout: &mut Layout,
        name: &str,
        inputs: usize,
        hidden: usize,
    ) -> Self {
        let shape = Shape { bidirectional: true, ..Shape::new(Cell::Lstm, inputs, hidden) };
        Self::new(layout, shape, |tensor| format!("{name}.{tensor}"))
    }

    /// `torch.nn.GRUCell`, with tensors such as `NAME.weight_ih`.
    pub fn gru_cell(layout: &mut Layout, name: &str, inputs: usize, hidden: usize) -> Self {
        let shape = Shape::new(Cell::Gru, inputs, hidden);
        Self::new(layout, shape, |tensor| format!("{name}.{}", in_cell(tensor)))
    }

    /// The width of its output for one step.
    pub fn outputs(&self) -> usize {
        self.shape.outputs()
    }

    /// Adds PyTorch's tensors to `layout`, each under what `name` makes of its own.
    pub(crate) fn new(layout: &mut Layout, shape: Shape, name: impl Fn(&str) -> String) -> Self {
        let init = Init::fan_in(shape.hidden);
        let add =
            |(own, axes): (String, Vec<usize>)| layout.add(name(&own), &axes, init, Group::Reg);
        Self { shape, weights: shape.tensors().into_iter().map(add).collect() }
    }
}

/// A cell's tensors are those of a first layer, without its number.
pub(crate) fn in_cell(name: &str) -> &str {
    name.trim_end_matches("_l0")
}
