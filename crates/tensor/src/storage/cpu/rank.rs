//! The caller has a thread for each tile, so these start none.

use super::{Cpu, vectorized};
use crate::base::Result;
use crate::storage::backend::RankKernels;
use crate::storage::{View, ViewMut};

/// For more bars, sorting the values is faster than counting them for each.
const FEW_BARS: usize = 128;

/// Adds to each of the `counts` the number of `values` that are greater than its bar. It may reorder them.
pub fn count_above(values: &mut [f32], bars: &[f32], counts: &mut [u32]) {
    if bars.len() > FEW_BARS {
        values.sort_unstable_by(|a, b| b.total_cmp(a));
        for (bar, count) in bars.iter().zip(counts) {
            *count += values.partition_point(|value| value > bar) as u32;
        }
        return;
    }
    vectorized(
        #[inline(always)]
        || {
            for (bar, count) in bars.iter().zip(counts) {
                *count += values.iter().map(|value| u32::from(value > bar)).sum::<u32>();
            }
        },
    );
}

/// An integer in the order of the floats, and back. The largest of those is vectorised.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}

impl RankKernels for Cpu {
    fn peaks(&self, x: View, out: ViewMut) -> Result<()> {
        vectorized(
            #[inline(always)]
            || {
                for (row, out) in x.host().chunks_exact(x.cols).zip(out.host()) {
                    let keys = row.iter().map(|value| ordered(value.to_bits().cast_signed()));
                    *out = f32::from_bits(ordered(keys.fold(i32::MIN, i32::max)).cast_unsigned());
                }
            },
        );
        Ok(())
    }

    fn count_above(
        &self,
        x: ViewMut,
        rows: View<u32>,
        bars: View,
        counts: ViewMut<u32>,
    ) -> Result<()> {
        let (cols, values, counts) = (x.cols(), x.host(), counts.host());
        let mut next = 0;
        for same in rows.host().chunk_by(|a, b| a == b) {
            let span = next..next + same.len();
            next = span.end;
            let row = &mut values[same[0] as usize * cols..][..cols];
            count_above(row, &bars.host()[span.clone()], &mut counts[span]);
        }
        Ok(())
    }
}
