//! From the tables of a database to a graph of several types. `read.rs` has the steps.
//!
//! A row is a node, and a reference is an edge each way. Where answers are for a time, an edge runs
//! from u to v only if time(u) ≤ time(v), so no path of any length leads from the future.

mod copy;
pub(crate) mod graph;
mod link_table;
mod locate;
mod open;
mod order;
mod questions;
mod read;
mod served;
mod split;
mod structure;
mod table;
mod target;
mod words;

pub(crate) use self::copy::copy;
pub(crate) use self::locate::Database;
pub(crate) use self::read::read;
pub(crate) use self::served::{ServedDatabase, ServedTable};
pub(crate) use self::structure::{LEAST_GAP, extent, shown};
pub(crate) use self::table::UNDATED;
pub(crate) use self::words::Word;
