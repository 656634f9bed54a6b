//! A run's folder: the best model so far, and a line of metrics for each epoch.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::score::Scores;
use crate::checkpoint::{self, Checkpoint, checkpoint_name};
use crate::file::unwritable;
use crate::nn::NamedTensor;
use crate::{Error, Result};

const METRICS: &str = "metrics.jsonl";
/// A write can take longer than an epoch, so better weights wait in memory for up to this long.
const SAVE_INTERVAL: Duration = Duration::from_secs(10);

/// Whether `folder` has any of a run's files.
pub(crate) fn holds_run(folder: &Path) -> bool {
    [METRICS, checkpoint::FILE_NAME].iter().any(|name| folder.join(name).exists())
}

pub(super) struct RunFolder {
    path: PathBuf,
    /// Whether the folder was made for this run.
    is_new: bool,
    metrics: File,
    model: Checkpoint,
    /// The scores of the model's weights, once it has any.
    best: Option<Scores>,
    unsaved: bool,
    saved_at: Instant,
}

impl RunFolder {
    /// Refuses early what [`RunFolder::create`] would refuse after the data is read.
    pub fn check_free(path: &Path) -> Result<()> {
        match path.ancestors().find(|above| above.exists()) {
            Some(file) if !file.is_dir() => {
                Err(Error::bad_input("is a file; give --out a folder").in_file(file))
            }
            _ if holds_run(path) => Err(taken(path)),
            _ => Ok(()),
        }
    }

    /// Claims `out`, or a new folder under `runs/`, for a `model` that has no weights yet.
    pub fn create(out: Option<&Path>, model: Checkpoint) -> Result<RunFolder> {
        let is_new = !out.is_some_and(Path::exists);
        let path = match out {
            Some(out) => {
                fs::create_dir_all(out).map(|()| out.into()).map_err(|e| unwritable(out, e))
            }
            None => numbered(&model).map_err(|cause| unwritable("runs".as_ref(), cause)),
        }?;
        // Of two processes that want one folder, only one can create this file.
        let metrics = File::create_new(path.join(METRICS)).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => taken(&path),
            _ => unwritable(&path, cause),
        })?;
        let saved_at = Instant::now();
        Ok(RunFolder { path, is_new, metrics, model, best: None, unsaved: false, saved_at })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn log(&mut self, line: &Value) -> Result<()> {
        let written = self.metrics.write_all(format!("{line}\n").as_bytes());
        written.map_err(|cause| unwritable(&self.path.join(METRICS), cause))
    }

    /// Takes the `weights` if their `scores` are the best so far.
    pub fn offer(
        &mut self,
        run: usize,
        scores: Scores,
        weights: impl FnOnce() -> Result<Vec<NamedTensor>>,
    ) -> Result<()> {
        if self.best.is_none_or(|best| scores.beats(&best)) {
            self.model.tensors = weights()?;
            (self.model.run, self.model.epoch) = (run, scores.epoch);
            (self.best, self.unsaved) = (Some(scores), true);
        }
        if self.saved_at.elapsed() >= SAVE_INTERVAL {
            self.save()?;
        }
        Ok(())
    }

    /// Brings the model file up to date.
    pub fn save(&mut self) -> Result<()> {
        if self.unsaved {
            self.model.save(&self.path.join(checkpoint::FILE_NAME))?;
            (self.unsaved, self.saved_at) = (false, Instant::now());
        }
        Ok(())
    }

    /// Saves one epoch's weights beside the best. Runs after the first are named too.
    pub fn save_epoch(&self, run: usize, epoch: usize, tensors: Vec<NamedTensor>) -> Result<()> {
        let specifier = if run == 0 { "epoch".into() } else { format!("run_{run}_epoch") };
        let path = checkpoint::named(&self.path, &checkpoint_name(&specifier, epoch, 0), None);
        Checkpoint { run, epoch, tensors, ..self.model.clone() }.save(&path)
    }

    /// Adds to the error that ended the training which model is left.
    pub fn say_what_is_kept(&self, error: Error) -> Error {
        let what = match self.best {
            None => return error,
            Some(Scores { epoch: 0, .. }) => "No epoch finished; the starting weights are".into(),
            Some(Scores { epoch, .. }) => format!("The best model so far, of epoch {epoch}, is"),
        };
        Error::failure(format!("{error}. {what} in {}", self.path.display()))
    }
}

impl Drop for RunFolder {
    /// A job that failed before it had any weights leaves nothing in the way of the next.
    fn drop(&mut self) {
        if self.best.is_none() && fs::remove_file(self.path.join(METRICS)).is_ok() && self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// Makes `runs/DATA-MODEL-N`, with the first number that is free.
fn numbered(model: &Checkpoint) -> io::Result<PathBuf> {
    fs::create_dir_all("runs")?;
    let data = model.data.file_stem().unwrap_or_default().display();
    let mut number = 1;
    loop {
        let path = Path::new("runs").join(format!("{data}-{}-{number}", model.config.model));
        match fs::create_dir(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => number += 1,
            made => return made.map(|()| path),
        }
    }
}

fn taken(path: &Path) -> Error {
    Error::bad_input("already holds a run; give --out another folder, or delete this one")
        .in_file(path)
}
