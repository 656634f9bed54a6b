//! Row-major matrices that own their memory, and the views that backends work on.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::backend::Map;
use crate::error::ensure;
use crate::pool::Region;
use crate::{Device, Lane, Place, Result};

/// A row-major matrix on a device. A list of ids is a matrix of one column.
pub struct Matrix<T = f32> {
    /// Present until the drop.
    region: Option<Region>,
    /// Whether the region goes back to the pool. What lives for a whole run does not.
    pooled: bool,
    place: Place,
    device: Device,
    rows: usize,
    cols: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Matrix<T> {
    /// A short-lived matrix from the device's pool, holding whatever was there before.
    pub(crate) fn scratch(device: &Device, rows: usize, cols: usize) -> Result<Self> {
        let region = device.pool().take(&*device.backend, rows, Self::bytes(rows, cols)?)?;
        let mut matrix = Self::over(region, true, device, Place::Device, rows, cols);
        if cfg!(debug_assertions) {
            // NaN, so that the tests notice an output that a kernel left unwritten.
            device.backend.fill(u32::MAX, matrix.view_mut().cast())?;
        }
        Ok(matrix)
    }

    /// A long-lived matrix with memory of its own.
    fn reserved(device: &Device, place: Place, rows: usize, cols: usize) -> Result<Self> {
        let bytes = Self::bytes(rows, cols)?.max(1);
        let region = Region::new(&*device.backend, bytes, place)?;
        Ok(Self::over(region, false, device, place, rows, cols))
    }

    fn over(
        region: Region,
        pooled: bool,
        device: &Device,
        place: Place,
        rows: usize,
        cols: usize,
    ) -> Self {
        let place = if device.gpu().is_some() { place } else { Place::Device };
        let (region, device) = (Some(region), device.clone());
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
    pub fn zeros(device: &Device, place: Place, rows: usize, cols: usize) -> Result<Self> {
        let mut matrix = Self::reserved(device, place, rows, cols)?;
        matrix.clear()?;
        Ok(matrix)
    }

    /// A long-lived copy of `values`, in rows of `cols`.
    pub fn stored(device: &Device, place: Place, values: &[T], cols: usize) -> Result<Self> {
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

    /// Where it is stored. On the CPU, that is always [`Place::Device`].
    pub fn place(&self) -> Place {
        self.place
    }

    /// Forgets all but the first `rows` rows.
    pub(crate) fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
    }

    pub(crate) fn view(&self) -> View<'_, T> {
        let region = self.region.as_ref().expect("a matrix has its region until it is dropped");
        View {
            address: region.memory.address().cast(),
            rows: self.rows,
            cols: self.cols,
            on_gpu: self.device.gpu().is_some(),
            borrow: PhantomData,
        }
    }

    pub(crate) fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.view())
    }
}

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
        if device.gpu().is_some() {
            Self::new(device, self.view().host(), self.cols)
        } else {
            Ok(self)
        }
    }

    /// `self = a · x + b · self`.
    pub fn mix(&mut self, a: f32, x: &Self, b: f32) -> Result<()> {
        let (ours, theirs) = ((self.rows, self.cols), (x.rows, x.cols));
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
    pub(crate) fn times(self, a: f32) -> Result<Self> {
        if a == 1.0 {
            Ok(self)
        } else {
            Self::scaled(&self.device, self.rows, a, None, self.view())
        }
    }

    /// A function of each value.
    pub(crate) fn mapped(&self, map: Map, c: f32) -> Result<Self> {
        let mut out = Self::scratch(&self.device, self.rows, self.cols)?;
        self.device.backend.map(map, c, Some(self.view()), out.view_mut())?;
        Ok(out)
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
        let mut out = Self::scratch(&self.device, self.cols, self.rows)?;
        self.device.backend.transpose(self.view(), out.view_mut())?;
        Ok(out)
    }
}

impl<T> Drop for Matrix<T> {
    fn drop(&mut self) {
        if let Some(region) = self.region.take().filter(|_| self.pooled) {
            self.device.pool().give_back(region);
        }
    }
}

/// Consecutive rows of a matrix.
#[derive(Clone, Copy)]
pub(crate) struct View<'a, T = f32> {
    address: *mut T,
    pub rows: usize,
    pub cols: usize,
    on_gpu: bool,
    borrow: PhantomData<&'a [T]>,
}

// SAFETY: a view is a borrow of plain data, and only a `ViewMut`, which is unique, writes to it.
unsafe impl<T: Sync> Sync for View<'_, T> {}

impl<'a, T: Pod> View<'a, T> {
    pub fn len(&self) -> usize {
        self.rows * self.cols
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows, "rows out of range");
        let address = self.address.wrapping_add(rows.start * self.cols);
        Self { address, rows: rows.len(), ..self }
    }

    pub fn head(self, rows: usize) -> Self {
        self.slice(0..rows)
    }

    /// The same bytes as one column of a type that is no wider.
    pub fn cast<U: Pod>(self) -> View<'a, U> {
        const { assert!(size_of::<T>().is_multiple_of(size_of::<U>())) };
        let rows = self.len() * (size_of::<T>() / size_of::<U>());
        View {
            address: self.address.cast(),
            rows,
            cols: 1,
            on_gpu: self.on_gpu,
            borrow: PhantomData,
        }
    }

    pub fn to_vec(self, device: &Device) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.len()];
        device.backend.download(self.cast(), bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// The values, for the CPU backend.
    pub fn host(self) -> &'a [T] {
        assert!(!self.on_gpu, "a GPU's matrix was given to the CPU");
        // SAFETY: this is initialised host memory inside the matrix that the view borrows.
        unsafe { std::slice::from_raw_parts(self.address, self.len()) }
    }

    /// The address of the first value, for the CUDA backend.
    pub fn gpu_address(&self) -> u64 {
        assert!(self.on_gpu, "a CPU's matrix was given to a GPU");
        self.address as u64
    }
}

/// Consecutive rows of a matrix, to be written.
pub(crate) struct ViewMut<'a, T = f32>(View<'a, T>);

impl<'a, T: Pod> ViewMut<'a, T> {
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    pub fn cols(&self) -> usize {
        self.0.cols
    }

    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    pub fn reborrow(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0)
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        Self(self.0.slice(rows))
    }

    pub fn cast<U: Pod>(self) -> ViewMut<'a, U> {
        ViewMut(self.0.cast())
    }

    /// The values, for the CPU backend.
    pub fn host(self) -> &'a mut [T] {
        assert!(!self.0.on_gpu, "a GPU's matrix was given to the CPU");
        // SAFETY: as in `View::host`, and this view came from a unique borrow of the matrix.
        unsafe { std::slice::from_raw_parts_mut(self.0.address, self.0.len()) }
    }
}
