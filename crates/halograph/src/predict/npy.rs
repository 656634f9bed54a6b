//! Predictions, logits and embeddings as NumPy arrays.

use std::io::{self, Write};

use super::sheet::{Meaning, argmax};
use crate::task::Task;

/// For so many `nodes`, of which each has `width` values. Without a `meaning`, those are written as they are.
pub(super) fn write_header(
    file: &mut impl Write,
    meaning: Option<&Meaning>,
    nodes: usize,
    width: usize,
) -> io::Result<()> {
    let task = meaning.map(|meaning| meaning.task);
    let shape = match (task, width) {
        (Some(Task::Classes), _) | (Some(_), 1) => format!("{nodes},"),
        _ => format!("{nodes}, {width}"),
    };
    let dtype = match task {
        Some(Task::Classes) => "<i8",
        Some(Task::Multilabel) => "|u1",
        _ => "<f4",
    };
    // Version 1.0 of the header, padded to 128 bytes, which any two lengths fit in.
    let fields = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    file.write_all(b"\x93NUMPY\x01\x00")?;
    file.write_all(&118u16.to_le_bytes())?;
    writeln!(file, "{fields:117}")
}

pub(super) fn write_rows(
    file: &mut impl Write,
    meaning: Option<&Meaning>,
    values: &[f32],
    width: usize,
) -> io::Result<()> {
    match meaning.map(|meaning| meaning.task) {
        Some(Task::Classes) => values
            .chunks(width)
            .try_for_each(|logits| file.write_all(&(argmax(logits) as i64).to_le_bytes())),
        Some(Task::Multilabel) => {
            values.iter().try_for_each(|&logit| file.write_all(&[u8::from(logit > 0.0)]))
        }
        _ => values.iter().try_for_each(|value| file.write_all(&value.to_le_bytes())),
    }
}
