//! Progress bars, which are drawn only where standard error is a terminal.

use std::sync::LazyLock;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use halograph::bindings::{Progress, Status};
use halograph::cluster::Cluster;
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};

/// A shorter step is not shown.
const MOMENT: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
/// The length of a step's bar.
const WHOLE: u64 = 1000;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Only rank 0 prints.
pub fn speaks() -> bool {
    Cluster::current().ranks.leads()
}

/// A bar below the others, which is cleared when it is dropped.
pub fn add(template: &str, length: u64) -> ProgressBar {
    BARS.add(ProgressBar::new(length).with_style(style(template)))
}

/// Moves the bars out of the way of `print`.
pub fn above<T>(print: impl FnOnce() -> T) -> T {
    BARS.suspend(print)
}

/// Shows the step that this thread's job is in, until it is dropped.
pub struct Painter(Sender<()>, Option<JoinHandle<()>>);

impl Painter {
    pub fn start() -> Painter {
        let progress = Progress::current();
        let (end, ended) = channel();
        let paint_all = move || {
            let mut bar = None;
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                match progress.status(MOMENT) {
                    Some(status) => paint(bar.get_or_insert_with(|| add("", WHOLE)), status),
                    None => bar = None,
                }
            }
        };
        // A job without bars is still worth doing.
        let thread =
            (speaks() && !BARS.is_hidden()).then(|| thread::Builder::new().spawn(paint_all));
        Painter(end, thread.and_then(Result::ok))
    }
}

impl Drop for Painter {
    fn drop(&mut self) {
        _ = self.0.send(());
        _ = self.1.take().map(JoinHandle::join);
    }
}

fn paint(bar: &ProgressBar, Status { name, elapsed, share }: Status) {
    let (template, time) = match share {
        Some(share) => {
            bar.update(|state| state.set_pos((share * WHOLE as f64) as u64));
            (
                "{prefix} {wide_bar} {percent}%, {msg} left",
                Duration::from_secs((elapsed.as_secs_f64() * (1.0 / share - 1.0)).ceil() as u64),
            )
        }
        None => ("{prefix} {spinner} {msg}", elapsed),
    };
    bar.set_style(style(template));
    bar.set_prefix(name);
    bar.set_message(format!("{:#}", HumanDuration(time)));
    bar.tick();
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}
