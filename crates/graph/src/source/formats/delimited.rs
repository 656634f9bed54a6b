//! CSV and its kin. Every column is text.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_buffer::OffsetBuffer;

use super::delimiter::{self, STATED_HEADER};
use super::heading::{Heading, is_comment, recurs_in};
use super::records::{Record, Records};
use super::{Batch, Format, Hints, Layout, Opened, Options, Visit};
use crate::base::{Result, quoted};
use crate::source::arrow::Declared;
use crate::source::input::Input;

struct Delimited {
    input: Input,
    options: Options,
    delimiter: u8,
    width: usize,
    first_line: u64,
    /// As the file has it. Files that were joined end to end repeat it.
    header: Option<Vec<String>>,
}

pub(super) fn open(input: Input, hints: &Hints, options: &Options) -> Result<Opened> {
    let (delimiter, sample) = delimiter::find(&input, hints)?;
    let mut heading = match &sample.rows[..] {
        [first, header, ..] if *first == [STATED_HEADER] => {
            let header = Some(header.clone());
            let first_line = sample.lines[1] + 1;
            Heading { header, is_guess: false, title_lines: 0, first_line }
        }
        _ => sample.heading(hints),
    };
    if heading.is_guess && recurs(&input, delimiter, &heading, hints)? {
        heading = sample.heading(&Hints { header: Some(false), ..hints.clone() });
    }

    let Heading { header, title_lines, first_line, .. } = heading;
    let mut names = header.clone().unwrap_or_default();
    if !names.is_empty() && is_comment(&names) {
        names[0] = names[0][1..].trim().into();
    }
    if delimiter == b' ' {
        names.retain(|name| !name.is_empty());
    }
    let names = [vec![String::new(); sample.width.saturating_sub(names.len())], names].concat();
    let width = names.len();
    let has_header = header.is_some();
    let options = options.clone();
    Ok(Opened {
        names,
        declared: vec![Declared::default(); width],
        layout: Some(Layout { has_header, title_lines, delimiter }),
        unit: "line",
        omits_blanks: false,
        format: Box::new(Delimited { input, options, delimiter, width, first_line, header }),
    })
}

/// Whether any cell of what was taken for a header is also a value, however far below.
fn recurs(input: &Input, delimiter: u8, heading: &Heading, hints: &Hints) -> Result<bool> {
    let mut records = Records::open(input, delimiter)?;
    let header = heading.header.as_deref();
    let header = header.unwrap_or_default();
    while let Some(record) = records.next()? {
        let has = |(at, name): (usize, &String)| {
            recurs_in(at, hints).any(|column| record.field(column).trim_ascii() == name.as_bytes())
                && !name.is_empty()
        };
        if record.line >= heading.first_line
            && header.iter().enumerate().any(has)
            && !is_header(record, header)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A header of numbers could be a row too.
#[inline]
fn is_header(record: Record, header: &[String]) -> bool {
    record.field(0).trim_ascii().first() == header[0].as_bytes().first()
        && record.fields().map(<[u8]>::trim_ascii).eq(header.iter().map(String::as_bytes))
        && record.bytes.iter().any(u8::is_ascii_alphabetic)
}

impl Format for Delimited {
    fn scan(&self, columns: &[usize], visit: Visit) -> Result<()> {
        let mut records = Records::open(&self.input, self.delimiter)?;
        let mut rows = Rows::new(columns.len());
        let limit = self.options.batch_bytes(columns.len());
        let header = self.header.as_deref().filter(|header| header.len() > 1);
        while let Some(record) = records.next()? {
            if record.line < self.first_line || header.is_some_and(|all| is_header(record, all)) {
                continue;
            } else if record.ends.len() > self.width {
                self.check_width(record)?;
            }
            rows.push(record, columns);
            if rows.bytes >= limit {
                visit(rows.take())?;
            }
        }
        visit(rows.take())
    }
}

impl Delimited {
    fn check_width(&self, record: Record) -> Result<()> {
        let count = record.ends.len();
        let width = self.width;
        let Some(extra) = record.cells().into_iter().skip(width).find(|cell| !cell.is_empty())
        else {
            return Ok(());
        };
        let advice = match (self.delimiter, &self.header) {
            (b' ', None) => "a list of each node's neighbours needs a row for each edge instead",
            _ => "put a field that holds the separator in double quotes",
        };
        let cause = format!(
            "has {count} fields, but the table has {width} columns, so {} is in none; {advice}",
            quoted(&extra)
        );
        Err(self.input.error_in(record.line, cause))
    }
}

/// A batch in the making.
struct Rows {
    /// Each column's text, and where its cells start.
    columns: Vec<(Vec<u8>, Vec<i32>)>,
    lines: Vec<u64>,
    blanks: Vec<usize>,
    bytes: usize,
}

impl Rows {
    fn new(columns: usize) -> Self {
        let columns = vec![(Vec::new(), vec![0]); columns];
        Self { columns, lines: Vec::new(), blanks: Vec::new(), bytes: 0 }
    }

    #[inline]
    fn push(&mut self, record: Record, columns: &[usize]) {
        for ((text, starts), &at) in self.columns.iter_mut().zip(columns) {
            let field = record.field(at);
            text.extend_from_slice(field);
            starts.push(text.len() as i32);
            self.bytes += field.len() + 4;
        }
        self.blanks.extend(record.is_blank().then_some(self.lines.len()));
        self.lines.push(record.line);
        self.bytes += 8;
    }

    /// Leaves room for a batch of the same size.
    fn take(&mut self) -> Batch {
        fn taken<T>(all: &mut Vec<T>) -> Vec<T> {
            std::mem::replace(all, Vec::with_capacity(all.len() + all.len() / 8))
        }
        let array = |(text, starts): &mut (Vec<u8>, Vec<i32>)| -> ArrayRef {
            let offsets = OffsetBuffer::new(taken(starts).into());
            starts.push(0);
            Arc::new(StringArray::new(offsets, taken(text).into(), None))
        };
        self.bytes = 0;
        let arrays = self.columns.iter_mut().map(array).collect();
        Batch { arrays, lines: taken(&mut self.lines), blanks: taken(&mut self.blanks) }
    }
}
