//! Reading what an earlier process left of a run, and deciding whether a job may continue it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use halograph_graph::{LabelEncoding, Schema, is_address};

use super::folder::{Head, Learned};
use super::lock::{METRICS, RECORD, RunLock, STATE, holds_run};
use super::record::Record;
use super::score::RunProgress;
use super::{Summary, TrainJob};
use crate::base::{Error, Event, Result};
use crate::checkpoint;
use crate::checkpoint::{Checkpoint, MovedPaths};
use crate::config::Config;
use crate::formats::checksummed::{ChecksummedFile, Field, Hashed, damaged, ensure};
use crate::settings::Settings;
use crate::setup::{own_data, own_file};

const START_ANEW: &str = "start a new run, with weights=RUN to go on from this one's best model";
const BAD_RECORD: &str =
    "restore it from a copy, or start a new run, with weights=RUN to go on from the best model";
const BAD_STATE: &str = "restore it from a copy, or delete resume/state, and --resume repeats the \
                         run from its start. The model file is not affected";

/// A run that was started before. Nothing in it changes until all checks have passed.
pub(super) struct ResumedRun {
    pub lock: RunLock,
    pub record: Record,
    /// The settings that it was last trained with.
    pub config: Config,
    schema: Option<Schema>,
    moves: MovedPaths,
    /// Absent if the run ended before its first save.
    pub state: Option<State>,
    /// The part of the metrics that the state accounts for.
    pub metrics: Hashed<io::Sink>,
    /// The start of the metrics after that.
    ahead: Vec<u8>,
}

pub(super) struct State {
    pub head: Head,
    pub best: Learned,
    /// The rest of the file, which is the engine's.
    pub engine: ChecksummedFile,
}

impl ResumedRun {
    /// Claims the run that `job` is to continue. `None` if it starts a new one.
    pub fn find(job: &TrainJob, emit: &mut dyn FnMut(Event)) -> Result<Option<ResumedRun>> {
        match (job.out.as_deref(), job.resume) {
            (None, false) => Ok(None),
            (None, true) => Err(Error::bad_input("--resume needs --out RUN, the run to continue")),
            (Some(out), true) if holds_run(out) => ResumedRun::open(out, emit).map(Some),
            (Some(out), resume) => {
                RunLock::check_free(out)?;
                if resume
                    && job.data.is_none()
                    && !job.settings.gives("root")
                    && !job.settings.gives("edges")
                {
                    let cause = "holds no run to resume; check the path, or give DATA to start one";
                    return Err(Error::bad_input(cause).in_file(out));
                } else if resume {
                    emit(Event::Note(&format!("{} holds no run yet, so it starts", out.display())));
                }
                Ok(None)
            }
        }
    }

    fn open(path: &Path, emit: &mut dyn FnMut(Event)) -> Result<ResumedRun> {
        let no_record = || {
            let cause = format!("holds a run without {RECORD}, so it cannot be resumed");
            Error::bad_input(format!("{cause}; {START_ANEW}")).in_file(path)
        };
        if !path.join(RECORD).exists() {
            return Err(no_record());
        }
        let lock = RunLock::existing(path, emit)?;
        let file = ChecksummedFile::open(&path.join(RECORD), BAD_RECORD)?.ok_or_else(no_record)?;
        let version = file.version;
        let (record, settings, schema) = file.finish(|input| {
            let record = Record::read(input, version, path)?;
            ensure(record.batches.len() == record.fingerprints.len())?;
            let settings = serde_json::from_str(&record.settings).map_err(damaged)?;
            let schema = record
                .schema
                .as_deref()
                .map(|json| Schema::from_json(json).ok_or_else(|| damaged(json)));
            let schema = schema.transpose()?;
            Ok((record, settings, schema))
        })?;
        let config =
            Config::from_file(&settings).map_err(|error| error.in_file(&path.join(RECORD)))?;
        let moves = MovedPaths::of_run(path);
        let config = config.with_absolute_files(|file| own_file(path, &moves.find(file)));

        let state = ChecksummedFile::open(&path.join(STATE), BAD_STATE)?.map(|mut engine| {
            let version = engine.version;
            let (head, best) = engine.read(|input| {
                let head = Head::read(input, version)?;
                ensure((1..=config.training.runs).contains(&head.runs.len()))?;
                let tensors = Field::get(input)?;
                let ids = if config.is_of_links() { Some(Field::get(input)?) } else { None };
                Ok((head, (tensors, ids)))
            })?;
            Result::<_>::Ok(State { head, best, engine })
        });
        let state = state.transpose()?;
        let (metrics, ahead) = match &state {
            Some(state) => read_metrics(&path.join(METRICS), &state.head)?,
            None => (Hashed::new(io::sink()), Vec::new()),
        };
        Ok(ResumedRun { lock, record, config, schema, moves, state, metrics, ahead })
    }

    /// The run's settings, with the changes that `settings` ask for if they are allowed.
    pub fn resolve(&self, settings: &Settings, emit: &mut dyn FnMut(Event)) -> Result<Config> {
        let then = &self.config;
        let path = &self.lock.path;
        let now = settings.resolve_to_resume(then, path)?;
        // The runs share one best model and one file of metrics, so none can be taken up again
        // once the next has started.
        let ended = self.runs().split_last().map_or(&[][..], |(_, ended)| ended);
        if let Some(run) = ended.iter().position(|run| !run.is_over(&now.training)) {
            return Err(Error::bad_input(format!(
                "cannot be extended to epochs={}, as run {run} has ended at epochs={} and the next \
                 has started; give --out another folder",
                now.training.epochs, then.training.epochs
            ))
            .in_file(path));
        }
        let roundings = [
            ("precision", now.machine.precision != then.machine.precision),
            ("history_dtype", now.machine.history_dtype != then.machine.history_dtype),
        ];
        for (name, _) in roundings.into_iter().filter(|&(_, differs)| differs) {
            let warning =
                format!("{name} has changed, so the results will not be an unbroken run's");
            emit(Event::Warning(&warning));
        }
        Ok(now)
    }

    /// The run's schema, unless these `settings`, which gave `config`, ask for another reading of its tables.
    pub fn schema(&self, settings: &Settings, config: &Config) -> Option<&Schema> {
        let is_same = config.reads_tables_as(&self.config) && !settings.gives("schema");
        self.schema.as_ref().filter(|schema| is_same && schema.is_of_tables())
    }

    /// What the run's outputs mean.
    pub fn outputs(&self) -> Option<LabelEncoding> {
        self.schema.as_ref()?.labels.clone()
    }

    /// Where the run's own data is.
    pub fn data(&self) -> Result<PathBuf> {
        let path = own_data(&self.lock.path, &self.moves.find(self.record.data.as_ref()));
        if ["demo", ""].contains(&self.record.data.as_str()) || path.exists() || is_address(&path) {
            return Ok(path);
        }
        Err(Error::bad_input("the run's data is no longer here; give its new place as DATA")
            .in_file(&path))
    }

    pub fn check_data(&self, data: &Path, fingerprints: &[u64]) -> Result<()> {
        if fingerprints == self.record.fingerprints || self.record.fingerprints.is_empty() {
            return Ok(());
        }
        Err(Error::bad_input(format!(
            "is other data than {} was trained on: its edges, features, sequences, labels or splits differ \
             from what {} held then. Give that data, or give --out another folder",
            self.lock.path.display(),
            if self.record.data.is_empty() { "its tables" } else { &self.record.data }
        ))
        .in_file(
            self.config.tables.edges.as_deref().filter(|_| data.as_os_str().is_empty()).unwrap_or(data),
        ))
    }

    /// The run has its own copy of `weights`, so their file may have moved, or be gone.
    pub fn check_weights(&self, settings: &Settings, model: &Checkpoint) -> Result<()> {
        let Some(path) =
            model.config.training.weights.as_ref().filter(|_| settings.gives("weights"))
        else {
            return Ok(());
        };
        let is_gone = Some(path) == self.config.training.weights.as_ref() && !path.exists();
        if is_gone || model.clone().starting_weights(&mut |_| {})? == self.record.start {
            return Ok(());
        }
        Err(Error::bad_input(format!(
            "has other weights than {} started from; leave `weights` out",
            self.lock.path.display()
        ))
        .in_file(path))
    }

    /// The run's result, if `config` leaves nothing to do.
    pub fn result(&self, config: &Config) -> Option<Summary> {
        let mut summary = Summary::new(&self.lock.path, self.record.metric, self.runs(), false);
        let closing = serde_json::from_slice(self.ahead.strip_suffix(b"\n")?).ok()?;
        let stored = Summary::from_metrics(&self.lock.path, &closing)?;
        summary.baselines.clone_from(&stored.baselines);
        stored.ranking.iter().for_each(|ranking| summary.rank(ranking.clone()));
        let is_finished = config.training.epochs == self.config.training.epochs
            && stored.metrics() == summary.metrics()
            && self.lock.path.join(checkpoint::FILE_NAME).exists();
        is_finished.then_some(summary)
    }

    fn runs(&self) -> &[RunProgress] {
        self.state.as_ref().map_or(&[], |state| &state.head.runs)
    }
}

/// The sum of the lines that `head` accounts for, and enough of the rest to hold a closing line.
fn read_metrics(path: &Path, head: &Head) -> Result<(Hashed<io::Sink>, Vec<u8>)> {
    let read = || {
        let file = File::open(path)?;
        let mut ahead = Vec::new();
        let kept = Hashed::of(&file, head.metrics_length)?;
        ensure(kept.sum() == [head.metrics_length, head.metrics_checksum])?;
        file.take(1 << 12).read_to_end(&mut ahead)?;
        io::Result::Ok((kept, ahead))
    };
    read().map_err(|cause| {
        match cause.kind() {
            ErrorKind::NotFound | ErrorKind::InvalidData => {
                Error::bad_input(format!("lacks lines that the run wrote; {BAD_STATE}"))
            }
            _ => Error::failure(format!("cannot be read: {cause}")),
        }
        .in_file(path)
    })
}
