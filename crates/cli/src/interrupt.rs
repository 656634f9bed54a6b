//! Ctrl-C ends the process at once, except for the first one while there is a model to lose.

use std::io::{self, Write};
use std::process;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// The exit status: 128 + SIGINT, as shells report it.
pub const STATUS: u8 = 130;

/// `timeout` and other wrappers signal a process and then its group. That is one request.
const ECHO: Duration = Duration::from_millis(200);

static DEFER: AtomicBool = AtomicBool::new(false);
static REQUESTED: AtomicBool = AtomicBool::new(false);

pub fn listen() -> Result<(), ctrlc::Error> {
    let mut first: Option<Instant> = None;
    ctrlc::set_handler(move || {
        if first.is_some_and(|first| first.elapsed() < ECHO) {
            return;
        }
        first = Some(Instant::now());
        if !DEFER.swap(false, SeqCst) {
            process::exit(STATUS.into());
        }
        REQUESTED.store(true, SeqCst);
        let _ = writeln!(io::stderr(), "\nstopping after this epoch; Ctrl-C again exits at once");
    })
}

/// Lets the next Ctrl-C only set [`requested`].
pub fn defer_next() {
    DEFER.store(true, SeqCst);
}

pub fn requested() -> bool {
    REQUESTED.load(SeqCst)
}
