use super::Cuda;
use super::driver::Gemm;
use super::launch::{Arg, Grid, args};
use super::memory::Owned;
use crate::base::{Precision, Result};
use crate::storage::backend::{DenseKernels, PointKernels};
use crate::storage::{MemoryKind, View, ViewMut};

/// The most partial sums of one column.
const PARTIALS: usize = 512;

impl Cuda {
    /// Sums over the rows of a matrix shaped like `x`, into each of `outs`. `kernel` takes `args`
    /// and then a matrix of partial sums for each, in which every block writes one row.
    pub(super) fn reduce(
        &self,
        kernel: &'static str,
        x: View,
        args: &[Arg],
        outs: &[&ViewMut],
    ) -> Result<()> {
        let grid = Grid::strips(x.rows, x.cols, 32, PARTIALS);
        let rows = grid.blocks[0] as usize;
        let bytes = (4 * rows * x.cols).next_multiple_of(16);
        let mut memory = self.partials.lock().unwrap();
        if memory.bytes < outs.len() * bytes {
            *memory = Owned::new(&self.driver, outs.len() * bytes, MemoryKind::Device)?;
        }
        let partials = |i: usize| Arg::rows(memory.address + (i * bytes) as u64, rows, x.cols);
        let all: Vec<_> = args.iter().copied().chain((0..outs.len()).map(partials)).collect();
        self.launch(kernel, grid, &all)?;
        for (i, &out) in outs.iter().enumerate() {
            self.launch(
                "column_sums",
                Grid::strips(rows, x.cols, 4, 1),
                args![partials(i), false, out],
            )?;
        }
        Ok(())
    }

    /// Row-major `out = op(a) op(b) + beta out` is column-major `outᵀ = op(b)ᵀ op(a)ᵀ + beta outᵀ`.
    fn gemm(
        &self,
        precision: Precision,
        a: (View, bool),
        b: (View, bool),
        beta: f32,
        out: &ViewMut,
    ) -> Result<()> {
        let operand = |(view, flip): (View, bool)| (view.gpu_address(), view.cols, flip);
        let k = if a.1 { a.0.rows } else { a.0.cols };
        let m = out.cols();
        let n = out.rows();
        let c = out.view().gpu_address();
        // SAFETY: the sizes are those of the three views.
        unsafe {
            self.driver.gemm(Gemm { m, n, k, a: operand(b), b: operand(a), beta, c, precision })
        }
    }
}

impl DenseKernels for Cuda {
    fn multiply(
        &self,
        x: View,
        w: View,
        transposed: bool,
        bias: Option<View>,
        adds: bool,
        mut out: ViewMut,
    ) -> Result<()> {
        if let Some(bias) = bias {
            self.mix(1.0, None, bias, f32::from(adds), out.reborrow())?;
        }
        self.gemm(
            self.precision,
            (x, false),
            (w, transposed),
            f32::from(adds || bias.is_some()),
            &out,
        )
    }

    fn multiply_step(&self, x: View, w: View, adds: bool, out: ViewMut) -> Result<()> {
        self.gemm(Precision::F32, (x, false), (w, false), f32::from(adds), &out)
    }

    fn contract(&self, a: View, b: View, out: ViewMut, sums: Option<ViewMut>) -> Result<()> {
        sums.map_or(Ok(()), |sums| self.column_sums(a, false, sums))?;
        self.gemm(self.precision, (a, true), (b, false), 0.0, &out)
    }

    fn transpose(&self, x: View, out: ViewMut) -> Result<()> {
        self.launch("transpose", Grid::flat(x.len()), args![x, &out])
    }

    fn head_dots(&self, a: View, b: View, out: ViewMut) -> Result<()> {
        self.launch("head_dots", Grid::flat(out.view().len()), args![a, b, &out])
    }

    fn column_sums(&self, x: View, squared: bool, out: ViewMut) -> Result<()> {
        self.reduce("column_sums", x, args![x, squared], &[&out])
    }
}
