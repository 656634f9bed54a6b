//! Plain values that need no device.

mod cell;
mod dtype;
mod error;
mod precision;
mod random;

pub use self::cell::Cell;
pub use self::dtype::Dtype;
pub(crate) use self::error::ensure;
pub use self::error::{Error, Result};
pub use self::precision::Precision;
pub use self::random::{Dropout, Key};
