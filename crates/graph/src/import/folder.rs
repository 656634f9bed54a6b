//! Importing data into a folder that the user names.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::foreign::Foreign;
use super::inductive::{ROLES, folders};
use super::open::Source;
use super::stored;
use crate::base::{Destination, Error, MemoryBudget, Progress, Result};
use crate::columns::Request;
use crate::dataset::Imported;
use crate::schema::LabelKind;

/// A file that is in the folder, and locked, for as long as it is written.
const UNFINISHED: &str = "unfinished.halograph";

/// Cleans the data of `request`, and writes it to the folder `out`, which
/// [`open_graphs`](crate::open_graphs) then reads without sorting. Returns the notes and the warnings.
///
/// `out` must be new, empty, or left by an import that did not finish.
pub fn import(
    request: &Request,
    out: &Path,
    budget: &MemoryBudget,
) -> Result<(Vec<String>, Vec<String>)> {
    let _step = Progress::step("importing the data", 0);
    let foreign = Foreign::find(request)?;
    let cleaning = request.cleaning;
    let paths = if foreign.is_some() { Vec::new() } else { folders(request.path)? };
    let sources = paths.iter().map(|path| Source::find(path, cleaning));
    let mut sources: Vec<_> = sources.collect::<Result<_>>()?;
    let is_new = !out.exists();
    let _lock = claim(out)?;
    clear(out);
    let graphs = foreign.as_ref().map_or(sources.len(), Foreign::graphs);
    let mut notes = Vec::new();
    let mut warnings = Vec::new();
    let written = write(out, graphs, 0, |graph, destination| {
        let data = match &foreign {
            Some(foreign) => syncing(out, || foreign.read(graph, request, destination, budget))?,
            // Labels that suit any task suit regression.
            None => {
                sources[graph].read(cleaning, Some(LabelKind::Regression), destination, budget)?
            }
        };
        let prefix = if graphs > 1 { format!("{}/: ", ROLES[graph]) } else { String::new() };
        let all = data
            .0
            .cleaned
            .notes
            .iter()
            .cloned()
            .chain(sources.get(graph).and_then(Source::ignored));
        notes.extend(all.map(|note| format!("{prefix}{note}")));
        warnings.extend_from_slice(&data.0.remarks.warnings);
        Ok(data)
    });
    let written =
        written.and_then(|folders| folders.iter().try_for_each(|folder| stored::sync(folder)));
    if written.is_err() {
        clear(out);
    }
    let unmarked = fs::remove_file(out.join(UNFINISHED));
    if written.is_err() && is_new {
        _ = fs::remove_dir(out);
    }
    written.and(unmarked.map_err(|error| Error::unwritable(out, error))).map(|()| (notes, warnings))
}

/// Runs `work` while the disk takes what that writes to `out`, so that little is left to wait for.
fn syncing<T>(out: &Path, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                // The last sync of all is the one that counts.
                _ = stored::sync(out);
            }
        });
        let _working = working;
        work()
    })
}

/// Stores the one graph, or the three, that `read` puts in its destination. Returns their folders.
pub(super) fn write(
    out: &Path,
    graphs: usize,
    stamp: u64,
    mut read: impl FnMut(usize, Destination) -> Result<Imported>,
) -> Result<Vec<PathBuf>> {
    let folders =
        if graphs > 1 { ROLES.map(|role| out.join(role)).into() } else { vec![out.into()] };
    for (graph, folder) in folders.iter().enumerate() {
        fs::create_dir_all(folder).map_err(|error| Error::unwritable(folder, error))?;
        stored::finish(folder, &read(graph, Destination::Folder(folder))?, stamp)?;
    }
    Ok(folders)
}

/// Refuses a folder whose import is running, or was stopped.
pub(crate) fn check_finished(folder: &Path) -> Result<()> {
    if folder.join(UNFINISHED).exists() {
        let cause = "is an import that has not finished; wait for it, or import the data again";
        return Err(Error::invalid(folder.display(), cause));
    }
    Ok(())
}

/// Marks `out` as unfinished, and locks it.
fn claim(out: &Path) -> Result<File> {
    let mark = out.join(UNFINISHED);
    let unwritable = |error| Error::unwritable(out, error);
    let taken =
        || Error::invalid(out.display(), "already exists; remove it, or choose a new folder");
    let has_others = || match fs::read_dir(out) {
        Ok(entries) => entries.flatten().any(|entry| entry.file_name() != UNFINISHED),
        Err(_) => out.exists(),
    };
    if has_others() && !mark.exists() {
        return Err(taken());
    }
    fs::create_dir_all(out).map_err(unwritable)?;
    let file = match File::create_new(&mark) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            File::options().write(true).open(&mark).map_err(unwritable)?
        }
        // Another import may have finished since the first look.
        Ok(file) if file.try_lock().is_ok() => {
            if has_others() {
                _ = fs::remove_file(&mark);
                return Err(taken());
            }
            return Ok(file);
        }
        made => made.map_err(unwritable)?,
    };
    match file.try_lock() {
        Ok(()) if mark.exists() => Ok(file),
        Ok(()) => Err(taken()),
        Err(TryLockError::WouldBlock) => {
            Err(Error::invalid(out.display(), "is being written by another import; wait for it"))
        }
        Err(TryLockError::Error(error)) => Err(unwritable(error)),
    }
}

/// Removes what an import writes, and nothing else.
pub(super) fn clear(out: &Path) {
    stored::clear(out);
    for folder in ROLES.map(|role| out.join(role)) {
        stored::clear(&folder);
        _ = fs::remove_dir(folder);
    }
}
