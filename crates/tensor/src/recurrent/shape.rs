//! The sizes of recurrent layers, and the tensors that follow from them.

use crate::base::Cell;
use std::ops::Range;

/// The arguments of PyTorch's `RNNBase` that decide its tensors.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Shape {
    pub cell: Cell,
    pub inputs: usize,
    pub hidden: usize,
    /// The width that an LSTM projects h to, or 0.
    pub projection: usize,
    pub layers: usize,
    pub bidirectional: bool,
    pub bias: bool,
}

impl Shape {
    /// One layer in one direction, with biases.
    pub fn new(cell: Cell, inputs: usize, hidden: usize) -> Self {
        Self { cell, inputs, hidden, projection: 0, layers: 1, bidirectional: false, bias: true }
    }

    /// 1 or 2.
    pub fn directions(&self) -> usize {
        1 + usize::from(self.bidirectional)
    }

    /// The number of layers times that of directions.
    pub fn sweeps(&self) -> usize {
        self.layers * self.directions()
    }

    pub(super) fn sweeps_of(&self, layer: usize) -> Range<usize> {
        layer * self.directions()..(layer + 1) * self.directions()
    }

    fn h(&self) -> usize {
        if self.projection > 0 { self.projection } else { self.hidden }
    }

    /// Of h, and of the LSTM's c.
    pub fn state_widths(&self) -> [Option<usize>; 2] {
        [Some(self.h()), (self.cell == Cell::Lstm).then_some(self.hidden)]
    }

    /// The width of a layer's output.
    pub fn outputs(&self) -> usize {
        self.directions() * self.h()
    }

    /// Each tensor's name and shape, in PyTorch's order.
    pub fn tensors(&self) -> Vec<(String, Vec<usize>)> {
        let sums = self.cell.gates() * self.hidden;
        let of_sweep = |number: usize| {
            let layer = number / self.directions();
            let direction = number % self.directions();
            let inputs = if layer == 0 { self.inputs } else { self.outputs() };
            let all = [
                ("weight_ih", vec![sums, inputs], true),
                ("weight_hh", vec![sums, self.h()], true),
                ("bias_ih", vec![sums], self.bias),
                ("bias_hh", vec![sums], self.bias),
                ("weight_hr", vec![self.projection, self.hidden], self.projection > 0),
            ];
            let suffix = ["", "_reverse"][direction];
            let present = all.into_iter().filter(|tensor| tensor.2);
            present.map(move |(name, axes, _)| (format!("{name}_l{layer}{suffix}"), axes))
        };
        (0..self.sweeps()).flat_map(of_sweep).collect()
    }

    /// The most memory that one step of one sequence takes, forwards and backwards.
    pub(crate) fn step_bytes(&self) -> usize {
        let cell = self.cell.gates() * self.hidden + self.cell.kept(self.hidden);
        let sweep = cell + 2 * self.h() + if self.projection > 0 { self.hidden } else { 0 };
        4 * (self.sweeps() * sweep + 2 * self.inputs + 3 * self.outputs() + 4)
    }
}
