//! Sparse and dense matrices, in memory or in files.

pub use self::sample::Sample;

mod band;
mod csr;
mod features;
mod ranks;
mod repeats;
mod rewrite;
mod rows;
mod sample;
mod scaling;
mod sequences;
mod sort;
mod statistics;
mod writer;

pub use self::band::Band;
pub use self::csr::Csr;
pub(crate) use self::csr::sort_row;
pub(crate) use self::features::{
    DEGREE_BUCKETS, FEATURES, Form, MAX_WIDTH, check_finite, check_rows, check_width, degree_bucket,
};
pub use self::features::{FeatureRows, Features};
pub(crate) use self::repeats::Merged;
pub use self::repeats::Repeats;
pub use self::rows::SparseRows;
pub(crate) use self::rows::{Files, RowsWriter, bands, check_columns};
pub use self::scaling::{Normalization, Scaling};
pub(crate) use self::sequences::SEQUENCES;
pub use self::sequences::Sequences;
pub(crate) use self::sort::{Entries, sort, sort_and_then};
pub(crate) use self::writer::{Entry, FeatureWriter, SPARSE_WIDTH, is_sparse};
