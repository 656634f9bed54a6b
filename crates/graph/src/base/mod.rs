//! What every other folder needs: errors, the memory budget, progress, and arrays in files.

mod budget;
mod cancellation;
mod disk;
mod error;
mod escape;
pub(crate) mod private;
mod progress;
mod random;
mod values;

pub(crate) use self::budget::MAX_BUFFER;
pub use self::budget::MemoryBudget;
pub use self::cancellation::Cancellation;
pub(crate) use self::disk::{Disk, FileArray, Stretch, open_file};
pub use self::error::{Error, Result};
pub use self::escape::printable;
pub(crate) use self::escape::{listed, quoted};
pub use self::progress::{Ongoing, Progress, Status};
pub(crate) use self::random::{Random, RandomStream, mix};
pub(crate) use self::values::{Buckets, Destination, Values, pieces};
