//! What the text of a cell can mean: a number, a flag, a list, or words.

use std::borrow::Cow;

/// What stands between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Mark {
    /// The one that more of these cells can be read with. `1,234` can be read with both, and then
    /// goes by the separator: a spreadsheet writes semicolons where the comma is its mark.
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a str>, has_semicolons: bool) -> Mark {
        let (mut lead, mut has_commas) = (0i64, false);
        for cell in cells.filter(|cell| cell.contains(['.', ','])) {
            let [point, comma] =
                [Mark::Point, Mark::Comma].map(|mark| mark.strictly(cell).is_some());
            lead += i64::from(comma) - i64::from(point);
            has_commas |= comma && cell.contains(',');
        }
        if lead > 0 || lead == 0 && has_semicolons && has_commas {
            Mark::Comma
        } else {
            Mark::Point
        }
    }

    /// A finite number, as a spreadsheet shows one. What only the other mark explains is read too.
    #[inline]
    pub fn number(self, cell: &str) -> Option<f64> {
        let other = if self == Mark::Point { Mark::Comma } else { Mark::Point };
        self.strictly(cell).or_else(|| other.strictly(cell))
    }

    fn strictly(self, cell: &str) -> Option<f64> {
        if (self == Mark::Point || !cell.contains('.'))
            && let Ok(number) = cell.parse::<f64>()
        {
            return number.is_finite().then_some(number);
        }
        let (mark, grouping) = if self == Mark::Point { ('.', ',') } else { (',', '.') };
        let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let is_unit = |c: char| c.is_whitespace() || "$€£¥₹%+".contains(c);
        let bare = bracketed.unwrap_or(cell).trim_matches(is_unit);
        let unsigned = bare.strip_prefix(['-', '−']).or(bare.strip_suffix('-'));
        let digits = unsigned.unwrap_or(bare).trim_matches(is_unit);
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let mut groups = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
        let first = groups.next()?;
        let is_grouped = first.len() < whole.len();
        if !whole.starts_with(|c: char| c.is_ascii_digit())
            || is_grouped
                && (first.len() > 3
                    || first.starts_with('0')
                    || !groups.all(|group| group.len() == 3))
            || whole.contains(char::is_alphabetic)
        {
            return None;
        }
        let whole = whole.replace([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’'], "");
        let sign = if bracketed.is_some() || unsigned.is_some() { -1.0 } else { 1.0 };
        let number = format!("{whole}.{fraction}")
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())?;
        Some(sign * number / if cell.ends_with('%') { 100.0 } else { 1.0 })
    }
}

pub(crate) fn flag(cell: &str) -> Option<bool> {
    let is = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    if is(["true", "yes"]) { Some(true) } else { is(["false", "no"]).then_some(false) }
}

/// Whether it is a usual way to write that a number is not known. Among text, these are values.
pub(crate) fn is_missing(cell: &str) -> bool {
    const WORDS: [&str; 13] =
        ["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?", "inf", "-inf", "#div/0!"];
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// An id or a class without the `.0` that a spreadsheet or pandas gives a whole number.
#[inline]
pub(crate) fn canonical(cell: &str) -> &str {
    if !cell.ends_with('0') {
        return cell;
    }
    let is_whole = |text: &&str| {
        let digits = text.strip_prefix('-').unwrap_or(text);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    let (short, long) = (cell.strip_suffix(",0"), cell.trim_end_matches('0').strip_suffix('.'));
    // `1,000` and `1.000` may be a thousand.
    short.or(long.filter(|whole| cell.len() != whole.len() + 4)).filter(is_whole).unwrap_or(cell)
}

/// The same for a category or a class, where a spreadsheet also writes `true` as `TRUE`.
pub(crate) fn value(cell: &str) -> &str {
    let known = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(cell));
    known.unwrap_or_else(|| canonical(cell))
}

/// What is inside `[a, b]` or `{a,b}`.
fn inside(cell: &str) -> Option<&str> {
    cell.strip_prefix(['[', '{'])?.strip_suffix([']', '}'])
}

/// Whether it is in brackets, or has short items with `|` or `;` between them.
pub(crate) fn is_list(cell: &str) -> bool {
    let is_short = |item: &str| item.split_whitespace().nth(3).is_none();
    inside(cell).is_some() || cell.contains(['|', ';']) && items(cell).all(is_short)
}

/// The items of a list. Any other cell is a list of one.
pub(crate) fn items(cell: &str) -> impl Iterator<Item = &str> {
    let (text, separators): (_, &[char]) = match inside(cell) {
        // NumPy prints no commas.
        Some(text)
            if !text.contains(',')
                && text.split_whitespace().all(|item| item.parse::<f64>().is_ok()) =>
        {
            (text, &[' ', '\n'])
        }
        Some(text) => (text, &[',']),
        None => (cell, &['|', ';']),
    };
    let all = text.split(separators).map(|item| value(item.trim().trim_matches(['"', '\''])));
    all.filter(|item| !item.is_empty())
}

/// Runs of letters and digits, in small letters. Scripts without spaces count each sign as a word.
pub(crate) fn words(cell: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let is_sign = |c: char| matches!(c, '\u{3040}'..='\u{9fff}');
    let runs = cell
        .split(|c: char| !c.is_alphanumeric())
        .flat_map(move |run| run.split_inclusive(is_sign));
    runs.map(|word| {
        if word.contains(char::is_uppercase) { word.to_lowercase().into() } else { word.into() }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_spreadsheets_show_them() {
        for (cell, point, comma) in [
            ("1,234", 1234.0, 1.234),
            ("1.234", 1.234, 1234.0),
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
            assert_eq!(
                [Mark::Point, Mark::Comma].map(|mark| mark.number(cell)),
                [Some(point), Some(comma)],
                "{cell}"
            );
        }
        for cell in
            ["", "-", "$", "nan", "inf", "1e999", "1,2,3", "1.2.3", "12 kg", "2024-03-01", "1 2"]
        {
            assert_eq!(Mark::Point.number(cell), None, "{cell}");
        }
    }

    #[test]
    fn only_a_whole_number_loses_its_zero_fraction() {
        let cells = ["3702.0", "3702,0", "-7.00", "007", "10", "1.10", "v1.0", "1.000", ".0"];
        assert_eq!(
            cells.map(canonical),
            ["3702", "3702", "-7", "007", "10", "1.10", "v1.0", "1.000", ".0"]
        );
    }

    #[test]
    fn lists_have_the_same_items_however_they_were_printed() {
        for cell in ["[1, 2]", "['1', '2']", "{1,2}", "[1.0 2.0]", "1|2", "1; 2;"] {
            assert!(is_list(cell) && items(cell).eq(["1", "2"]), "{cell}");
        }
        assert!(
            items("['New York']").eq(["New York"])
                && !is_list("It was late; we all went back home")
        );
    }
}
