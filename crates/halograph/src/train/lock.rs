//! The sole right to write to a run's folder. It ends with its process, however that ends.
//! Of several ranks, the first has it, and the others only read.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::base::cluster::Cluster;
use crate::base::file::{remove_drafts, unwritable};
use crate::base::{Error, Event, Result};
use crate::checkpoint;

pub(super) const METRICS: &str = "metrics.jsonl";
/// The folder of all that only resuming needs.
const RESUME: &str = "resume";
pub(super) const RECORD: &str = "resume/job";
pub(super) const STATE: &str = "resume/state";
/// What a run of `model=auto` has in place of those two.
pub(super) const SEARCH: &str = "resume/search";
pub(super) const CANDIDATES: &str = "resume/candidates";
const LOCK: &str = "resume/lock";

/// Whether `folder` has any of a run's files.
pub(crate) fn holds_run(folder: &Path) -> bool {
    [RECORD, STATE, SEARCH, METRICS, checkpoint::FILE_NAME]
        .iter()
        .any(|name| folder.join(name).exists())
}

/// Whether `folder` has a run whose training goes on, or was broken off.
pub(crate) fn is_unfinished(folder: &Path) -> bool {
    let is_done = |line: &str| {
        serde_json::from_str(line).is_ok_and(|line: serde_json::Value| line["event"] == "done")
    };
    fs::read_to_string(folder.join(METRICS))
        .is_ok_and(|log| !log.lines().last().is_some_and(is_done))
}

pub(super) struct RunLock {
    pub path: PathBuf,
    lock: Option<File>,
    /// Whether the folder was made for this claim.
    made: bool,
    /// Whether the run's files are still worth nothing, so that they go with the claim.
    is_blank: bool,
}

impl RunLock {
    /// Refuses early what [`RunLock::new`] would refuse after the data is read.
    pub fn check_free(path: &Path) -> Result<()> {
        match path.ancestors().find(|above| above.exists()) {
            Some(file) if !file.is_dir() => {
                Err(Error::bad_input("is a file; give --out a folder").in_file(file))
            }
            _ if holds_run(path) => Err(Error::bad_input(
                "already holds a run; continue it with --resume, give --out another folder, or \
                 delete this one",
            )
            .in_file(path)),
            _ => Ok(()),
        }
    }

    /// Claims `out`, or a new folder under `runs/`, for a run that is still to start.
    pub fn new(out: Option<&Path>, name: &str, emit: &mut dyn FnMut(Event)) -> Result<RunLock> {
        if let Some(lock) = RunLock::of_follower(out.unwrap_or("".as_ref())) {
            return Ok(lock);
        }
        let made = !out.is_some_and(Path::exists);
        let path = match out {
            Some(out) => out.into(),
            None => numbered(name).map_err(|cause| unwritable("runs".as_ref(), cause))?,
        };
        let mut lock = RunLock::existing(&path, emit)?;
        // Another process may have come and gone while this one read the data.
        RunLock::check_free(&path)?;
        (lock.made, lock.is_blank) = (made, true);
        Ok(lock)
    }

    /// Claims `path` with whatever it holds.
    pub fn existing(path: &Path, emit: &mut dyn FnMut(Event)) -> Result<RunLock> {
        if let Some(lock) = RunLock::of_follower(path) {
            return Ok(lock);
        }
        let lock = fs::create_dir_all(path.join(RESUME))
            .and_then(|()| open_in_place(&path.join(LOCK)))
            .map_err(|cause| unwritable(path, cause))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let cause = "another process is training this run; wait for it, or stop it";
                return Err(Error::bad_input(cause).in_file(path));
            }
            // Some clusters' file systems have no locks.
            Err(TryLockError::Error(cause)) => emit(Event::Warning(&format!(
                "{} cannot be locked ({cause}), so let no other process train this run",
                path.display()
            ))),
        }
        [path, &path.join(RESUME)].into_iter().for_each(remove_drafts);
        Ok(RunLock { path: path.into(), lock: Some(lock), made: false, is_blank: false })
    }

    fn of_follower(path: &Path) -> Option<RunLock> {
        let follows = !Cluster::current().ranks.leads();
        follows.then(|| RunLock { path: path.into(), lock: None, made: false, is_blank: false })
    }

    pub fn writes(&self) -> bool {
        self.lock.is_some()
    }

    /// From now on the run's files stay.
    pub fn keep(&mut self) {
        self.is_blank = false;
    }
}

impl Drop for RunLock {
    /// A job that failed before it had any weights leaves nothing in the way of the next.
    fn drop(&mut self) {
        if self.is_blank {
            for name in [METRICS, RECORD, SEARCH, LOCK] {
                let _ = fs::remove_file(self.path.join(name));
            }
            let _ = fs::remove_dir(self.path.join(CANDIDATES));
            if fs::remove_dir(self.path.join(RESUME)).is_ok() && self.made {
                let _ = fs::remove_dir(&self.path);
            }
        }
        // Closing would not do while a child that another thread forked still shares the file.
        let _ = self.lock.as_ref().map(File::unlock);
    }
}

/// Opens a file for writing, or makes it, and leaves its content as it is.
pub(super) fn open_in_place(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

/// Makes `runs/NAME-N`, with the first number that is free.
fn numbered(name: &str) -> io::Result<PathBuf> {
    fs::create_dir_all("runs")?;
    let mut number = 1;
    loop {
        let path = Path::new("runs").join(format!("{name}-{number}"));
        match fs::create_dir(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => number += 1,
            made => return made.map(|()| path),
        }
    }
}
