//! Results go to standard output, and all else to standard error. Only rank 0 prints.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use halograph::Event;
use halograph::bindings::printable;
use indicatif::{HumanBytes, ProgressBar};

use crate::bars::{self, speaks};

#[derive(Default)]
pub struct Console {
    /// It draws itself only where standard error is a terminal.
    progress: Option<ProgressBar>,
    /// Whether the epochs of `model=auto`, which are thousands, are printed for people.
    pub shows_candidates: bool,
    /// The first failure to write a result.
    failed: Option<io::Error>,
}

impl Console {
    pub fn show(&mut self, event: Event, json: bool) {
        match event {
            _ if !speaks() => {}
            Event::Note(note) => self.remark(printable(note)),
            Event::Warning(warning) => self.remark(format_args!("warning: {}", printable(warning))),
            Event::Started { epochs, .. } => {
                self.progress =
                    Some(bars::add("{wide_bar} {pos}/{len} epochs, {eta} left", epochs));
            }
            Event::Downloading { file, bytes, total, .. } if Some(bytes) == total => {
                self.end_progress();
                self.remark(format_args!("downloaded {file}: {}", HumanBytes(bytes)));
            }
            Event::Downloading { file, bytes, total, .. } => {
                let bar = self.progress.get_or_insert_with(|| {
                    bars::add("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left", bytes)
                        .with_message(file.to_owned())
                });
                bar.set_length(total.unwrap_or(bytes));
                bar.set_position(bytes);
            }
            Event::Epoch(epoch) => {
                self.progress.iter().for_each(|bar| bar.inc(1));
                if epoch.logged && (json || epoch.candidate.is_none() || self.shows_candidates) {
                    self.result(if json { epoch.to_json() } else { epoch.to_string() });
                }
            }
            _ => {}
        }
    }

    /// Prints a line of the results. If that fails the job goes on, as its files are worth more.
    pub fn result(&mut self, line: impl Display) {
        if self.failed.is_none() && speaks() {
            self.failed = bars::above(|| writeln!(io::stdout(), "{}", harmless(line))).err();
        }
    }

    pub fn remark(&self, line: impl Display) {
        // There is nowhere left to report a failure of standard error.
        let _ = bars::above(|| writeln!(io::stderr(), "{}", harmless(line)));
    }

    pub fn end_progress(&mut self) {
        self.progress = None;
    }

    /// Fails if results were lost, unless their reader had left, as `head` does.
    pub fn check(&mut self) -> io::Result<()> {
        self.failed.take().filter(|cause| cause.kind() != ErrorKind::BrokenPipe).map_or(Ok(()), Err)
    }
}

/// With every control character escaped but the breaks between its lines. JSON stays the same JSON.
fn harmless(text: impl Display) -> String {
    Vec::from_iter(text.to_string().split('\n').map(printable)).join("\n")
}
