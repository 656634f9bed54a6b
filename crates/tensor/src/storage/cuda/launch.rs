//! Launch sizes and arguments, laid out as `common.cuh` expects them.

use bytemuck::Pod;

use super::Cuda;
use crate::base::{Dropout, Result};
use crate::storage::{Lane, View, ViewMut};

/// The threads in a block.
pub(super) const THREADS: usize = 256;

/// Blocks and threads, each as x and y.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub blocks: [u32; 2],
    pub threads: [u32; 2],
}

impl Grid {
    /// For `FOR_ROWS`. A thread has four columns, a block at most `lanes` threads side by side, and
    /// at most `most` blocks share the rows of one strip of columns.
    pub fn strips(rows: usize, cols: usize, lanes: usize, most: usize) -> Self {
        let quads = cols.div_ceil(4);
        let x = quads.next_power_of_two().min(lanes);
        let y = THREADS / x;
        let blocks = [rows.div_ceil(y).clamp(1, most), quads.div_ceil(x)];
        Self { blocks: blocks.map(|n| n as u32), threads: [x as u32, y as u32] }
    }

    /// For `FOR_ROWS`, with enough blocks to fill any GPU.
    pub fn over<T: Pod>(view: View<T>) -> Self {
        Self::strips(view.rows, view.cols, THREADS, 4096)
    }

    /// For `FOR_ROWS` with one thread a row, which is how flat lists are covered.
    pub fn flat(len: usize) -> Self {
        Self::strips(len, 1, 1, 4096)
    }
}

/// The bytes of one argument.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Arg {
    pub words: [u64; 16],
    pub bytes: usize,
}

impl Arg {
    pub fn of(words: &[u64]) -> Self {
        let padded = std::array::from_fn(|i| words.get(i).copied().unwrap_or(0));
        Self { words: padded, bytes: size_of_val(words) }
    }

    /// A struct of these fields. Those of four bytes must come in pairs.
    pub fn join(fields: &[Self]) -> Self {
        let bytes =
            fields.iter().flat_map(|field| &bytemuck::bytes_of(&field.words)[..field.bytes]);
        let mut joined = Self { words: [0; 16], bytes: bytes.clone().count() };
        let slots = &mut bytemuck::bytes_of_mut(&mut joined.words)[..joined.bytes];
        slots.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = *byte);
        joined
    }

    /// A pointer to the first value, or a null pointer.
    pub fn pointer<T: Pod>(view: Option<View<T>>) -> Self {
        Self::of(&[view.map_or(0, |view| view.gpu_address())])
    }

    /// `Rows<T>`.
    pub fn rows(address: u64, rows: usize, cols: usize) -> Self {
        Self::of(&[address, rows as u64, cols as u64])
    }

    /// `Dropout`, which does nothing without original ids.
    pub fn dropout(dropout: Option<(Dropout, View<u32>)>) -> Self {
        Self::of(&dropout.map_or([0; 3], |(Dropout { key, threshold, scale }, original)| {
            [key.0, u64::from(threshold) | u64::from(scale.to_bits()) << 32, original.gpu_address()]
        }))
    }
}

impl From<u32> for Arg {
    fn from(value: u32) -> Self {
        Self { bytes: 4, ..Self::of(&[value.into()]) }
    }
}

impl From<bool> for Arg {
    fn from(value: bool) -> Self {
        u32::from(value).into()
    }
}

impl From<f32> for Arg {
    fn from(value: f32) -> Self {
        value.to_bits().into()
    }
}

impl<T: Pod> From<View<'_, T>> for Arg {
    fn from(view: View<T>) -> Self {
        Self::rows(view.gpu_address(), view.rows, view.cols)
    }
}

impl<T: Pod> From<Option<View<'_, T>>> for Arg {
    fn from(view: Option<View<T>>) -> Self {
        view.map_or(Self::rows(0, 0, 0), Self::from)
    }
}

impl<T: Pod> From<&ViewMut<'_, T>> for Arg {
    fn from(view: &ViewMut<T>) -> Self {
        view.view().into()
    }
}

macro_rules! args {
    ($($arg:expr),+ $(,)?) => { &[$($crate::storage::cuda::launch::Arg::from($arg)),+] };
}
pub(super) use args;

impl Cuda {
    pub(super) fn launch(&self, kernel: &'static str, grid: Grid, args: &[Arg]) -> Result<()> {
        self.launch_on(Lane::Compute, kernel, grid, args)
    }

    pub(super) fn launch_on(
        &self,
        lane: Lane,
        kernel: &'static str,
        grid: Grid,
        args: &[Arg],
    ) -> Result<()> {
        // SAFETY: the addresses come from views of live matrices, whose shapes and ids the callers
        // of the backend have checked. The emulator checks each argument's size against the kernel.
        unsafe { self.driver.launch(lane, kernel, grid, args) }
    }
}
