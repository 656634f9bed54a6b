//! The CPU backend. Work is cut into tiles by its shape alone, tiles run on rayon, and each is
//! compiled for several vector widths, of which the processor's widest is chosen at run time.

mod adam;
mod cell;
mod dense;
mod dtype;
mod loss;
mod memory;
mod norm;
pub(crate) mod paged;
mod point;
mod product;
mod profile;
mod rank;
mod rows;
mod sparse;
mod words;

use std::env;
use std::sync::{Arc, LazyLock};

use pulp::Arch;
use rayon::prelude::*;

use self::profile::timed;
pub use self::rank::count_above;
use self::words::{Bf16Unit, Words};
use crate::base::Precision;
use crate::storage::backend::Backend;
use crate::storage::{GpuInfo, View};

pub(crate) struct Cpu {
    /// Of the factors of matrix products.
    words: Words,
}

impl Cpu {
    pub const F32: Self = Self { words: Words::Floats };
}

impl Backend for Cpu {
    fn gpu(&self) -> Option<&GpuInfo> {
        None
    }

    fn precision(&self) -> Precision {
        match self.words {
            Words::Floats => Precision::F32,
            Words::Pairs(_) => Precision::Bf16,
        }
    }

    fn in_precision(&self, precision: Precision) -> Option<Arc<dyn Backend>> {
        let words = match precision {
            Precision::F32 => Words::Floats,
            Precision::Tf32 => return None,
            Precision::Bf16 => Words::Pairs(Bf16Unit::find()?),
        };
        Some(Arc::new(Self { words }))
    }
}

/// The values in a tile: enough to outweigh handing it to a thread.
const TILE: usize = 1 << 15;

/// What a kernel touches for one tile: it has at most four operands of that size.
const TILE_BYTES: usize = 4 * 4 * TILE;

/// The rows in a tile. The cap bounds the rounding error of a sum over them.
fn tile_rows(cols: usize) -> usize {
    (TILE / cols).clamp(1, 1024)
}

/// Runs `work` with the widest vectors at hand. Only code that is inlined into it gains, which is
/// why the closures in this backend are marked `#[inline(always)]`.
#[inline(always)]
fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    widest().dispatch(work)
}

/// The processor's widest vectors, or with `HALOGRAPH_NO_AVX512` the widest of 256 bits.
fn widest() -> Arch {
    static WIDEST: LazyLock<Arch> = LazyLock::new(|| match Arch::new() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(simd) if env::var_os("HALOGRAPH_NO_AVX512").is_some_and(|it| !it.is_empty()) => {
            Arch::V3(*simd)
        }
        arch => arch,
    });
    *WIDEST
}

/// Calls `work` with the number and the values of each row of `out`.
#[track_caller]
fn for_rows<T: Send>(out: &mut [T], cols: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    let rows = tile_rows(cols);
    let _timed = timed(cols, 0);
    out.par_chunks_mut(rows * cols).enumerate().for_each(|(tile, values)| {
        paged::touched(TILE_BYTES);
        vectorized(
            #[inline(always)]
            || {
                for (i, row) in values.chunks_exact_mut(cols).enumerate() {
                    work(tile * rows + i, row);
                }
            },
        );
    });
}

/// Gives `width` sums. `work` adds one tile's share to them, and the tiles are added in order.
#[track_caller]
fn sum_tiles<T>(
    tiles: impl IndexedParallelIterator<Item = T>,
    width: usize,
    work: impl Fn(T, &mut [f32]) + Sync,
) -> Vec<f64> {
    let mut shares = vec![0.0; tiles.len() * width];
    let _timed = timed(width, 0);
    tiles.zip(shares.par_chunks_mut(width)).for_each(|(tile, share)| {
        paged::touched(TILE_BYTES);
        vectorized(
            #[inline(always)]
            || work(tile, share),
        );
    });
    let mut sums = vec![0.0; width];
    for share in shares.chunks_exact(width) {
        sums.iter_mut().zip(share).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    sums
}

fn narrow(sums: &[f64], out: &mut [f32]) {
    out.iter_mut().zip(sums).for_each(|(out, &sum)| *out = sum as f32);
}

/// Row `i`, or the only row.
#[inline(always)]
fn row_or_only(view: View<'_>, i: usize) -> &[f32] {
    row(view.host(), view.cols, if view.rows == 1 { 0 } else { i })
}

#[inline(always)]
fn row<T>(values: &[T], cols: usize, i: usize) -> &[T] {
    &values[i * cols..][..cols]
}

/// Asks for the cache line at `address`.
#[inline(always)]
fn prefetch(address: *const f32) {
    // SAFETY: a prefetch reads nothing, and is allowed at any address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}
