//! All that one epoch hands to the next. Histories are no part of it, since the inference that ends
//! an epoch makes them from the weights alone.

use std::io::{self, Read, Write};

use halograph_graph::Progress;
use halograph_tensor::{Matrix, Place};

use super::Engine;
use super::tables::bands;
use crate::checkpoint::sealed::{Field, ensure};
use crate::settings::Mode;

impl Engine {
    /// Writes each weight with Adam's steps and moments for it, and then the pending gradients.
    pub fn save_state(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, weight) in self.weights.matrices().enumerate() {
            let state = self.adam.state(index);
            state.map(|(steps, _)| *steps).put(out)?;
            for matrix in [weight].into_iter().chain(state.iter().flat_map(|state| &state.1)) {
                matrix.to_vec().map_err(io::Error::other)?.put(out)?;
            }
        }
        self.save_pending(out)
    }

    /// Reads that into a run that has just started. Inference must follow, to fill the histories.
    pub fn load_state(&mut self, input: &mut dyn Read) -> io::Result<()> {
        let _step = Progress::step("reading the run", 0);
        for (index, weight) in self.weights.matrices_mut().enumerate() {
            let steps = Option::<i32>::get(input)?;
            let (rows, cols) = (weight.rows(), weight.cols());
            let mut matrix = || {
                let values = Vec::<f32>::get(input)?;
                ensure(values.len() == rows * cols)?;
                Matrix::stored(&self.device, Place::Device, &values, cols).map_err(io::Error::other)
            };
            *weight = matrix()?;
            if let Some(steps) = steps {
                self.adam.restore(index, steps, [matrix()?, matrix()?]);
            }
        }
        self.load_pending(input)
    }

    /// Writes the gradients that `deferred` has yet to deliver, as little-endian f32.
    pub(super) fn save_pending(&self, to: &mut dyn Write) -> io::Result<()> {
        for table in self.tables.gradients.values().filter(|_| self.config.mode == Mode::Deferred) {
            for band in bands(table.shape().0, table.shape().1) {
                let values = table
                    .read(&Vec::from_iter(band.map(|id| id as u32)))
                    .map_err(io::Error::other)?;
                to.write_all(
                    Vec::from_iter(values.into_iter().map(f32::to_le_bytes)).as_flattened(),
                )?;
            }
        }
        Ok(())
    }

    /// Reads what [`Self::save_pending`] wrote, and keeps this rank's rows.
    fn load_pending(&mut self, from: &mut dyn Read) -> io::Result<()> {
        let own = self.homes.own();
        for table in
            self.tables.gradients.values_mut().filter(|_| self.config.mode == Mode::Deferred)
        {
            let (nodes, width) = table.shape();
            for band in bands(nodes, width) {
                let mut words = vec![[0; 4]; band.len() * width];
                from.read_exact(words.as_flattened_mut())?;
                let values = Vec::from_iter(words.into_iter().map(f32::from_le_bytes));
                let [start, end] =
                    [own.start, own.end].map(|id| (id as usize).clamp(band.start, band.end));
                let kept = &values[(start - band.start) * width..(end - band.start) * width];
                table.write(start, kept).map_err(io::Error::other)?;
            }
        }
        Ok(())
    }
}
