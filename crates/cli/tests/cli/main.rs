//! The `halograph` command, run as a user runs it.

mod accuracy;
mod arguments;
mod config;
mod data;
mod inductive;
mod info;
mod models;
mod predict;
mod runs;
mod schedule;
mod support;
mod tasks;
mod train;
mod weights;
