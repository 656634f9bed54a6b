use super::Cuda;
use super::launch::{Grid, THREADS, args};
use crate::base::Result;
use crate::storage::backend::RankKernels;
use crate::storage::{View, ViewMut};

/// Of a block. A warp then reads 32 bytes in a run for each.
const BARS: usize = 4;

impl RankKernels for Cuda {
    fn peaks(&self, x: View, out: ViewMut) -> Result<()> {
        self.launch("peaks", Grid::flat(x.rows), args![x, &out])
    }

    fn count_above(
        &self,
        x: ViewMut,
        rows: View<u32>,
        bars: View,
        counts: ViewMut<u32>,
    ) -> Result<()> {
        let blocks = [bars.rows.div_ceil(BARS) as u32, 1];
        let grid = Grid { blocks, threads: [BARS, THREADS / BARS].map(|count| count as u32) };
        self.launch("count_above", grid, args![&x, rows, bars, &counts])
    }
}
