//! The folder that keeps imports, partitions and compiled kernels between jobs. No run needs it.

use std::env;
use std::fmt::Write;
use std::path::PathBuf;

use halograph_graph::CacheEntry;

use crate::base::{Bytes, Error, Result};

const DEFAULT_LIMIT: u64 = 20 << 30;

pub(crate) fn folder() -> Option<PathBuf> {
    let moved = env::var_os("HALOGRAPH_CACHE").filter(|folder| !folder.is_empty());
    moved.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("halograph")))
}

/// Where scratch files go. The system's temporary folder is often in memory, so it is the last choice.
pub(crate) fn scratch() -> PathBuf {
    folder().unwrap_or_else(env::temp_dir)
}

pub(crate) fn limit() -> Result<u64> {
    let Some(text) = env::var("HALOGRAPH_CACHE_SIZE").ok().filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_LIMIT);
    };
    let refuse = || format!("HALOGRAPH_CACHE_SIZE is {text:?}, and must be a size such as 50GiB");
    Bytes::parse(&text).map(|bytes| bytes.0).ok_or_else(|| Error::bad_input(refuse()))
}

/// What the cache holds, for people. With `clear`, that is after all that no job is using was removed.
pub fn cache(clear: bool) -> Result<String> {
    let folder =
        folder().ok_or_else(|| Error::failure("there is no cache folder; set HALOGRAPH_CACHE"))?;
    let limit = Bytes(limit()?);
    let mut all = CacheEntry::all(&folder);
    all.retain(|kept| !(clear && kept.remove()));
    let total = |all: &[CacheEntry]| Bytes(all.iter().map(|kept| kept.bytes).sum());
    let mut text = format!("{}: {} of {limit}", folder.display(), total(&all));
    for kept in all.extract_if(.., |kept| kept.source.is_some()) {
        _ = write!(
            text,
            "\n  {}: the import of {}",
            Bytes(kept.bytes),
            kept.source.unwrap_or_default()
        );
    }
    let (kernels, partitions): (Vec<_>, Vec<_>) =
        all.into_iter().partition(CacheEntry::is_of_kernels);
    for (all, name) in [(partitions, "partitions"), (kernels, "compiled kernels")] {
        if !all.is_empty() {
            _ = write!(text, "\n  {}: {name}, {} in all", total(&all), all.len());
        }
    }
    Ok(text)
}
