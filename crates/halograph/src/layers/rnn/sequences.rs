//! The forms in which a layer takes and gives sequences.

use halograph_tensor::Schedule;

use super::Packed;
use crate::base::{Error, Result, Tensor};

/// The input of a layer, whose output has the same form.
///
/// | Form | Shape |
/// |---|---|
/// | A batch as a [`Tensor`] | [steps, batch, width], or with `batch_first` [batch, steps, width] |
/// | One sequence as a [`Tensor`] | [steps, width] |
/// | [`Packed`] | Sequences of any lengths |
pub trait Sequences: Clone + Form {}

/// Outside this crate it has no name, so there can be no other forms.
pub trait Form {
    /// The tensor whose rows are the steps.
    #[doc(hidden)]
    fn steps(&self) -> &Tensor;
    /// The same sequences with other `steps`.
    #[doc(hidden)]
    fn with_steps(&self, steps: Tensor) -> Self;
    /// Also gives the size of the batch, unless there is none.
    #[doc(hidden)]
    fn schedule(&self, batch_first: bool) -> Result<(Schedule, Option<usize>)>;
    /// Whether the steps of `other` are those of the same sequences, given that their shapes agree.
    #[doc(hidden)]
    fn is_ordered_as(&self, _other: &Self) -> bool {
        true
    }
}

impl Sequences for Tensor {}
impl Sequences for Packed {}

impl Form for Tensor {
    fn steps(&self) -> &Tensor {
        self
    }

    fn with_steps(&self, steps: Tensor) -> Self {
        steps
    }

    fn schedule(&self, batch_first: bool) -> Result<(Schedule, Option<usize>)> {
        let (padded, batch) = match *self.shape() {
            [steps, (1..)] => (Padded { steps, batch: 1, batch_first }, None),
            [_, _, _] => {
                Padded::of(self, batch_first).map(|padded| (padded, Some(padded.batch)))?
            }
            ref shape => {
                return Err(Error::bad_input(format!(
                    "expected an input of 3 axes, or of 2 for one sequence, with a width, but got {shape:?}"
                )));
            }
        };
        let lengths = vec![padded.steps as u32; padded.batch];
        let rows = self.matrix.rows();
        let place = |sequence, step| padded.row(sequence, step);
        Ok((Schedule::new(self.matrix.device(), &lengths, rows, place)?, batch))
    }
}

/// The first two axes of a batch.
#[derive(Clone, Copy)]
pub(super) struct Padded {
    pub steps: usize,
    pub batch: usize,
    pub batch_first: bool,
}

impl Padded {
    pub fn of(tensor: &Tensor, batch_first: bool) -> Result<Self> {
        let shape = tensor.shape();
        let most = u32::MAX as usize;
        let axes = if batch_first { "[batch, steps, width]" } else { "[steps, batch, width]" };
        match (shape, batch_first) {
            (&[batch, steps, (1..)], true) | (&[steps, batch, (1..)], false)
                if steps.max(1).saturating_mul(batch.max(1)) < most =>
            {
                Ok(Self { steps, batch, batch_first })
            }
            _ => Err(Error::bad_input(format!(
                "expected a batch of {axes}, with a width and with fewer than 2³² steps in all, but got {shape:?}"
            ))),
        }
    }

    pub fn row(&self, sequence: usize, step: usize) -> usize {
        if self.batch_first { sequence * self.steps + step } else { step * self.batch + sequence }
    }

    pub fn shape(&self, width: usize) -> Vec<usize> {
        let [first, second] =
            if self.batch_first { [self.batch, self.steps] } else { [self.steps, self.batch] };
        vec![first, second, width]
    }
}
