//! One file of rows and columns, text or Parquet, read as a stream of text cells.

pub(crate) mod cell;
mod day;
mod dialect;
pub(crate) mod json;
mod matrix;
pub(crate) mod names;
mod npy;
mod npz;
mod parquet;
mod pickle;
mod text;

use std::collections::HashSet;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use self::cell::Mark;
use self::day::Calendar;
use self::dialect::Dialect;
pub(crate) use self::dialect::Hints;
pub use self::dialect::STATED_HEADER;
pub(crate) use self::matrix::{read_features, read_matrix, stream_rows};
pub(crate) use self::npy::Array;
pub(crate) use self::npz::Store;
pub(crate) use self::pickle::Pickle;
use self::text::Records;
use crate::base::{Error, Result};

const MAX_COLUMNS: usize = 1 << 16;
const MAX_FIELD: usize = 1 << 20;
/// A table's form is told from its first rows: so many, or so many bytes of them.
const SAMPLE: (usize, usize) = (200, 1 << 19);

pub(crate) struct Table {
    pub path: PathBuf,
    /// Each is unique. One without a name has its number, from 1.
    pub columns: Vec<String>,
    pub has_header: bool,
    /// The row labels that pandas or R wrote beside the data.
    pub index: Option<usize>,
    /// The first rows that are not blank, each as wide as the table.
    pub sample: Vec<Vec<String>>,
    pub mark: Mark,
    calendar: Calendar,
    /// None for Parquet.
    dialect: Option<Dialect>,
}

/// The cells of one row, end to end.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    text: &'a str,
    ends: &'a [usize],
    /// Where it starts, from 1. In Parquet, the number of the row.
    pub line: u64,
}

impl<'a> Row<'a> {
    /// Without the space around it. A cell past the end of a short row is blank.
    #[inline]
    pub fn cell(&self, column: usize) -> &'a str {
        let start = column.checked_sub(1).and_then(|before| self.ends.get(before));
        let span = self.ends.get(column).map(|&end| start.map_or(0, |&start| start)..end);
        let cell = span.and_then(|span| self.text.get(span)).unwrap_or_default();
        // Most cells are bare, which two bytes tell.
        let is_bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        if is_bare(cell.as_bytes().first()) && is_bare(cell.as_bytes().last()) {
            cell
        } else {
            cell.trim()
        }
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.ends.len()).map(move |column| self.cell(column))
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }
}

impl Table {
    pub fn open(path: &Path, hints: &Hints) -> Result<Table> {
        let metadata = fs::metadata(path).map_err(|error| Error::io(path.display(), error))?;
        if !metadata.is_file() {
            let cause = "is not a regular file, and a table is read more than once";
            return Err(Error::invalid(path.display(), cause));
        }
        let (dialect, header, mut sample) = if parquet::is_parquet(path) {
            parquet::head(path).map(|(header, sample)| (None, Some(header), sample))?
        } else {
            Dialect::of(path, hints)
                .map(|(dialect, header, sample)| (Some(dialect), header, sample))?
        };
        let width = header.as_ref().or(sample.first()).map_or(0, Vec::len);
        sample.iter_mut().for_each(|row| row.resize(width, String::new()));
        let index =
            header.iter().flatten().enumerate().position(|(at, name)| names::is_index(at, name));
        // `reset_index` gives the numbers of the rows a name.
        let is_counter = |name: &String| {
            name == "index" && sample.iter().zip(0..).all(|(row, at)| row[0] == format!("{at}"))
        };
        let index = index.or(header.iter().flatten().take(1).position(is_counter));
        let is_semicolon = dialect.is_some_and(|dialect| dialect.delimiter == b';');
        let mark = Mark::of(sample.iter().flatten().map(String::as_str), is_semicolon);
        let calendar = Calendar::of(sample.iter().flatten().map(String::as_str));
        let (has_header, header) =
            (header.is_some(), header.unwrap_or_else(|| vec![String::new(); width]));
        Ok(Table {
            path: path.into(),
            columns: unique(header),
            has_header,
            index,
            sample,
            mark,
            calendar,
            dialect,
        })
    }

    /// Visits the rows below the header, blank ones too.
    pub fn each(&self, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let mut visit = |row: Row| crate::base::Stop::check().and_then(|()| visit(row));
        let Some(dialect) = self.dialect else {
            return parquet::each(&self.path, usize::MAX, visit);
        };
        let (mut records, width) =
            (Records::open(&self.path, dialect.delimiter)?, self.columns.len());
        while let Some(row) = records.next()? {
            if row.line < dialect.first_line {
                continue;
            } else if let Some(extra) = (width..row.ends.len()).find(|&at| !row.cell(at).is_empty())
            {
                let (count, extra) = (row.ends.len(), quoted(row.cell(extra)));
                let cause = format!(
                    "has {count} fields, but the table has {width} columns, so {extra} is in none; \
                     put a field that holds the separator in double quotes"
                );
                return Err(self.error_in(&row, cause));
            }
            visit(row)?;
        }
        Ok(())
    }

    /// A number, a flag as 0 or 1, or a date as its days since 1970.
    #[inline]
    pub fn quantity(&self, cell: &str) -> Option<f64> {
        self.mark
            .number(cell)
            .or_else(|| cell::flag(cell).map(f64::from))
            .or_else(|| self.calendar.day(cell))
    }

    /// The file's own name, for notes.
    pub fn name(&self) -> impl Display {
        self.path.file_name().unwrap_or_default().display()
    }

    /// How it was read, where that is not plain.
    pub fn note(&self) -> Option<String> {
        let lines = self.dialect.map(|dialect| dialect.title_lines).filter(|&lines| lines > 0);
        let title = lines.map(|lines| format!("skipped {lines} lines above the table"));
        let header = (!self.has_header).then(|| "no header, so columns go by number".to_string());
        let mark = (self.mark == Mark::Comma).then(|| "decimal commas".to_string());
        let all = Vec::from_iter([title, header, mark].into_iter().flatten());
        (!all.is_empty()).then(|| format!("{}: {}", self.name(), all.join("; ")))
    }

    /// A column by its name, whatever the letter case and punctuation, or by its number.
    pub fn find(&self, name: &str) -> Option<usize> {
        let exact = self.columns.iter().position(|column| column == name);
        let key = Some(names::key(name)).filter(|key| !key.is_empty());
        exact
            .or_else(|| self.columns.iter().position(|column| Some(names::key(column)) == key))
            .or_else(|| {
                name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < self.columns.len())
            })
    }

    /// The column that the `setting` names.
    pub fn require(&self, setting: &str, name: &str) -> Result<usize> {
        self.find(name)
            .ok_or_else(|| self.choose(format!("has no column {}", quoted(name)), setting))
    }

    /// The columns that have one of these usual names.
    pub fn named(&self, keys: &[&str]) -> Vec<usize> {
        let is_known = |at: &usize| keys.contains(&&*names::key(&self.columns[*at]));
        (0..self.columns.len()).filter(is_known).collect()
    }

    /// The cells of the sample in one column, without blanks.
    pub fn sampled(&self, column: usize) -> impl Iterator<Item = &str> {
        self.sample.iter().map(move |row| row[column].as_str()).filter(|cell| !cell.is_empty())
    }

    /// The number of different ones among those.
    pub fn distinct(&self, column: usize) -> usize {
        HashSet::<&str>::from_iter(self.sampled(column)).len()
    }

    /// The names of these columns. A long list is cut short.
    pub fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        const SHOWN: usize = 24;
        let all = Vec::from_iter(columns.into_iter().map(|at| quoted(&self.columns[at])));
        match all.len() {
            ..=SHOWN => all.join(", "),
            count => {
                format!("{}, … {} ({count} in all)", all[..SHOWN / 4].join(", "), all[count - 1])
            }
        }
    }

    /// The error that asks the user to choose a column with `setting`.
    pub fn choose(&self, cause: impl Display, setting: &str) -> Error {
        let columns = self.list(0..self.columns.len());
        self.error(format!("{cause}; set {setting}= to one of its columns: {columns}"))
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::invalid(self.path.display(), cause)
    }

    pub fn error_in(&self, row: &Row, cause: impl Display) -> Error {
        Error::invalid(self.place(row.line), cause)
    }

    /// As in `edges.csv line 41`.
    pub fn place(&self, line: u64) -> String {
        let unit = if self.dialect.is_some() { "line" } else { "row" };
        format!("{} {unit} {line}", self.path.display())
    }
}

/// A user's text for a message: in quotes, on one line, and not too long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}", format!("{}…", &text[..end])),
        None => format!("{text:?}"),
    }
}

/// A blank name becomes the column's number, and a repeated one gets it.
fn unique(mut names: Vec<String>) -> Vec<String> {
    let mut taken = HashSet::new();
    for (number, name) in (1..).zip(&mut names) {
        if name.is_empty() {
            *name = format!("{number}");
        }
        while !taken.insert(name.clone()) {
            *name = format!("{name} ({number})");
        }
    }
    names
}
