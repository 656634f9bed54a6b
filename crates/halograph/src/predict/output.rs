//! From a model's outputs to the file that `predict` writes.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind};
use std::path::Path;

use super::computed::Computed;
use super::links::Query;
use super::{Output, npy, table};
use crate::base::file::{folder_of, write_atomically};
use crate::base::{Error, Result};
use crate::objectives::Sheet;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Csv,
    Parquet,
    Npy(Output),
}

/// Refuses a `path` where no file can be made.
pub(super) fn check_place(path: &Path) -> Result<()> {
    let cause = match () {
        () if path.is_dir() => "is a folder; give --out a file",
        () if !folder_of(path).is_dir() => "its folder does not exist; make it first",
        () => return Ok(()),
    };
    Err(Error::bad_input(cause).in_file(path))
}

impl Format {
    /// The one that the extension of `path` asks for. A model of links has a `query`.
    pub fn choose(path: &Path, output: Output, query: Option<Query>) -> Result<Format> {
        let (as_table, as_array, rule) = match (output, query) {
            (_, Some(Query::Embeddings)) | (Output::Predictions, None) => {
                (true, true, "the name must end in .csv, .parquet or .npy")
            }
            (_, Some(_)) => {
                (true, false, "for pairs of nodes, the name must end in .csv or .parquet")
            }
            (Output::Explanations, None) => {
                (true, false, "for explanations, the name must end in .csv or .parquet")
            }
            (_, None) => (false, true, "for logits and embeddings, the name must end in .npy"),
        };
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") if as_table => Ok(Format::Csv),
            Some("parquet") if as_table => Ok(Format::Parquet),
            Some("npy") if as_array => Ok(Format::Npy(output)),
            _ => Err(Error::bad_input(rule).in_file(path)),
        }
    }

    /// Refuses a `path` that no model could write this `output` to.
    pub fn check(path: &Path, output: Output) -> Result<()> {
        let query = match output {
            Output::Embeddings => Some(Query::Embeddings),
            Output::Top(_) | Output::Similar(_) => Some(Query::Pairs),
            _ => None,
        };
        Self::choose(path, output, query).map(drop)
    }

    /// Gives the number of rows.
    pub fn write(self, path: &Path, computed: &Computed) -> Result<usize> {
        let shape @ (nodes, _) = computed.shape();
        match self {
            Format::Npy(Output::Predictions) => write(path, computed.rows(), |file, rows| {
                npy::write_predictions(file, nodes, &computed.decoder, rows)
            })?,
            Format::Npy(_) => write_rows(path, shape, computed.rows())?,
            table => _ = table.write_sheets(path, computed.sheets())?,
        }
        Ok(nodes)
    }

    /// As Parquet if it is that, and else as CSV. Gives the number of rows.
    pub fn write_sheets(
        self,
        path: &Path,
        sheets: impl Iterator<Item = Result<Sheet>>,
    ) -> Result<usize> {
        let mut rows = 0;
        let sheets =
            sheets.inspect(|sheet| rows += sheet.as_ref().map_or(0, |sheet| sheet[0].1.len()));
        write(path, sheets, |file, sheets| match self {
            Format::Parquet => table::write_parquet(file, sheets),
            _ => table::write_csv(file, sheets),
        })?;
        Ok(rows)
    }
}

pub(super) fn write_rows(
    path: &Path,
    shape: (usize, usize),
    bands: impl Iterator<Item = Result<Vec<f32>>>,
) -> Result<()> {
    write(path, bands, |file, bands| npy::write_rows(file, shape, bands))
}

/// A fault of the model or of the data among the `pieces` is not reported as one of the file.
fn write<T>(
    path: &Path,
    pieces: impl Iterator<Item = Result<T>>,
    content: impl FnOnce(
        &mut BufWriter<&File>,
        &mut dyn Iterator<Item = io::Result<T>>,
    ) -> io::Result<()>,
) -> Result<()> {
    let mut failure = Ok(());
    let mut noted = pieces
        .map(|one| one.map_err(|error| failure = Err(error)).map_err(|()| ErrorKind::Other.into()));
    let written = write_atomically(path, |file| content(file, &mut noted));
    drop(noted);
    failure.and(written)
}
