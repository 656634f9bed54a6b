//! The records of a text file, with their lines, in bounded memory.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use csv_core::{ReadRecordResult, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::{MAX_COLUMNS, MAX_FIELD, Row, quoted};
use crate::base::{Error, Progress, Result, open_file};

const MAX_ROW: usize = 4 << 20;

/// The file as UTF-8, whether it is gzipped or not, and whatever its byte-order mark says.
pub(crate) fn decoded(path: &Path) -> Result<BufReader<Box<dyn Read + Send>>> {
    let (file, size) = open_file(path).map_err(|error| Error::io(path.display(), error))?;
    let file = Progress::reading(path, size).counting(file);
    let is_gzipped = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gz"));
    let bytes: Box<dyn Read + Send> =
        if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    // With one more line break, only an open quote leaves a record unfinished.
    Ok(BufReader::with_capacity(1 << 16, Box::new(text.chain(&b"\n"[..]))))
}

pub(super) struct Records<'a> {
    path: &'a Path,
    input: BufReader<Box<dyn Read + Send>>,
    parser: csv_core::Reader,
    delimiter: u8,
    text: Vec<u8>,
    ends: Vec<usize>,
    /// The line of the next record, and the byte that ended the last.
    line: u64,
    last: u8,
}

impl<'a> Records<'a> {
    pub fn open(path: &'a Path, delimiter: u8) -> Result<Self> {
        let (input, parser) = (decoded(path)?, ReaderBuilder::new().delimiter(delimiter).build());
        let (text, ends) = (vec![0; MAX_ROW], vec![0; MAX_COLUMNS + 1]);
        Ok(Self { path, input, parser, delimiter, text, ends, line: 1, last: b'\n' })
    }

    /// An empty line is a row without cells.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Row<'_>>> {
        let (line, breaks, mut started) = (self.line, self.parser.line(), false);
        let (mut bytes, mut fields) = (0, 0);
        let refuse =
            |cause: &str| Error::invalid(format!("{} line {line}", self.path.display()), cause);
        loop {
            let input =
                self.input.fill_buf().map_err(|error| Error::io(self.path.display(), error))?;
            match (input.first(), started) {
                (None, false) => return Ok(None),
                (None, true) => return Err(refuse("opens a double quote that is never closed")),
                (Some(&end @ (b'\r' | b'\n')), false) => {
                    self.input.consume(1);
                    if (std::mem::replace(&mut self.last, end), end) == (b'\r', b'\n') {
                        continue;
                    }
                    self.line += 1;
                    // The last line break is not the file's own.
                    let is_last = self.input.fill_buf().is_ok_and(<[u8]>::is_empty);
                    return Ok((!is_last).then_some(Row { text: "", ends: &[], line }));
                }
                _ => started = true,
            }
            let (result, read, written, ended) =
                self.parser.read_record(input, &mut self.text[bytes..], &mut self.ends[fields..]);
            (bytes, fields, self.last) = (bytes + written, fields + ended, input[read.max(1) - 1]);
            self.input.consume(read);
            match result {
                _ if fields > MAX_COLUMNS => {
                    return Err(refuse("has more than 65,536 columns, the limit"));
                }
                ReadRecordResult::Record => break,
                ReadRecordResult::OutputFull => {
                    return Err(refuse(
                        "is longer than 4 MiB, the limit; is a double quote left open?",
                    ));
                }
                _ => {}
            }
        }
        self.line += self.parser.line() - breaks + u64::from(self.last == b'\r');
        if self.delimiter == b' ' {
            fields = without_empty_fields(&mut self.ends[..fields]);
        }
        let (text, ends) = (&self.text[..bytes], &self.ends[..fields]);
        let Some(text) =
            str::from_utf8(text).ok().filter(|text| text.bytes().all(|byte| byte != 0))
        else {
            let mut cells =
                ends.iter().scan(0, |start, &end| Some(&text[std::mem::replace(start, end)..end]));
            let cell = cells.find(|cell| str::from_utf8(cell).is_err() || cell.contains(&0));
            let text = quoted(&String::from_utf8_lossy(cell.unwrap_or(text)));
            return Err(refuse(&format!(
                "is not UTF-8 text: {text}; save the table as \"CSV UTF-8\""
            )));
        };
        let row = if is_decoration(text) {
            Row { text: "", ends: &[], line }
        } else {
            Row { text, ends, line }
        };
        if bytes > MAX_FIELD
            && let Some(long) = row.cells().find(|cell| cell.len() > MAX_FIELD)
        {
            return Err(refuse(&format!(
                "the field {} is longer than 1 MiB, the limit",
                quoted(long)
            )));
        }
        Ok(Some(row))
    }
}

/// Whether it is what SQL's tools print below the header, or below the last row.
#[inline]
fn is_decoration(row: &str) -> bool {
    match row.as_bytes() {
        [b'-', b'-', b'-', ..] => row.bytes().all(|byte| b"-+ ".contains(&byte)),
        [b'(', ..] => row.ends_with(" rows)") || row.ends_with(" rows affected)"),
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
