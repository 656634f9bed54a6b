//! Errors as Python's exceptions.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// The exception for an error, with Python's words for the command's flags.
pub fn raise(error: impl Into<halograph::Error>) -> PyErr {
    let error = error.into();
    let cause = error.to_string().replace("--resume", "resume=True").replace("--out", "out");
    if error.is_bad_input() { PyValueError::new_err(cause) } else { PyRuntimeError::new_err(cause) }
}
