//! The records of a text file, with their lines, in bounded memory.

use std::io::BufRead;

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::{MAX_COLUMNS, MAX_FIELD, MAX_ROW};
use crate::base::{Result, quoted};
use crate::source::input::{Input, Text};

const OPEN_QUOTE: &str = "opens a double quote that is never closed";

/// The fields of one row, end to end.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub bytes: &'a [u8],
    pub ends: &'a [usize],
    /// Where it starts, from 1.
    pub line: u64,
}

impl<'a> Record<'a> {
    /// A field past the end of a short row is empty.
    #[inline]
    pub fn field(&self, column: usize) -> &'a [u8] {
        let start = column.checked_sub(1).and_then(|before| self.ends.get(before));
        let span = self.ends.get(column).map(|&end| start.map_or(0, |&start| start)..end);
        span.map_or(&[], |span| &self.bytes[span])
    }

    pub fn fields(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.ends.len()).map(move |column| self.field(column))
    }

    /// Without the space around each.
    pub fn cells(self) -> Vec<String> {
        self.fields().map(|field| String::from_utf8_lossy(field).trim().into()).collect()
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        !self.bytes.first().is_some_and(u8::is_ascii_graphic)
            && String::from_utf8_lossy(self.bytes).trim().is_empty()
    }
}

pub(super) struct Records<'a> {
    input: &'a Input,
    text: Text,
    parser: csv_core::Reader,
    delimiter: u8,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// A record as the file has it, if it spans lines or reads.
    raw: Vec<u8>,
    /// The line of the next record, and the byte that ended the last.
    line: u64,
    last: u8,
}

impl<'a> Records<'a> {
    pub fn open(input: &'a Input, delimiter: u8) -> Result<Self> {
        let text = input.text()?;
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        let bytes = vec![0; MAX_ROW];
        let ends = vec![0; MAX_COLUMNS + 1];
        let raw = Vec::new();
        Ok(Self { input, text, parser, delimiter, bytes, ends, raw, line: 1, last: b'\n' })
    }

    /// An empty line is a record without fields.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        let line = self.line;
        loop {
            match self.text.fill_buf().map_err(|error| self.input.unreadable(error))?.first() {
                None => return Ok(None),
                Some(&end @ (b'\r' | b'\n')) => {
                    self.text.consume(1);
                    if (std::mem::replace(&mut self.last, end), end) == (b'\r', b'\n') {
                        continue;
                    }
                    self.line += 1;
                    // The last line break is not the file's own.
                    let is_last = self.text.fill_buf().is_ok_and(<[u8]>::is_empty);
                    return Ok((!is_last).then_some(Record { bytes: &[], ends: &[], line }));
                }
                Some(_) => break,
            }
        }
        let plain = self.split_plain();
        let (length, mut fields) = plain.map_or_else(|| self.parse(), Ok)?;
        if self.delimiter == b' ' {
            fields = without_empty_fields(&mut self.ends[..fields]);
        }
        let record = Record { bytes: &self.bytes[..length], ends: &self.ends[..fields], line };
        if is_decoration(record.bytes) {
            return Ok(Some(Record { bytes: &[], ends: &[], line }));
        }
        if plain.is_none() {
            check(record).map_err(|cause| self.input.error_in(line, cause))?;
        }
        Ok(Some(record))
    }

    /// [`Records::parse`] for a line of ASCII without quotes, as those of long lists of edges are.
    /// It takes a third of the time. `None`, and nothing is read, for any other line.
    #[inline]
    fn split_plain(&mut self) -> Option<(usize, usize)> {
        let bytes = &mut self.bytes[..];
        let ends = &mut self.ends[..MAX_COLUMNS];
        let (mut length, mut fields) = (0, 0);
        for (at, &byte) in self.text.buffer().iter().enumerate() {
            if byte == self.delimiter {
                *ends.get_mut(fields)? = length;
                fields += 1;
            } else if (b'#'..0x80).contains(&byte) || byte == b' ' {
                bytes[length] = byte;
                length += 1;
            } else if byte == b'\n' || byte == b'\r' {
                *ends.get_mut(fields)? = length;
                self.text.consume(at + 1);
                self.line += 1;
                self.last = byte;
                return Some((length, fields + 1));
            } else {
                break;
            }
        }
        None
    }

    /// Reads a record, and returns its length and the number of its fields.
    #[inline]
    fn parse(&mut self) -> Result<(usize, usize)> {
        let breaks = self.parser.line();
        let mut length = 0;
        let mut fields = 0;
        let refuse = |cause: &str| Err(self.input.error_in(self.line, cause));
        self.raw.clear();
        let inner_breaks = loop {
            let input = self.text.fill_buf().map_err(|error| self.input.unreadable(error))?;
            if input.is_empty() {
                return refuse(OPEN_QUOTE);
            }
            let (result, read, written, ended) =
                self.parser.read_record(input, &mut self.bytes[length..], &mut self.ends[fields..]);
            length += written;
            fields += ended;
            self.last = input[read.max(1) - 1];
            let is_whole = result == ReadRecordResult::Record;
            let inner_breaks =
                self.parser.line() - breaks - u64::from(is_whole && self.last == b'\n');
            if !is_whole || inner_breaks > 0 {
                self.raw.extend_from_slice(&input[..read]);
            }
            self.text.consume(read);
            if fields > MAX_COLUMNS {
                return refuse("has more than 65,536 columns, the limit");
            } else if result == ReadRecordResult::OutputFull {
                return refuse("is longer than 4 MiB, the limit; is a double quote left open?");
            } else if is_whole {
                break inner_breaks;
            }
        };
        let record = Record { bytes: &self.bytes[..length], ends: &self.ends[..fields], line: 0 };
        if inner_breaks > 0 && swallows_rows(&self.raw, record, self.delimiter) {
            let end = self.line + inner_breaks;
            return refuse(&format!("{OPEN_QUOTE}, so that it takes in the rows up to line {end}"));
        }
        self.line += inner_breaks + 1;
        Ok((length, fields))
    }
}

#[inline]
fn check(record: Record) -> Result<(), String> {
    let is_plain = record.bytes.iter().fold(true, |all, byte| all & (1..0x80).contains(byte));
    let is_broken = |field: &&[u8]| field.contains(&0) || str::from_utf8(field).is_err();
    let show = |field| quoted(&String::from_utf8_lossy(field));
    if !is_plain && let Some(field) = record.fields().find(is_broken) {
        return Err(format!(
            "is not UTF-8 text: {}; set charset= to its character set, such as \
             charset=windows-1252, or save the table as \"CSV UTF-8\"",
            show(field)
        ));
    }
    if record.bytes.len() > MAX_FIELD
        && let Some(long) = record.fields().find(|field| field.len() > MAX_FIELD)
    {
        return Err(format!("the field {} is longer than 1 MiB, the limit", show(long)));
    }
    Ok(())
}

/// Whether a record of several lines is really rows after a stray quote. Then some later quote ends
/// the field in mid-text, or the field's lines have just the separators that rows would have.
#[cold]
fn swallows_rows(raw: &[u8], record: Record, delimiter: u8) -> bool {
    let mut is_quoted = false;
    let mut spans_lines = false;
    let mut bytes = raw.iter().copied().peekable();
    let mut before = delimiter;
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' if !is_quoted => (is_quoted, spans_lines) = (before == delimiter, false),
            b'"' if bytes.next_if_eq(&b'"').is_some() => {}
            b'"' => {
                let ends_field = |next: &u8| *next == delimiter || b"\r\n".contains(next);
                if spans_lines && !bytes.peek().is_none_or(ends_field) {
                    return true;
                }
                is_quoted = false;
            }
            _ => spans_lines |= byte == b'\n',
        }
        before = byte;
    }

    let gaps = record.ends.len() - 1;
    record.fields().enumerate().any(|(column, field)| {
        let separators = |line: &[u8]| line.iter().filter(|&&byte| byte == delimiter).count();
        let counts = Vec::from_iter(field.split(|&byte| byte == b'\n').map(separators));
        let is_prose = delimiter == b' ' || field.windows(2).any(|pair| pair == [delimiter, b' ']);
        matches!(&counts[..], [first, whole @ .., last] if gaps > 0 && !is_prose
            && (*first, *last) == (gaps - column, column)
            && whole.iter().all(|&count| count == gaps))
    })
}

/// Whether it is what SQL's tools print below the header, or below the last row.
#[inline]
fn is_decoration(row: &[u8]) -> bool {
    match row {
        [b'-', b'-', b'-', ..] => row.iter().all(|byte| b"-+ ".contains(byte)),
        [b'(', ..] => row.ends_with(b" rows)") || row.ends_with(b" rows affected)"),
        _ => false,
    }
}

/// Makes a run of spaces one separator, and returns the number of fields that are left.
fn without_empty_fields(ends: &mut [usize]) -> usize {
    let (mut kept, mut start) = (0, 0);
    for at in 0..ends.len() {
        if ends[at] > start {
            (ends[kept], start) = (ends[at], ends[at]);
            kept += 1;
        }
    }
    kept
}
