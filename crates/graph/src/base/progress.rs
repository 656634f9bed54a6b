//! How far a job has come, for someone outside it to look at.
//!
//! A job names its steps, and its long loops are passes. A pass knows its length but not what it is
//! for, and is one unit of the step around it. So a loop is counted in one place, whoever runs it.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::escape::printable;

thread_local! {
    static CURRENT: RefCell<Progress> = RefCell::default();
}

/// The open steps of a job, which its threads share. Counting takes a lock, so count pieces of
/// work, and not single values.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Vec<Entry>>>);

struct Entry {
    /// A pass has none.
    name: Option<String>,
    began: Instant,
    done: u64,
    total: u64,
}

/// A step that lasts until this is dropped, which also ends those inside it.
#[must_use]
pub struct Ongoing {
    progress: Progress,
    depth: usize,
}

/// What a job is doing.
#[derive(Debug)]
pub struct Status {
    /// As in `sorting the edges`.
    pub name: String,
    /// The time since that began.
    pub elapsed: Duration,
    /// The share of it that is done, if that is known. It is above 0.
    pub share: Option<f64>,
}

impl Progress {
    /// This thread's.
    pub fn current() -> Progress {
        CURRENT.with_borrow(Progress::clone)
    }

    /// Makes it this thread's.
    pub fn adopt(&self) {
        CURRENT.set(self.clone());
    }

    /// Begins a step of so many passes or other `units`, or with 0 of a number that nobody knows.
    pub fn step(name: impl Display, units: u64) -> Ongoing {
        Self::begin(Some(printable(&name.to_string()).into()), units)
    }

    /// Begins to read so many `units` of `file`.
    pub(crate) fn reading(file: &Path, units: u64) -> Ongoing {
        let name = file.file_name().unwrap_or_default().display();
        Self::step(format_args!("reading {name}"), units)
    }

    /// Counts `items`, which know their number, as a pass. It lasts until the result is dropped.
    pub fn pass<I: IntoIterator>(items: I) -> impl Iterator<Item = I::Item> {
        let items = items.into_iter();
        let pass = Self::begin(None, items.size_hint().0 as u64);
        items.enumerate().map(move |(before, item)| {
            pass.advance(u64::from(before > 0));
            item
        })
    }

    /// The innermost step that has lasted a `moment`. Where its length is not known, its current
    /// pass stands for it.
    pub fn status(&self, moment: Duration) -> Option<Status> {
        let open = self.entries();
        let at = open.iter().rposition(|it| it.name.is_some() && it.began.elapsed() >= moment)?;
        let step = &open[at];
        let pass = open.get(at + 1).filter(|inner| inner.name.is_none());
        let name = step.name.clone()?;
        let (name, shown, share) = match pass {
            Some(pass) if step.done >= step.total => {
                (format!("{name}, pass {}", step.done + 1), pass, pass.share(0.0))
            }
            _ => (name, step, step.share(pass.and_then(|pass| pass.share(0.0)).unwrap_or(0.0))),
        };
        Some(Status { name, elapsed: shown.began.elapsed(), share })
    }

    fn begin(name: Option<String>, total: u64) -> Ongoing {
        let progress = Progress::current();
        let depth = {
            let mut open = progress.entries();
            open.push(Entry { name, began: Instant::now(), done: 0, total });
            open.len() - 1
        };
        Ongoing { progress, depth }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entry {
    /// With so much of the unit that it is `within`.
    fn share(&self, within: f64) -> Option<f64> {
        let done = self.done as f64 + within;
        (done > 0.0 && self.done < self.total).then(|| done / self.total as f64)
    }
}

impl Ongoing {
    /// Counts so many more `units` as done.
    pub fn advance(&self, units: u64) {
        if let Some(entry) = self.progress.entries().get_mut(self.depth) {
            entry.done += units;
        }
    }

    /// Counts the bytes that come from `reader`.
    pub(crate) fn counting(self, reader: impl Read) -> impl Read {
        Counting(reader, self)
    }
}

impl Drop for Ongoing {
    fn drop(&mut self) {
        let mut open = self.progress.entries();
        let was_pass = open.get(self.depth).is_some_and(|entry| entry.name.is_none());
        open.truncate(self.depth);
        if let Some(around) = open.last_mut() {
            around.done += u64::from(was_pass);
        }
    }
}

struct Counting<R>(R, Ongoing);

impl<R: Read> Read for Counting<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|&count| self.1.advance(count as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen() -> Option<(String, Option<f64>)> {
        Progress::current().status(Duration::ZERO).map(|status| (status.name, status.share))
    }

    #[test]
    fn passes_add_up_to_the_step_around_them() {
        let step = Progress::step("sorting", 2);
        let shares = || Vec::from_iter(Progress::pass(0..2).map(|_| seen().unwrap().1));
        assert_eq!([shares(), shares()], [[None, Some(0.25)], [Some(0.5), Some(0.75)]]);
        drop(step);
        assert_eq!(seen(), None);
    }

    #[test]
    fn a_step_of_unknown_length_shows_its_pass_and_else_no_share() {
        let _step = Progress::step("cutting", 0);
        Progress::pass(0..3).for_each(drop);
        assert_eq!(seen(), Some(("cutting".into(), None)));
        let last = Progress::pass(0..4).map(|_| seen()).last();
        assert_eq!(last.unwrap(), Some(("cutting, pass 2".into(), Some(0.75))));
    }

    #[test]
    fn a_step_shows_once_it_has_lasted_a_moment() {
        let progress = Progress::current();
        let moment = Duration::from_secs(60);
        let _outer = Progress::step("outer", 0);
        assert!(progress.status(moment).is_none());
        progress.entries()[0].began -= moment;
        let _inner = Progress::step("inner", 0);
        assert_eq!(progress.status(moment).unwrap().name, "outer");
        assert_eq!(seen().unwrap().0, "inner");
    }
}
