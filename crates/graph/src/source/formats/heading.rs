//! Where the title of a text table or a sheet ends, and whether a header follows.

use std::collections::HashSet;

use super::Hints;
use crate::text::{is_missing, is_number, names};

/// A table's layout is told from its first rows: so many, or so many bytes of them.
const SAMPLE: (usize, usize) = (200, 1 << 19);
/// The rows among which a header with a usual name is looked for.
const TITLE_ROWS: usize = 8;
/// A longer cell is no column's name.
const LONGEST_NAME: usize = 64;

type Row = Vec<String>;

/// The first rows that are not blank.
#[derive(Default)]
pub(super) struct Sample {
    pub rows: Vec<Row>,
    pub lines: Vec<u64>,
    /// The usual number of cells.
    pub width: usize,
    bytes: usize,
}

pub(super) struct Heading {
    pub header: Option<Row>,
    /// Whether the header is one only because nothing in the sample spoke against it.
    pub is_guess: bool,
    /// The rows above the table.
    pub title_lines: usize,
    /// The first line that may hold data.
    pub first_line: u64,
}

impl Sample {
    pub fn push(&mut self, row: Row, line: u64) {
        self.bytes += row.iter().map(|cell| size_of::<String>() + cell.len()).sum::<usize>();
        self.rows.push(row);
        self.lines.push(line);
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= SAMPLE.0 || self.bytes >= SAMPLE.1 && self.rows.len() >= 3
    }

    pub fn heading(&self, hints: &Hints) -> Heading {
        let (rows, width) = (&self.rows, self.width);
        let judge = Judge { hints, given: hints.names.iter().copied().map(names::key).collect() };
        let has_number = |row: &Row| row.iter().any(|cell| is_number(cell));
        let is_title = |row: &Row| {
            let filled = row.iter().filter(|cell| !cell.is_empty()).count();
            let is_padded = !row[0].is_empty() && 2 * filled <= width && !has_number(row);
            row.len() != width || is_padded || is_comment(row)
        };
        // A title may have any cells, if the header below it has a usual name.
        let is_named = |&at: &usize| {
            let row = &rows[at];
            row.len() == width && !has_number(row) && judge.has_known_name(row, &rows[at + 1..])
        };
        let named = (0..rows.len().min(TITLE_ROWS)).find(is_named).filter(|_| width > 1);
        let top = named.or(rows.iter().position(|row| !is_title(row))).unwrap_or(0);
        let even = rows.iter().position(|row| row.len() == width && !is_comment(row)).unwrap_or(0);
        // A header may be a comment, lack the name of R's row labels, or be wider than its rows.
        let odd_header = even.checked_sub(1).filter(|&at| {
            rows[at].len() + 1 >= width.max(3) && rows[at].iter().any(|cell| judge.is_known(cell))
        });

        let verdict = match rows.get(top) {
            Some(row) => judge.verdict(row, &rows[top + 1..]),
            None => {
                return Heading { header: None, is_guess: false, title_lines: 0, first_line: 1 };
            }
        };
        let guessed = if verdict == Verdict::Data { odd_header } else { Some(top) };
        let header = match hints.header {
            Some(true) => guessed.or(Some(top)),
            Some(false) => None,
            None => guessed,
        };
        let first = header.map_or(even, |at| at + 1);
        Heading {
            header: header.map(|at| rows[at].clone()),
            is_guess: verdict == Verdict::PerhapsHeader && hints.header.is_none(),
            title_lines: header.unwrap_or(even),
            first_line: first.checked_sub(1).map_or(1, |before| self.lines[before] + 1),
        }
    }
}

/// As in the files of SNAP and KONECT. A hashtag is none.
pub(super) fn is_comment(row: &[String]) -> bool {
    let rest = row[0].strip_prefix(['#', '%']);
    rest.is_some_and(|rest| rest.starts_with([' ', '#', '%']) || rest.is_empty() && row.len() > 1)
}

/// The columns in which a cell of column `at` would come again, if it were no name.
pub(super) fn recurs_in(at: usize, hints: &Hints) -> std::ops::Range<usize> {
    if hints.is_of_edges && at < 2 { 0..2 } else { at..at + 1 }
}

#[derive(PartialEq)]
enum Verdict {
    Header,
    PerhapsHeader,
    Data,
}

struct Judge<'a> {
    hints: &'a Hints<'a>,
    /// The keys of the hints' names.
    given: HashSet<String>,
}

impl Judge<'_> {
    fn is_known(&self, cell: &str) -> bool {
        let key = names::key(cell);
        key.contains(char::is_alphabetic) && (names::is_usual(&key) || self.given.contains(&key))
    }

    /// Whether `row` has the name of a column, and no other row has that text.
    fn has_known_name(&self, row: &Row, body: &[Row]) -> bool {
        let is_name =
            |cell: &&String| self.is_known(cell) || names::is_of_ids(cell) && cell.len() > 2;
        let values: HashSet<&String> =
            body.iter().filter(|&other| other != row).flatten().collect();
        row.iter().filter(is_name).any(|cell| !values.contains(cell))
    }

    /// Whether `row` names the columns of `body`. The rules go from the surest to a guess.
    fn verdict(&self, row: &Row, body: &[Row]) -> Verdict {
        let hints = self.hints;
        let others = Vec::from_iter(body.iter().filter(|&other| other != row));
        let column = |at: usize| {
            others.iter().filter_map(move |row| row.get(at)).filter(|cell| !cell.is_empty())
        };
        let mostly = |at: usize, test: fn(&str) -> bool| {
            10 * column(at).filter(|cell| test(cell)).count() > 9 * column(at).count()
        };
        let cells = || row.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
        let recurs = |at: usize, cell: &String| {
            recurs_in(at, hints).flat_map(column).any(|other| other == cell)
        };
        let has_digit = |cell: &str| cell.bytes().any(|byte| byte.is_ascii_digit());
        let is_prose =
            |cell: &str| cell.len() > LONGEST_NAME || row.len() == 1 && cell.split(' ').count() > 3;
        let is_word = |cell: &str| !is_number(cell) && !is_missing(cell);
        let is_id = |cell: &str| hints.is_id.is_some_and(|is_id| is_word(cell) && is_id(cell));

        // pandas numbers the columns that have no names.
        let numbered = &row[usize::from(row[0].is_empty())..];
        let is_numbered =
            numbered.iter().zip(0..).all(|(cell, number)| *cell == format!("{number}"))
                && (numbered.len() < row.len()
                    || row.len() > 3
                    || (0..row.len()).all(|at| mostly(at, |cell| !is_number(cell))));
        if is_numbered || self.has_known_name(row, body) {
            Verdict::Header
        } else if row.iter().any(|cell| is_id(cell)) {
            Verdict::Data
        } else if cells().any(|(at, cell)| is_word(cell) && mostly(at, is_number)) {
            Verdict::Header
        } else if cells().any(|(at, cell)| is_number(cell) || is_prose(cell) || recurs(at, cell)) {
            Verdict::Data
        } else if hints.is_id.is_some() && hints.is_of_edges {
            Verdict::PerhapsHeader
        } else if hints.names.iter().any(|name| is_number(name))
            || cells()
                .any(|(at, cell)| has_digit(cell) && (body.is_empty() || mostly(at, has_digit)))
        {
            Verdict::Data
        } else if cells().any(|(at, _)| mostly(at, has_digit)) {
            Verdict::Header
        } else {
            Verdict::PerhapsHeader
        }
    }
}
