//! A folder of files that are one table, as Spark, Dask and warehouses export it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, StringArray};

use super::arrow::Declared;
use super::formats::{self, Batch, Format, Hints, Opened, Options, Visit};
use super::location;
use super::table::unique;
use crate::base::{Error, Result, quoted};

/// A line of a table has the number of its part above so many bits.
pub(super) const LINE_BITS: u32 = 40;
/// What Hive calls the folder of the rows that have no value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// How deep folders may nest, which also ends a ring of links.
const DEEPEST: usize = 16;

/// Only one part is open at a time.
struct Parts {
    folder: PathBuf,
    files: Vec<PathBuf>,
    names: Vec<String>,
    has_header: Option<bool>,
    is_of_edges: bool,
    options: Options,
}

/// The files of a table: itself, or all parts in its folder. Those of a writer start with `_`.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>> {
    fn below(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
        for entry in location::entries(folder)? {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            if name == "_delta_log" {
                let cause =
                    "is a Delta table, whose folder also holds deleted rows; export it as Parquet";
                return Err(Error::invalid(folder.display(), cause));
            } else if name.starts_with('_') && !name.contains('=') {
                continue;
            } else if !location::is_folder(&entry) {
                found.push(entry);
            } else if depth < DEEPEST {
                below(&entry, depth + 1, found)?;
            }
        }
        Ok(())
    }
    let mut found = Vec::new();
    match location::is_folder(path) {
        true => below(path, 0, &mut found)?,
        false => found.push(path.into()),
    }
    Ok(found)
}

/// Also gives the parts that have columns, in the order of their rows.
pub(super) fn open(
    folder: &Path,
    hints: &Hints,
    options: &Options,
) -> Result<(Opened, Vec<PathBuf>)> {
    let mut whole = None::<Opened>;
    let mut kept = Vec::<PathBuf>::new();
    let mut hints = hints.clone();
    for file in files(folder)? {
        let mut part = formats::open(&file, &hints, options)?;
        if part.names.is_empty() {
            continue;
        }
        part.names = unique(part.names);
        for (name, _) in partition_values(folder, &file) {
            if !part.names.contains(&name) {
                part.names.push(name);
                part.declared.push(Declared::default());
            }
        }
        hints.header = part.layout.map(|layout| layout.has_header);
        match &mut whole {
            Some(whole) => merge(whole, part).map_err(|name| {
                let cause = format!(
                    "differs from {} in the column {}; the parts of a table must have the same columns",
                    kept[0].display(),
                    quoted(&name)
                );
                Error::invalid(file.display(), cause)
            })?,
            None => whole = Some(part),
        }
        kept.push(file);
    }
    let whole =
        whole.ok_or_else(|| Error::invalid(folder.display(), "is a folder without a table"))?;
    let parts = Parts {
        folder: folder.into(),
        files: kept.clone(),
        names: whole.names.clone(),
        has_header: hints.header,
        is_of_edges: hints.is_of_edges,
        options: options.clone(),
    };
    Ok((Opened { format: Box::new(parts), ..whole }, kept))
}

/// Fails with a column that only one of the two has.
fn merge(whole: &mut Opened, part: Opened) -> Result<(), String> {
    let mut unmatched: HashMap<String, usize> = whole.names.iter().cloned().zip(0..).collect();
    for (name, declared) in part.names.into_iter().zip(part.declared) {
        match unmatched.remove(&name) {
            Some(at) => {
                whole.declared[at].refusal = whole.declared[at].refusal.or(declared.refusal)
            }
            None if part.omits_blanks => {
                whole.names.push(name);
                whole.declared.push(declared);
            }
            None => return Err(name),
        }
    }
    unmatched.into_keys().min().filter(|_| !part.omits_blanks).map_or(Ok(()), Err)
}

/// The columns that the folders above a part stand for, as in `country=DE/part-0.parquet`.
fn partition_values(folder: &Path, file: &Path) -> Vec<(String, String)> {
    let steps = file.strip_prefix(folder).ok().and_then(Path::parent).into_iter().flatten();
    let pair = |step: &std::ffi::OsStr| {
        let (name, value) = step.to_str()?.split_once('=')?;
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into();
        Some((decoded(name), if value == NO_VALUE { String::new() } else { decoded(value) }))
    };
    steps.filter_map(pair).collect()
}

impl Format for Parts {
    fn scan(&self, columns: &[usize], visit: Visit) -> Result<()> {
        let hints = Hints {
            names: self.names.iter().map(String::as_str).collect(),
            is_of_edges: self.is_of_edges,
            is_id: None,
            header: self.has_header,
        };
        for (file, number) in self.files.iter().zip(0u64..) {
            let part = formats::open(file, &hints, &self.options)?;
            let places: HashMap<String, usize> = unique(part.names).into_iter().zip(0..).collect();
            let constants: HashMap<_, _> =
                partition_values(&self.folder, file).into_iter().collect();
            let names = || columns.iter().map(|&at| &self.names[at]);
            let own = Vec::from_iter(names().filter_map(|name| places.get(name).copied()));
            part.format.scan(&own, &mut |Batch { arrays, mut lines, blanks }| {
                let mut own = arrays.into_iter();
                let rows = lines.len();
                let array = |name: &String| -> Option<ArrayRef> {
                    match (places.contains_key(name), constants.get(name)) {
                        (true, _) => own.next(),
                        (_, Some(value)) => Some(Arc::new(StringArray::new_repeated(value, rows))),
                        (_, None) => Some(Arc::new(NullArray::new(rows))),
                    }
                };
                lines.iter_mut().for_each(|line| *line |= number << LINE_BITS);
                visit(Batch { arrays: names().filter_map(array).collect(), lines, blanks })
            })?;
        }
        Ok(())
    }
}
