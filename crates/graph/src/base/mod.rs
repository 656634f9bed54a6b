//! What every other folder needs: errors, the memory budget, progress, and arrays in files.

mod disk;
mod error;
mod escape;
pub(crate) mod private;
mod progress;
mod random;
mod room;
mod stop;
mod values;

pub(crate) use self::disk::{Disk, FileArray, Stretch, open_file};
pub use self::error::{Error, Result};
pub use self::escape::printable;
pub(crate) use self::escape::{listed, quoted};
pub use self::progress::{Ongoing, Progress, Status};
pub(crate) use self::random::{Random, Site, mix};
pub(crate) use self::room::MAX_BUFFER;
pub use self::room::Room;
pub use self::stop::Stop;
pub(crate) use self::values::{Buckets, Home, Values, pieces};
