//! The formats of tables. Each opens one file, and gives its rows as Arrow arrays.

mod delimited;
mod delimiter;
mod heading;
mod ipc;
mod json_lines;
mod parquet;
mod records;
mod signature;
mod spool;
mod workbook;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use arrow_array::ArrayRef;

use self::signature::Signature;

pub(crate) use self::json_lines::{each_field, has_record};
pub(super) use self::spool::MixedRows;
pub(crate) use self::workbook::sheets;
use super::arrow::Declared;
use super::input::{Charset, Input};
use super::location;
use crate::base::{Error, MemoryBudget, Result};

const MAX_COLUMNS: usize = 1 << 16;
const MAX_FIELD: usize = 1 << 20;
const MAX_ROW: usize = 4 << 20;

/// How all of a job's tables are read.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub budget: MemoryBudget,
    pub charset: Option<Charset>,
    /// Read Parquet by its own types alone, without those that Arrow's writers add.
    pub plain_parquet: bool,
}

impl Options {
    pub fn new(budget: &MemoryBudget) -> Self {
        Self { budget: budget.clone(), charset: None, plain_parquet: false }
    }

    /// The size of a batch of so many columns: within the processor's cache, unless that would
    /// leave too few rows for what each column costs.
    fn batch_bytes(&self, columns: usize) -> usize {
        (1024 * columns).max(1 << 17).min(2 * self.budget.buffer())
    }
}

/// What the caller knows of a table whose header must be told from its rows.
#[derive(Clone, Default)]
pub(crate) struct Hints<'a> {
    /// Columns that the settings name.
    pub names: Vec<&'a str>,
    /// It has a source and a target in each row.
    pub is_of_edges: bool,
    /// Tells the id of a node, if a row should name one.
    pub is_id: Option<&'a dyn Fn(&str) -> bool>,
    /// Whether it has a header, if the user has said so.
    pub header: Option<bool>,
}

/// Some rows of some columns.
pub(crate) struct Batch {
    pub arrays: Vec<ArrayRef>,
    /// Where each row starts, from 1.
    pub lines: Vec<u64>,
    /// The rows of a text file that have nothing in any column, ascending.
    pub blanks: Vec<usize>,
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

pub(super) trait Format: Send + Sync {
    /// Visits all rows in order, with an array for each of these `columns`.
    fn scan(&self, columns: &[usize], visit: Visit) -> Result<()>;
}

/// One file's columns, and its rows.
pub(super) struct Opened {
    /// Blank where a column has none.
    pub names: Vec<String>,
    pub declared: Vec<Declared>,
    /// How it is laid out, if that had to be told from its rows.
    pub layout: Option<Layout>,
    /// What its rows are called: `line` or `row`.
    pub unit: &'static str,
    /// Whether a column without values may be left out of it.
    pub omits_blanks: bool,
    pub format: Box<dyn Format>,
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub has_header: bool,
    /// Those above the table that are not blank.
    pub title_lines: usize,
    pub delimiter: u8,
}

/// A file is known by its content, whatever it is called.
pub(super) fn open(path: &Path, hints: &Hints, options: &Options) -> Result<Opened> {
    let book = location::workbook_of(path);
    let input = Input::open(book.unwrap_or(path), options.charset, &options.budget)?;
    let opened = match Signature::of(&input)? {
        Signature::Parquet => parquet::open(input, options)?,
        Signature::Arrow { is_stream } => ipc::open(input, is_stream, options)?,
        Signature::Workbook => workbook::open(input, book.and(path.file_name()), hints, options)?,
        Signature::Json { is_list } => json_lines::open(input, is_list, options)?,
        Signature::Text => delimited::open(input, hints, options)?,
    };
    check_columns(opened.names.len(), path).map(|()| opened)
}

fn check_columns(count: usize, path: &Path) -> Result<()> {
    if count > MAX_COLUMNS {
        return Err(Error::invalid(path.display(), "has more than 65,536 columns, the limit"));
    }
    Ok(())
}

/// Calls a library that panics on some damage. `advice` follows the cause of any failure.
fn guarded<T, E: ToString>(
    input: &Input,
    (format, advice): (&str, &str),
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged".into(),
    };
    Err(input.error(format!("cannot be read as {format}: {cause}; {advice}")))
}
