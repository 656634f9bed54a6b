//! The files that `predict` writes.

use std::io::{self, Write};
use std::path::Path;

use super::Output;
use crate::file::folder_of;
use crate::task::Task;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Format {
    /// The columns `id`, `prediction` and, except in regression, `probability`.
    Csv,
    /// Each row's class as int64, its labels as uint8, or its values as float32.
    NpyPredictions,
    /// The rows themselves, as float32.
    NpyRows,
}

impl Format {
    /// The format that the extension of `path` asks for, if such a file can be made there.
    pub fn choose(path: &Path, output: Output) -> Result<Format> {
        let refuse = |cause: &str| Err(Error::bad_input(cause).in_file(path));
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match (extension.to_str(), output) {
            _ if path.is_dir() => refuse("is a folder; give --out a file"),
            _ if !folder_of(path).is_dir() => refuse("its folder does not exist; make it first"),
            (Some("csv"), Output::Predictions) => Ok(Format::Csv),
            (Some("npy"), Output::Predictions) => Ok(Format::NpyPredictions),
            (Some("npy"), _) => Ok(Format::NpyRows),
            (_, Output::Predictions) => refuse("the name must end in .csv or .npy"),
            _ => refuse("for logits and embeddings, the name must end in .npy"),
        }
    }

    /// For so many `nodes`, each of which has `width` values.
    pub fn write_header(
        self,
        file: &mut impl Write,
        task: Task,
        nodes: usize,
        width: usize,
    ) -> io::Result<()> {
        let shape = match (self, task, width) {
            (Format::NpyPredictions, Task::Classes, _) | (Format::NpyPredictions, _, 1) => {
                format!("{nodes},")
            }
            _ => format!("{nodes}, {width}"),
        };
        let columns = |name: &str| match (task, width) {
            (Task::Regression, _) if name == "probability" => String::new(),
            (Task::Classes, _) | (_, 1) => format!(",{name}"),
            _ => (0..width).map(|column| format!(",{name}_{column}")).collect(),
        };
        match (self, task) {
            (Format::Csv, _) => {
                writeln!(file, "id{}{}", columns("prediction"), columns("probability"))
            }
            (Format::NpyPredictions, Task::Classes) => npy_header(file, "<i8", &shape),
            (Format::NpyPredictions, Task::Multilabel) => npy_header(file, "|u1", &shape),
            (Format::NpyPredictions, Task::Regression) | (Format::NpyRows, _) => {
                npy_header(file, "<f4", &shape)
            }
        }
    }

    /// Writes the finite `values` of the nodes from `first` on.
    pub fn write_rows(
        self,
        file: &mut impl Write,
        task: Task,
        first: usize,
        values: &[f32],
        width: usize,
    ) -> io::Result<()> {
        match (self, task) {
            (Format::Csv, _) => write_csv(file, task, first, values, width),
            (Format::NpyPredictions, Task::Classes) => values
                .chunks(width)
                .try_for_each(|logits| file.write_all(&(argmax(logits) as i64).to_le_bytes())),
            (Format::NpyPredictions, Task::Multilabel) => {
                values.iter().try_for_each(|&logit| file.write_all(&[u8::from(logit > 0.0)]))
            }
            (Format::NpyPredictions, Task::Regression) | (Format::NpyRows, _) => {
                values.iter().try_for_each(|value| file.write_all(&value.to_le_bytes()))
            }
        }
    }
}

fn write_csv(
    file: &mut impl Write,
    task: Task,
    first: usize,
    values: &[f32],
    width: usize,
) -> io::Result<()> {
    for (id, row) in (first..).zip(values.chunks(width)) {
        write!(file, "{id}")?;
        match task {
            Task::Classes => {
                let class = argmax(row);
                let odds: f32 = row.iter().map(|logit| (logit - row[class]).exp()).sum();
                write!(file, ",{class},{}", odds.recip())?;
            }
            Task::Multilabel => {
                row.iter().try_for_each(|&logit| write!(file, ",{}", u8::from(logit > 0.0)))?;
                row.iter()
                    .try_for_each(|logit| write!(file, ",{}", (1.0 + (-logit).exp()).recip()))?;
            }
            Task::Regression => row.iter().try_for_each(|value| write!(file, ",{value}"))?,
        }
        writeln!(file)?;
    }
    Ok(())
}

/// The first of the largest.
fn argmax(row: &[f32]) -> usize {
    (1..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
}

/// Version 1.0 of NumPy's header, padded to 128 bytes, which any two lengths fit in.
fn npy_header(file: &mut impl Write, dtype: &str, shape: &str) -> io::Result<()> {
    let fields = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    file.write_all(b"\x93NUMPY\x01\x00")?;
    file.write_all(&118u16.to_le_bytes())?;
    writeln!(file, "{fields:117}")
}
