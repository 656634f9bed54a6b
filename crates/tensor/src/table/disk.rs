//! The threads that read and write tables in files, while the others compute.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::base::{Error, Result};
use crate::storage::Device;

/// Reads that may wait for the disk at one time. A solid-state disk needs several to be busy.
const THREADS: usize = 8;

/// A job is told whether one before it has failed, and how.
type Job = Box<dyn FnOnce(&mut Option<String>) + Send>;

/// A folder for scratch files, and one queue of work on them.
///
/// Jobs run in the order of the queue, so a pull never misses an earlier write. Once one has
/// failed, all later ones do, so no row is ever read that a write did not reach.
pub struct Disk {
    pub(super) folder: PathBuf,
    /// Where rows wait on their way to and from a file.
    pub(super) host: Device,
    queue: Sender<Job>,
}

impl Disk {
    /// `host` is a CPU, and the device that computes unless that is a GPU.
    pub fn new(folder: &Path, host: &Device) -> Result<Arc<Self>> {
        let (queue, jobs) = channel::<Job>();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build();
        // A pool lives until the work that it was given has ended, which is when the queue has.
        pool.map_err(|cause| Error::scratch(folder, cause))?.spawn(move || {
            let mut failure = None;
            jobs.into_iter().for_each(|job| job(&mut failure));
        });
        Ok(Arc::new(Self { folder: folder.into(), host: host.clone(), queue }))
    }

    /// Parallel iterators inside `work` run on the disk's threads.
    pub(super) fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Task<T> {
        let (done, task) = channel();
        let folder = self.folder.clone();
        let job = move |failure: &mut Option<String>| {
            let outcome = failure.clone().map_or_else(|| work().map_err(|e| e.to_string()), Err);
            *failure = outcome.as_ref().err().cloned();
            // Nobody waits for the rows of a batch that was given up.
            let _ = done.send(outcome.map_err(|cause| Error::scratch(&folder, cause)));
        };
        self.queue.send(Box::new(job)).expect("the threads outlive their queue");
        Task(task)
    }
}

/// A job in the queue.
pub(super) struct Task<T>(Receiver<Result<T>>);

impl<T> Task<T> {
    pub fn wait(self) -> Result<T> {
        self.0.recv().expect("every job answers")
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
