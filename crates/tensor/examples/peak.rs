//! Prints what all cores reach at best: in multiply-adds that touch no memory, and in plain reading.

use std::hint::black_box;
use std::time::Instant;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

const STEPS: usize = 1 << 23;
/// Enough independent sums to hide the latency of each.
const SUMS: usize = 12;

struct MultiplyAdds;

impl WithSimd for MultiplyAdds {
    /// The floating-point operations that it has done.
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let half = black_box(simd.splat_f32s(0.5));
        let mut sums = black_box([half; SUMS]);
        for _ in 0..STEPS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(*sum, half, half);
            }
        }
        black_box(sums);
        2 * STEPS * SUMS * S::F32_LANES
    }
}

/// The median of what `work` counts in a nanosecond.
fn rate(work: impl Fn() -> usize) -> f64 {
    let mut rates = [(); 21].map(|()| {
        let start = Instant::now();
        work() as f64 / start.elapsed().as_nanos() as f64
    });
    *rates.select_nth_unstable_by(10, f64::total_cmp).1
}

fn main() {
    let flops = rate(|| rayon::broadcast(|_| Arch::new().dispatch(MultiplyAdds)).iter().sum());
    let words = vec![1u32; 1 << 28];
    let bytes = rate(|| {
        let sum = |tile: &[u32]| Arch::new().dispatch(|| tile.iter().sum::<u32>());
        4 * words.par_chunks(1 << 20).map(sum).sum::<u32>() as usize
    });
    println!("{flops:.0} GFLOP/s, and {bytes:.0} GB/s from the memory");
}
