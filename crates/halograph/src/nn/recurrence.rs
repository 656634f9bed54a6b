//! Recurrent layers inside a graph model. Those that stand alone are in `rnn/`.

use halograph_tensor::Shape;

use super::{Group, Init, Layout, WeightId};

pub(crate) struct Recurrence {
    pub shape: Shape,
    pub weights: Vec<WeightId>,
}

impl Recurrence {
    /// Adds PyTorch's tensors to `layout`, each under what `name` makes of its own.
    pub fn new(layout: &mut Layout, shape: Shape, name: impl Fn(&str) -> String) -> Self {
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
