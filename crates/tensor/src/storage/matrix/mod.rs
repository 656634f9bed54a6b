//! Row-major matrices that own their memory.

mod derived;
mod view;

use std::marker::PhantomData;

use bytemuck::Pod;

pub use self::derived::accumulate;
pub(crate) use self::view::{View, ViewMut};
use crate::base::{Result, ensure};
use crate::storage::pool::Region;
use crate::storage::{Device, MemoryKind};

/// A row-major matrix on a device. A list of ids is a matrix of one column.
pub struct Matrix<T = f32> {
    /// Present until the drop.
    region: Option<Region>,
    /// Whether the region goes back to the pool. What lives for a whole run does not.
    pooled: bool,
    place: MemoryKind,
    device: Device,
    rows: usize,
    cols: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Matrix<T> {
    /// A short-lived matrix from the device's pool, holding whatever was there before.
    pub(crate) fn scratch(device: &Device, rows: usize, cols: usize) -> Result<Self> {
        let region = device.pool().take(&*device.backend, rows, Self::bytes(rows, cols)?)?;
        let mut matrix = Self::over(region, true, device, MemoryKind::Device, rows, cols);
        if cfg!(debug_assertions) {
            // NaN, so that the tests notice an output that a kernel left unwritten.
            device.backend.fill(u32::MAX, matrix.view_mut().cast())?;
        }
        Ok(matrix)
    }

    /// A long-lived matrix with memory of its own.
    fn reserved(device: &Device, place: MemoryKind, rows: usize, cols: usize) -> Result<Self> {
        let bytes = Self::bytes(rows, cols)?.max(1);
        let region = Region::new(&*device.backend, bytes, place)?;
        Ok(Self::over(region, false, device, place, rows, cols))
    }

    fn over(
        region: Region,
        pooled: bool,
        device: &Device,
        place: MemoryKind,
        rows: usize,
        cols: usize,
    ) -> Self {
        let place = if device.gpu().is_some() { place } else { MemoryKind::Device };
        let region = Some(region);
        let device = device.clone();
        Self { region, pooled, place, device, rows, cols, element: PhantomData }
    }

    fn bytes(rows: usize, cols: usize) -> Result<usize> {
        let bytes = rows.saturating_mul(cols).saturating_mul(size_of::<T>());
        ensure!(
            cols > 0 && cols < 1 << 31 && bytes < 1 << 48,
            "matrix",
            "it needs from 1 to 2³¹ columns and at most 2⁴⁸ bytes, but is {rows} × {cols}"
        );
        Ok(bytes)
    }

    /// A long-lived matrix of zeros.
    pub fn zeros(device: &Device, place: MemoryKind, rows: usize, cols: usize) -> Result<Self> {
        let mut matrix = Self::reserved(device, place, rows, cols)?;
        matrix.clear()?;
        Ok(matrix)
    }

    /// A long-lived copy of `values`, in rows of `cols`.
    pub fn stored(device: &Device, place: MemoryKind, values: &[T], cols: usize) -> Result<Self> {
        Self::reserved(device, place, values.len() / cols.max(1), cols)?.holding(values)
    }

    /// A short-lived copy of `values` on the device, in rows of `cols`.
    pub fn new(device: &Device, values: &[T], cols: usize) -> Result<Self> {
        Self::scratch(device, values.len() / cols.max(1), cols)?.holding(values)
    }

    fn holding(mut self, values: &[T]) -> Result<Self> {
        let (count, cols) = (values.len(), self.cols);
        ensure!(count == self.rows * cols, "matrix", "{count} values do not make rows of {cols}");
        let backend = self.device.backend.clone();
        backend.upload(bytemuck::cast_slice(values), self.view_mut().cast())?;
        Ok(self)
    }

    /// Sets every value to zero.
    pub(crate) fn clear(&mut self) -> Result<()> {
        self.device.backend.clone().fill(0, self.view_mut().cast())
    }

    /// The values, row after row. Waits for the work that makes them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view().to_vec(&self.device)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The device that computes with it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Where it is stored. On the CPU, that is always [`MemoryKind::Device`].
    pub fn place(&self) -> MemoryKind {
        self.place
    }

    /// Forgets all but the first `rows` rows.
    pub(crate) fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
    }
}

impl<T> Drop for Matrix<T> {
    fn drop(&mut self) {
        if let Some(region) = self.region.take().filter(|_| self.pooled) {
            self.device.pool().give_back(region);
        }
    }
}
