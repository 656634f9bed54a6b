//! Partitions on disk, named by the graph that they cut and by what cut it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::Partition;
use crate::base::{MemoryBudget, Result, private};
use crate::dataset::Dataset;

/// Raise this when the format or the partitioning changes.
const VERSION: u32 = 2;
/// How the name of an unfinished file starts.
const DRAFT: &str = "partition-draft-";
/// Shared by all who are writing a draft, so whoever holds it alone knows that any draft is stale.
const LOCK: &str = "partition.lock";

/// The stored partition, or else a computed one, which is stored. A faulty cache costs only a note.
pub(super) fn load_or(
    budget: &MemoryBudget,
    data: &Dataset,
    parts: usize,
    partitioner: &str,
    compute: impl FnOnce(&Dataset, usize) -> Result<Partition>,
) -> Result<Partition> {
    let Some(folder) = &budget.cache else { return compute(data, parts) };
    // What cannot be removed now is left to a later run.
    let _ = remove_stale_drafts(folder);
    let key = data.structure_hash();
    let path = folder.join(format!("partition-v{VERSION}-{key:016x}-{parts}-{partitioner}.bin"));

    let stored = fs::read(&path).map(|bytes| Partition::from_bytes(&bytes, data.nodes()));
    if let Ok(Some(partition)) = stored {
        return Ok(partition);
    }
    let mut partition = compute(data, parts)?;
    if stored.is_ok() {
        partition
            .notes
            .push(format!("{} was damaged, so the graph was partitioned again", path.display()));
    }
    if let Err(error) = store(folder, &path, &partition.to_bytes()) {
        partition
            .notes
            .push(format!("could not keep the partition in {}: {error}", folder.display()));
    }
    Ok(partition)
}

/// Renames a finished file into place, so that another process sees all of it or none.
fn store(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let lock = open_lock(folder)?;
    lock.lock_shared()?;
    let mut file = tempfile::Builder::new().prefix(DRAFT).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

fn remove_stale_drafts(folder: &Path) -> io::Result<()> {
    let lock = open_lock(folder)?;
    lock.try_lock()?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(DRAFT) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn open_lock(folder: &Path) -> io::Result<File> {
    private::file().read(true).append(true).create(true).open(folder.join(LOCK))
}
