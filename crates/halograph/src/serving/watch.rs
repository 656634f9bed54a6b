//! Telling when a run has a newly trained model.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::file::folder_of;
use crate::checkpoint::Checkpoint;
use crate::train;

/// A model file by its real path, its size and its time.
type Stamp = Option<(PathBuf, u64, SystemTime)>;

pub(super) struct Watch {
    run: PathBuf,
    /// That of the last model which was taken, and that at the last look.
    taken: Stamp,
    seen: Stamp,
}

fn stamp(run: &Path) -> Stamp {
    let file = Checkpoint::path(run).canonicalize().ok()?;
    let metadata = fs::metadata(&file).ok()?;
    Some((file, metadata.len(), metadata.modified().ok()?))
}

impl Watch {
    /// Call it before the model is read.
    pub fn new(run: &Path) -> Self {
        Self { run: run.into(), taken: stamp(run), seen: None }
    }

    /// Whether another model has been there for two looks, and its training has ended. It says so once for each.
    pub fn has_news(&mut self) -> bool {
        let now = stamp(&self.run);
        let is_steady = std::mem::replace(&mut self.seen, now.clone()) == now;
        let is_new = now.as_ref().is_some_and(|(file, ..)| {
            is_steady && now != self.taken && !train::is_unfinished(folder_of(file))
        });
        if is_new {
            self.taken = now;
        }
        is_new
    }
}
