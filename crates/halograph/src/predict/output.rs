//! From a model's outputs to the file that `predict` writes.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::computed::Computed;
use super::{Output, npy, table};
use crate::base::file::{folder_of, write_atomically};
use crate::base::{Error, Result};
use crate::objectives::Cells;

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

    pub fn write(self, path: &Path, computed: &Computed) -> Result<()> {
        let decoder = &computed.decoder;
        let (nodes, width) = computed.output.shape();
        // A fault of the model or of the data is not one of the file.
        let mut failure = Ok(());
        let bands = computed.bands().map(|band| {
            band.map_err(|error| failure = Err(error))
                .map_err(|()| io::Error::from(ErrorKind::Other))
        });
        let sheet = |band: io::Result<(Cells, Vec<f32>)>| band.map(|band| computed.sheet(band));
        let written = write_atomically(path, |file| match self {
            Format::Csv => table::write_csv(file, bands.map(sheet)),
            Format::Parquet => table::write_parquet(file, bands.map(sheet)),
            Format::Npy(Output::Predictions) => {
                npy::write_predictions(file, nodes, decoder, bands.map(|band| Ok(band?.1)))
            }
            Format::Npy(_) => npy::write_rows(file, (nodes, width), bands.map(|band| Ok(band?.1))),
        });
        failure.and(written)
    }
}
