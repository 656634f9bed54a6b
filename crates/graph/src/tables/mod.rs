//! From a user's tables to a graph: who the nodes are, and their features, labels, edges and split.
//!
//! The edges are read first, so that each guess about the nodes can rest on all of them. Nodes have
//! the numbers of their rows until the end, when they are put in the order of their ids.

mod annotated;
mod assemble;
mod conventions;
mod edge_columns;
mod edge_features;
mod edges;
mod encode;
mod feature_columns;
mod feature_file;
mod files;
mod id_column;
mod join;
mod label_columns;
mod label_survey;
mod labels;
mod lacks;
mod listing;
mod lists;
mod node_table;
mod nodes;
mod read;
mod reading;
mod references;
mod report;
mod settings;
mod splits;

pub(crate) use self::files::Files;
pub use self::files::{is_edge_table, is_table_file, locate};
pub(crate) use self::read::read;
pub use self::settings::{Request, Tables};
