//! The epoch loop, and the runs around it.

use std::cell::Cell;
use std::time::Instant;

use halograph_graph::{Labels, Split};

use super::baseline::Baseline;
use super::folder::RunFolder;
use super::lock::METRICS;
use super::report::{Report, ScoredSet};
use super::resume::State;
use super::score::{RunProgress, Scores};
use super::splits::SplitChoice;
use super::{Summary, staleness};
use crate::base::{Epoch, Error, Event, NamedTensor, Result, figure};
use crate::checkpoint::{Checkpoint, NodeKeys, StoredSplit};
use crate::config::TrainingSettings;
use crate::engine::Engine;
use crate::formats::checksummed::ChecksummedFile;
use crate::objectives::{Outputs, Scoring};

pub(super) struct Trainer<'a> {
    pub settings: &'a TrainingSettings,
    pub splits: SplitChoice,
    pub scoring: Scoring,
    /// Its number, if this job is one of the candidates of `auto`.
    pub candidate: Option<usize>,
    /// Whether the validation loss decides between epochs of equal scores.
    pub breaks_ties: bool,
    pub engine: Engine,
    /// The tensors that each run starts from, with `weights`.
    pub start: Option<Vec<NamedTensor>>,
    /// The nodes that those have seen.
    pub start_split: Option<StoredSplit>,
    /// The validation and test graphs of inductive data.
    pub held_out: Vec<Engine>,
    /// Of each graph, the training graph first.
    pub labels: Vec<Labels>,
    /// Of the last graph, which is the one that `predict` takes.
    pub keys: NodeKeys,
    pub folder: RunFolder,
    pub report: Report,
    /// Each run that has started.
    pub runs: Vec<RunProgress>,
    pub emit: &'a mut dyn FnMut(Event),
    /// Whether the caller has asked to stop.
    pub stopped: &'a Cell<bool>,
}

/// Why training cannot go on.
enum Halt {
    /// This turned NaN or infinite in this epoch, and would again.
    Diverged(&'static str, usize),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Halt {
        Halt::Failed(error.into())
    }
}

impl Trainer<'_> {
    /// Trains from the start, or on from a stored `state`. Also gives the best model.
    pub fn train(mut self, state: Option<State>) -> Result<(Summary, Checkpoint)> {
        let stored = state.map(|State { head, best, engine }| {
            self.folder.restore(&head, best);
            self.runs = head.runs;
            engine
        });
        let path = self.folder.path().display().to_string();
        let (run, epoch) =
            self.runs.last().map_or((0, 0), |last| (self.runs.len() - 1, last.epoch));
        if self.candidate.is_none() {
            self.note(&match stored {
                Some(_) => format!("resuming {path} after epoch {epoch} of run {run}"),
                None => format!("writing the run to {path}"),
            });
        }
        let epochs = (self.settings.runs - run) as u64 * self.settings.epochs as u64;
        (self.emit)(Event::Started { epochs: epochs.saturating_sub(epoch as u64) });
        self.all_runs(run, stored).map_err(|halt| match halt {
            Halt::Failed(error) => self.folder.salvage(error, true),
            Halt::Diverged(what, epoch) => {
                let has_encoder = self.folder.model().inputs.step_features.is_some();
                self.folder.salvage(diverged(what, epoch, has_encoder), false)
            }
        })
    }

    fn all_runs(
        &mut self,
        first: usize,
        mut stored: Option<ChecksummedFile>,
    ) -> Result<(Summary, Checkpoint), Halt> {
        let mut shown = Vec::new();
        for run in first..self.settings.runs {
            let split = self.split(run)?;
            if split.notes != shown {
                split.notes.iter().for_each(|note| self.note(note));
                shown.clone_from(&split.notes);
            }
            self.begin(run, &split, stored.take())?;
            self.run(run, &split)?;
            if self.settings.runs > 1 {
                let best = self.runs[run].best;
                let [val, test] = [best.val, best.test].map(figure);
                self.note(&format!("run {run}: Val: {val}, Test: {test}"));
            }
            if self.is_stopped()? {
                break;
            }
        }
        self.save_split(self.folder.model().run)?;
        self.folder.close(&self.runs, &self.engine)?;
        let baseline = self.constant_baseline()?;
        if self.candidate.is_none() {
            self.note(&baseline.to_string());
        }
        let summary =
            Summary::new(self.folder.path(), self.scoring.metric, &self.runs, self.stopped.get());
        let mut summary = summary.over(self.engine.ranks())?;
        summary.baselines.push(baseline);

        self.write_report(&summary)?;
        if !summary.stopped {
            self.folder.log(&summary.metrics())?;
        }
        Ok((summary, self.folder.model().clone()))
    }

    /// Gives the engine fresh weights or the `stored` state, and fills its histories by inference.
    fn begin(
        &mut self,
        run: usize,
        split: &Split,
        stored: Option<ChecksummedFile>,
    ) -> Result<(), Halt> {
        self.engine.start(self.splits.seed(run))?;
        if let (Some(tensors), None) = (&self.start, &stored) {
            self.engine.set_weights(tensors)?;
        }
        self.engine.set_targets(self.scoring.task, &self.labels[0], &split.train)?;
        if self.breaks_ties && !self.scoring.needs_rows() {
            let (engine, labels) = match self.held_out.first_mut() {
                Some(engine) => (engine, &self.labels[1]),
                None => (&mut self.engine, &self.labels[0]),
            };
            engine.set_validation(labels, &split.val)?;
        }
        if let Some(stored) = stored {
            stored.finish(|input| self.engine.load_state(input))?;
            infer(&mut self.engine, &self.scoring, self.runs[run].epoch)?;
        } else {
            let best = self.evaluate(run, 0, split)?;
            self.runs.push(RunProgress::new(best));
            if run == 0 {
                self.save_split(run)?;
            }
        }
        if self.runs[run].best.val.is_none() {
            let cause =
                format!("{} validation nodes give no {}", split.val.len(), self.scoring.metric);
            (self.emit)(Event::Warning(&format!("{cause}, so the last epoch counts as the best")));
        }
        Ok(())
    }

    /// Trains until the run is over, or the caller asks to stop.
    fn run(&mut self, run: usize, split: &Split) -> Result<(), Halt> {
        let mut last = None;
        while !self.runs[run].is_over(self.settings) {
            let epoch = last.insert(self.epoch(run, split)?);
            self.folder.log(&epoch.metrics())?;
            self.report.times.count(epoch);
            (self.emit)(Event::Epoch(epoch));
            if self.is_stopped()? {
                break;
            }
            let is_last = run + 1 == self.settings.runs && self.runs[run].is_over(self.settings);
            if !is_last && (self.folder.is_save_due() || self.is_saved(epoch.epoch)) {
                self.folder.save(&self.runs, &self.engine)?;
            }
            // A save reads the other ranks' pending gradients.
            self.engine.ranks().wait()?;
        }
        let progress @ RunProgress { epoch, improved, .. } = self.runs[run];
        if progress.is_out_of_patience(self.settings) {
            let cause = format!("no better validation score since epoch {improved}");
            self.note(&format!("ended run {run} after epoch {epoch}: {cause}"));
        }
        if let Some(note) = last.and_then(|last| staleness::note(last.epoch, &last.staleness)) {
            self.note(&note);
        }
        Ok(())
    }

    /// Trains and scores the run's next epoch.
    fn epoch(&mut self, run: usize, split: &Split) -> Result<Epoch, Halt> {
        let epoch = self.runs[run].epoch + 1;
        let start = Instant::now();
        let loss = self.engine.train_epoch(epoch as u64)?;
        if loss.is_some_and(|loss| !loss.is_finite()) {
            return Err(Halt::Diverged("loss", epoch));
        }
        let trained = Instant::now();
        let scores = self.evaluate(run, epoch, split)?;
        self.runs[run] = self.runs[run].after(scores, self.scoring.metric);
        Ok(Epoch {
            candidate: self.candidate,
            run,
            epoch,
            loss,
            train: scores.train,
            val: scores.val,
            test: scores.test,
            final_test: self.runs[run].best.test,
            staleness: self.engine.staleness()?,
            train_seconds: (trained - start).as_secs_f64(),
            eval_seconds: trained.elapsed().as_secs_f64(),
            logged: epoch.is_multiple_of(self.settings.log_every),
        })
    }

    /// Scores the weights by layer-wise inference. They are kept if no run has had better ones, and
    /// saved if `save_every` asks for them.
    fn evaluate(&mut self, run: usize, epoch: usize, split: &Split) -> Result<Scores, Halt> {
        let metric = self.scoring.metric;
        let is_saved = self.is_saved(epoch);
        let is_needed = is_saved || !self.held_out.is_empty();
        let fetched = is_needed.then(|| self.engine.weights()).transpose()?;
        let outputs = self.infer_all(fetched.as_deref(), epoch)?;
        // One graph serves all three sets, or each has its own.
        let score = |set: usize, nodes: &[u32]| {
            let graph = set % outputs.len();
            self.scoring.score(&outputs[graph], &self.labels[graph], nodes)
        };
        let train = score(0, &split.train);
        let val = score(1, &split.val);
        let test = score(2, &split.test);
        let graph = 1 % outputs.len();
        let val_loss = self.breaks_ties.then(|| {
            self.scoring.task.validation_loss(&outputs[graph], &self.labels[graph], &split.val)
        });
        let scores = Scores { epoch, train, val, test, val_loss };
        if self.folder.offer(run, scores, metric, || {
            fetched.clone().map_or_else(|| self.engine.weights(), Ok)
        })? {
            self.report.breakdown =
                Some(ScoredSet::new(&self.scoring, &outputs, &self.labels, split));
        }
        if let Some(weights) = fetched.filter(|_| is_saved) {
            self.folder.save_epoch(run, epoch, weights)?;
        }
        Ok(scores)
    }

    /// The outputs on each graph. Those that are held out need a copy of the engine's `weights`.
    fn infer_all(
        &mut self,
        weights: Option<&[NamedTensor]>,
        epoch: usize,
    ) -> Result<Vec<Outputs>, Halt> {
        let mut outputs = vec![infer(&mut self.engine, &self.scoring, epoch)?];
        for (engine, weights) in self.held_out.iter_mut().zip(weights.iter().cycle()) {
            engine.set_weights(weights)?;
            outputs.push(infer(engine, &self.scoring, epoch)?);
        }
        Ok(outputs)
    }

    /// After the last save, as the engine may get other weights.
    fn write_report(&mut self, summary: &Summary) -> Result<(), Halt> {
        // The best epoch was before the run was resumed.
        if self.report.breakdown.is_none() {
            let Checkpoint { run, epoch, tensors, .. } = self.folder.model().clone();
            self.engine.set_weights(&tensors)?;
            let outputs = self.infer_all(Some(&tensors), epoch)?;
            self.report.breakdown =
                Some(ScoredSet::new(&self.scoring, &outputs, &self.labels, &self.split(run)?));
        }
        if !self.engine.ranks().leads() {
            return Ok(());
        }
        let model = self.folder.model();
        let metrics = self.folder.path().join(METRICS);
        Ok(self.report.write(summary, model, self.runs[model.run].epoch, &metrics)?)
    }

    fn split(&self, run: usize) -> Result<Split> {
        self.splits.split(&Vec::from_iter(&self.labels), run)
    }

    fn save_split(&self, run: usize) -> Result<()> {
        let mut split = self.split(run)?;
        if !self.held_out.is_empty() {
            split = Split { test: split.test, ..Split::default() };
        }
        self.folder
            .save_split(|| StoredSplit::new(run, &split, &self.keys, self.start_split.as_ref()))
    }

    /// A score says little by itself, as where one class is common.
    fn constant_baseline(&self) -> Result<Baseline> {
        let splits = (0..self.runs.len()).map(|run| self.split(run));
        Baseline::constant(&self.scoring, &self.labels, splits)
    }

    /// Whether the caller of any rank has asked to stop, which then holds for all.
    fn is_stopped(&self) -> Result<bool> {
        self.stopped.set(self.engine.ranks().totals([self.stopped.get().into()])? != [0.0]);
        Ok(self.stopped.get())
    }

    /// Whether `save_every` asks for this epoch.
    fn is_saved(&self, epoch: usize) -> bool {
        epoch > 0 && self.settings.save_every.is_some_and(|every| epoch.is_multiple_of(every))
    }

    fn note(&mut self, note: &str) {
        (self.emit)(Event::Note(note));
    }
}

fn infer(engine: &mut Engine, scoring: &Scoring, epoch: usize) -> Result<Outputs, Halt> {
    let outputs = outputs(engine, scoring.needs_rows())?;
    outputs.are_finite().then_some(outputs).ok_or(Halt::Diverged("logits", epoch))
}

/// Runs inference, and fetches the `rows` or only the classes.
pub(super) fn outputs(engine: &mut Engine, rows: bool) -> Result<Outputs> {
    Ok(if rows { Outputs::Rows(engine.logits()?) } else { Outputs::Classes(engine.predict()?) })
}

const DIVERGED: &str = "turned NaN or infinite";

pub(super) fn is_divergence(error: &Error) -> bool {
    error.to_string().contains(DIVERGED)
}

fn diverged(what: &str, epoch: usize, has_encoder: bool) -> Error {
    let of_steps =
        if has_encoder { ". That leaves x_seq as it is, so scale that yourself" } else { "" };
    Error::failure(format!(
        "the {what} {DIVERGED} in epoch {epoch}. Lower lr, set grad_norm=1, or scale \
         large features with normalize_features=standard{of_steps}"
    ))
}
