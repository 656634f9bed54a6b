//! Ctrl-C and SIGTERM end the process at once, except for the first while there is a model to lose.

use std::io::{self, Write};
use std::process;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// The exit statuses: 128 and the signal, as shells report it.
const INTERRUPTED: u8 = 130;
#[cfg(unix)]
const TERMINATED: u8 = 143;

/// `timeout` and other wrappers signal a process and then its group. That is one request.
const ECHO: Duration = Duration::from_millis(200);

static DEFER: AtomicBool = AtomicBool::new(false);
/// When the signal came that is put off, and its exit status.
static REQUEST: OnceLock<(Instant, u8)> = OnceLock::new();

pub fn listen() -> io::Result<()> {
    #[cfg(unix)]
    {
        let mut signals = signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM])?;
        std::thread::spawn(move || signals.forever().for_each(|_| request(TERMINATED)));
    }
    ctrlc::set_handler(|| request(INTERRUPTED)).map_err(io::Error::other)
}

fn request(status: u8) {
    if REQUEST.get().is_some_and(|(time, _)| time.elapsed() < ECHO) {
        return;
    } else if !DEFER.load(SeqCst) || REQUEST.set((Instant::now(), status)).is_err() {
        process::exit(status.into());
    }
    if crate::bars::speaks() {
        let _ = writeln!(io::stderr(), "\nstopping after this epoch; Ctrl-C again exits at once");
    }
}

/// Lets the next signal only set [`requested`].
pub fn defer_next() {
    DEFER.store(true, SeqCst);
}

pub fn requested() -> bool {
    REQUEST.get().is_some()
}

/// The exit status of a job that has stopped early.
pub fn status() -> u8 {
    REQUEST.get().map_or(INTERRUPTED, |&(_, status)| status)
}
