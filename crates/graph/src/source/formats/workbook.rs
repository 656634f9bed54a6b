//! A sheet of an `.xlsx` workbook. A formula counts by its stored result.

use std::ffi::OsStr;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::heading::{Heading, Sample};
use super::spool::MixedRows;
use super::{Hints, Layout, Opened, Options, guarded};
use crate::base::{Cancellation, MemoryBudget, Result, listed, quoted};
use crate::source::arrow::Declared;
use crate::source::cell::Cell;
use crate::source::input::Input;

const XLSX: (&str, &str) = ("a workbook", "save it again as .xlsx");
/// A workbook's strings are held in memory, in up to so many times their bytes in the file.
const STRING_COST: u64 = 2;

struct Book<'a> {
    input: &'a Input,
    book: Xlsx<BufReader<File>>,
}

/// The path of each sheet that shows and has a value.
pub(crate) fn sheets(path: &Path, budget: &MemoryBudget) -> Result<Vec<PathBuf>> {
    let input = Input::open(path, None, budget)?;
    Ok(Book::open(&input, budget)?.filled_sheets()?.iter().map(|name| path.join(name)).collect())
}

/// Without a `sheet`, there must be only one.
pub(super) fn open(
    input: Input,
    sheet: Option<&OsStr>,
    hints: &Hints,
    options: &Options,
) -> Result<Opened> {
    let mut book = Book::open(&input, &options.budget)?;
    let sheet = &book.choose(sheet)?;
    let mut sample = Sample::default();
    let mut first = usize::MAX;
    let mut end = 0;
    book.each_row(sheet, |row, line| {
        first = first.min(row.iter().take_while(|cell| cell.is_blank()).count());
        end = end.max(row.len());
        if !sample.is_full() {
            sample.push(row.iter().map(|cell| cell.shown().into()).collect(), line);
        }
        Ok(())
    })?;
    for row in &mut sample.rows {
        row.resize(end, String::new());
        row.drain(..first);
    }
    let width = end.saturating_sub(first);
    sample.width = width;

    let Heading { header, title_lines, first_line, .. } = sample.heading(hints);
    let mut rows = MixedRows::new(width, options)?;
    book.each_row(sheet, |row, line| {
        row.resize(end, Cell::Blank);
        if line < first_line { Ok(()) } else { rows.push(&mut row[first..], line) }
    })?;
    Ok(Opened {
        layout: Some(Layout { has_header: header.is_some(), title_lines, delimiter: b'\t' }),
        names: header.unwrap_or_else(|| vec![String::new(); width]),
        // Sheets often hold numbers as text.
        declared: vec![Declared::default(); width],
        unit: "row",
        omits_blanks: false,
        format: rows.finish()?,
    })
}

impl<'a> Book<'a> {
    fn open(input: &'a Input, budget: &MemoryBudget) -> Result<Self> {
        let file = input.seekable(budget)?;
        let mut archive = guarded(input, XLSX, || ZipArchive::new(&file))?;
        let strings = archive.by_name("xl/sharedStrings.xml").map_or(0, |part| part.size());
        if strings.saturating_mul(STRING_COST) > budget.bytes as u64 {
            return Err(input.error(format!(
                "has {} MiB of text, which is more than the budget leaves; raise memory, or save it as CSV",
                strings >> 20
            )));
        }
        Ok(Self { input, book: guarded(input, XLSX, || Xlsx::new(BufReader::new(file)))? })
    }

    fn filled_sheets(&mut self) -> Result<Vec<String>> {
        let mut filled = Vec::new();
        for sheet in self.book.sheets_metadata().to_vec() {
            if (sheet.typ, sheet.visible) != (SheetType::WorkSheet, SheetVisible::Visible) {
                continue;
            }
            let has_value = guarded(self.input, XLSX, || {
                let mut cells = self.book.worksheet_cells_reader(&sheet.name)?;
                let mut all = std::iter::from_fn(|| cells.next_cell().transpose());
                all.find(|found| !found.as_ref().is_ok_and(|it| cell(it.get_value()).is_blank()))
                    .transpose()
                    .map(|found| found.is_some())
            })?;
            filled.extend(has_value.then_some(sheet.name));
        }
        Ok(filled)
    }

    fn choose(&mut self, wanted: Option<&OsStr>) -> Result<String> {
        let Some(wanted) = wanted.map(OsStr::to_string_lossy) else {
            return match &self.filled_sheets()?[..] {
                [] => Err(self.input.error("is empty")),
                [only] => Ok(only.clone()),
                several => Err(self.input.error(format!(
                    "has the sheets {}; name one, as in {}",
                    listed(several),
                    self.input.path.join(&several[0]).display()
                ))),
            };
        };
        let all = self.book.sheet_names();
        let found = all.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
        found.cloned().ok_or_else(|| {
            self.input.error(format!("has no sheet {}, but {}", quoted(&wanted), listed(&all)))
        })
    }

    /// Visits each row that has a value, up to its last, with its number.
    fn each_row(
        &mut self,
        sheet: &str,
        mut visit: impl FnMut(&mut Vec<Cell<'static>>, u64) -> Result<()>,
    ) -> Result<()> {
        let input = self.input;
        let mut cells = guarded(input, XLSX, || self.book.worksheet_cells_reader(sheet))?;
        let (mut row, mut line) = (Vec::new(), 0);
        loop {
            let found = guarded(input, XLSX, || cells.next_cell())?;
            let place = found.as_ref().map(calamine::Cell::get_position);
            let next_line = place.map(|(row, _)| u64::from(row) + 1);
            if next_line != Some(line) && !row.is_empty() {
                Cancellation::check().and_then(|()| visit(&mut row, line))?;
                row.clear();
            }
            let Some(((found, (_, column)), next_line)) = found.zip(place).zip(next_line) else {
                return Ok(());
            };
            line = next_line;
            let value = cell(found.get_value());
            let column = column as usize;
            super::check_columns(column, &input.path)?;
            if !value.is_blank() {
                row.resize(row.len().max(column + 1), Cell::Blank);
                row[column] = value;
            }
        }
    }
}

fn cell(value: &DataRef) -> Cell<'static> {
    let text = |text: &str| match text.trim() {
        "" => Cell::Blank,
        text => Cell::Text(text.to_owned().into()),
    };
    match value {
        DataRef::Int(number) => Cell::Whole((*number).into()),
        // A sheet does not tell whole numbers from others.
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
            Cell::Whole(*number as i128)
        }
        DataRef::Float(number) => Cell::real(*number),
        DataRef::Bool(flag) => Cell::Flag(*flag),
        DataRef::String(it) | DataRef::DateTimeIso(it) | DataRef::DurationIso(it) => text(it),
        DataRef::SharedString(it) => text(it),
        DataRef::DateTime(time) => time_cell(time),
        DataRef::Error(_) | DataRef::Empty => Cell::Blank,
    }
}

/// A duration, or a time of day without a date, is its seconds.
fn time_cell(time: &ExcelDateTime) -> Cell<'static> {
    match time.as_datetime().filter(|_| time.is_datetime() && time.as_f64() >= 1.0) {
        Some(time) => Cell::Time(i128::from(time.and_utc().timestamp_micros()) * 1000),
        None => Cell::real((time.as_f64() * 86_400_000.0).round() / 1000.0),
    }
}
