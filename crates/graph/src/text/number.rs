//! Numbers and flags, as databases and spreadsheets write them.

use serde::{Deserialize, Serialize};

use super::key::is_digits;

const CURRENCIES: &str = "$€£¥₹";

/// What stands between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Mark {
    /// Each mark, by its name.
    pub const NAMED: &[(&str, Mark)] = &[("point", Mark::Point), ("comma", Mark::Comma)];

    /// A finite number. What only the other mark explains is read too.
    #[inline]
    pub(crate) fn number(self, cell: &str) -> Option<f64> {
        let both = numbers(cell);
        both[self as usize].or(both[1 - self as usize])
    }

    /// With any signs, units and marks between the thousands.
    fn formatted(self, cell: &str) -> Option<f64> {
        let (mark, grouping) = if self == Mark::Point { ('.', ',') } else { (',', '.') };
        let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let is_unit = |c: char| c.is_whitespace() || CURRENCIES.contains(c) || "%+".contains(c);
        let bare = bracketed.unwrap_or(cell).trim_matches(is_unit);
        let unsigned = bare.strip_prefix(['-', '−']).or(bare.strip_suffix('-'));
        let digits = unsigned.unwrap_or(bare).trim_matches(is_unit);
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        if !whole.starts_with(|c: char| c.is_ascii_digit()) || whole.contains(char::is_alphabetic) {
            return None;
        }

        let gaps = [grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        let mut groups = whole.split(gaps);
        let first = groups.next()?;
        let is_well_grouped =
            first.len() <= 3 && !first.starts_with('0') && groups.all(|group| group.len() == 3);
        if first.len() < whole.len() && !is_well_grouped {
            return None;
        }
        let number = format!("{}.{fraction}", whole.replace(gaps, "")).parse::<f64>().ok()?;
        let sign = if bracketed.is_some() || unsigned.is_some() { -1.0 } else { 1.0 };
        let unit = if cell.ends_with('%') { 100.0 } else { 1.0 };
        number.is_finite().then_some(sign * number / unit)
    }
}

/// The finite number that a cell is with each [`Mark`].
#[inline]
pub(crate) fn numbers(cell: &str) -> [Option<f64>; 2] {
    let Ok(plain) = cell.parse::<f64>() else {
        return [Mark::Point, Mark::Comma].map(|mark| mark.formatted(cell));
    };
    let plain = plain.is_finite().then_some(plain);
    match cell.bytes().position(|byte| byte == b'.') {
        None => [plain; 2],
        Some(point) if point + 4 == cell.len() => [plain, Mark::Comma.formatted(cell)],
        Some(_) => [plain, None],
    }
}

pub(crate) fn is_number(cell: &str) -> bool {
    numbers(cell) != [None; 2]
}

pub(crate) fn flag(cell: &str) -> Option<bool> {
    let is = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    if is(["true", "yes"]) { Some(true) } else { is(["false", "no"]).then_some(false) }
}

/// PostgreSQL's `t` and `f`, the seconds of `13:05:00`, or the `$ -` that accountants write for 0.
pub(crate) fn spelled_number(cell: &str) -> Option<f64> {
    let is_currency = |c: char| CURRENCIES.contains(c);
    match cell {
        "t" | "T" => Some(1.0),
        "f" | "F" => Some(0.0),
        _ if cell.contains(is_currency) => {
            (cell.trim_matches(is_currency).trim() == "-").then_some(0.0)
        }
        _ => clock(cell),
    }
}

fn clock(cell: &str) -> Option<f64> {
    let (hours, rest) = cell.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "00"));
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, "0"));
    let is_sixtieth = |part: &str| part.len() == 2 && is_digits(part) && part < "60";
    // `2:10` may be a score.
    let has_hours = is_digits(hours) && (hours.len() == 2 || rest.len() > 2);
    (has_hours && is_sixtieth(minutes) && is_sixtieth(whole) && is_digits(fraction))
        .then_some(())?;
    let minutes = 60 * u64::from(hours.parse::<u32>().ok()?) + minutes.parse::<u64>().ok()?;
    format!("{}.{fraction}", 60 * minutes + whole.parse::<u64>().ok()?).parse().ok()
}

/// Whether it is a database's null, which no id and no category is.
#[inline]
pub(crate) fn is_sql_null(cell: &str) -> bool {
    matches!(cell, "NULL" | "\\N")
}

/// Whether it is what a program writes for no value, and nobody for a name.
pub(crate) fn is_null(cell: &str) -> bool {
    ["NULL", "null", "\\N", "nan", "NaN", "#N/A", "<NA>"].contains(&cell)
}

/// Whether it is a usual way to write that a number is not known. Among text, these are values.
pub(crate) fn is_missing(cell: &str) -> bool {
    const WORDS: [&str; 17] = [
        "", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "?", "inf",
        "-inf", "#div/0!", ".", "n.a.",
    ];
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_spreadsheets_show_them() {
        for (cell, point, comma) in [
            ("1,234", 1234.0, 1.234),
            ("1.234", 1.234, 1234.0),
            ("-12.500", -12.5, -12500.0),
            ("0.125", 0.125, 0.125),
            ("-1.234,5", -1234.5, -1234.5),
            ("1,5E-3", 0.0015, 0.0015),
            ("$1,234.50", 1234.5, 1234.5),
            ("1\u{202f}234,5 €", 1234.5, 1234.5),
            ("(12)", -12.0, -12.0),
            ("−3", -3.0, -3.0),
            ("3-", -3.0, -3.0),
            ("12.5%", 0.125, 0.125),
        ] {
            let found = [Mark::Point, Mark::Comma].map(|mark| mark.number(cell));
            assert_eq!(found, [Some(point), Some(comma)], "{cell}");
        }
        for cell in
            ["", "-", "$", "nan", "inf", "1e999", "1,2,3", "1.2.3", "12 kg", "2024-03-01", "1 2"]
        {
            assert!(!is_number(cell), "{cell}");
        }
    }
}
