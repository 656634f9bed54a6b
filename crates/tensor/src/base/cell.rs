//! The kinds of recurrent cell.

/// One step, from x and the state to the next h. Each gate has a sum W_ih x + b_ih + W_hh h + b_hh
/// of its own. `cell.cu` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// tanh(sum).
    Tanh = 0,
    /// max(0, sum).
    Relu = 1,
    /// With the gates i, f, g and o: c = σ(f) c + σ(i) tanh(g), and h = σ(o) tanh(c).
    Lstm = 2,
    /// With the gates r, z and n: (1 − σ(z)) tanh(n) + σ(z) h, where σ(r) scales the terms of n
    /// that come from W_hh and b_hh.
    Gru = 3,
}

impl Cell {
    pub(crate) fn gates(self) -> usize {
        match self {
            Self::Tanh | Self::Relu => 1,
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }

    /// The values beside its gates that a step keeps for the way back, for `hidden` units.
    pub(crate) fn kept(self, hidden: usize) -> usize {
        match self {
            Self::Tanh | Self::Relu => 0,
            Self::Lstm => hidden,
            Self::Gru => 3 * hidden,
        }
    }
}
