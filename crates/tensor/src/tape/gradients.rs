//! The sums that a backward pass collects. Terms are added where the sum lies, if there is one.

use std::sync::Arc;

use crate::base::Result;
use crate::storage::backend::Mask;
use crate::storage::{Device, Matrix, NodeList, View, ViewMut, accumulate};
use crate::tape::{Noise, Slot};

/// Dropout that a gradient has yet to go through, since the op before may apply it in passing.
pub(crate) struct Owed(pub Noise, pub Arc<NodeList>);

impl Owed {
    pub fn mask(&self, rows: usize) -> Mask<'_> {
        self.0.on_rows(&self.1, 0..rows)
    }

    pub fn apply(self, grad: &mut Matrix) -> Result<()> {
        self.1.device().backend.drop_out(self.mask(grad.rows()), grad.view_mut())
    }
}

pub(crate) struct Gradients {
    /// For each entry of the tape.
    values: Vec<(Option<Matrix>, Option<Owed>)>,
    pub parameters: Vec<Option<Matrix>>,
}

impl Gradients {
    pub fn new(entries: usize) -> Self {
        Self { values: (0..entries).map(|_| (None, None)).collect(), parameters: Vec::new() }
    }

    pub fn take(&mut self, index: usize) -> (Option<Matrix>, Option<Owed>) {
        std::mem::take(&mut self.values[index])
    }

    /// The sum so far, with nothing owed.
    fn sum(&mut self, slot: Slot) -> Result<&mut Option<Matrix>> {
        let (sum, owed) = &mut self.values[slot.index];
        owed.take().zip(sum.as_mut()).map_or(Ok(()), |(owed, sum)| owed.apply(sum))?;
        Ok(sum)
    }

    pub fn add(&mut self, slot: Option<Slot>, mut grad: Matrix) -> Result<()> {
        let Some(slot) = slot else { return Ok(()) };
        grad.truncate(slot.rows);
        accumulate(self.sum(slot)?, grad)
    }

    /// Adds `grad` after dropout.
    pub fn add_dropped(&mut self, slot: Option<Slot>, mut grad: Matrix, owed: Owed) -> Result<()> {
        let Some(index) = slot.map(|slot| slot.index) else { return Ok(()) };
        if self.values[index].0.is_some() {
            return owed.apply(&mut grad).and_then(|()| self.add(slot, grad));
        }
        self.add(slot, grad)?;
        self.values[index].1 = Some(owed);
        Ok(())
    }

    /// Adds a term of `cols` columns. `write` gets its place, and whether to add to what that holds.
    pub fn add_with(
        &mut self,
        slot: Option<Slot>,
        (device, cols): (&Device, usize),
        write: impl FnOnce(ViewMut, bool) -> Result<()>,
    ) -> Result<()> {
        let Some(slot) = slot else { return Ok(()) };
        match self.sum(slot)? {
            Some(sum) if sum.rows() >= slot.rows => write(sum.view_mut().slice(0..slot.rows), true),
            sum => {
                let mut term = Matrix::scratch(device, slot.rows, cols)?;
                write(term.view_mut(), false)?;
                accumulate(sum, term)
            }
        }
    }

    /// Adds `a · factors · x`, as in `PointKernels::mix`.
    pub fn add_scaled(
        &mut self,
        slot: Option<Slot>,
        device: &Device,
        (a, factors): (f32, Option<View>),
        x: View,
    ) -> Result<()> {
        self.add_with(slot, (device, x.cols), |sum, adds| {
            device.backend.mix(a, factors, x, f32::from(adds), sum)
        })
    }

    /// Adds `a · grad`.
    pub fn add_times(&mut self, slot: Option<Slot>, a: f32, grad: Matrix) -> Result<()> {
        match slot {
            Some(at) if a != 1.0 && self.values[at.index].0.is_some() => {
                self.add_scaled(slot, grad.device(), (a, None), grad.view())
            }
            Some(_) => self.add(slot, grad.times(a)?),
            None => Ok(()),
        }
    }

    pub fn add_parameter(&mut self, index: usize, grad: Matrix) -> Result<()> {
        if self.parameters.len() <= index {
            self.parameters.resize_with(index + 1, || None);
        }
        accumulate(&mut self.parameters[index], grad)
    }

    /// The gradient of a bias that was added to each row.
    pub fn add_bias(&mut self, bias: Option<usize>, grad: &Matrix) -> Result<()> {
        bias.map_or(Ok(()), |index| self.add_parameter(index, grad.column_sums()?))
    }
}
