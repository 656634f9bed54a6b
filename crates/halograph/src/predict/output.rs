//! From a model's outputs to the file that `predict` writes.

use std::io::{self, ErrorKind};
use std::path::Path;

use halograph_graph::Ids;

use super::sheet::{Cells, Meaning};
use super::{Output, npy, table};
use crate::checkpoint::Checkpoint;
use crate::file::{folder_of, write_atomically};
use crate::{Error, Result, engine};

#[derive(Clone, Copy)]
pub(super) enum Format {
    Csv,
    Parquet,
    Npy(Output),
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
            (Some("parquet"), Output::Predictions) => Ok(Format::Parquet),
            (Some("npy"), _) => Ok(Format::Npy(output)),
            (_, Output::Predictions) => refuse("the name must end in .csv, .parquet or .npy"),
            _ => refuse("for logits and embeddings, the name must end in .npy"),
        }
    }

    pub fn write(
        self,
        path: &Path,
        model: &Checkpoint,
        ids: Option<&Ids>,
        output: &engine::Output,
    ) -> Result<()> {
        let meaning = &Meaning::of(model);
        let ((nodes, width), mut first, mut ids) = (output.shape(), 0, ids.map(Ids::iter));
        let mut next = |rows: Result<Vec<f32>>| {
            let mut rows = rows?;
            let numbers = first..first + rows.len() / width;
            if !matches!(self, Format::Npy(Output::Embeddings)) {
                meaning.unscale(&mut rows);
            }
            let ids = match &mut ids {
                Some(ids) => Cells::Text(ids.take(numbers.len()).collect::<Result<_, _>>()?),
                None => Cells::Whole(numbers.clone().map(|node| node as i64).collect()),
            };
            check(&rows, &ids, first, width)?;
            first = numbers.end;
            Ok((ids, rows))
        };
        // A fault of the model or of the data is not one of the file.
        let mut failure = Ok(());
        let bands = output.bands().map(|rows| {
            next(rows)
                .map_err(|error| failure = Err(error))
                .map_err(|()| io::Error::from(ErrorKind::Other))
        });
        let sheet = |band: io::Result<(Cells, Vec<f32>)>| {
            band.map(|(ids, rows)| meaning.sheet(ids, &rows, width))
        };
        let written = write_atomically(path, |file| match self {
            Format::Csv => table::write_csv(file, bands.map(sheet)),
            Format::Parquet => table::write_parquet(file, bands.map(sheet)),
            Format::Npy(output) => {
                let meaning = (output == Output::Predictions).then_some(meaning);
                npy::write_header(file, meaning, nodes, width)?;
                { bands }.try_for_each(|band| npy::write_rows(file, meaning, &band?.1, width))
            }
        });
        failure.and(written)
    }
}

/// Checks the `rows` of the nodes from `first` on.
fn check(rows: &[f32], ids: &Cells, first: usize, width: usize) -> Result<()> {
    if ids.len() * width != rows.len() {
        return Err(Error::bad_input("the data has fewer ids than nodes; import it again"));
    }
    let Some(row) = rows.iter().position(|value| !value.is_finite()).map(|at| at / width) else {
        return Ok(());
    };
    let node = if let Cells::Text(ids) = ids {
        format!("{:?}", ids[row])
    } else {
        format!("{}", first + row)
    };
    Err(Error::failure(format!(
        "the model's output for node {node} is NaN or infinite; check that the features have the scale \
         of those it was trained on"
    )))
}
