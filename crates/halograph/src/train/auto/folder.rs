//! The folder of a run of `auto`. Each candidate is an ordinary run below it, which resumes by itself,
//! so this only has to remember what the user asked for.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use crate::base::cluster::Cluster;
use crate::base::file::{unwritable, write_atomically};
use crate::base::{Epoch, Event, Result};
use crate::checkpoint::{self, Checkpoint, MovedPaths, SPLIT_FILE};
use crate::formats::checksummed::{self, ChecksummedFile, Field, damaged};
use crate::setup::{own_data, own_file};
use crate::train::Summary;
use crate::train::lock::{CANDIDATES, METRICS, RunLock, SEARCH};

const DAMAGED: &str = "restore it from a copy, or start a new run";

/// What the user asked for.
#[derive(Clone, PartialEq)]
pub(super) struct Request {
    pub data: PathBuf,
    /// The settings that were given.
    pub settings: BTreeMap<String, String>,
}

impl Request {
    /// That of the run in `folder`, with its files where they are now.
    pub fn read(folder: &Path) -> Result<Option<Request>> {
        let Some(file) = ChecksummedFile::open(&folder.join(SEARCH), DAMAGED)? else {
            return Ok(None);
        };
        let (data, settings): (String, BTreeMap<String, String>) = file.finish(|input| {
            Ok((String::get(input)?, serde_json::from_str(&String::get(input)?).map_err(damaged)?))
        })?;
        let moves = MovedPaths::of_run(folder);
        let moved = |(key, value): (String, String)| match Path::new(&value).is_absolute() {
            true => (key, own_file(folder, &moves.find(value.as_ref())).to_string_lossy().into()),
            false => (key, value),
        };
        let data = own_data(folder, &moves.find(data.as_ref()));
        Ok(Some(Request { data, settings: settings.into_iter().map(moved).collect() }))
    }
}

pub(super) struct SearchFolder(RunLock);

impl SearchFolder {
    pub fn new(out: Option<&Path>, name: &str, emit: &mut dyn FnMut(Event)) -> Result<Self> {
        RunLock::new(out, name, emit).map(Self)
    }

    pub fn existing(path: &Path, emit: &mut dyn FnMut(Event)) -> Result<Self> {
        RunLock::existing(path, emit).map(Self)
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn writes(&self) -> bool {
        self.0.writes()
    }

    pub fn candidate(&self, number: usize) -> PathBuf {
        self.path().join(CANDIDATES).join(number.to_string())
    }

    /// Forgets a `candidate`, so that it trains again.
    pub fn remove(&self, candidate: usize) -> Result<()> {
        let path = self.candidate(candidate);
        if self.writes() && path.exists() {
            fs::remove_dir_all(&path).map_err(|cause| unwritable(&path, cause))?;
        }
        Ok(Cluster::current().ranks.wait()?)
    }

    /// From now on the run's files stay.
    pub fn keep(&mut self) {
        self.0.keep();
    }

    pub fn store(&self, request: &Request) -> Result<()> {
        if !self.writes() {
            return Ok(());
        }
        checksummed::write(&self.path().join(SEARCH), |out| {
            request.data.to_string_lossy().into_owned().put(out)?;
            serde_json::to_string(&request.settings)?.put(out)
        })
    }

    /// The result, if the run has finished.
    pub fn result(&self) -> Option<Summary> {
        let last =
            BufReader::new(File::open(self.path().join(METRICS)).ok()?).lines().last()?.ok()?;
        let summary = Summary::from_metrics(self.path(), &serde_json::from_str(&last).ok()?);
        summary.filter(|_| self.path().join(checkpoint::FILE_NAME).exists())
    }

    /// Appends an `epoch` to the metrics, for whoever watches them. [`Self::write_metrics`] has the last word.
    pub fn log(&self, epoch: &Epoch) {
        if self.writes() {
            let file = File::options().append(true).create(true).open(self.path().join(METRICS));
            _ = file
                .and_then(|mut file| file.write_all(format!("{}\n", epoch.metrics()).as_bytes()));
        }
    }

    /// The epochs of these `candidates`, and then any closing line, which marks a finished run.
    pub fn write_metrics(&self, candidates: &[usize], closing: Option<&Summary>) -> Result<()> {
        if !self.writes() {
            return Ok(());
        }
        write_atomically(&self.path().join(METRICS), |file| {
            for &number in candidates {
                for line in
                    BufReader::new(File::open(self.candidate(number).join(METRICS))?).lines()
                {
                    let line = line?;
                    if line.contains(r#""event":"epoch""#) {
                        writeln!(file, "{line}")?;
                    }
                }
            }
            closing.map_or(Ok(()), |summary| writeln!(file, "{}", summary.metrics()))
        })
    }

    /// Makes `model` the run's, with the split of the `candidate` that it came from.
    pub fn save(&self, model: &Checkpoint, candidate: usize) -> Result<()> {
        if !self.writes() {
            return Ok(());
        }
        self.copy(candidate, SPLIT_FILE)?;
        model.save(&self.path().join(checkpoint::FILE_NAME))
    }

    /// Makes the files that `save_every` has asked of a `candidate` the run's.
    pub fn copy_epochs(&self, candidate: usize) -> Result<()> {
        let names = fs::read_dir(self.candidate(candidate))
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.file_name());
        let mut names = names
            .filter_map(|name| name.into_string().ok())
            .filter(|name| name.starts_with("model_"));
        names.try_for_each(|name| self.copy(candidate, &name))
    }

    /// Makes a file of a `candidate` the run's, if it has that.
    pub fn copy(&self, candidate: usize, name: &str) -> Result<()> {
        let from = self.candidate(candidate).join(name);
        if !self.writes() || !fs::exists(&from).map_err(|cause| unwritable(&from, cause))? {
            return Ok(());
        }
        write_atomically(&self.path().join(name), |file| {
            io::copy(&mut File::open(&from)?, file).map(drop)
        })
    }
}
