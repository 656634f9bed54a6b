use super::Cuda;
use super::launch::{Grid, args};
use crate::base::{Cell, Result};
use crate::storage::backend::CellKernels;
use crate::storage::{View, ViewMut};

impl CellKernels for Cuda {
    fn cell(
        &self,
        cell: Cell,
        bias: View,
        [gates, more]: [ViewMut; 2],
        state: ViewMut,
        out: ViewMut,
    ) -> Result<()> {
        let args = args![cell as u32, bias, &gates, &more, &state, &out];
        self.launch("cell", Grid::flat(out.view().len()), args)
    }

    fn cell_backward(
        &self,
        cell: Cell,
        [gates, more]: [ViewMut; 2],
        of_c: ViewMut,
        grad: ViewMut,
    ) -> Result<()> {
        let args = args![cell as u32, &gates, &more, &of_c, &grad];
        self.launch("cell_backward", Grid::flat(grad.view().len()), args)
    }
}
