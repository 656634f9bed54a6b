//! The threads that read and write tables in files, while the others compute.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::queue::{Queue, Task};
use crate::base::{Error, Result};
use crate::storage::Device;

/// Reads that may wait for the disk at one time. A solid-state disk needs several to be busy.
const THREADS: usize = 8;

/// A folder for scratch files, and one queue of work on them.
pub struct Disk {
    pub(super) folder: PathBuf,
    /// Where rows wait on their way to and from a file.
    pub(super) host: Device,
    queue: Queue,
}

impl Disk {
    /// `host` is a CPU, and the device that computes unless that is a GPU.
    pub fn new(folder: &Path, host: &Device) -> Result<Arc<Self>> {
        let queue = Queue::new(THREADS).map_err(|cause| Error::scratch(folder, cause))?;
        Ok(Arc::new(Self { folder: folder.into(), host: host.clone(), queue }))
    }

    /// Parallel iterators inside `work` run on the disk's threads.
    pub(super) fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Task<T> {
        let folder = self.folder.clone();
        self.queue.start(move || work().map_err(|cause| Error::scratch(&folder, cause)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_failed_write_that_nobody_waited_for_every_read_fails_with_its_cause() -> Result<()> {
        let disk = Disk::new("scratch".as_ref(), &Device::cpu())?;
        assert_eq!(disk.start(|| Ok(1)).wait()?, 1);
        drop(disk.start(|| Err::<(), _>(io::Error::other("the disk is full"))));
        let error = disk.start(|| Ok(2)).wait().unwrap_err().to_string();
        assert!(error.contains("in scratch failed: the disk is full"), "{error}");
        Ok(())
    }
}
