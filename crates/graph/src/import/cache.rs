//! Imported data that is kept between runs: one entry for each source.
//!
//! An entry is a folder in the [`stored`] format, with a lock file beside it that names its source.
//! Whoever opens, writes or removes an entry holds the lock. Files are replaced and never rewritten,
//! so a process that has opened them needs the lock no longer.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use twox_hash::XxHash3_64;

use super::inductive::ROLES;
use super::stored;
use super::stored::Head;
use crate::base::{Destination, Error, MemoryBudget, Result, private};
use crate::dataset::{Cleaning, GraphSize, Imported, Origin};
use crate::layouts::arrays;
use crate::schema::LabelKind;
use crate::source::Store;
use crate::source::catalog::is_address;

const PREFIX: &str = "import-";

/// Reads arrays that do not fit in memory, through the cache if there is one. It says so in `notes`.
pub(super) fn read(
    store: &mut Store,
    (cleaning, task): (Cleaning, Option<LabelKind>),
    budget: &MemoryBudget,
    notes: &mut Vec<String>,
) -> Result<Imported> {
    let source = store.path;
    let stamp = arrays_stamp(store.path, cleaning);
    let mut import =
        |destination: Destination| arrays::read(store, cleaning, task, destination, budget);
    let Some((entry, _lock)) = lock(source, "", budget, notes) else {
        return import(Destination::Scratch);
    };

    let mut why = "it does not fit in memory";
    if stored::is_in(&entry) {
        let fresh = Head::read(&entry).map(|head| head.stamp == stamp && head.serves(cleaning));
        match fresh.and_then(|fresh| fresh.then(|| stored::read(&entry, budget)).transpose()) {
            Ok(Some(data)) => return Ok(data),
            Ok(None) => why = "its files, `directed` or `repeats` have changed",
            Err(_) => why = "the earlier copy was damaged, or of another version",
        }
    }
    stored::clear(&entry);
    let made = private::folder(&entry).map_err(|error| Error::unwritable(&entry, error));
    let data = made.and_then(|()| import(Destination::Folder(&entry)));
    let data = data.and_then(|data| stored::finish(&entry, &data, stamp).map(|()| data));
    notes.push(format!("imported the data into {}, as {why}", entry.display()));
    data.inspect_err(|_| _ = fs::remove_dir_all(&entry))
}

/// The entry for this `variant` of `source` and its lock, after waiting for that. `None` if there is no cache, or if
/// it cannot be used, which is then added to `notes`.
pub(super) fn lock(
    source: &Path,
    variant: &str,
    budget: &MemoryBudget,
    notes: &mut Vec<String>,
) -> Option<(PathBuf, File)> {
    let cache = budget.cache.as_ref()?;
    let entry = entry(cache, source, variant);
    let lock = fs::create_dir_all(cache).and_then(|()| lock_file(&entry));
    let lock = lock.and_then(|mut file| {
        file.lock()?;
        // An entry's source has one name, so this never leaves the end of another.
        let name = if is_address(source) { source.into() } else { source.canonicalize()? };
        file.write_all(name.to_str().unwrap_or_default().as_bytes())?;
        Ok(file)
    });
    let note = |error| {
        notes.push(format!("could not keep the imported data in {}: {error}", cache.display()))
    };
    Some((entry, lock.map_err(note).ok()?))
}

/// Keeps apart the entries of each `repeats`, and those of 0.1.0, whose default was another.
fn arrays_stamp(source: &Path, cleaning: Cleaning) -> u64 {
    stamp(&arrays::files(source)) ^ cleaning.repeats.map_or(1, |repeats| 2 + repeats as u64)
}

/// A hash of what changes when any of these `files` is written or replaced.
pub(super) fn stamp(files: &[PathBuf]) -> u64 {
    let stamps = files.iter().map(|file| {
        let metadata = file.metadata().ok()?;
        let changed = metadata.modified().ok()?.duration_since(UNIX_EPOCH);
        let changed = changed.unwrap_or_else(|early| early.duration()).as_nanos();
        Some([metadata.len().into(), changed, identity(&metadata)])
    });
    XxHash3_64::oneshot(bytemuck::cast_slice(&Vec::from_iter(
        stamps.map(Option::unwrap_or_default),
    )))
}

/// `cp -p`, `rsync` and archives keep a file's time of change, but nobody can set that of its inode.
#[cfg(unix)]
fn identity(metadata: &fs::Metadata) -> u128 {
    use std::os::unix::fs::MetadataExt;
    let changed = metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec());
    u128::from(metadata.ino()) << 64 | u128::from(changed as u64)
}

#[cfg(not(unix))]
fn identity(metadata: &fs::Metadata) -> u128 {
    let created = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    created.unwrap_or_default().as_nanos()
}

impl GraphSize {
    /// The most disk that reading takes, in the cache and scratch folders together. It is 0 if
    /// the graph fits in memory or is already imported.
    pub fn disk_bytes(&self, budget: &MemoryBudget) -> u64 {
        match &self.origin {
            Origin::Arrays { path, cleaning, .. } if holds(path, *cleaning, budget) => 0,
            _ => self.import_bytes(budget),
        }
    }
}

/// Whether the cache has a current entry for the arrays at `source`.
fn holds(source: &Path, cleaning: Cleaning, budget: &MemoryBudget) -> bool {
    let head = budget.cache.as_ref().and_then(|cache| Head::read(&entry(cache, source, "")).ok());
    head.is_some_and(|head| head.stamp == arrays_stamp(source, cleaning) && head.serves(cleaning))
}

/// Removes the entries that nobody is writing, if they are unfinished or their source is gone.
pub(crate) fn sweep(cache: &Path) {
    for found in fs::read_dir(cache).into_iter().flatten().flatten() {
        let entry = found.path();
        let name = found.file_name();
        if !name.to_str().is_some_and(is_entry) {
            continue;
        }
        // Version 0.1.0 left its entries open.
        _ = private::close(&entry);
        if !is_useful(&entry)
            && let Ok(lock) = lock_file(&entry)
            && lock.try_lock().is_ok()
            && !is_useful(&entry)
        {
            _ = fs::remove_dir_all(&entry);
        }
    }
}

pub(super) fn is_entry(name: &str) -> bool {
    let key = name.strip_prefix(PREFIX);
    key.is_some_and(|key| key.len() == 16 && u64::from_str_radix(key, 16).is_ok())
}

fn is_useful(entry: &Path) -> bool {
    let source = fs::read_to_string(entry.with_extension("lock")).unwrap_or_default();
    is_finished(entry)
        && (source.is_empty() || is_address(source.as_ref()) || fs::exists(source).unwrap_or(true))
}

/// Of three graphs, the one that tests is written last.
fn is_finished(entry: &Path) -> bool {
    stored::is_in(entry) || stored::is_in(&entry.join(ROLES[2]))
}

fn entry(cache: &Path, source: &Path, variant: &str) -> PathBuf {
    let source = source.canonicalize().unwrap_or_else(|_| source.into());
    let key =
        XxHash3_64::oneshot(&[source.as_os_str().as_encoded_bytes(), variant.as_bytes()].concat());
    cache.join(format!("{PREFIX}{key:016x}"))
}

/// It is never removed: two processes could then lock two files of one name.
pub(super) fn lock_file(entry: &Path) -> std::io::Result<File> {
    private::file().write(true).create(true).truncate(false).open(entry.with_extension("lock"))
}
