//! METIS takes SIGTERM for its own errors while it runs, and would crash on one from outside.

use halograph_graph::{Dataset, MemoryBudget, Partition, Partitioner, Result};

/// [`Partition::new`], during which SIGTERM keeps the meaning that the program gave it.
pub(crate) fn partition(
    data: &Dataset,
    parts: usize,
    partitioner: Partitioner,
    allowance: &MemoryBudget,
) -> Result<Partition> {
    keeping_sigterm(|| Partition::new(data, parts, partitioner, allowance))
}

/// METIS has no option for this, so another thread puts the handler back within a millisecond.
#[cfg(unix)]
fn keeping_sigterm<T>(job: impl FnOnce() -> T) -> T {
    use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
    use std::sync::{Mutex, PoisonError};
    use std::time::Duration;
    use std::{mem, ptr, thread};

    // Another job might else take METIS's handler for the program's.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: zeros are a valid `sigaction`, and this call only fills it.
    let own = unsafe {
        let mut own: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGTERM, ptr::null(), &mut own);
        own
    };
    // SAFETY: the program had installed this very action.
    let restore = move || unsafe { libc::sigaction(libc::SIGTERM, &own, ptr::null_mut()) };
    thread::scope(|scope| {
        let (_running, end) = mpsc::channel::<()>();
        scope.spawn(move || {
            while end.recv_timeout(Duration::from_millis(1)) == Err(Timeout) {
                restore();
            }
            // METIS puts it back too, but without its flags.
            restore();
        });
        job()
    })
}

#[cfg(not(unix))]
fn keeping_sigterm<T>(job: impl FnOnce() -> T) -> T {
    job()
}
