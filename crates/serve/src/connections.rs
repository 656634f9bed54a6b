//! The open connections. When there are too many, the one that was idle longest makes way, so a
//! new client, such as a health check, always gets in.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::task::{AbortHandle, Id, JoinError, JoinSet};

/// A new client has this long to send its request.
const GRACE: Duration = Duration::from_millis(250);

/// What one connection is doing.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<State>>);

struct State {
    last_used: Instant,
    /// Its requests that have a place in the queue.
    admitted: usize,
}

/// Keeps a connection open.
pub struct Busy(Activity);

impl Activity {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(State { last_used: Instant::now(), admitted: 0 })))
    }

    pub fn touch(&self) {
        self.0.lock().unwrap().last_used = Instant::now();
    }

    pub fn busy(&self) -> Busy {
        self.0.lock().unwrap().admitted += 1;
        Busy(self.clone())
    }

    fn idle_since(&self) -> Option<Instant> {
        let state = self.0.lock().unwrap();
        (state.admitted == 0 && state.last_used.elapsed() >= GRACE).then_some(state.last_used)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.0.lock().unwrap();
        state.last_used = Instant::now();
        state.admitted -= 1;
    }
}

#[derive(Default)]
pub struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Activity)>,
}

impl Connections {
    pub fn spawn(&mut self, activity: Activity, task: impl Future<Output = ()> + Send + 'static) {
        let handle = self.tasks.spawn(task);
        self.open.insert(handle.id(), (handle, activity));
    }

    pub fn count(&mut self) -> usize {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        self.open.len()
    }

    /// Closes the one that was idle longest, and waits for its socket to be free. False if none is idle.
    pub async fn close_idlest(&mut self) -> bool {
        self.count();
        let idle = self.open.values().filter_map(|(task, it)| Some((it.idle_since()?, task)));
        let Some((_, task)) = idle.min_by_key(|&(since, _)| since) else { return false };
        task.abort();
        if let Some(ended) = self.tasks.join_next_with_id().await {
            self.forget(ended);
        }
        true
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }
}
