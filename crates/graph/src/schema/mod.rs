//! What the data means.

mod encoding;
mod task;

pub(crate) use self::encoding::{Column, FeatureFile, Kind, bucket};
pub use self::encoding::{Encoding, LabelEncoding};
pub(crate) use self::task::MAX_CLASSES;
pub use self::task::Task;
