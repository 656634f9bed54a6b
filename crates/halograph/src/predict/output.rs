//! From a model's outputs to the file that `predict` writes.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::computed::Computed;
use super::{Output, npy, table};
use crate::base::file::{folder_of, write_atomically};
use crate::base::{Error, Result};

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
            (Some("csv"), Output::Predictions | Output::Explanations) => Ok(Format::Csv),
            (Some("parquet"), Output::Predictions | Output::Explanations) => Ok(Format::Parquet),
            (_, Output::Explanations) => {
                refuse("for explanations, the name must end in .csv or .parquet")
            }
            (Some("npy"), _) => Ok(Format::Npy(output)),
            (_, Output::Predictions) => refuse("the name must end in .csv, .parquet or .npy"),
            _ => refuse("for logits and embeddings, the name must end in .npy"),
        }
    }

    pub fn write(self, path: &Path, computed: &Computed) -> Result<()> {
        let (nodes, width) = computed.shape();
        let mut failure = Ok(());
        let rows = || computed.bands().map(|band| band.map(|band| band.rows));
        let written = write_atomically(path, |file| match self {
            Format::Csv => table::write_csv(file, noting(computed.sheets(), &mut failure)),
            Format::Parquet => table::write_parquet(file, noting(computed.sheets(), &mut failure)),
            Format::Npy(Output::Predictions) => {
                npy::write_predictions(file, nodes, &computed.decoder, noting(rows(), &mut failure))
            }
            Format::Npy(_) => npy::write_rows(file, (nodes, width), noting(rows(), &mut failure)),
        });
        failure.and(written)
    }
}

/// A fault of the model or of the data is not one of the file, so it is kept in `failure`.
fn noting<T>(
    all: impl Iterator<Item = Result<T>>,
    failure: &mut Result<()>,
) -> impl Iterator<Item = io::Result<T>> {
    all.map(|one| one.map_err(|error| *failure = Err(error)).map_err(|()| ErrorKind::Other.into()))
}
