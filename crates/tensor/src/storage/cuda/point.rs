use super::Cuda;
use super::launch::{Arg, Grid, args};
use crate::base::Result;
use crate::storage::backend::{Map, Mask, PointKernels};
use crate::storage::{View, ViewMut};

impl PointKernels for Cuda {
    fn mix(&self, a: f32, factors: Option<View>, x: View, b: f32, y: ViewMut) -> Result<()> {
        self.launch("mix", Grid::over(y.view()), args![a, factors, x, b, &y])
    }

    fn map(&self, map: Map, c: f32, x: Option<View>, y: ViewMut) -> Result<()> {
        self.launch("map", Grid::over(y.view()), args![map as u32, c, x.unwrap_or(y.view()), &y])
    }

    fn add_noise(&self, mask: Mask, deviation: f32, x: ViewMut) -> Result<()> {
        let keys = Arg::dropout(Some((mask.dropout, mask.original)));
        self.launch("add_noise", Grid::over(x.view()), args![keys, mask.nodes, deviation, &x])
    }

    fn softmax(&self, x: ViewMut) -> Result<()> {
        self.launch("softmax", Grid::flat(x.rows()), args![&x])
    }
}
