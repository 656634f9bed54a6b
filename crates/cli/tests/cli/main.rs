//! The `halograph` command, run as a user runs it.

mod accuracy;
mod arguments;
mod config;
mod data;
mod info;
mod predict;
mod runs;
mod support;
mod train;
mod weights;
