use bytemuck::{cast_slice, cast_slice_mut};
use half::bf16;

use super::{Cpu, for_rows, row};
use crate::base::{Dtype, Result};
use crate::storage::backend::DtypeKernels;
use crate::storage::{View, ViewMut};

/// Adding this rounds to a whole number, and leaves that in the low bits.
const ROUND: f32 = 1.5 * (1 << 23) as f32;

impl DtypeKernels for Cpu {
    fn pack(&self, dtype: Dtype, from: View, out: ViewMut) -> Result<()> {
        let words = out.cols();
        for_rows(
            out.host(),
            words,
            #[inline(always)]
            |i, out| {
                let values = row(from.host(), from.cols, i);
                out[words - 1] = 0.0;
                if dtype == Dtype::Bf16 {
                    let halves = cast_slice_mut::<_, u16>(out).iter_mut().zip(values);
                    return halves.for_each(|(out, &value)| *out = bf16::from_f32(value).to_bits());
                }
                // By their bits NaN and infinity are the largest, so they reach the scale.
                let largest = values.iter().map(|value| value.abs().to_bits()).fold(0, u32::max);
                out[0] = f32::from_bits(largest) / 127.0;
                let inverse = if out[0].is_normal() { out[0].recip() } else { 0.0 };
                for (out, value) in cast_slice_mut::<_, u8>(&mut out[1..]).iter_mut().zip(values) {
                    *out = (value * inverse + ROUND).to_bits() as u8;
                }
            },
        );
        Ok(())
    }

    fn unpack(&self, dtype: Dtype, from: View, ids: Option<View<u32>>, out: ViewMut) -> Result<()> {
        let cols = out.cols();
        let ids = ids.map(View::host);
        for_rows(
            out.host(),
            cols,
            #[inline(always)]
            |i, out| {
                let words = row(from.host(), from.cols, ids.map_or(i, |ids| ids[i] as usize));
                if dtype == Dtype::Bf16 {
                    let halves = out.iter_mut().zip(cast_slice::<_, u16>(words));
                    return halves
                        .for_each(|(out, &half)| *out = f32::from_bits(u32::from(half) << 16));
                }
                let steps = out.iter_mut().zip(cast_slice::<_, i8>(&words[1..]));
                steps.for_each(|(out, &steps)| *out = f32::from(steps) * words[0]);
            },
        );
        Ok(())
    }
}
