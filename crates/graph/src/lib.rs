//! Graphs, from files on disk to batches of parts with their halo.
//!
//! A [`Dataset`] is what the user gave, cleaned. A [`Partition`] cuts it into parts, and a
//! [`Graph`] is its adjacency, renumbered so that each part is a range of ids. Its [`Batcher`]
//! joins parts into a [`Batch`]. A [`FileGraph`] keeps the same rows in files, and reads a batch's
//! [`Block`] from them. A [`MemoryBudget`] says how much may be in memory. This crate knows nothing of models or tensors.
//!
//! ```
//! use halograph_graph::{Adjacency, Dataset, Graph, Partition, MemoryBudget, Partitioner, shuffled};
//!
//! let data = Dataset::open("demo".as_ref(), false)?;
//! let partition = Partition::new(&data, 8, Partitioner::Auto, &MemoryBudget::unlimited())?;
//! let adjacency = Adjacency { self_loops: true, norm: true, weighted: true };
//! let graph = Graph::new(data.edges, data.symmetric, &partition, 0..3000, adjacency, &MemoryBudget::unlimited())?;
//! for parts in shuffled(partition.parts(), 2, 0, 0) {
//!     let batch = graph.batches.batch(&parts);
//!     let (own, halo) = batch.nodes.split_at(batch.own);
//!     assert!(halo.iter().all(|node| !own.contains(node)));
//! }
//! # Ok::<(), halograph_graph::Error>(())
//! ```

#![forbid(unsafe_code)]

mod base;
mod batch;
mod changes;
mod columns;
mod database;
mod dataset;
mod import;
mod layouts;
mod links;
mod live;
mod matrix;
mod partition;
mod schema;
mod source;
mod store;
mod tables;
mod text;

pub use base::{Cancellation, Error, MemoryBudget, Ongoing, Progress, Result, Status, printable};
pub use batch::{
    Adjacency, Batch, Batcher, Block, FileGraph, Graph, NewNodeBuilder, TypedBlock, Typing,
    choose_batches, in_order, localise, permutation, shuffled, within,
};
pub use changes::{Body, Form, Layout, Verb};
pub use columns::{DatabaseSettings, Request, Stored, Tables};
pub use dataset::{Census, NamedColumn, TableFacts, degree_feature};
pub use dataset::{
    Cleaning, Dataset, GraphSize, Ids, Input, InputKind, InputShape, InputShapes, Labels, Links,
    Lookup, NodeNames, Pair, Remarks, Split, UNLABELLED,
};
pub use import::{
    CacheEntry, Prepared, ROLES, check_snapshot, graph_size, import, is_inductive, live_settings,
    new_snapshot, open_graphs, prepare, reads, split_graphs, write_first_snapshot,
};
pub use layouts::{ARRAYS, is_array_of};
pub use links::PairFile;
pub use live::{Asked, Effect, LiveGraph, PlainGraph, Reach, Work};
pub use matrix::Sample;
pub use matrix::{
    Band, Csr, FeatureRows, Features, Normalization, Repeats, Scaling, Sequences, SparseRows,
};
pub use partition::{PartSize, Partition, Partitioner};
pub use schema::{
    BlankSource, ColumnKind, Ends, GraphTypes, LabelEncoding, LabelKind, Reasons, Relation,
    RowOrder, Schema,
};
pub use source::catalog::{is_address, without_password};
pub use source::check_array;
pub use source::{Cell, Charset, MixedColumn, hide_columns, write_table};
pub use store::{LiveStore, is_live};
pub use tables::{is_edge_table, is_table_file, locate};
pub use text::{DateOrder, Mark};
