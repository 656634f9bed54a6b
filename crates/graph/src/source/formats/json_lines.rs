//! JSON Lines, and a JSON list of records. The fields of an inner record are columns too.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use serde_json::{Map, Value};

use super::spool::MixedRows;
use super::{MAX_ROW, Opened, Options, check_columns};
use crate::base::{Cancellation, Error, Result};
use crate::source::arrays::json;
use crate::source::arrow::Declared;
use crate::source::cell::Cell;
use crate::source::input::Input;

type Record = Map<String, Value>;

pub(super) fn open(input: Input, is_list: bool, options: &Options) -> Result<Opened> {
    let mut names = Vec::new();
    let mut declared = Vec::new();
    let mut places = HashMap::new();
    let mut rows = 0;
    each_record(&input, is_list, |record, _| {
        rows += 1;
        each_field(record, "", &mut |name, value| {
            let at = *places.entry(name.to_owned()).or_insert_with(|| {
                names.push(name.trim().to_owned());
                declared.push(Declared { is_typed: true, ..Declared::default() });
                names.len() - 1
            });
            if has_record(value) {
                declared[at].refusal = Some("lists of records");
            }
        });
        check_columns(names.len(), &input.path)
    })?;
    if rows == 1 && !is_list && declared.iter().any(|column| column.refusal.is_some()) {
        return Err(not_records(&input, "one object"));
    }

    let mut mixed = MixedRows::new(names.len(), options)?;
    each_record(&input, is_list, |record, line| {
        let mut row = vec![Cell::Blank; names.len()];
        each_field(record, "", &mut |name, value| {
            places.get(name).into_iter().for_each(|&at| row[at] = Cell::of_json(value));
        });
        mixed.push(&mut row, line)
    })?;
    let unit = if is_list { "row" } else { "line" };
    Ok(Opened { names, declared, layout: None, unit, omits_blanks: true, format: mixed.finish()? })
}

fn not_records(input: &Input, what: &str) -> Error {
    input.error(format!(
        "is JSON with {what}, which is no table; save one record a line, as pandas does with \
         orient=\"records\", lines=True"
    ))
}

fn each_record(
    input: &Input,
    is_list: bool,
    mut visit: impl FnMut(&Record, u64) -> Result<()>,
) -> Result<()> {
    let mut text = input.text()?;
    let mut bytes = Vec::new();
    let mut line = 0;
    if is_list {
        return json::each_in(text, &input.path, "a list of records", |_, record: Record| {
            line += 1;
            Cancellation::check().and_then(|()| visit(&record, line))
        });
    }
    loop {
        Cancellation::check()?;
        bytes.clear();
        line += 1;
        let read = (&mut text).take(MAX_ROW as u64).read_until(b'\n', &mut bytes);
        match read.map_err(|error| input.unreadable(error))? {
            0 => return Ok(()),
            MAX_ROW => return Err(input.error_in(line, "is longer than 4 MiB, the limit")),
            _ if bytes.trim_ascii().is_empty() => continue,
            _ => {}
        }
        match serde_json::from_slice(&bytes)
            .or_else(|_| serde_json::from_slice(&without_nan(&bytes)))
        {
            Ok(record) => visit(&record, line)?,
            Err(error) if error.is_eof() && line == 1 => {
                return Err(not_records(input, "an object of several lines"));
            }
            Err(error) => {
                let cause = error.to_string().replace("at line 1 column", "at column");
                return Err(input.error_in(line, format!("is no JSON record: {cause}")));
            }
        }
    }
}

/// Python's `json` writes `NaN` for a missing number, which JSON lacks.
fn without_nan(line: &[u8]) -> Vec<u8> {
    let mut mended = Vec::new();
    let mut in_string = false;
    let mut rest = line;
    while let [first, ..] = rest {
        let (length, is_nan) = match first {
            b'\\' => (rest.len().min(2), false),
            _ if !in_string && rest.starts_with(b"NaN") => (3, true),
            _ => (1, false),
        };
        in_string ^= *first == b'"';
        mended.extend_from_slice(if is_nan { b"null" } else { &rest[..length] });
        rest = &rest[length..];
    }
    mended
}

/// The field `lat` of the inner record `place` is `place.lat`.
pub(crate) fn each_field<'a>(
    record: &'a Record,
    prefix: &str,
    visit: &mut dyn FnMut(&str, &'a Value),
) {
    for (key, value) in record {
        match value {
            Value::Object(inner) => each_field(inner, &format!("{prefix}{key}."), visit),
            _ if prefix.is_empty() => visit(key, value),
            _ => visit(&format!("{prefix}{key}"), value),
        }
    }
}

pub(crate) fn has_record(value: &Value) -> bool {
    value.is_object() || value.as_array().is_some_and(|items| items.iter().any(has_record))
}
