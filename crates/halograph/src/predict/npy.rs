//! Predictions, logits and embeddings as NumPy arrays.

use std::io::{self, Write};

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use crate::objectives::{Decoder, Predictions};

/// Writes `bands` of rows as they are.
pub(super) fn write_rows(
    file: impl Write,
    (nodes, width): (usize, usize),
    bands: impl Iterator<Item = io::Result<Vec<f32>>>,
) -> io::Result<()> {
    write(file, &[nodes as u64, width as u64], bands)
}

/// Writes what the `bands` of outputs predict. One column makes a vector.
pub(super) fn write_predictions(
    file: impl Write,
    nodes: usize,
    decoder: &Decoder,
    bands: impl Iterator<Item = io::Result<Vec<f32>>>,
) -> io::Result<()> {
    let shape = match decoder.columns() {
        1 => vec![nodes as u64],
        columns => vec![nodes as u64, columns as u64],
    };
    let bands = bands.map(|outputs| outputs.map(|outputs| decoder.numbered(&outputs)));
    match decoder.numbered(&[]) {
        Predictions::Classes(_) => {
            write(file, &shape, bands.map(|band| band.map(cast(|it| it as i64))))
        }
        Predictions::Flags(_) => {
            write(file, &shape, bands.map(|band| band.map(cast(|it| it as u8))))
        }
        Predictions::Amounts(_) => write(file, &shape, bands.map(|band| band.map(cast(|it| it)))),
    }
}

/// Every class is exact as a float.
fn cast<T>(to: fn(f32) -> T) -> impl Fn(Predictions) -> Vec<T> {
    move |predictions| match predictions {
        Predictions::Classes(all) => all.into_iter().map(|class| to(class as f32)).collect(),
        Predictions::Flags(all) => all.into_iter().map(|flag| to(flag.into())).collect(),
        Predictions::Amounts(all) => all.into_iter().map(to).collect(),
    }
}

fn write<T: AutoSerialize>(
    file: impl Write,
    shape: &[u64],
    bands: impl Iterator<Item = io::Result<Vec<T>>>,
) -> io::Result<()> {
    let mut writer =
        WriteOptions::<T>::new().default_dtype().shape(shape).writer(file).begin_nd()?;
    for band in bands {
        writer.extend(band?)?;
    }
    writer.finish()
}
