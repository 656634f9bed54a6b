//! Work on tables that runs behind the computing, on threads of its own.

use std::sync::mpsc::{Receiver, Sender, channel};

use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

use crate::base::{Error, Result};

/// A job is told whether one before it has failed, and how.
type Job = Box<dyn FnOnce(&mut Option<Error>) + Send>;

/// Jobs run in the order of the queue, so a pull never misses an earlier write. Once one has
/// failed, all later ones do, so no row is ever read that a write did not reach.
pub(super) struct Queue(Sender<Job>);

impl Queue {
    /// Parallel iterators inside its jobs run on so many `threads`.
    pub fn new(threads: usize) -> Result<Self, ThreadPoolBuildError> {
        let (queue, jobs) = channel::<Job>();
        // A job's panic goes on in whoever waits for it.
        let pool = ThreadPoolBuilder::new().num_threads(threads).panic_handler(drop).build()?;
        // A pool lives until the work that it was given has ended, which is when the queue has.
        pool.spawn(move || {
            let mut failure = None;
            jobs.into_iter().for_each(|job| job(&mut failure));
        });
        Ok(Self(queue))
    }

    pub fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Task<T> {
        let (done, task) = channel();
        let job = move |failure: &mut Option<Error>| {
            let outcome = failure.clone().map_or_else(work, Err);
            *failure = outcome.as_ref().err().cloned();
            // Nobody waits for the rows of a batch that was given up.
            let _ = done.send(outcome);
        };
        self.0.send(Box::new(job)).expect("the threads outlive their queue");
        Task(task)
    }
}

/// A job in the queue.
pub(super) struct Task<T>(Receiver<Result<T>>);

impl<T> Task<T> {
    /// One that needed no queue.
    pub fn done(value: T) -> Self {
        let (done, task) = channel();
        let _ = done.send(Ok(value));
        Self(task)
    }

    pub fn wait(self) -> Result<T> {
        self.0.recv().expect("every job answers")
    }
}
