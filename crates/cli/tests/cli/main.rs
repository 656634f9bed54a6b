//! The `halograph` command, run as a user runs it.

mod accuracy;
mod arguments;
#[cfg(target_os = "linux")]
mod budget;
mod config;
#[cfg(unix)]
mod crashes;
mod data;
mod import;
mod inductive;
mod info;
mod models;
mod predict;
mod resume;
mod runs;
mod schedule;
mod sequences;
mod support;
mod tasks;
mod train;
mod weights;
