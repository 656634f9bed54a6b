use super::{Cpu, for_rows, row, row_or_only};
use crate::base::Result;
use crate::storage::backend::{Map, Mask, PointKernels};
use crate::storage::{View, ViewMut};

impl PointKernels for Cpu {
    fn mix(&self, a: f32, factors: Option<View>, x: View, b: f32, y: ViewMut) -> Result<()> {
        let width = x.cols / factors.map_or(1, |factors| factors.cols);
        for_rows(
            y.host(),
            x.cols,
            #[inline(always)]
            |i, y| {
                let factors = factors.map_or(&[1.0][..], |factors| row_or_only(factors, i));
                let parts = y.chunks_exact_mut(width).zip(row_or_only(x, i).chunks_exact(width));
                for ((y, x), factor) in parts.zip(factors) {
                    let pairs = y.iter_mut().zip(x);
                    let a = a * factor;
                    if b == 0.0 {
                        pairs.for_each(|(y, x)| *y = a * x);
                    } else {
                        pairs.for_each(|(y, x)| *y = a * x + b * *y);
                    }
                }
            },
        );
        Ok(())
    }

    fn map(&self, map: Map, c: f32, x: Option<View>, y: ViewMut) -> Result<()> {
        match map {
            Map::Elu => apply(x, y, |_, y, _| if y > 0.0 { y } else { exp(y) - 1.0 }),
            Map::EluBackward => apply(x, y, |x, y, _| if x > 0.0 { y } else { y * (x + 1.0) }),
            Map::Reciprocal => apply(x, y, |x, _, _| if x == 0.0 { 0.0 } else { c / x }),
            Map::Amplify => apply(x, y, |x, _, _| x.ln_1p() / c),
            Map::Attenuate => apply(x, y, |x, _, _| c / (x.ln_1p() + 1e-5)),
            Map::Root => apply(x, y, |x, _, _| x.sqrt()),
            Map::Scale => apply(x, y, |x, _, _| c * x),
            Map::Exp => apply(x, y, |x, _, _| x.exp()),
            Map::IsNumber => apply(x, y, |x, _, _| f32::from(!x.is_nan())),
            Map::NanToZero => apply(x, y, |x, _, _| if x.is_nan() { 0.0 } else { x }),
            Map::Diagonal => apply(x, y, |_, _, diagonal| if diagonal { c } else { 0.0 }),
        }
        Ok(())
    }

    fn add_noise(&self, mask: Mask, deviation: f32, x: ViewMut) -> Result<()> {
        let cols = x.cols();
        for_rows(x.host(), cols, |i, values| {
            let key = mask.key(i);
            values.iter_mut().zip(0..).for_each(|(x, column)| *x += deviation * key.normal(column));
        });
        Ok(())
    }

    fn softmax(&self, x: ViewMut) -> Result<()> {
        let cols = x.cols();
        for_rows(x.host(), cols, |_, values| {
            let peak = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            values.iter_mut().for_each(|x| *x = exp(*x - peak));
            let sum: f32 = values.iter().sum();
            values.iter_mut().for_each(|x| *x /= sum);
        });
        Ok(())
    }
}

/// `y = f(x, y, whether it is on the diagonal)`.
fn apply(x: Option<View>, y: ViewMut, f: impl Fn(f32, f32, bool) -> f32 + Sync) {
    let cols = y.cols();
    for_rows(
        y.host(),
        cols,
        #[inline(always)]
        |i, y| match x.map(|x| row(x.host(), cols, i)) {
            Some(x) => (0..cols).zip(y).zip(x).for_each(|((c, y), x)| *y = f(*x, *y, c == i)),
            None => (0..cols).zip(y).for_each(|(c, y)| *y = f(*y, *y, c == i)),
        },
    );
}

/// eˣ for x ≤ 0, to about a unit in the last place, and never below 1e-38. Unlike the C library's,
/// it is inlined and vectorises.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    let (power, rest) = exp_parts(x);
    (rest + 1.0) * power
}

#[inline(always)]
pub(super) fn sigmoid(x: f32) -> f32 {
    let small = exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    // This is exp(−2|x|) − 1, without the loss of digits near 0.
    let (power, rest) = exp_parts(-2.0 * x.abs());
    let less_one = power * rest + (power - 1.0);
    (less_one / (2.0 + less_one)).copysign(x)
}

/// eˣ as a power of two times 1 + a rest.
#[inline(always)]
fn exp_parts(x: f32) -> (f32, f32) {
    // Adding this rounds to a whole number n, and leaves n in the low bits.
    const ROUND: f32 = 1.5 * (1 << 23) as f32;
    // ln 2 in two pieces, of which the first times n is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = if x < -87.0 { -87.0 } else { x };
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let n = shifted - ROUND;
    let r = x - n * LN_2[0] - n * LN_2[1];
    let factorials = [720.0, 120.0, 24.0, 6.0, 2.0, 1.0f32];
    let series = factorials.iter().fold(1.0 / 5040.0, |sum, factorial| sum * r + 1.0 / factorial);
    (f32::from_bits(shifted.to_bits().wrapping_add(127) << 23), series * r)
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_is_the_c_librarys_to_rounding_and_keeps_nan() {
        for x in (0..87_000).map(|i| i as f32 / -1000.0) {
            let error = f64::from(super::exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 2e-7, "{error} at {x}");
        }
        assert!(super::exp(f32::NAN).is_nan() && super::exp(f32::NEG_INFINITY) < 1e-37);
    }

    #[test]
    fn tanh_and_sigmoid_keep_their_digits_near_zero_and_in_the_tails() {
        let sizes = (-3000..190).map(|i| 10f32.powf(i as f32 / 100.0));
        for x in sizes.flat_map(|size| [size, -size]) {
            let tanh = f64::from(super::tanh(x)) / f64::from(x).tanh();
            let sigmoid = f64::from(super::sigmoid(x)) * (1.0 + f64::from(-x).exp());
            assert!((tanh - 1.0).abs() < 4e-7 && (sigmoid - 1.0).abs() < 4e-7, "at {x}");
        }
        assert_eq!([super::tanh(f32::INFINITY), super::sigmoid(f32::INFINITY)], [1.0; 2]);
        assert!(super::tanh(f32::NAN).is_nan() && super::sigmoid(f32::NAN).is_nan());
    }
}
