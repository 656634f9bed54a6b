//! From a user's tables to a graph: who the nodes are, and their features, labels, edges and split.
//!
//! The edges are read first, so that each guess about the nodes can rest on all of them. Nodes have
//! the numbers of their rows until the end, when they are put in the order of their ids.

mod assemble;
mod copy;
mod edge_columns;
mod edge_features;
mod edges;
mod feature_file;
mod files;
mod id_column;
mod lacks;
mod links;
mod listing;
mod lists;
mod matching;
mod nodes;
mod read;
mod reading;
mod records;
mod references;
mod splits;

pub(crate) use self::copy::copy;
pub(crate) use self::files::{Files, all_tables};
pub use self::files::{is_edge_table, is_table_file, locate};
pub(crate) use self::read::read;
pub(crate) use self::records::records;
