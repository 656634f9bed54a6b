//! Graphs, from files on disk to batches of parts with their halo.
//!
//! A [`Dataset`] is what the user gave, cleaned. A [`Partition`] cuts it into parts, and a
//! [`Graph`] is its adjacency, renumbered so that each part is a range of ids. Its [`Batcher`]
//! joins parts into a [`Batch`]. A [`FileGraph`] keeps the same rows in files, and reads a batch's
//! [`Block`] from them. A [`Room`] says how much may be in memory. This crate knows nothing of models or tensors.
//!
//! ```
//! use halograph_graph::{Adjacency, Dataset, Graph, Partition, Partitioner, Room, shuffled};
//!
//! let data = Dataset::open("demo".as_ref(), false)?;
//! let partition = Partition::new(&data, 8, Partitioner::Auto, &Room::unlimited())?;
//! let adjacency = Adjacency { self_loops: true, norm: true, weighted: true };
//! let graph = Graph::new(data.edges, data.symmetric, &partition, 0..3000, adjacency, &Room::unlimited())?;
//! for parts in shuffled(partition.parts(), 2, 0, 0) {
//!     let batch = graph.batches.batch(&parts);
//!     let (own, halo) = batch.nodes.split_at(batch.own);
//!     assert!(halo.iter().all(|node| !own.contains(node)));
//! }
//! # Ok::<(), halograph_graph::Error>(())
//! ```

#![forbid(unsafe_code)]

mod batch;
mod clean;
mod csr;
mod dataset;
mod disk;
mod encoding;
mod error;
mod features;
mod file_graph;
mod graph;
mod id_index;
mod ids;
mod import;
mod inductive;
mod intake;
mod labels;
mod layout;
mod lookup;
mod outline;
mod partition;
mod progress;
mod random;
mod room;
mod rows;
mod scaling;
mod sequences;
mod sort;
mod stop;
mod table;
mod tabular;
mod task;
mod values;

pub use batch::{Batch, Batcher, choose_batches, in_order, shuffled};
pub use csr::Csr;
pub use dataset::{Dataset, MADE_FEATURES};
pub use encoding::{Encoding, LabelEncoding};
pub use error::{Error, Result};
pub use features::{FeatureRows, Features};
pub use file_graph::{Block, FileGraph, localise};
pub use graph::Graph;
pub use ids::Ids;
pub use import::{ARRAYS, Prepared, Request, import, is_array_of, prepare, reads};
pub use inductive::{ROLES, is_inductive, open_graphs, outline, split_graphs};
pub use intake::Intake;
pub use labels::{Labels, Split, UNLABELLED};
pub use layout::Adjacency;
pub use lookup::Lookup;
pub use outline::Outline;
pub use partition::{PartSize, Partition, Partitioner};
pub use progress::{Ongoing, Progress, Status};
pub use room::Room;
pub use rows::{Band, SparseRows};
pub use scaling::{Normalization, Scaling};
pub use sequences::Sequences;
pub use stop::Stop;
pub use table::STATED_HEADER;
pub use tabular::Tables;
pub use task::Task;
