//! Means and deviations that are the same, to the bit, in whatever order the numbers come.

use num_bigint::BigInt;
use num_traits::{Float, ToPrimitive};

/// Terms whose exponents differ by less than this share an integer.
const BIN: i32 = 32;
/// The bits of a 64-bit float's significand.
const BITS: i32 = 53;

/// A sum without rounding, of up to 2⁴² terms: an integer for each multiple of [`BIN`] as exponent.
#[derive(Clone, Default)]
struct ExactSum(Vec<(i32, i128)>);

impl ExactSum {
    /// Adds `digits` × 2^`exponent`, for up to [`BITS`] digits.
    #[inline]
    fn add(&mut self, digits: i128, exponent: i32) {
        let shift = exponent.rem_euclid(BIN);
        match self.0.iter_mut().find(|(bin, _)| *bin == exponent - shift) {
            Some((_, sum)) => *sum += digits << shift,
            None => self.0.push((exponent - shift, digits << shift)),
        }
    }

    fn least_exponent(&self) -> i32 {
        self.0.iter().map(|&(exponent, _)| exponent).min().unwrap_or(0)
    }

    /// In units of 2^`unit`, which is at most the least exponent.
    fn total(&self, unit: i32) -> BigInt {
        self.0.iter().map(|&(exponent, sum)| BigInt::from(sum) << (exponent - unit)).sum()
    }
}

/// `integer` × 2^`unit`, as a float.
fn rounded(integer: BigInt, unit: i32) -> f64 {
    let spare = integer.bits().saturating_sub(128) as i32;
    // Two halves of the power cannot overflow where the result does not.
    let halves = [(unit + spare) / 2, (unit + spare) - (unit + spare) / 2];
    let leading = (integer >> spare).to_f64().unwrap_or_default();
    halves.into_iter().fold(leading, |number, exponent| number * 2f64.powi(exponent))
}

#[derive(Clone, Default)]
pub(crate) struct Moments {
    pub count: u64,
    sum: ExactSum,
    squares: ExactSum,
}

impl Moments {
    /// A value past the range of 32-bit floats counts as its end.
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        if value == 0.0 {
            return;
        }
        let (digits, exponent, sign) =
            value.clamp(f32::MIN.into(), f32::MAX.into()).integer_decode();
        let digits = i128::from(digits);
        let exponent = i32::from(exponent);
        self.sum.add(i128::from(sign) * digits, exponent);
        let square = digits * digits;
        self.squares.add(square & ((1 << BITS) - 1), 2 * exponent);
        self.squares.add(square >> BITS, 2 * exponent + BITS);
    }

    pub fn mean(&self) -> f64 {
        let unit = self.sum.least_exponent();
        rounded(self.sum.total(unit), unit) / self.count.max(1) as f64
    }

    /// The root of the mean squared distance from the mean: √(n Σx² − (Σx)²) / n.
    pub fn deviation(&self) -> f64 {
        let unit = self.sum.least_exponent().min(self.squares.least_exponent().div_euclid(2));
        let spread = self.squares.total(2 * unit) * self.count - self.sum.total(unit).pow(2);
        rounded(spread, 2 * unit).sqrt() / self.count.max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::Moments;

    fn of(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
        let mut moments = Moments::default();
        values.into_iter().for_each(|value| moments.add(value));
        [moments.mean(), moments.deviation()]
    }

    #[test]
    fn nothing_is_lost_to_cancellation() {
        let spread = [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0];
        assert_eq!(of(spread), [5.0, 2.0]);
        assert_eq!(of(spread.map(|value| value - 1e15)), [5.0 - 1e15, 2.0]);
        assert_eq!(of([1e30, 3.0, -1e30])[0], 1.0);
        assert_eq!([of([0.1; 4]), of([0.0; 2]), of([])], [[0.1, 0.0], [0.0; 2], [0.0; 2]]);
        assert_eq!(of([1e-300, 4.0]), [2.0, 2.0]);
    }
}
