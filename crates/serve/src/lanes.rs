//! The threads that compute requests for rows. A long request is in a lane of its own, and holds up no short one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use halograph::serving::{Limits, on_own_threads};
use tokio::sync::oneshot;

use crate::refusal::{Refusal, Result};

type Task = Box<dyn FnOnce() + Send>;

pub struct Lanes {
    /// A worker for each core, each with one thread.
    pub quick: Lane,
    /// One request at a time, on all cores.
    pub slow: Lane,
    /// Changes, in the order in which they come.
    pub writes: Lane,
}

pub struct Lane(mpsc::Sender<Task>);

impl Lanes {
    pub fn new(limits: &Limits) -> io::Result<Self> {
        let cores =
            limits.threads.map_or_else(|| thread::available_parallelism().map(usize::from), Ok)?;
        Ok(Self {
            quick: Lane::new(cores.max(2), Some(1))?,
            slow: Lane::new(1, limits.threads)?,
            writes: Lane::new(1, Some(1))?,
        })
    }
}

impl Lane {
    /// With so many `workers`, of so many `threads` each.
    fn new(workers: usize, threads: Option<usize>) -> io::Result<Self> {
        let (sender, queue) = mpsc::channel::<Task>();
        let queue = Arc::new(Mutex::new(queue));
        for queue in std::iter::repeat_n(queue, workers) {
            let work = move || {
                let next = || queue.lock().unwrap().recv();
                while let Ok(task) = next() {
                    _ = catch_unwind(AssertUnwindSafe(task));
                }
                Ok(())
            };
            thread::Builder::new().spawn(move || on_own_threads(threads, work))?;
        }
        Ok(Self(sender))
    }

    /// `job` is dropped if its client has gone before its turn comes.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let task = move || {
            if !reply.is_closed() {
                _ = reply.send(job());
            }
        };
        _ = self.0.send(Box::new(task));
        answer.await.map_err(|_| Refusal::failed("the thread that computes has failed"))
    }
}
