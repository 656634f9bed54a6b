//! What the cache folder keeps, imports, partitions and kernels alike, and dropping some of it.

use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::cache;

/// How the names of files of compiled kernels start.
const KERNELS: &str = "kernels-v";

/// An entry of the cache.
pub struct CacheEntry {
    path: PathBuf,
    /// What an import was made from. A partition or a set of kernels has nothing here.
    pub source: Option<String>,
    /// On the disk.
    pub bytes: u64,
    used: SystemTime,
}

impl CacheEntry {
    /// All in this `folder`, from the one that was used last. Files of others are none of them.
    pub fn all(folder: &Path) -> Vec<CacheEntry> {
        let found = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut all = Vec::from_iter(found.filter_map(|found| CacheEntry::of(&found)));
        all.sort_by(|a, b| (b.used, &b.path).cmp(&(a.used, &a.path)));
        all
    }

    fn of(found: &DirEntry) -> Option<CacheEntry> {
        let path = found.path();
        let name = found.file_name().into_string().ok()?;
        let (source, used) = if cache::is_entry(&name) {
            // Each use writes the lock file.
            let lock = path.with_extension("lock");
            let used = lock.metadata().and_then(|it| it.modified()).unwrap_or(UNIX_EPOCH);
            (Some(fs::read_to_string(lock).unwrap_or_default()), used)
        } else if ["partition-v", KERNELS].iter().any(|kind| name.starts_with(kind))
            && name.ends_with(".bin")
        {
            let file = found.metadata().ok()?;
            (None, file.modified().ok()?.max(file.accessed().unwrap_or(UNIX_EPOCH)))
        } else {
            return None;
        };
        let bytes = files(&path).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        Some(CacheEntry { path, source, bytes, used })
    }

    /// Whether it is compiled kernels for a GPU.
    pub fn is_of_kernels(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(KERNELS))
    }

    /// Removes it unless a job is writing or reading it, and tells whether it did.
    pub fn remove(&self) -> bool {
        if self.source.is_none() {
            return fs::remove_file(&self.path).is_ok();
        }
        let is_read = |file: &PathBuf| File::open(file).is_ok_and(|file| file.try_lock().is_err());
        cache::lock_file(&self.path).is_ok_and(|lock| {
            lock.try_lock().is_ok()
                && !files(&self.path).iter().any(is_read)
                && fs::remove_dir_all(&self.path).is_ok()
        })
    }

    /// Drops what was used least lately, until `folder` has at most so many `bytes` beside the latest
    /// import. That stays, however large, as each run on it would else import it again.
    pub fn trim(folder: &Path, bytes: u64) {
        let mut all = CacheEntry::all(folder);
        if let Some(latest) = all.iter().position(|kept| kept.source.is_some()) {
            all.remove(latest);
        }
        let mut total: u64 = all.iter().map(|kept| kept.bytes).sum();
        for kept in all.iter().rev() {
            if total > bytes && kept.remove() {
                total -= kept.bytes;
            }
        }
    }
}

/// Those below `path`, or itself. No link is followed.
fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path).ok().filter(|_| !path.is_symlink()) {
        Some(found) => found.flatten().flat_map(|found| files(&found.path())).collect(),
        None => vec![path.into()],
    }
}
