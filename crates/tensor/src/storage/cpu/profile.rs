//! With the `profile` feature, each kernel that runs on all threads writes a line to standard
//! error: its place in the code, its width, its floating-point operations if it is a matrix
//! product, and its seconds. `scripts/kernel_times.py` sums them.

use std::panic::Location;
use std::time::Instant;

struct Timed {
    place: &'static Location<'static>,
    cols: usize,
    flops: usize,
    start: Option<Instant>,
}

/// The kernel lasts until the result is dropped.
#[track_caller]
pub(super) fn timed(cols: usize, flops: usize) -> impl Drop {
    let start = cfg!(feature = "profile").then(Instant::now);
    Timed { place: Location::caller(), cols, flops, start }
}

impl Drop for Timed {
    fn drop(&mut self) {
        if let Self { place, cols, flops, start: Some(start) } = self {
            // Standard error has no buffer, and would write each piece on its own.
            let line = format!("kernel {place} {cols} {flops} {}\n", start.elapsed().as_secs_f64());
            eprint!("{line}");
        }
    }
}
