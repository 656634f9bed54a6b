use super::Cuda;
use super::launch::{Grid, args};
use crate::base::{Dtype, Result};
use crate::storage::backend::DtypeKernels;
use crate::storage::{View, ViewMut};

impl DtypeKernels for Cuda {
    fn pack(&self, dtype: Dtype, from: View, out: ViewMut) -> Result<()> {
        if dtype == Dtype::Int8 {
            self.launch("find_scales", Grid::flat(from.rows), args![from, &out])?;
        }
        self.launch("pack", Grid::over(from), args![dtype as u32, from, &out])
    }

    fn unpack(&self, dtype: Dtype, from: View, ids: Option<View<u32>>, out: ViewMut) -> Result<()> {
        self.launch("unpack", Grid::over(out.view()), args![dtype as u32, from, ids, &out])
    }
}
