//! The one error type.

use std::fmt::{self, Display};
use std::path::Path;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How a message says that training has diverged.
pub(crate) const DIVERGED: &str = "turned NaN or infinite";

/// What went wrong, as a message for the user: the file or setting, the cause, and what to do.
///
/// ```
/// let error = halograph::Settings::default().set("epocs", "10").unwrap_err();
/// assert!(error.is_bad_input());
/// assert_eq!(error.to_string(), "there is no setting `epocs`; did you mean `epochs`?");
/// ```
#[derive(Debug)]
pub struct Error {
    message: String,
    bad_input: bool,
}

impl Error {
    /// Whether the fault lies with the arguments, settings or data, and not with the machine or
    /// the course of the training.
    pub fn is_bad_input(&self) -> bool {
        self.bad_input
    }

    pub(crate) fn bad_input(message: impl Into<String>) -> Error {
        Error { message: message.into(), bad_input: true }
    }

    /// Any fault that is not bad input.
    pub(crate) fn failure(message: impl Into<String>) -> Error {
        Error { message: message.into(), bad_input: false }
    }

    pub(crate) fn with_advice(self, advice: &str) -> Error {
        Error { message: format!("{}; {advice}", self.message), ..self }
    }

    /// Names the file that the error is about.
    pub(crate) fn in_file(self, path: &Path) -> Error {
        Error { message: format!("{}: {}", path.display(), self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&halograph_graph::printable(&self.message))
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<halograph_graph::Error> for Error {
    fn from(error: halograph_graph::Error) -> Error {
        Error { message: error.to_string(), bad_input: error.is_bad_input() }
    }
}

#[doc(hidden)]
impl From<halograph_tensor::Error> for Error {
    fn from(error: halograph_tensor::Error) -> Error {
        Error::failure(error.to_string())
    }
}
