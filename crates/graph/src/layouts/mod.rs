//! Data sets that come as arrays, or as a benchmark is downloaded.

pub(crate) mod arrays;
mod benchmarks;
pub(crate) mod demo;
pub(crate) mod planetoid;
mod sequences;

pub(crate) use self::arrays::read_edges;
pub use self::arrays::{ARRAYS, is_array_of};
pub(crate) use self::benchmarks::Benchmark;
