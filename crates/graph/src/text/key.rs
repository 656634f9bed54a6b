//! The one spelling of an id, a category or a class.

use std::borrow::Cow;

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A whole number loses the `.0` or the exponent that a spreadsheet, NumPy or R gave it.
#[inline]
pub(crate) fn canonical(cell: &str) -> Cow<'_, str> {
    match cell.as_bytes() {
        [.., b'+', _, _] => expanded(cell).map_or(cell.into(), Cow::Owned),
        [.., b'.' | b',' | b'0', b'0'] => without_zero_fraction(cell).into(),
        _ => cell.into(),
    }
}

/// Whether [`canonical`] surely leaves it as it is.
#[inline]
pub(crate) fn is_canonical(cell: &[u8]) -> bool {
    match cell {
        [.., b'+', _, _] => false,
        [.., b'.' | b',' | b'0', b'0'] => cell.iter().all(u8::is_ascii_alphanumeric),
        _ => true,
    }
}

fn without_zero_fraction(cell: &str) -> &str {
    let is_whole = |text: &&str| is_digits(text.strip_prefix('-').unwrap_or(text));
    let short = cell.strip_suffix(",0");
    let long = cell.trim_end_matches('0').strip_suffix('.');
    // `1,000` and `1.000` may be a thousand.
    short.or(long.filter(|whole| cell.len() != whole.len() + 4)).filter(is_whole).unwrap_or(cell)
}

/// The sign, the digits and the exponent of `-1.25e+03`.
fn scientific(cell: &str) -> Option<(&str, String, usize)> {
    let (sign, unsigned) = cell.split_at(usize::from(cell.starts_with('-')));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E'])?;
    let (first, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let digits =
        Some([first, fraction].concat()).filter(|all| first.len() == 1 && is_digits(all))?;
    Some((sign, digits, exponent.strip_prefix('+')?.parse::<u8>().ok()?.into()))
}

fn expanded(cell: &str) -> Option<String> {
    let (sign, digits, exponent) = scientific(cell)?;
    let digits = digits.trim_end_matches('0');
    let width = exponent + 1;
    (digits.len() <= width).then(|| format!("{sign}{digits:0<width$}"))
}

/// Whether it is a long number that has lost digits: in a spreadsheet, or as a 64-bit float.
#[inline]
pub(crate) fn is_rounded(cell: &str) -> bool {
    matches!(cell.as_bytes(), [.., b'+', _, _])
        && scientific(cell).is_some_and(|(_, digits, exponent)| {
            exponent >= 16 || cell.contains('E') && exponent >= digits.len().max(11)
        })
}

/// [`canonical`] for a category or a class, where a spreadsheet also writes `true` as `TRUE`.
pub(crate) fn value(cell: &str) -> Cow<'_, str> {
    let known = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(cell));
    known.map_or_else(|| canonical(cell), Cow::Borrowed)
}

/// Whether it is digits with a zero in front, as codes are and amounts are not.
pub(crate) fn is_padded(cell: &str) -> bool {
    cell.len() > 1 && cell.starts_with('0') && is_digits(cell)
}

/// The number that prints as `text`, if that has at most ten digits. So `007` is none.
#[inline]
pub(crate) fn whole_number(text: &str) -> Option<usize> {
    if !(1..=10).contains(&text.len()) || text.len() > 1 && text.starts_with('0') {
        return None;
    }
    let digit = |byte: u8| Some(byte.wrapping_sub(b'0')).filter(|&digit| digit < 10);
    text.bytes().try_fold(0, |number, byte| Some(10 * number + usize::from(digit(byte)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_number_changes_its_spelling() {
        for (cell, whole) in [
            ("3702.0", "3702"),
            ("3702,0", "3702"),
            ("-7.00", "-7"),
            ("5.990000000000000000e+02", "599"),
            ("0.000000000000000000e+00", "0"),
            ("1e+05", "100000"),
        ] {
            assert_eq!(canonical(cell), whole);
        }
        for cell in ["007", "10", "1.10", "v1.0", "1.000", ".0", "1e5", "1.25e+01", "c++11"] {
            assert_eq!(canonical(cell), cell);
        }
        let cells = ["1.23457E+11", "1.2345678901234568e+17", "1.234567890120000000e+11", "1e+11"];
        assert_eq!(cells.map(is_rounded), [true, true, false, false]);
    }
}
