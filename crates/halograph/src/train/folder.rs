//! A run's folder: the best model so far, a line of metrics for each epoch, and the state.
//!
//! The order of the writes makes every moment safe for a crash:
//!
//! - The record comes before any other file.
//! - The model file and the metrics reach the disk before the state that counts on them. They may
//!   be ahead of it, as resuming cuts the metrics back and comes to the same model again.
//! - The closing line of the metrics comes last and goes first, so it alone marks a finished run.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use halograph_graph::Progress;
use serde_json::Value;

use super::lock::{METRICS, RECORD, RunLock, STATE, open_in_place};
use super::record::Record;
use super::score::{RunProgress, Scores};
use crate::base::file::unwritable;
use crate::base::{Error, NamedTensor, Result};
use crate::checkpoint;
use crate::checkpoint::{Checkpoint, LearnedIds, StoredSplit, checkpoint_name};
use crate::engine::Engine;
use crate::formats::checksummed;
use crate::formats::checksummed::{Field, Hashed, fields};
use crate::objectives::Metric;

/// The least work between two saves.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// Work goes on for this many times as long as the last save took, so saving costs about 3%.
const WORK_PER_SAVE: u32 = 30;

/// A model's tensors, and for links its ids.
pub(super) type Learned = (Vec<NamedTensor>, Option<LearnedIds>);

/// The head of the state file. What the best model has [`Learned`] follows, and then the engine's state.
pub(super) struct Head {
    /// Each run that has started. The engine's state is that of the last.
    pub runs: Vec<RunProgress>,
    pub metrics_length: u64,
    pub metrics_checksum: u64,
    pub best_run: usize,
    pub best: Scores,
}

fields!(Head: runs, metrics_length, metrics_checksum, best_run, best);

impl Head {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.put(out)?;
        for run in &self.runs {
            run.improved.put(out)?;
            run.best.val_loss.put(out)?;
        }
        self.best.val_loss.put(out)
    }

    /// Version 2 added what breaking ties needs.
    pub fn read(input: &mut dyn Read, version: u64) -> io::Result<Head> {
        let mut head = Head::get(input)?;
        if version >= 2 {
            for run in &mut head.runs {
                run.improved = Field::get(input)?;
                run.best.val_loss = Field::get(input)?;
            }
            head.best.val_loss = Field::get(input)?;
        }
        Ok(head)
    }
}

pub(super) struct RunFolder {
    /// Only a rank that writes has it. The others keep the best model, and touch no file.
    metrics: Option<Hashed<File>>,
    model: Checkpoint,
    /// The scores of the model's weights, once it has any.
    best: Option<Scores>,
    /// Whether the model has better weights than its file.
    unsaved: bool,
    next_save: Instant,
    lock: RunLock,
}

impl RunFolder {
    /// Cuts the metrics back to the part that is `kept`, and stores the `record` if it is new.
    pub fn open(
        lock: RunLock,
        record: Option<&Record>,
        kept: Hashed<io::Sink>,
        model: Checkpoint,
    ) -> Result<RunFolder> {
        let metrics = lock.writes().then(|| Self::start(&lock.path, record, kept)).transpose()?;
        let next_save = Instant::now() + SAVE_INTERVAL;
        Ok(RunFolder { metrics, model, best: None, unsaved: false, next_save, lock })
    }

    fn start(
        folder: &Path,
        record: Option<&Record>,
        kept: Hashed<io::Sink>,
    ) -> Result<Hashed<File>> {
        let path = folder.join(METRICS);
        let [length, _] = kept.sum();
        let failed = |cause| unwritable(&path, cause);
        if path.exists() {
            let file = open_in_place(&path).map_err(failed)?;
            file.set_len(length).and_then(|()| file.sync_data()).map_err(failed)?;
        }
        if let Some(record) = record {
            checksummed::write(&folder.join(RECORD), |out| record.put(out))?;
        }
        let mut file = open_in_place(&path).map_err(failed)?;
        file.seek(SeekFrom::Start(length)).map_err(failed)?;
        Ok(kept.onto(file))
    }

    /// Takes back the best model of a stored state.
    pub fn restore(&mut self, head: &Head, (tensors, ids): Learned) {
        self.model.ids = ids;
        self.model.run = head.best_run;
        self.model.epoch = head.best.epoch;
        self.model.tensors = tensors;
        self.best = Some(head.best);
    }

    pub fn path(&self) -> &Path {
        &self.lock.path
    }

    /// The best so far.
    pub fn model(&self) -> &Checkpoint {
        &self.model
    }

    pub fn log(&mut self, line: &Value) -> Result<()> {
        let Some(metrics) = &mut self.metrics else { return Ok(()) };
        let written = metrics.write_all(format!("{line}\n").as_bytes());
        written.map_err(|cause| unwritable(&self.path().join(METRICS), cause))
    }

    /// Takes the `weights` if their `scores` are the best so far, and says so.
    pub fn offer(
        &mut self,
        run: usize,
        scores: Scores,
        metric: Metric,
        weights: impl FnOnce() -> Result<Learned>,
    ) -> Result<bool> {
        let is_best = self.best.is_none_or(|best| scores.beats(&best, metric));
        if is_best {
            (self.model.tensors, self.model.ids) = weights()?;
            self.model.run = run;
            self.model.epoch = scores.epoch;
            self.best = Some(scores);
            self.unsaved = true;
            self.lock.keep();
        }
        Ok(is_best)
    }

    pub fn is_save_due(&self) -> bool {
        Instant::now() >= self.next_save
    }

    /// Brings the model file and the state up to date, between two epochs.
    pub fn save(&mut self, runs: &[RunProgress], engine: &Engine) -> Result<()> {
        let clock = Instant::now();
        let _step = Progress::step("saving the run", 0);
        self.save_model()?;
        let Some(metrics) = &self.metrics else { return Ok(()) };
        let synced = metrics.inner.sync_data();
        synced.map_err(|cause| unwritable(&self.path().join(METRICS), cause))?;
        let [metrics_length, metrics_checksum] = metrics.sum();
        let best_run = self.model.run;
        let best = self.best.expect("a run starts with a score");
        checksummed::write(&self.path().join(STATE), |out| {
            Head { runs: runs.into(), metrics_length, metrics_checksum, best_run, best }
                .write(out)?;
            self.model.tensors.put(out)?;
            self.model.ids.iter().try_for_each(|ids| ids.put(out))?;
            engine.save_state(out)
        })?;
        self.next_save = Instant::now() + SAVE_INTERVAL.max(clock.elapsed() * WORK_PER_SAVE);
        Ok(())
    }

    /// The last save. The model file of a resumed run may name other `epochs` or another place of
    /// the data, so it is written even if its weights are the best.
    pub fn close(&mut self, runs: &[RunProgress], engine: &Engine) -> Result<()> {
        self.unsaved = true;
        self.save(runs, engine)
    }

    pub fn save_split(&self, split: impl FnOnce() -> Result<StoredSplit>) -> Result<()> {
        if self.lock.writes() { split()?.save(self.path()) } else { Ok(()) }
    }

    fn save_model(&mut self) -> Result<()> {
        if self.unsaved && self.lock.writes() {
            self.model.save(&self.path().join(checkpoint::FILE_NAME))?;
            self.unsaved = false;
        }
        Ok(())
    }

    /// Saves one epoch's weights beside the best. Runs after the first are named too.
    pub fn save_epoch(&self, run: usize, epoch: usize, (tensors, ids): Learned) -> Result<()> {
        let specifier = if run == 0 { "epoch".into() } else { format!("run_{run}_epoch") };
        let path = checkpoint::named(self.path(), &checkpoint_name(&specifier, epoch, 0), None);
        let model = self.lock.writes().then(|| Checkpoint {
            run,
            epoch,
            tensors,
            ids,
            ..self.model.clone()
        });
        model.map_or(Ok(()), |model| model.save(&path))
    }

    /// Saves the best model if that can be done, and adds what is left to the error that ended the
    /// training. The state stays as it is, since the engine may be in the middle of an epoch.
    pub fn salvage(&mut self, error: Error, can_resume: bool) -> Error {
        let Some(Scores { epoch, .. }) = self.best.filter(|_| !error.is_bad_input()) else {
            return error;
        };
        let saved = self.save_model();
        let path = self.path().display();
        let kept = match (saved, epoch) {
            (Err(_), _) => "The best model so far could not be saved".into(),
            (_, 0) => format!("No epoch finished; the starting weights are in {path}"),
            _ => format!("The best model so far, of epoch {epoch}, is in {path}"),
        };
        Error::failure(match can_resume {
            true => format!(
                "{error}. {kept}. Once that is put right, continue with --resume --out {path}"
            ),
            false => format!("{error}. {kept}"),
        })
    }
}
