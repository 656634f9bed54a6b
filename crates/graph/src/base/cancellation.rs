//! Asking a job to stop, from outside it.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::error::{Error, Result};

thread_local! {
    static CURRENT: RefCell<Cancellation> = RefCell::default();
}

/// A flag that a job's threads share, and that its long loops look at.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// This thread's.
    pub fn current() -> Cancellation {
        CURRENT.with_borrow(Cancellation::clone)
    }

    /// Makes it this thread's.
    pub fn adopt(&self) {
        CURRENT.set(self.clone());
    }

    /// Makes every later [`Cancellation::check`] on its threads fail.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Fails if this thread's job was asked to stop.
    pub fn check() -> Result<()> {
        if CURRENT.with_borrow(|cancellation| cancellation.0.load(Relaxed)) {
            Err(Error::Stopped)
        } else {
            Ok(())
        }
    }
}
