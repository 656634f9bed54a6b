//! Where some products stand among all those of the rows of two matrices. They are computed a tile
//! at a time and never held, and only what tells the result leaves the device.

use std::ops::Range;

use rayon::prelude::*;

use crate::base::{Result, ensure};
use crate::storage::backend::Backend;
use crate::storage::{Lane, Matrix};

/// The rows and columns of a tile: on the CPU it stays in a core's cache.
const CPU_TILE: [usize; 2] = [126, 512];
const GPU_TILE: [usize; 2] = [1024, 4096];
/// The products in a row that are left on the device together, if the largest is too small.
const GROUP: usize = 32;

/// `sources targetsᵀ + bias`, always in f32: rounded factors would break ties with a bar.
pub struct Products<'a> {
    /// One row for each row of the products.
    pub sources: &'a Matrix,
    /// One row for each of their columns.
    pub targets: &'a Matrix,
    /// One value for each of their columns.
    pub bias: &'a [f32],
    /// For each row, the columns that count as −∞, ascending.
    pub excluded: &'a [Vec<u32>],
}

/// Looks for the largest products of one row.
pub trait Sieve: Send {
    /// No smaller product is of use. It is above −∞.
    fn bar(&self) -> f32;
    /// Takes some products, from this column on.
    fn see(&mut self, first: usize, products: &[f32]);
}

/// Some targets as columns, and their bias. Columns of −∞ fill up the last group.
struct Panel {
    weights: Matrix,
    bias: Matrix,
}

impl Products<'_> {
    /// For each of the `bars` of each row, how many of that row's products are greater.
    pub fn count_above(&self, bars: &[Vec<f32>]) -> Result<Vec<Vec<u32>>> {
        let device = self.sources.device();
        let mut rows = Vec::from_iter(bars.iter().map(|bars| (bars, Vec::new())));
        self.strips(&mut rows, |rows, tiles| {
            let each = rows.iter().zip(0u32..);
            let each = each.flat_map(|(it, row)| it.0.iter().map(move |&bar| (row, bar)));
            let (ids, bars): (Vec<_>, Vec<_>) = each.unzip();
            if ids.is_empty() {
                return Ok(());
            }
            let (ids, bars) = (Matrix::new(device, &ids, 1)?, Matrix::new(device, &bars, 1)?);
            let mut counts = Matrix::<u32>::scratch(device, ids.rows(), 1)?;
            counts.clear()?;
            for tile in tiles {
                let (_, mut tile) = tile?;
                let (tile, counts) = (tile.view_mut(), counts.view_mut());
                device.backend.count_above(tile, ids.view(), bars.view(), counts)?;
            }
            let mut counts = counts.to_vec()?.into_iter();
            rows.iter_mut().for_each(|(bars, out)| out.extend(counts.by_ref().take(bars.len())));
            Ok(())
        })?;
        Ok(rows.into_iter().map(|row| row.1).collect())
    }

    /// Shows the sieve of each row all products that reach its bar and are among the row's `count`
    /// largest or tie with those, and some others.
    pub fn sift(&self, count: usize, sieves: &mut [impl Sieve]) -> Result<()> {
        ensure!(count > 0, "products", "expected a count of at least 1");
        let device = self.sources.device();
        self.strips(sieves, |sieves, tiles| {
            for tile in tiles {
                let (first, tile) = tile?;
                let in_row = tile.cols() / GROUP;
                let groups = tile.reshaped(GROUP)?;
                let mut peaks = Matrix::scratch(device, groups.rows(), 1)?;
                device.backend.peaks(groups.view(), peaks.view_mut())?;
                let chosen = promising(&peaks.to_vec()?, count, sieves);
                if chosen.is_empty() {
                    continue;
                }
                let values = groups.gathered(&chosen)?.to_vec()?;
                for (&group, values) in chosen.iter().zip(values.chunks(GROUP)) {
                    let (row, group) = (group as usize / in_row, group as usize % in_row);
                    let first = first + group * GROUP;
                    sieves[row].see(first, &values[..GROUP.min(self.bias.len() - first)]);
                }
            }
            Ok(())
        })
    }

    /// Gives `visit` the `states` of some rows at a time, and their tiles, each with its first column.
    fn strips<S: Send>(
        &self,
        states: &mut [S],
        visit: impl Fn(&mut [S], &mut dyn Iterator<Item = Result<(usize, Matrix)>>) -> Result<()> + Sync,
    ) -> Result<()> {
        let Self { sources, targets, bias, excluded } = *self;
        let given = [states.len(), excluded.len(), targets.cols(), bias.len()];
        let needed = [sources.rows(), sources.rows(), sources.cols(), targets.rows()];
        ensure!(given == needed, "products", "expected the sizes {needed:?}, got {given:?}");
        let is_valid = |columns: &Vec<u32>| {
            columns.is_sorted_by(|a, b| a < b)
                && columns.last().is_none_or(|&last| (last as usize) < bias.len())
        };
        ensure!(excluded.iter().all(is_valid), "products", "expected ascending columns");
        let on_gpu = sources.device().gpu().is_some();
        let [rows, cols] = if on_gpu { GPU_TILE } else { CPU_TILE };
        let panels = (0..bias.len()).step_by(cols).map(|first| self.panel(first, cols));
        let panels = panels.collect::<Result<Vec<_>>>()?;
        let exact = sources.device().in_f32().backend;

        let strip = |(number, states): (usize, &mut [S])| {
            let rows = number * rows..number * rows + states.len();
            let mut cells = vec![Vec::new(); panels.len()];
            for (row, columns) in excluded[rows.clone()].iter().enumerate() {
                for &column in columns {
                    let (panel, column) = (column as usize / cols, column as usize % cols);
                    cells[panel].push((row * panels[panel].bias.cols() + column) as u32);
                }
            }
            let tile = |(number, (panel, cells)): (usize, (&Panel, Vec<u32>))| {
                Ok((number * cols, self.tile(&*exact, rows.clone(), panel, &cells)?))
            };
            visit(states, &mut panels.iter().zip(cells).enumerate().map(tile))
        };
        match on_gpu {
            true => states.chunks_mut(rows).enumerate().try_for_each(strip),
            false => states.par_chunks_mut(rows).enumerate().try_for_each(strip),
        }
    }

    fn panel(&self, first: usize, most: usize) -> Result<Panel> {
        let device = self.sources.device();
        let end = self.bias.len().min(first + most);
        let mut bias = self.bias[first..end].to_vec();
        bias.resize(bias.len().next_multiple_of(GROUP), f32::NEG_INFINITY);
        let mut rows = Matrix::scratch(device, bias.len(), self.targets.cols())?;
        let targets = self.targets.view().slice(first..end);
        device.backend.gather(Lane::Compute, targets, None, None, rows.view_mut())?;
        Ok(Panel { weights: rows.transposed()?, bias: Matrix::new(device, &bias, bias.len())? })
    }

    /// `excluded` are places among all of its values.
    fn tile(
        &self,
        exact: &dyn Backend,
        rows: Range<usize>,
        panel: &Panel,
        excluded: &[u32],
    ) -> Result<Matrix> {
        let device = self.sources.device();
        let mut tile = Matrix::scratch(device, rows.len(), panel.bias.cols())?;
        let (sources, bias) = (self.sources.view().slice(rows), Some(panel.bias.view()));
        exact.multiply(sources, panel.weights.view(), false, bias, false, tile.view_mut())?;
        if !excluded.is_empty() {
            let lowest = Matrix::new(device, &vec![f32::NEG_INFINITY; excluded.len()], 1)?;
            let (cells, values) =
                (Matrix::new(device, excluded, 1)?, tile.view_mut().in_rows_of(1));
            device.backend.scatter_add(Lane::Compute, lowest.view(), cells.view(), values)?;
        }
        Ok(tile)
    }
}

/// The groups that can hold one of the `count` largest products of their row, given their `peaks`.
fn promising(peaks: &[f32], count: usize, sieves: &[impl Sieve]) -> Vec<u32> {
    let in_row = peaks.len() / sieves.len();
    let mut chosen = Vec::new();
    for (row, (peaks, sieve)) in peaks.chunks(in_row).zip(sieves).enumerate() {
        let mut bar = sieve.bar();
        let reaching = peaks.iter().filter(|&&peak| peak >= bar).count();
        if reaching == 0 {
            continue;
        }
        if reaching > count {
            bar = *peaks.to_vec().select_nth_unstable_by(count - 1, |a, b| b.total_cmp(a)).1;
        }
        let groups = (0..in_row).filter(|&group| peaks[group] >= bar);
        chosen.extend(groups.map(|group| (row * in_row + group) as u32));
    }
    chosen
}
