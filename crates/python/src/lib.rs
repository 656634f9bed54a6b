//! `halograph._native`, which python/halograph/_native.pyi describes. The Python side converts
//! arguments, and this side releases the GIL.

mod arrays;
mod benchmark;
mod block;
mod collector;
mod history;
mod jobs;
mod rnn;
mod worker;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        benchmark::benchmark, block::block, collector::Collector, history::History, jobs::columns,
        jobs::command, jobs::info, jobs::partition, jobs::predict, jobs::rows, jobs::tensors,
        jobs::train, rnn::Layer,
    };

    #[pymodule_export]
    const OWN_DATA: &str = halograph::bindings::OWN_DATA;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// The exception for an error.
fn raise(error: impl Into<halograph::Error>) -> PyErr {
    match error.into() {
        error if error.is_bad_input() => PyValueError::new_err(error.to_string()),
        error => PyRuntimeError::new_err(error.to_string()),
    }
}
