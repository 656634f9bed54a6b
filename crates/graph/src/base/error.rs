//! What can go wrong. `file` is a path, or the argument's name for data given in memory.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a graph could not be read, split or partitioned.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    #[error("{file}: cannot be read: {cause}")]
    Unreadable { file: String, cause: io::Error },
    #[error("{file}: the file is cut short; copy or save it again")]
    CutShort { file: String },
    #[error("{file}: {cause}")]
    Invalid { file: String, cause: String },
    #[error("{file}: is damaged; import the data again")]
    Damaged { file: String },
    #[error("{folder}: cannot be written: {cause}; make room there, or choose another folder")]
    Unwritable { folder: String, cause: io::Error },
    #[error("{cause}; partitioner=streaming can cut it")]
    BeyondMetis { cause: String, bytes: Option<u64> },
    #[error("METIS could not partition the graph: {cause}")]
    Metis { cause: String },
    #[error("it takes more work than was allowed")]
    TooMuchWork,
    #[error("the job was asked to stop")]
    Stopped,
}

impl Error {
    /// Whether the fault lies with the user's data or settings.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Metis { .. } | Self::Unwritable { .. } | Self::Stopped)
    }

    pub(crate) fn invalid(file: impl Display, cause: impl Display) -> Self {
        Self::Invalid { file: file.to_string(), cause: cause.to_string() }
    }

    /// The same error, where it names the `folder` that a temporary `copy` was made of.
    pub(crate) fn moved(self, copy: &Path, folder: &Path) -> Self {
        let Self::Invalid { file, cause } = self else { return self };
        let [file, cause] = [file, cause]
            .map(|text| text.replace(&*copy.to_string_lossy(), &folder.to_string_lossy()));
        Self::Invalid { file, cause }
    }

    pub(crate) fn cut_short(file: impl Display) -> Self {
        Self::CutShort { file: file.to_string() }
    }

    pub(crate) fn damaged(file: &Path) -> Self {
        Self::Damaged { file: file.display().to_string() }
    }

    pub(crate) fn unwritable(folder: &Path, cause: io::Error) -> Self {
        Self::Unwritable { folder: folder.display().to_string(), cause }
    }

    pub(crate) fn io(file: impl Display, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => Self::cut_short(file),
            _ => Self::Unreadable { file: file.to_string(), cause },
        }
    }
}
