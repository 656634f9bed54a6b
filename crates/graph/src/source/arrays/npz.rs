//! Named NumPy arrays: a folder of `.npy` files, or one `.npz`.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::path::Path;

use zip::ZipArchive;
use zip::result::ZipError;

use super::npy::Array;
use crate::base::{Error, Result, open_file};

/// The most that deflate can expand its input.
const MAX_EXPANSION: u64 = 1032;

/// Where the arrays are.
pub(crate) struct Store<'a> {
    pub path: &'a Path,
    /// An open `.npz` and its size; `None` for a folder.
    archive: Option<(ZipArchive<BufReader<File>>, u64)>,
}

impl<'a> Store<'a> {
    pub fn folder(path: &'a Path) -> Self {
        Store { path, archive: None }
    }

    pub fn archive(path: &'a Path) -> Result<Self> {
        let (file, size) = open_file(path).map_err(|error| Error::io(path.display(), error))?;
        let archive = ZipArchive::new(BufReader::new(file)).map_err(|error| {
            Error::invalid(
                path.display(),
                format!("is cut short, or not an .npz file ({error}); copy or save it again"),
            )
        })?;
        Ok(Store { path, archive: Some((archive, size)) })
    }

    /// What errors call an array.
    pub fn file(&self, name: &str) -> String {
        self.path.join(format!("{name}.npy")).display().to_string()
    }

    /// The name of every array.
    pub fn names(&self) -> Vec<String> {
        let files: Vec<String> = match &self.archive {
            Some((archive, _)) => archive.file_names().flatten().map(String::from).collect(),
            None => {
                let entries = self.path.read_dir().into_iter().flatten().flatten();
                entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
            }
        };
        files.iter().filter_map(|file| Some(file.strip_suffix(".npy")?.into())).collect()
    }

    pub(crate) fn array(&mut self, name: &str) -> Result<Option<Array<'_>>> {
        let file = self.file(name);
        self.member(name)?.map(|(reader, size)| Array::open(file, reader, size)).transpose()
    }

    /// A vector of strings, if there is one of that name that can be read.
    pub fn texts(&mut self, name: &str) -> Option<Vec<String>> {
        self.member(name).ok()?.and_then(|(reader, size)| Array::texts(reader, size))
    }

    /// An array's bytes, and at least their number.
    fn member(&mut self, name: &str) -> Result<Option<(Box<dyn Read + '_>, u64)>> {
        let file = self.file(name);
        let member = format!("{name}.npy");
        let Some((archive, archive_size)) = &mut self.archive else {
            let path = self.path.join(member);
            return match open_file(&path) {
                Ok((reader, size)) => Ok(Some((Box::new(reader), size))),
                Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
                Err(error) => Err(Error::io(file, error)),
            };
        };
        match archive.by_name(&member) {
            Ok(entry) => {
                let size = entry.size().min(archive_size.saturating_mul(MAX_EXPANSION));
                Ok(Some((Box::new(entry), size)))
            }
            Err(ZipError::FileNotFound) => Ok(None),
            Err(error) => Err(Error::io(file, error.into())),
        }
    }
}
