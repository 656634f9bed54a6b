use std::hint::black_box;

use rayon::prelude::*;

use super::{Cpu, for_rows, narrow, paged, row, sum_tiles, tile_rows};
use crate::base::Result;
use crate::storage::backend::{Affine, Mask, NORM_EPSILON, NormKernels};
use crate::storage::{View, ViewMut};

/// A norm with its square roots taken.
struct Columns<'a> {
    mean: &'a [f32],
    inverse: Vec<f32>,
    weight: &'a [f32],
    bias: &'a [f32],
}

impl<'a> Columns<'a> {
    fn new(norm: Affine<'a>) -> Self {
        let inverse = norm.variance.host().iter().map(|v| (v + NORM_EPSILON).sqrt().recip());
        let mean = norm.mean.host();
        let weight = norm.weight.host();
        let bias = norm.bias.host();
        Self { mean, inverse: inverse.collect(), weight, bias }
    }

    /// Cut to a length that the compiler can see, so that it drops the bounds checks.
    #[inline(always)]
    fn slices(&self, cols: usize) -> [&[f32]; 4] {
        [&self.mean[..cols], &self.inverse[..cols], &self.weight[..cols], &self.bias[..cols]]
    }
}

/// A NaN stays a NaN, so that it reaches the loss.
#[inline(always)]
fn rectified(value: f32) -> f32 {
    if value < 0.0 { 0.0 } else { value }
}

impl NormKernels for Cpu {
    fn moments(&self, z: View, mean: ViewMut, variance: ViewMut) -> Result<()> {
        // Summing distances from a typical value keeps a large mean from swamping the variance. One
        // row may be a hub, far from all others, so that value is the median of three.
        let cols = z.cols;
        let [a, b, c] = [0, z.rows / 2, z.rows - 1].map(|i| row(z.host(), cols, i));
        let median = |i: usize| a[i].min(b[i]).max(a[i].max(b[i]).min(c[i]));
        let origin: Vec<_> = (0..cols).map(median).collect();
        let sums = sum_tiles(
            z.host().par_chunks(tile_rows(cols) * cols),
            2 * cols,
            #[inline(always)]
            |tile, sums| {
                let (sums, squares) = sums.split_at_mut(cols);
                let squares = &mut squares[..cols];
                let origin = &origin[..cols];
                for row in tile.chunks_exact(cols) {
                    for c in 0..cols {
                        let distance = row[c] - origin[c];
                        sums[c] += distance;
                        squares[c] += distance * distance;
                    }
                }
            },
        );
        let mean = mean.host();
        let variance = variance.host();
        let rows = z.rows as f64;
        for c in 0..cols {
            let shift = sums[c] / rows;
            mean[c] = (f64::from(origin[c]) + shift) as f32;
            variance[c] = rectified((sums[cols + c] / rows - shift * shift) as f32);
        }
        Ok(())
    }

    fn relu(
        &self,
        z: Option<View>,
        norm: Option<Affine>,
        skip: Option<View>,
        out: ViewMut,
    ) -> Result<()> {
        let cols = out.cols();
        let norm = norm.map(Columns::new);
        let zeros = vec![0.0; cols];
        let z = z.map(View::host);
        let skip = skip.map(View::host);
        for_rows(
            out.host(),
            cols,
            #[inline(always)]
            |i, out| {
                let skip = skip.map_or(&zeros[..], |skip| row(skip, cols, i));
                match z.map(|z| row(z, cols, i)) {
                    Some(z) => relu_row(norm.as_ref(), skip, &mut out[..cols], |c, _| z[c]),
                    None => relu_row(norm.as_ref(), skip, out, |_, z| z),
                }
            },
        );
        Ok(())
    }

    fn signs(&self, x: View, out: ViewMut<u32>) -> Result<()> {
        let words = out.cols();
        for_rows(
            out.host(),
            words,
            #[inline(always)]
            |i, out| {
                paged::touched(4 * x.cols);
                let (whole, rest) = row(x.host(), x.cols, i).as_chunks::<32>();
                out[words - 1] = positive(rest);
                for (word, values) in out.iter_mut().zip(whole) {
                    // Hiding the row keeps the compiler from vectorising across words, by gathers.
                    *word = positive(black_box(values));
                }
            },
        );
        Ok(())
    }

    fn gate(&self, signs: View<u32>, grad: ViewMut) -> Result<()> {
        let cols = grad.cols();
        for_rows(
            grad.host(),
            cols,
            #[inline(always)]
            |i, grad| {
                let words = row(signs.host(), signs.cols, i);
                let (whole, rest) = grad.as_chunks_mut::<32>();
                for (values, &word) in whole.iter_mut().zip(words) {
                    gate_word(word, black_box(values));
                }
                gate_word(words[signs.cols - 1], rest);
            },
        );
        Ok(())
    }

    fn relu_backward(
        &self,
        z: View,
        norm: Affine,
        skip: Option<View>,
        mask: Option<Mask>,
        grad: ViewMut,
        [db, dw]: [ViewMut; 2],
    ) -> Result<()> {
        let (cols, z, zeros, skip) = (z.cols, z.host(), vec![0.0; z.cols], skip.map(View::host));
        let norm = Columns::new(norm);
        let rows = tile_rows(cols);
        let sums = sum_tiles(
            grad.host().par_chunks_mut(rows * cols).enumerate(),
            2 * cols,
            #[inline(always)]
            |(tile, grads), sums| {
                let (db, dw) = sums.split_at_mut(cols);
                for (i, grad) in (tile * rows..).zip(grads.chunks_exact_mut(cols)) {
                    let z = row(z, cols, i);
                    let skip = skip.map_or(&zeros[..], |skip| row(skip, cols, i));
                    match mask.map(|mask| (mask.dropout, mask.key(i))) {
                        Some((dropout, key)) => {
                            gate_row(
                                &norm,
                                z,
                                skip,
                                |c| dropout.factor(key, c as u32),
                                grad,
                                [db, dw],
                            );
                        }
                        None => gate_row(&norm, z, skip, |_| 1.0, grad, [db, dw]),
                    }
                }
            },
        );
        narrow(&sums[..cols], db.host());
        narrow(&sums[cols..], dw.host());
        Ok(())
    }

    fn norm_backward(
        &self,
        z: View,
        norm: Affine,
        sums: [View; 2],
        share: f32,
        grad: ViewMut,
    ) -> Result<()> {
        let cols = z.cols;
        let z = z.host();
        let norm = Columns::new(norm);
        let [db, dw] = sums.map(View::host);
        for_rows(
            grad.host(),
            cols,
            #[inline(always)]
            |i, grad| {
                let [mean, inverse, weight, _] = norm.slices(cols);
                let grad = &mut grad[..cols];
                let z = row(z, cols, i);
                let db = &db[..cols];
                let dw = &dw[..cols];
                for c in 0..cols {
                    let unit = (z[c] - mean[c]) * inverse[c];
                    grad[c] = weight[c] * inverse[c] * (grad[c] - share * (db[c] + unit * dw[c]));
                }
            },
        );
        Ok(())
    }
}

/// A bit for each of at most 32 values.
#[inline(always)]
fn positive(values: &[f32]) -> u32 {
    let mut word = 0;
    for (bit, &value) in values.iter().enumerate() {
        word |= u32::from(value > 0.0) << bit;
    }
    word
}

#[inline(always)]
fn gate_word(word: u32, values: &mut [f32]) {
    for (bit, value) in values.iter_mut().enumerate() {
        *value = f32::from_bits(value.to_bits() & (word >> bit & 1).wrapping_neg());
    }
}

/// `z` gives the input from its column and from what `out` holds there.
#[inline(always)]
fn relu_row(norm: Option<&Columns>, skip: &[f32], out: &mut [f32], z: impl Fn(usize, f32) -> f32) {
    let cols = out.len();
    let skip = &skip[..out.len()];
    let Some([mean, inverse, weight, bias]) = norm.map(|norm| norm.slices(cols)) else {
        return (0..cols).for_each(|c| out[c] = rectified(z(c, out[c]) + skip[c]));
    };
    for c in 0..cols {
        let unit = (z(c, out[c]) - mean[c]) * inverse[c];
        out[c] = rectified(unit * weight[c] + bias[c] + skip[c]);
    }
}

/// Repeats the arithmetic of `relu_row` exactly, to find the values that it let through.
#[inline(always)]
fn gate_row(
    norm: &Columns,
    z: &[f32],
    skip: &[f32],
    factor: impl Fn(usize) -> f32,
    grad: &mut [f32],
    [db, dw]: [&mut [f32]; 2],
) {
    let cols = z.len();
    let [mean, inverse, weight, bias] = norm.slices(cols);
    let skip = &skip[..cols];
    let grad = &mut grad[..cols];
    let db = &mut db[..cols];
    let dw = &mut dw[..cols];
    for c in 0..cols {
        let unit = (z[c] - mean[c]) * inverse[c];
        let incoming = grad[c] * factor(c);
        let passed = if unit * weight[c] + bias[c] + skip[c] > 0.0 { incoming } else { 0.0 };
        grad[c] = passed;
        db[c] += passed;
        dw[c] += passed * unit;
    }
}
