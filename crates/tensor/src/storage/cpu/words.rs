//! The factors of a product: in f32, or in bf16 with two terms of each sum in one word.
//!
//! A processor with `vdpbf16ps` multiplies two such words and adds both products to an f32, in the
//! time of one multiply-add. So words travel as floats, and a product is that of half the depth.
//! Term `k` is paired with term `k + ⌈depth / 2⌉`, which takes no shuffle in either layout.

use half::bf16;

use super::product::{Product, Strided, aligned};
use super::vectorized;
use crate::storage::View;

/// What the values of both factors are.
#[derive(Clone, Copy)]
pub(super) enum Words {
    Floats,
    Pairs(Bf16Unit),
}

impl Words {
    /// `x` as a factor whose sums run along its rows.
    pub fn along_rows<'a>(self, x: View<'a>, scratch: &'a mut Vec<f32>) -> Strided<'a> {
        let Self::Pairs(_) = self else { return x.into() };
        let words = x.cols.div_ceil(2);
        let out = aligned(scratch, x.rows * words);
        vectorized(
            #[inline(always)]
            || {
                for (row, out) in x.host().chunks_exact(x.cols).zip(out.chunks_exact_mut(words)) {
                    pair_halves(row, out);
                }
            },
        );
        Strided::new(out, words)
    }

    /// `x` as a factor whose sums run down its columns.
    pub fn down_columns<'a>(self, x: View<'a>, scratch: &'a mut Vec<f32>) -> Strided<'a> {
        let Self::Pairs(_) = self else { return x.into() };
        let out = aligned(scratch, x.rows.div_ceil(2) * x.cols);
        vectorized(
            #[inline(always)]
            || pair_halves(x.host(), out),
        );
        Strided::new(out, x.cols)
    }
}

/// The first of `values` go to the low halves of `out`, and the rest, then zeros, to the high ones.
#[inline(always)]
fn pair_halves(values: &[f32], out: &mut [f32]) {
    let bits = |value: f32| u32::from(bf16::from_f32(value).to_bits());
    let (low, high) = values.split_at(out.len());
    for ((out, &low), &high) in out.iter_mut().zip(low).zip(high) {
        *out = f32::from_bits(bits(low) | bits(high) << 16);
    }
    for (out, &low) in out.iter_mut().zip(low).skip(high.len()) {
        *out = f32::from_bits(bits(low));
    }
}

/// Proof that this processor multiplies pairs.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(super) struct Bf16Unit(pulp::x86::V4);

#[cfg(target_arch = "x86_64")]
impl Bf16Unit {
    pub fn find() -> Option<Self> {
        let pulp::Arch::V4(simd) = super::widest() else { return None };
        is_x86_feature_detected!("avx512bf16").then_some(Self(simd))
    }

    pub fn run(self, product: Product) {
        use std::arch::x86_64::_mm512_dpbf16_ps;

        use bytemuck::cast;

        #[target_feature(enable = "avx512bf16,avx512bw,avx512cd,avx512dq,avx512vl")]
        fn enabled(simd: pulp::x86::V4, product: Product) {
            product.run(simd, |left, right, sum| {
                cast(_mm512_dpbf16_ps(cast(sum), cast(left), cast(right)))
            });
        }
        // SAFETY: `find` has seen these features.
        unsafe { enabled(self.0, product) }
    }
}

/// There is none.
#[cfg(not(target_arch = "x86_64"))]
#[derive(Clone, Copy)]
pub(super) enum Bf16Unit {}

#[cfg(not(target_arch = "x86_64"))]
impl Bf16Unit {
    pub fn find() -> Option<Self> {
        None
    }

    pub fn run(self, _: Product) {
        match self {}
    }
}
