//! The epoch loop, and the runs around it.

use std::cell::Cell;
use std::time::Instant;

use super::folder::{Learned, RunFolder};
use super::lock::METRICS;
use super::report::Report;
use super::resume::State;
use super::score::{RunProgress, Scores};
use super::splits::SplitChoice;
use super::supervision::{Halt, Supervisor};
use super::{Summary, staleness};
use crate::base::{DIVERGED, Epoch, Error, Event, NamedTensor, Result, figure};
use crate::checkpoint::Checkpoint;
use crate::config::TrainingSettings;
use crate::engine::Engine;
use crate::formats::checksummed::ChecksummedFile;

pub(super) struct Trainer<'a> {
    pub settings: &'a TrainingSettings,
    pub seeds: SplitChoice,
    pub supervisor: Box<dyn Supervisor>,
    /// Its number, if this job is one of the candidates of `auto`.
    pub candidate: Option<usize>,
    pub engine: Engine,
    /// The tensors that each run starts from, with `weights`.
    pub start: Option<Vec<NamedTensor>>,
    pub folder: RunFolder,
    pub report: Report,
    /// Each run that has started.
    pub runs: Vec<RunProgress>,
    pub emit: &'a mut dyn FnMut(Event),
    /// Whether the caller has asked to stop.
    pub stopped: &'a Cell<bool>,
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
        for run in first..self.settings.runs {
            self.begin(run, stored.take())?;
            self.run(run)?;
            if self.settings.runs > 1 {
                let best = self.runs[run].best;
                let [val, test] = [best.val, best.test].map(figure);
                self.note(&format!("run {run}: Val: {val}, Test: {test}"));
            }
            if self.is_stopped()? {
                break;
            }
        }
        self.supervisor.save_split(self.folder.model().run, &self.folder)?;
        self.folder.close(&self.runs, &self.engine)?;

        let mut summary = Summary::new(
            self.folder.path(),
            self.supervisor.metric(),
            &self.runs,
            self.stopped.get(),
        );
        let model = self.folder.model();
        self.supervisor.conclude(&mut self.engine, model, &mut summary, &mut self.report)?;
        let summary = summary.over(self.engine.ranks())?;
        if self.engine.ranks().leads() {
            self.report.write(
                &summary,
                model,
                self.runs[model.run].epoch,
                &self.folder.path().join(METRICS),
            )?;
        }
        if self.candidate.is_none() {
            summary.remarks().iter().for_each(|remark| self.note(remark));
        }
        if !summary.stopped {
            self.folder.log(&summary.metrics())?;
        }
        Ok((summary, self.folder.model().clone()))
    }

    /// Gives the engine fresh weights or the `stored` state, and fills its histories by inference.
    fn begin(&mut self, run: usize, stored: Option<ChecksummedFile>) -> Result<(), Halt> {
        self.engine.start(self.seeds.seed(run))?;
        if let (Some(tensors), None) = (&self.start, &stored) {
            self.engine.set_weights(tensors)?;
        }
        self.supervisor.begin(run, &mut self.engine, self.emit)?;
        if let Some(stored) = stored {
            stored.finish(|input| self.engine.load_state(input))?;
            self.supervisor.refresh(&mut self.engine, self.runs[run].epoch)?;
        } else {
            let best = self.evaluate(run, 0)?;
            self.runs.push(RunProgress::new(best));
            if run == 0 {
                self.supervisor.save_split(run, &self.folder)?;
            }
        }
        if let Some(cause) =
            self.supervisor.lack_of_validation().filter(|_| self.runs[run].best.val.is_none())
        {
            (self.emit)(Event::Warning(&format!("{cause}, so the last epoch counts as the best")));
        }
        Ok(())
    }

    /// Trains until the run is over, or the caller asks to stop.
    fn run(&mut self, run: usize) -> Result<(), Halt> {
        let mut last = None;
        while !self.runs[run].is_over(self.settings) {
            let epoch = last.insert(self.epoch(run)?);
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
    fn epoch(&mut self, run: usize) -> Result<Epoch, Halt> {
        let epoch = self.runs[run].epoch + 1;
        let start = Instant::now();
        let loss = self.engine.train_epoch(epoch as u64)?;
        if loss.is_some_and(|loss| !loss.is_finite()) {
            return Err(Halt::Diverged("loss", epoch));
        }
        let trained = Instant::now();
        let mut scores = Scores { epoch, train: None, val: None, test: None, val_loss: None };
        if epoch.is_multiple_of(self.supervisor.interval()) || epoch == self.settings.epochs {
            scores = self.evaluate(run, epoch)?;
            self.runs[run] = self.runs[run].after(scores, self.supervisor.metric());
        } else {
            self.supervisor.refresh(&mut self.engine, epoch)?;
            self.runs[run].epoch = epoch;
        }
        if self.is_saved(epoch) {
            self.folder.save_epoch(run, epoch, learned(&self.engine, &*self.supervisor)?)?;
        }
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

    /// Scores the weights, which are kept if no run has had better ones.
    fn evaluate(&mut self, run: usize, epoch: usize) -> Result<Scores, Halt> {
        let Self { supervisor, engine, folder, report, .. } = self;
        let scores = supervisor.score(engine, epoch)?;
        let is_best =
            folder.offer(run, scores, supervisor.metric(), || learned(engine, &**supervisor))?;
        supervisor.settle(is_best.then_some(report));
        Ok(scores)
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

fn learned(engine: &Engine, supervisor: &dyn Supervisor) -> Result<Learned> {
    Ok((engine.weights()?, supervisor.learned_ids(engine)?))
}

fn diverged(what: &str, epoch: usize, has_encoder: bool) -> Error {
    let of_steps =
        if has_encoder { ". That leaves x_seq as it is, so scale that yourself" } else { "" };
    Error::failure(format!(
        "the {what} {DIVERGED} in epoch {epoch}. Lower lr, set grad_norm=1, or scale \
         large features with normalize_features=standard{of_steps}"
    ))
}
