//! From a partitioned graph to batches of parts with their halo.

mod batcher;
mod file_graph;
mod graph;
mod layout;
mod new_nodes;
mod relations;

pub use self::batcher::{Batch, Batcher, choose_batches, in_order, permutation, shuffled, within};
pub use self::file_graph::{Block, FileGraph, localise};
pub use self::graph::Graph;
pub use self::layout::Adjacency;
pub use self::new_nodes::NewNodeBuilder;
pub(crate) use self::new_nodes::made_features;
pub use self::relations::{TypedBlock, Typing};
