//! A Parquet file's rows, as the text that a CSV of them would have.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::TypePtr;

use super::{MAX_COLUMNS, MAX_FIELD, Row, SAMPLE};
use crate::base::{Error, Progress, Result};

/// The rows that make one unit of progress.
const COUNTED: u64 = 256;

pub(super) fn is_parquet(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"PAR1"
}

/// The names of the columns, and the first rows.
pub(super) fn head(path: &Path) -> Result<(Vec<String>, Vec<Vec<String>>)> {
    let (reader, mut sample, mut bytes) = (open(path)?, Vec::new(), 0);
    let fields = reader.metadata().file_metadata().schema().get_fields();
    if fields.len() > MAX_COLUMNS {
        return Err(Error::invalid(path.display(), "has more than 65,536 columns, the limit"));
    }
    each(path, SAMPLE.0, |row| {
        if bytes < SAMPLE.1 && !row.is_blank() {
            bytes += row.text.len() + size_of::<String>() * row.ends.len();
            sample.push(row.cells().map(String::from).collect());
        }
        Ok(())
    })?;
    let names = fields.iter().map(|field| field.name().trim().into());
    Ok((names.chain(range_index(&reader).map(|index| index.0)).collect(), sample))
}

/// Visits at most so many `rows`.
pub(super) fn each(
    path: &Path,
    rows: usize,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let (reader, mut text, mut ends) = (open(path)?, String::new(), Vec::new());
    let mut all = guarded(path, || reader.get_row_iter(None))?.take(rows);
    // The library gives these as bare numbers.
    let is_in_nanoseconds = |field: &TypePtr| matches!(field.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS);
    let fields = reader.metadata().file_metadata().schema().get_fields();
    let (in_nanoseconds, index) =
        (Vec::from_iter(fields.iter().map(is_in_nanoseconds)), range_index(&reader));
    let step =
        Progress::reading(path, reader.metadata().file_metadata().num_rows() as u64 / COUNTED);
    for line in 1.. {
        if line % COUNTED == 0 {
            step.advance(1);
        }
        text.clear();
        ends.clear();
        let mut push = |fields: parquet::record::Row| {
            for ((_, field), in_nanoseconds) in fields.get_column_iter().zip(&in_nanoseconds) {
                match field {
                    Field::Long(time) if *in_nanoseconds => {
                        write(&Field::TimestampMicros(time / 1000), &mut text)
                    }
                    _ => write(field, &mut text),
                }
                ends.push(text.len());
            }
            if let Some((_, [start, step])) = index {
                _ = write!(text, "{}", start + step * i128::from(line - 1));
                ends.push(text.len());
            }
        };
        if guarded(path, || all.next().transpose().map(|fields| fields.map(&mut push)))?.is_none() {
            break;
        }
        let row = Row { text: &text, ends: &ends, line };
        if row.cells().any(|cell| cell.len() > MAX_FIELD) {
            let place = format!("{} row {line}", path.display());
            return Err(Error::invalid(place, "has a field that is longer than 1 MiB, the limit"));
        }
        visit(row)?;
    }
    Ok(())
}

/// The name, the start and the step of pandas' `RangeIndex`, which is in no column. The plain one has nothing to tell.
fn range_index(reader: &SerializedFileReader<File>) -> Option<(String, [i128; 2])> {
    let pandas = reader
        .metadata()
        .file_metadata()
        .key_value_metadata()?
        .iter()
        .find(|entry| entry.key == "pandas")?;
    let index = &serde_json::from_str::<serde_json::Value>(pandas.value.as_ref()?).ok()?["index_columns"]
        [0];
    let (name, range) =
        (index["name"].as_str(), [index["start"].as_i64()?.into(), index["step"].as_i64()?.into()]);
    (name.is_some() || range != [0, 1]).then(|| (name.unwrap_or("__index_level_0__").into(), range))
}

fn open(path: &Path) -> Result<SerializedFileReader<File>> {
    let file = File::open(path).map_err(|error| Error::io(path.display(), error))?;
    guarded(path, || SerializedFileReader::new(file))
}

/// The library panics on some damage, and on types that it cannot give as rows.
fn guarded<T>(path: &Path, call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged, or has a column of an unusual type".into(),
    };
    Err(Error::invalid(
        path.display(),
        format!(
            "cannot be read as Parquet: {cause}; save it again, with snappy, zstd, gzip or lz4"
        ),
    ))
}

fn write(field: &Field, text: &mut String) {
    _ = match field {
        Field::Null => Ok(()),
        // pandas has no other blank among numbers.
        Field::Float(number) if number.is_nan() => Ok(()),
        Field::Double(number) if number.is_nan() => Ok(()),
        Field::Float(number) => write!(text, "{number}"),
        Field::Double(number) => write!(text, "{number}"),
        Field::Str(string) => text.write_str(&string.replace('\0', "\u{fffd}")),
        Field::Bytes(bytes) => write!(text, "{}", bytes.data().escape_ascii()),
        Field::ListInternal(list) => {
            text.push('[');
            for (at, item) in list.elements().iter().enumerate() {
                text.push_str(if at > 0 { "," } else { "" });
                write(item, text);
            }
            text.write_char(']')
        }
        other => write!(text, "{other}"),
    };
}
