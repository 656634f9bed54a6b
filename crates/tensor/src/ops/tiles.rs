//! All products of the rows of two matrices, a tile at a time, so that they are never held.

use rayon::prelude::*;

use crate::base::{Result, ensure};
use crate::storage::Matrix;

/// The rows and columns of a tile: on the CPU it stays in a core's cache.
const CPU_TILE: [usize; 2] = [126, 512];
const GPU_TILE: [usize; 2] = [1024, 4096];

impl Matrix {
    /// Shows `visit` each row of `self targetsᵀ + bias` in pieces, from the left. A piece comes with the
    /// one of the `states` that belongs to its row, and with its first column.
    pub fn scan_products<S: Send>(
        &self,
        targets: &Matrix,
        bias: &[f32],
        states: &mut [S],
        visit: impl Fn(&mut S, usize, &mut [f32]) + Sync,
    ) -> Result<()> {
        let given = [states.len(), targets.cols(), bias.len()];
        let needed = [self.rows(), self.cols(), targets.rows()];
        ensure!(given == needed, "products", "expected the sizes {needed:?}, got {given:?}");
        let device = self.device();
        let on_gpu = device.gpu().is_some();
        let [rows, cols] = if on_gpu { GPU_TILE } else { CPU_TILE };

        let mut panels = Vec::new();
        for (first, bias) in (0..).step_by(cols).zip(bias.chunks(cols)) {
            let panel =
                Matrix::transpose_of(device, targets.view().slice(first..first + bias.len()))?;
            panels.push((first, panel, Matrix::new(device, bias, bias.len())?));
        }
        let strip = |(number, states): (usize, &mut [S])| {
            let sources = self.view().slice(number * rows..number * rows + states.len());
            for (first, panel, bias) in &panels {
                let mut tile = Matrix::scratch(device, states.len(), panel.cols())?;
                let bias = Some(bias.view());
                device.backend.multiply(
                    sources,
                    panel.view(),
                    false,
                    bias,
                    false,
                    tile.view_mut(),
                )?;
                let mut fetched = on_gpu.then(|| tile.to_vec()).transpose()?;
                let values = fetched.as_deref_mut().unwrap_or_else(|| tile.view_mut().host());
                for (state, piece) in states.iter_mut().zip(values.chunks_mut(panel.cols())) {
                    visit(state, *first, piece);
                }
            }
            Ok(())
        };
        match on_gpu {
            true => states.chunks_mut(rows).enumerate().try_for_each(strip),
            false => states.par_chunks_mut(rows).enumerate().try_for_each(strip),
        }
    }
}
