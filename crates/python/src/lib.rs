//! `halograph._native`, which python/halograph/_native.pyi describes. The Python side converts
//! arguments, and this side releases the GIL.

mod arrays;
mod benchmark;
mod block;
mod collector;
mod errors;
mod history;
mod jobs;
mod rnn;
mod tables;
mod worker;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        benchmark::benchmark, block::block, collector::Collector, history::History, jobs::answer,
        jobs::columns, jobs::command, jobs::forget_ignored, jobs::info, jobs::partition,
        jobs::rows, jobs::tensors, jobs::train, rnn::Layer, tables::Time, tables::write_columns,
        tables::write_stream,
    };

    #[pymodule_export]
    const ARRAYS: &[&str] = &halograph::bindings::ARRAYS;
    #[pymodule_export]
    const ROLES: &[&str] = &halograph::bindings::ROLES;
    #[pymodule_export]
    const OWN_DATA: &str = halograph::bindings::OWN_DATA;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
