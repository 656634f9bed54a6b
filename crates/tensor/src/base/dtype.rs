//! How a table stores its values.

/// The type of a table's values. Rows are packed into 32-bit words, so that all types move alike.
/// `cuda/dtype.cu` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    /// As they are.
    F32 = 0,
    /// The upper half of each, rounded to the nearest, and to even on a tie.
    Bf16 = 1,
    /// A scale, the row's largest magnitude over 127, and each value as the nearest multiple of it.
    Int8 = 2,
}

impl Dtype {
    /// The words in a row of `cols` values.
    pub fn words(self, cols: usize) -> usize {
        match self {
            Self::F32 => cols,
            Self::Bf16 => cols.div_ceil(2),
            Self::Int8 => 1 + cols.div_ceil(4),
        }
    }
}
