//! Partitions on disk, named by the graph that they cut.
//!
//! A file is little-endian: a 64-bit checksum of the rest, seeded with the file's key, and then
//! `original` and `bounds` as `u32`.

use std::io::{self, Write};
use std::path::Path;
use std::{fs, mem};

use tempfile::NamedTempFile;
use twox_hash::XxHash3_64;

use super::Partition;
use crate::{Dataset, Result};

/// Raise this when the format or the partitioning changes.
const VERSION: u32 = 1;

/// The stored partition, or else a computed one, which is stored. A faulty cache costs only a note.
pub(super) fn load_or(
    folder: &Path,
    data: &Dataset,
    parts: usize,
    compute: impl FnOnce() -> Result<Partition>,
) -> Result<Partition> {
    let key = XxHash3_64::oneshot_with_seed(parts as u64, &data.structure_hash().to_le_bytes());
    let path = folder.join(format!("partition-v{VERSION}-{key:016x}-{parts}.bin"));

    let stored = fs::read(&path).map(|bytes| decode(&bytes, key, data.nodes()));
    if let Ok(Some(partition)) = stored {
        return Ok(partition);
    }
    let mut partition = compute()?;
    if stored.is_ok() {
        partition
            .notes
            .push(format!("{} was damaged, so the graph was partitioned again", path.display()));
    }
    if let Err(error) = store(folder, &path, &encode(&partition, key)) {
        partition
            .notes
            .push(format!("could not keep the partition in {}: {error}", folder.display()));
    }
    Ok(partition)
}

/// Renames a finished file into place, so that another process sees all of it or none.
fn store(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

fn encode(partition: &Partition, key: u64) -> Vec<u8> {
    let words = partition.original.iter().chain(&partition.bounds);
    let body: Vec<u8> = words.flat_map(|word| word.to_le_bytes()).collect();
    [&XxHash3_64::oneshot_with_seed(key, &body).to_le_bytes()[..], &body].concat()
}

fn decode(bytes: &[u8], key: u64, nodes: usize) -> Option<Partition> {
    let (checksum, body) = bytes.split_first_chunk()?;
    let words: Vec<u32> = body.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let (original, bounds) = words.split_at_checked(nodes)?;
    let mut unseen = vec![true; nodes];
    let valid = u64::from_le_bytes(*checksum) == XxHash3_64::oneshot_with_seed(key, body)
        && original.iter().all(|&node| unseen.get_mut(node as usize).is_some_and(mem::take))
        && bounds.first() == Some(&0)
        && bounds.last() == Some(&(nodes as u32))
        && bounds.is_sorted_by(|a, b| a < b);
    valid.then(|| Partition {
        original: original.to_vec(),
        bounds: bounds.to_vec(),
        notes: Vec::new(),
    })
}
