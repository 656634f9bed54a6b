//! The files that `predict` writes.

use std::io::{self, Write};
use std::path::Path;

use super::Output;
use crate::file::folder_of;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Format {
    /// The columns `id`, `prediction` and `probability`.
    Csv,
    /// Each row's class, as int64.
    NpyClasses,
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
            (Some("npy"), Output::Predictions) => Ok(Format::NpyClasses),
            (Some("npy"), _) => Ok(Format::NpyRows),
            (_, Output::Predictions) => refuse("the name must end in .csv or .npy"),
            _ => refuse("for logits and embeddings, the name must end in .npy"),
        }
    }

    /// Writes finite `values`, which are `width` for each node.
    pub fn write(self, file: &mut impl Write, values: &[f32], width: usize) -> io::Result<()> {
        let mut rows = values.chunks(width);
        match self {
            Format::Csv => {
                writeln!(file, "id,prediction,probability")?;
                rows.enumerate().try_for_each(|(id, logits)| {
                    let class = argmax(logits);
                    let odds: f32 = logits.iter().map(|logit| (logit - logits[class]).exp()).sum();
                    writeln!(file, "{id},{class},{}", odds.recip())
                })
            }
            Format::NpyClasses => {
                npy_header(file, "<i8", &format!("{},", rows.len()))?;
                rows.try_for_each(|logits| file.write_all(&(argmax(logits) as i64).to_le_bytes()))
            }
            Format::NpyRows => {
                npy_header(file, "<f4", &format!("{}, {width}", rows.len()))?;
                values.iter().try_for_each(|value| file.write_all(&value.to_le_bytes()))
            }
        }
    }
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
