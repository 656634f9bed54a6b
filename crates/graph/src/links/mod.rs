//! What the readers of tables and of databases share where the edges are to be predicted.

mod latest;
mod pair_file;
mod settle;

pub use self::pair_file::PairFile;
pub(crate) use self::pair_file::check_no_negatives;
pub(crate) use self::settle::{NO_TIME, RawLinks};
