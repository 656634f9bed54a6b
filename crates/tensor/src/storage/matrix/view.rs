//! The borrowed rows that backends work on.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use super::Matrix;
use crate::base::Result;
use crate::storage::Device;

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

// SAFETY: as above.
unsafe impl<T: Send + Sync> Send for View<'_, T> {}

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

    /// The same values in rows of `cols`.
    pub fn in_rows_of(self, cols: usize) -> Self {
        assert!(self.len().is_multiple_of(cols), "the values do not make whole rows");
        Self { rows: self.len() / cols, cols, ..self }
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

    pub fn address(&self) -> *mut T {
        self.address
    }

    /// # Safety
    /// Nothing else reads or writes these rows while the result lives.
    pub unsafe fn assume_unique(self) -> ViewMut<'a, T> {
        ViewMut(self)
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
    /// For the CPU backend.
    pub fn on_host(values: &'a mut [T], cols: usize) -> Self {
        let address = values.as_mut_ptr();
        let rows = values.len() / cols;
        Self(View { address, rows, cols, on_gpu: false, borrow: PhantomData })
    }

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

    pub fn in_rows_of(self, cols: usize) -> Self {
        Self(self.0.in_rows_of(cols))
    }

    /// Gives up its first `rows` rows, or all if it has fewer.
    pub fn split_off(&mut self, rows: usize) -> Self {
        let all = self.0;
        let rows = rows.min(self.0.rows);
        self.0 = all.slice(rows..all.rows);
        Self(all.head(rows))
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

impl<T: Pod> Matrix<T> {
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
