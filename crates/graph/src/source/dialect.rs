//! Which separator a text table has, and where its title ends and its header is.

use std::collections::BTreeMap;
use std::path::Path;

use super::cell::{Mark, is_missing};
use super::text::Records;
use super::{SAMPLE, names};
use crate::base::{Error, Result};

/// Of two that fit equally well the earlier wins, as a decimal comma also makes even columns.
const DELIMITERS: [u8; 5] = *b"\t;,| ";
/// It stands for no separator.
const UNIT_SEPARATOR: u8 = 0x1f;
/// A first line after which nothing is guessed.
pub const STATED_HEADER: &str = "# A header follows; commas part the fields";
/// The rows among which a header with a usual name is looked for.
const TITLE_ROWS: usize = 8;
/// A longer cell is no column's name.
const LONGEST_NAME: usize = 64;

/// What the caller knows of a table.
#[derive(Default)]
pub(crate) struct Hints<'a> {
    /// Columns that the settings name.
    pub names: Vec<&'a str>,
    /// It has a source and a target in each row.
    pub is_of_edges: bool,
    /// Tells the id of a node, if nodes are known and a row should name one.
    pub is_id: Option<&'a dyn Fn(&str) -> bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// The first line that may hold data.
    pub first_line: u64,
    /// Those above the table that are not blank.
    pub title_lines: usize,
}

type Cells = Vec<String>;
/// With any header, and the first rows of data.
type Start = (Dialect, Option<Cells>, Vec<Cells>);

/// The first rows that are not blank, under one delimiter.
struct Sample {
    delimiter: u8,
    rows: Vec<Cells>,
    /// For each row, the line after it.
    next_lines: Vec<u64>,
    /// The usual number of fields, and the share of rows that have it.
    width: usize,
    share: f64,
    /// What ended the sample early.
    error: Option<Error>,
}

impl Dialect {
    pub fn of(path: &Path, hints: &Hints) -> Result<Start> {
        let commas = Sample::read(path, b',')?;
        if commas.rows.len() >= 2 && commas.rows[0] == [STATED_HEADER] {
            return Self::stated(commas);
        }
        let Sample { delimiter, mut rows, next_lines, width, error, .. } =
            Sample::best(path, hints, commas)?;
        // The file's own fault says more than a wrong guess from what came before it.
        error.map_or(Ok(()), Err)?;
        let is_title = |row: &Cells| {
            let filled = row.iter().filter(|cell| !cell.is_empty()).count();
            let is_padded = !row[0].is_empty()
                && 2 * filled <= width
                && !row.iter().any(|cell| is_number(cell));
            row.len() != width || is_padded || is_comment(row)
        };
        let is_header = |at: usize| is_header(&rows[at], &rows[at + 1..], hints);
        // A title may have any cells, if the header below it has a usual name.
        let is_named = |&at: &usize| {
            let (row, is_number) = (&rows[at], |cell: &String| is_number(cell));
            row.len() == width
                && !row.iter().any(is_number)
                && has_known_name(row, &rows[at + 1..], hints)
        };
        let body = (0..rows.len().min(TITLE_ROWS)).find(is_named).filter(|_| width > 1);
        let body = body.or(rows.iter().position(|row| !is_title(row))).unwrap_or(0);
        let uneven =
            rows.iter().position(|row| row.len() == width && !is_comment(row)).unwrap_or(0);
        // A header may be a comment, lack the name of R's row labels, or be wider than its rows.
        let is_odd_header = |&at: &usize| {
            rows[at].len() + 1 >= width.max(3) && rows[at].iter().any(|cell| is_known(cell, hints))
        };
        let header = match body < rows.len() && is_header(body) {
            true => Some(body),
            false => uneven.checked_sub(1).filter(is_odd_header),
        };
        let (title_lines, first) = header.map_or((uneven, uneven), |at| (at, at + 1));
        let first_line = first.checked_sub(1).map_or(1, |before| next_lines[before]);
        let sample = rows.split_off(first);
        let header = header.and_then(|_| rows.pop()).map(|mut names| {
            if is_comment(&names) {
                names[0] = names[0][1..].trim().into();
            }
            if delimiter == b' ' {
                names.retain(|name| !name.is_empty());
            }
            [vec![String::new(); width.saturating_sub(names.len())], names].concat()
        });
        Ok((Dialect { delimiter, first_line, title_lines }, header, sample))
    }

    fn stated(Sample { delimiter, mut rows, next_lines, error, .. }: Sample) -> Result<Start> {
        let (sample, dialect) =
            (rows.split_off(2), Dialect { delimiter, first_line: next_lines[1], title_lines: 0 });
        error.map_or(Ok((dialect, rows.pop(), sample)), Err)
    }
}

impl Sample {
    fn best(path: &Path, hints: &Hints, commas: Sample) -> Result<Sample> {
        let name = path.to_string_lossy().to_lowercase();
        let may_have_spaces =
            hints.is_of_edges || !(name.contains(".csv") || name.contains(".tsv"));
        let (mut best, mut commas) = (None::<Sample>, Some(commas));
        for delimiter in DELIMITERS {
            let least_share = match (delimiter, &best) {
                (b' ', Some(_)) => break,
                (b' ', None) if !may_have_spaces => break,
                (b' ', None) if !hints.is_of_edges => 0.9,
                (_, best) => best.as_ref().map_or(0.3, |best| best.share),
            };
            let known = commas.take_if(|commas| commas.delimiter == delimiter);
            let sample = known.map_or_else(|| Sample::read(path, delimiter), Ok)?;
            // A first row with too many columns leaves nothing to measure.
            let is_refused = best.is_none() && sample.rows.is_empty() && sample.error.is_some();
            if is_refused || sample.width > 1 && sample.share > least_share {
                best = Some(sample);
            }
        }
        best.map_or_else(|| Sample::read(path, UNIT_SEPARATOR), Ok)
    }

    fn read(path: &Path, delimiter: u8) -> Result<Sample> {
        let (mut records, mut bytes) = (Records::open(path, delimiter)?, 0);
        let (mut rows, mut next_lines, mut error) = (Vec::<Cells>::new(), Vec::new(), None);
        while rows.len() < SAMPLE.0 && (bytes < SAMPLE.1 || rows.len() < 3) {
            let Some(row) = records.next().map_err(|cause| error = Some(cause)).unwrap_or(None)
            else {
                break;
            };
            if !row.is_blank() {
                bytes += row.text.len() + size_of::<String>() * row.ends.len();
                next_lines.push(row.line + 1);
                rows.push(row.cells().map(String::from).collect());
            }
        }
        let mut counts = BTreeMap::<usize, usize>::new();
        let table = rows.iter().skip_while(|row| is_comment(row));
        table.for_each(|row| *counts.entry(row.len()).or_default() += 1);
        let (&width, &most) = counts.iter().max_by_key(|&(_, count)| count).unwrap_or((&0, &0));
        let share = most as f64 / counts.values().sum::<usize>().max(1) as f64;
        Ok(Sample { delimiter, rows, next_lines, width, share, error })
    }
}

/// As in the files of SNAP and KONECT. A hashtag is none.
fn is_comment(row: &[String]) -> bool {
    let rest = row[0].strip_prefix(['#', '%']);
    rest.is_some_and(|rest| rest.starts_with([' ', '#', '%']) || rest.is_empty() && row.len() > 1)
}

fn is_number(cell: &str) -> bool {
    Mark::Point.number(cell).is_some()
}

fn is_known(cell: &str, hints: &Hints) -> bool {
    let key = names::key(cell);
    let is_named = |name: &&str| !is_number(name) && names::key(name) == key;
    !key.is_empty() && (names::is_usual(&key) || hints.names.iter().any(is_named))
}

/// Whether `row` has the name of a column, and no row of `body` has that text.
fn has_known_name(row: &[String], body: &[Cells], hints: &Hints) -> bool {
    let is_name =
        |cell: &&String| is_known(cell, hints) || names::is_of_ids(cell) && cell.len() > 2;
    row.iter().filter(is_name).any(|cell| !body.iter().any(|row| row.contains(cell)))
}

/// Whether `row` names the columns of `body`. The rules go from the surest to a guess.
fn is_header(row: &[String], body: &[Cells], hints: &Hints) -> bool {
    let column =
        |at: usize| body.iter().filter_map(move |row| row.get(at)).filter(|cell| !cell.is_empty());
    let mostly = |at: usize, test: fn(&str) -> bool| {
        10 * column(at).filter(|cell| test(cell)).count() > 9 * column(at).count()
    };
    let cells = || row.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
    let recurs = |at: usize, cell: &String| match hints.is_of_edges && at < 2 {
        true => column(0).chain(column(1)).any(|other| other == cell),
        false => column(at).any(|other| other == cell),
    };
    let has_digit = |cell: &str| cell.bytes().any(|byte| byte.is_ascii_digit());
    let is_prose =
        |cell: &str| cell.len() > LONGEST_NAME || row.len() == 1 && cell.split(' ').count() > 3;
    // pandas numbers the columns that have no names.
    let numbered = &row[usize::from(row[0].is_empty())..];
    let is_numbered = numbered.iter().zip(0..).all(|(cell, number)| *cell == format!("{number}"));

    if is_numbered && (numbered.len() < row.len() || row.len() > 3)
        || has_known_name(row, body, hints)
    {
        true
    } else if hints.is_id.is_some_and(|is_id| row.iter().any(|cell| is_id(cell))) {
        false
    } else if cells()
        .any(|(at, cell)| !is_number(cell) && !is_missing(cell) && mostly(at, is_number))
    {
        true
    } else if cells().any(|(at, cell)| is_number(cell) || is_prose(cell) || recurs(at, cell)) {
        false
    } else if hints.is_id.is_some() && hints.is_of_edges {
        true
    } else {
        !cells().any(|(at, cell)| has_digit(cell) && (body.is_empty() || mostly(at, has_digit)))
            && !hints.names.iter().any(|name| is_number(name))
    }
}
