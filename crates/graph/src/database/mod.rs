//! From the tables of a database to a graph of several types. `read.rs` has the steps.
//!
//! A row is a node, and a reference is an edge each way. Where answers are for a time, an edge runs
//! from u to v only if time(u) ≤ time(v), so no path of any length leads from the future.

mod graph;
mod link_table;
mod locate;
mod open;
mod order;
mod questions;
mod read;
mod split;
mod structure;
mod table;
mod target;

pub(crate) use self::locate::Database;
pub(crate) use self::read::read;
