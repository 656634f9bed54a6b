//! How much memory a call may use, and where it puts what does not fit.

use std::env;
use std::path::PathBuf;

pub(crate) const MAX_BUFFER: usize = 2 << 20;

/// The memory and the folders that a call may use. No result depends on it.
#[derive(Clone, Debug)]
pub struct Room {
    /// All that a call may hold at its peak, with the data that it is given or returns.
    ///
    /// Below [`least_bytes`](crate::Outline::least_bytes), a call still works, in about that much.
    pub bytes: usize,
    /// A folder for files without a name, which vanish with the process. Made when first needed.
    pub scratch: PathBuf,
    /// A folder that keeps imported data between runs.
    pub cache: Option<PathBuf>,
}

impl Room {
    /// Everything stays in memory.
    pub fn unlimited() -> Room {
        Room { bytes: usize::MAX, scratch: env::temp_dir(), cache: None }
    }

    /// The bytes of one read or write.
    pub(crate) fn buffer(&self) -> usize {
        (self.bytes / 32).clamp(64, MAX_BUFFER)
    }

    /// The bytes of rows that are sorted at a time. More would only miss the cache.
    pub(crate) fn band(&self) -> usize {
        8 * self.buffer()
    }
}
