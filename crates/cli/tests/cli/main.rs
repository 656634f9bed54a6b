//! The `halograph` command, run as a user runs it.

mod accuracy;
mod arguments;
#[cfg(unix)]
mod auto;
#[cfg(target_os = "linux")]
mod best_epoch;
mod budget;
mod config;
#[cfg(unix)]
mod crashes;
mod data;
#[cfg(unix)]
mod databases;
mod download;
mod gpu;
mod import;
mod inductive;
mod info;
mod links;
mod models;
mod ogb;
mod predict;
#[cfg(target_os = "linux")]
mod progress;
#[cfg(all(feature = "mpi", target_os = "linux"))]
mod ranks;
mod released;
mod report;
mod resume;
mod runs;
#[cfg(unix)]
mod safety;
mod schedule;
mod schema;
mod sequences;
#[cfg(unix)]
mod serve;
#[cfg(unix)]
mod slurm;
mod structure;
mod support;
mod tables;
mod tasks;
mod train;
#[cfg(unix)]
mod warm_start;
mod weights;
