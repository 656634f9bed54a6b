//! One kernel's result as a new matrix: the pieces that ops are made of.

use std::ops::Range;

use super::{Matrix, View};
use crate::base::{Result, ensure};
use crate::storage::backend::Map;
use crate::storage::{Device, Lane};

impl Matrix {
    /// A short-lived copy of some rows.
    pub(crate) fn copy_of(device: &Device, view: View) -> Result<Self> {
        let mut copy = Self::scratch(device, view.rows, view.cols)?;
        device.backend.copy(Lane::Compute, view, copy.view_mut())?;
        Ok(copy)
    }

    /// A short-lived copy on the `host` of some rows of `device`.
    pub(crate) fn download(host: &Device, device: &Device, view: View) -> Result<Self> {
        let mut copy = Self::scratch(host, view.rows, view.cols)?;
        device.backend.download(view.cast(), copy.view_mut().cast().host())?;
        Ok(copy)
    }

    /// This matrix of the host, on `device`.
    pub(crate) fn moved_to(self, device: &Device) -> Result<Self> {
        if !self.device().shares_memory_with(device) {
            Self::new(device, self.view().host(), self.cols)
        } else {
            Ok(self)
        }
    }

    /// `self = a · x + b · self`.
    pub fn mix(&mut self, a: f32, x: &Self, b: f32) -> Result<()> {
        let ours = (self.rows, self.cols);
        let theirs = (x.rows, x.cols);
        ensure!(ours == theirs, "mix", "the shapes {ours:?} and {theirs:?} must be equal");
        x.device.backend.mix(a, None, x.view(), b, self.view_mut())
    }

    /// `a · factors · x` in `rows` rows, as in `PointKernels::mix`.
    pub(crate) fn scaled(
        device: &Device,
        rows: usize,
        a: f32,
        factors: Option<View>,
        x: View,
    ) -> Result<Self> {
        let mut out = Self::scratch(device, rows, x.cols)?;
        device.backend.mix(a, factors, x, 0.0, out.view_mut())?;
        Ok(out)
    }

    /// `a · self`.
    pub fn times(mut self, a: f32) -> Result<Self> {
        if a != 1.0 {
            self.device.backend.clone().map(Map::Scale, a, None, self.view_mut())?;
        }
        Ok(self)
    }

    /// A function of each value.
    pub(crate) fn mapped(&self, map: Map, c: f32) -> Result<Self> {
        let mut out = Self::scratch(&self.device, self.rows, self.cols)?;
        self.device.backend.map(map, c, Some(self.view()), out.view_mut())?;
        Ok(out)
    }

    /// eˣ of each value.
    pub fn exp(&self) -> Result<Self> {
        self.mapped(Map::Exp, 0.0)
    }

    /// `a · self · other`, value by value.
    pub fn product(&self, a: f32, other: &Self) -> Result<Self> {
        let ours = (self.rows, self.cols);
        let theirs = (other.rows, other.cols);
        ensure!(ours == theirs, "product", "the shapes {ours:?} and {theirs:?} must be equal");
        Self::scaled(&self.device, self.rows, a, Some(self.view()), other.view())
    }

    /// A short-lived matrix of zeros.
    pub fn blank(device: &Device, rows: usize, cols: usize) -> Result<Self> {
        let mut out = Self::scratch(device, rows, cols)?;
        out.clear()?;
        Ok(out)
    }

    /// The sum of the squares of all values, 1 × 1.
    pub fn squared_norm(&self) -> Result<Self> {
        let mut sum = Self::scratch(&self.device, 1, 1)?;
        self.device.backend.column_sums(self.view().cast(), true, sum.view_mut())?;
        Ok(sum)
    }

    pub(crate) fn ones(device: &Device, rows: usize, cols: usize) -> Result<Self> {
        let mut out = Self::scratch(device, rows, cols)?;
        device.backend.fill(1f32.to_bits(), out.view_mut().cast())?;
        Ok(out)
    }

    /// `c` times the identity.
    pub(crate) fn diagonal(device: &Device, size: usize, c: f32) -> Result<Self> {
        let mut out = Self::scratch(device, size, size)?;
        device.backend.map(Map::Diagonal, c, None, out.view_mut())?;
        Ok(out)
    }

    /// As `DenseKernels::head_dots`.
    pub(crate) fn head_dots(device: &Device, a: View, b: View, heads: usize) -> Result<Self> {
        let mut out = Self::scratch(device, a.rows, heads)?;
        device.backend.head_dots(a, b, out.view_mut())?;
        Ok(out)
    }

    /// One row with the sum of each column.
    pub(crate) fn column_sums(&self) -> Result<Self> {
        let mut sums = Self::scratch(&self.device, 1, self.cols)?;
        self.device.backend.column_sums(self.view(), false, sums.view_mut())?;
        Ok(sums)
    }

    pub(crate) fn transposed(&self) -> Result<Self> {
        Self::transpose_of(&self.device, self.view())
    }

    pub(crate) fn transpose_of(device: &Device, x: View) -> Result<Self> {
        let mut out = Self::scratch(device, x.cols, x.rows)?;
        device.backend.transpose(x, out.view_mut())?;
        Ok(out)
    }

    /// `aᵀ b`.
    pub(crate) fn contracted(device: &Device, a: View, b: View) -> Result<Self> {
        let mut out = Self::scratch(device, a.cols, b.cols)?;
        device.backend.contract(a, b, out.view_mut(), None)?;
        Ok(out)
    }

    /// The rows `ids`, with zeros for an id past the end.
    pub fn gathered(&self, ids: &[u32]) -> Result<Self> {
        Self::rows_of(&self.device, self.view(), Matrix::new(&self.device, ids, 1)?.view())
    }

    pub(crate) fn rows_of(device: &Device, from: View, ids: View<u32>) -> Result<Self> {
        let mut out = Self::scratch(device, ids.rows, from.cols)?;
        device.backend.gather(Lane::Compute, from, Some(ids), None, out.view_mut())?;
        Ok(out)
    }

    /// Some columns of the first `rows` rows.
    pub(crate) fn columns(&self, rows: usize, columns: Range<usize>) -> Result<Self> {
        let mut out = Self::scratch(&self.device, rows, columns.len())?;
        let start = [columns.start, 0];
        self.device.backend.copy_columns(self.view(), start, columns.len(), out.view_mut())?;
        Ok(out)
    }

    /// The first `rows` rows of all `parts`, with their columns side by side.
    pub(crate) fn side_by_side(device: &Device, rows: usize, parts: &[View]) -> Result<Self> {
        let mut out = Self::scratch(device, rows, parts.iter().map(|part| part.cols).sum())?;
        let mut start = 0;
        for &part in parts {
            device.backend.copy_columns(part, [0, start], part.cols, out.view_mut())?;
            start += part.cols;
        }
        Ok(out)
    }

    /// These rows, and then those of `other`.
    pub fn followed_by(&self, other: &Self) -> Result<Self> {
        ensure!(
            self.cols == other.cols,
            "join",
            "the widths {} and {} differ",
            self.cols,
            other.cols
        );
        let mut out = Self::scratch(&self.device, self.rows + other.rows, self.cols)?;
        let mut rest = out.view_mut();
        for part in [self, other] {
            self.device.backend.copy(Lane::Compute, part.view(), rest.split_off(part.rows))?;
        }
        Ok(out)
    }

    /// The same values in rows of `cols`.
    pub fn reshaped(mut self, cols: usize) -> Result<Self> {
        let count = self.view().len();
        ensure!(
            cols > 0 && count.is_multiple_of(cols),
            "matrix",
            "{count} values do not make rows of {cols}"
        );
        self.rows = count / cols;
        self.cols = cols;
        Ok(self)
    }

    /// A column with some of the values, which are counted row after row.
    pub fn span(&self, span: Range<usize>) -> Result<Self> {
        self.check_span(&span)?;
        Self::copy_of(&self.device, self.view().cast().slice(span))
    }

    /// `a · x + b ·` the values from `start` on, which are counted row after row, replaces them.
    pub fn mix_span(&mut self, start: usize, a: f32, x: &Self, b: f32) -> Result<()> {
        let span = start..start + x.view().len();
        self.check_span(&span)?;
        let aligned = start.is_multiple_of(4) || !x.cols.is_multiple_of(4);
        ensure!(aligned, "mix", "a GPU cannot load rows of {} from value {start} on", x.cols);
        let ours = self.view_mut().cast().slice(span).in_rows_of(x.cols);
        x.device.backend.mix(a, None, x.view(), b, ours)
    }

    fn check_span(&self, span: &Range<usize>) -> Result<()> {
        let count = self.view().len();
        ensure!(
            span.start <= span.end && span.end <= count,
            "matrix",
            "no values {span:?} in {count}"
        );
        Ok(())
    }
}

/// Adds `grad` to `sum`. Rows that either lacks are zero.
pub fn accumulate(sum: &mut Option<Matrix>, mut grad: Matrix) -> Result<()> {
    if let Some(mut other) = sum.take() {
        if other.rows() > grad.rows() {
            std::mem::swap(&mut other, &mut grad);
        }
        let head = grad.view_mut().slice(0..other.rows());
        other.device().backend.mix(1.0, None, other.view(), 1.0, head)?;
    }
    *sum = Some(grad);
    Ok(())
}
