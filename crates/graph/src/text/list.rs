//! Cells that hold several things: the items of a list, or words.

use std::borrow::Cow;

use super::number::is_missing;

/// What is inside `[a, b]`, `{a,b}` or `(1, 2)`.
fn inside(cell: &str) -> Option<&str> {
    let tuple = || cell.strip_prefix('(')?.strip_suffix(')').filter(|text| are_numbers(text, ","));
    cell.strip_prefix(['[', '{']).and_then(|rest| rest.strip_suffix([']', '}'])).or_else(tuple)
}

/// Whether it has nothing but numbers between any of the `separators`.
fn are_numbers(text: &str, separators: &str) -> bool {
    let mut all = text.split(|c| separators.contains(c)).map(str::trim);
    text.contains(|c: char| c.is_ascii_digit())
        && all.all(|item| item.parse::<f64>().is_ok() || is_missing(item))
}

/// The separators of numbers that stand side by side without brackets. Two whole ones with a space
/// between are more likely one code.
fn of_bare_numbers(cell: &str) -> Option<&'static str> {
    let has_spaces = cell.contains(' ') && (cell.contains('.') || cell.matches(' ').count() > 3);
    let separators = if cell.contains(',') { "," } else { has_spaces.then_some(" \n")? };
    are_numbers(cell, separators).then_some(separators)
}

pub(crate) fn is_bracketed(cell: &str) -> bool {
    inside(cell).is_some()
}

/// Whether it is in brackets, is several numbers, or has short items with `|` or `;` between them.
pub(crate) fn is_list(cell: &str) -> bool {
    let is_short = |item: &str| item.split_whitespace().nth(3).is_none();
    is_bracketed(cell)
        || cell.contains(['|', ';']) && items(cell).all(is_short)
        || of_bare_numbers(cell).is_some()
}

/// The items of a list, of which some may be blank. Any other cell is a list of one.
pub(crate) fn items(cell: &str) -> impl Iterator<Item = &str> {
    let (text, separators) = match inside(cell) {
        // NumPy prints no commas.
        Some(text) if !text.contains(',') && are_numbers(text, " \n") => (text, " \n"),
        Some(text) => (text, ","),
        None => (cell, of_bare_numbers(cell).unwrap_or("|;")),
    };
    let all = text.split(|c| separators.contains(c)).map(str::trim);
    all.filter(move |item| !item.is_empty() || separators == "," && !text.is_empty())
        .map(|item| item.trim_matches(['"', '\'']))
}

/// NumPy prints `['a' 'b']`, of which [`items`] makes one.
pub(crate) fn quoted_items(item: &str) -> impl Iterator<Item = &str> {
    item.split("' '").flat_map(|line| line.split("'\n '"))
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
    fn lists_have_the_same_items_however_they_were_printed() {
        for cell in [
            "[1.5, 2]",
            "['1.5', '2']",
            "{1.5,2}",
            "[1.5  2]",
            "1.5|2",
            "1.5; 2;",
            "1.5, 2",
            "1.5 2",
        ] {
            assert!(is_list(cell) && items(cell).eq(["1.5", "2"]), "{cell}");
        }
        assert!(items("['New York']").eq(["New York"]) && items("(1,,3)").eq(["1", "", "3"]));
        let others = ["It was late; we all went back home", "Paris, France", "555 0100", "(none)"];
        assert!(!others.into_iter().any(is_list));
    }
}
