use super::Cuda;
use super::launch::{Arg, Grid, args};
use crate::base::Result;
use crate::storage::backend::{Mask, RowKernels};
use crate::storage::{Lane, NodeList, View, ViewMut};

/// The blocks of a kernel that moves rows over the bus: enough to keep the bus full, and few enough
/// to leave the GPU to the compute lane.
const BUS_BLOCKS: usize = 64;
/// The mean bytes in a run from which copy engines, at a call for each run, beat a kernel.
const LONG_RUN: usize = 1 << 16;

fn grid(lane: Lane, view: View) -> Grid {
    match lane {
        Lane::Compute => Grid::over(view),
        Lane::Pull | Lane::Push => Grid::strips(view.rows, view.cols, 256, BUS_BLOCKS),
    }
}

impl RowKernels for Cuda {
    fn fill(&self, word: u32, out: ViewMut<u32>) -> Result<()> {
        self.launch("fill", Grid::flat(out.view().len()), args![word, &out])
    }

    fn copy(&self, lane: Lane, from: View, out: ViewMut) -> Result<()> {
        assert_eq!(from.len(), out.view().len());
        // SAFETY: both are views of that many floats.
        unsafe {
            self.driver.copy(lane, from.gpu_address(), out.view().gpu_address(), 4 * from.len())
        }
    }

    fn gather(
        &self,
        lane: Lane,
        from: View,
        ids: Option<View<u32>>,
        mask: Option<Mask>,
        out: ViewMut,
    ) -> Result<()> {
        let dropout = Arg::dropout(mask.map(|mask| (mask.dropout, mask.original)));
        let args = args![from, ids, dropout, mask.map(|mask| mask.nodes), &out];
        self.launch_on(lane, "gather", grid(lane, out.view()), args)
    }

    fn scatter(&self, lane: Lane, from: View, nodes: &NodeList, mut table: ViewMut) -> Result<()> {
        if lane == Lane::Compute || 4 * from.len() < LONG_RUN * nodes.runs().len() {
            return self.launch_on(
                lane,
                "scatter",
                grid(lane, from),
                args![from, nodes.ids(), &table],
            );
        }
        let copy = |(rows, ids)| self.copy(lane, from.slice(rows), table.reborrow().slice(ids));
        nodes.runs().try_for_each(copy)
    }

    fn scatter_add(&self, lane: Lane, from: View, ids: View<u32>, table: ViewMut) -> Result<()> {
        self.launch_on(lane, "scatter_add", grid(lane, from), args![from, ids, &table])
    }

    fn number(&self, ids: View<u32>, positions: ViewMut<u32>) -> Result<()> {
        self.launch("number", Grid::flat(ids.rows), args![ids, &positions])
    }

    fn copy_columns(&self, from: View, start: [usize; 2], count: usize, to: ViewMut) -> Result<()> {
        let args = args![from, start[0] as u32, count as u32, &to, start[1] as u32];
        self.launch("copy_columns", Grid::flat(to.rows() * count), args)
    }

    fn drop_out(&self, mask: Mask, x: ViewMut) -> Result<()> {
        let dropout = Arg::dropout(Some((mask.dropout, mask.original)));
        let args = args![&x, None::<View<u32>>, dropout, mask.nodes, &x];
        self.launch("gather", Grid::over(x.view()), args)
    }
}
