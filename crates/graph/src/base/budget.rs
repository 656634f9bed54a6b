//! How much memory a call may use, and where it puts what does not fit.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::cancellation::Cancellation;
use super::disk::scratch_file;
use super::error::{Error, Result};
use super::values::Destination;

pub(crate) const MAX_BUFFER: usize = 2 << 20;

/// The memory and the folders that a call may use. No result depends on it.
#[derive(Clone, Debug)]
pub struct MemoryBudget {
    /// All that a call may hold at its peak, with the data that it is given or returns.
    ///
    /// Below [`least_bytes`](crate::GraphSize::least_bytes), a call still works, in about that much.
    pub bytes: usize,
    /// A folder for files without a name, which vanish with the process. Made when first needed.
    pub scratch: PathBuf,
    /// A folder that keeps imported data between runs.
    pub cache: Option<PathBuf>,
}

impl MemoryBudget {
    /// Everything stays in memory.
    pub fn unlimited() -> MemoryBudget {
        MemoryBudget { bytes: usize::MAX, scratch: env::temp_dir(), cache: None }
    }

    /// A new file without a name.
    pub fn scratch_file(&self) -> Result<File> {
        scratch_file(&self.scratch)
    }

    /// Copies `packed` into a [`MemoryBudget::scratch_file`].
    pub(crate) fn unpack(
        &self,
        mut packed: impl Read,
        unreadable: impl Fn(io::Error) -> Error,
    ) -> Result<File> {
        let mut file = self.scratch_file()?;
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = packed.read(&mut buffer).map_err(&unreadable)? {
            Cancellation::check()?;
            file.write_all(&buffer[..count]).map_err(|error| self.unwritable(error))?;
        }
        file.rewind().map(|()| file).map_err(|error| self.unwritable(error))
    }

    /// Refuses so many `nodes` of a `file` if one more cannot be numbered, or if they take too many `bytes`.
    pub(crate) fn check_nodes(&self, nodes: usize, bytes: usize, file: &Path) -> Result<()> {
        let cause = match u32::try_from(nodes + 1) {
            Err(_) => format!("has more than {} nodes, the limit", u32::MAX),
            Ok(_) if bytes > self.bytes => format!(
                "{nodes} nodes take {} MiB while they are read, which is more than the budget leaves; raise memory",
                bytes >> 20
            ),
            Ok(_) => return Ok(()),
        };
        Err(Error::invalid(file.display(), cause))
    }

    /// The error for a scratch file.
    pub(crate) fn unwritable(&self, cause: io::Error) -> Error {
        Error::unwritable(&self.scratch, cause)
    }

    /// The place for so many `bytes` that stay for as long as a graph is served.
    pub(crate) fn keeping(&self, bytes: u64) -> Destination<'static> {
        if bytes <= self.bytes as u64 / 32 { Destination::Memory } else { Destination::Scratch }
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
