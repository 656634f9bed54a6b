//! Files that hold arrays and not tables: NumPy's, pickles, and JSON.

pub(crate) mod json;
mod matrix;
mod npy;
mod npz;
mod pickle;

pub(crate) use self::matrix::{read_features, read_matrix, stream_rows};
pub(crate) use self::npy::Array;
pub(crate) use self::npz::Store;
pub(crate) use self::pickle::Pickle;
pub use npy::check_array;
