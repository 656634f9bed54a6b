//! Asking a job to stop, from outside it.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::error::{Error, Result};

thread_local! {
    static CURRENT: RefCell<Stop> = RefCell::default();
}

/// A flag that a job's threads share, and that its long loops look at.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// This thread's.
    pub fn current() -> Stop {
        CURRENT.with_borrow(Stop::clone)
    }

    /// Makes it this thread's.
    pub fn adopt(&self) {
        CURRENT.set(self.clone());
    }

    /// Makes every later [`Stop::check`] on its threads fail.
    pub fn ask(&self) {
        self.0.store(true, Relaxed);
    }

    /// Fails if this thread's job was asked to stop.
    pub fn check() -> Result<()> {
        if CURRENT.with_borrow(|stop| stop.0.load(Relaxed)) { Err(Error::Stopped) } else { Ok(()) }
    }
}
