//! From a data set to a run's folder: the epoch loop, and the runs around it.

mod doubts;
mod folder;
mod metric;
mod score;
mod summary;

use std::cell::Cell;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use halograph_graph::{Labels, Split, split_graphs};

use self::folder::RunFolder;
pub(crate) use self::folder::holds_run;
use self::metric::Outputs;
use self::score::Scores;
pub use self::summary::Summary;
use crate::checkpoint::Checkpoint;
use crate::engine::Engine;
use crate::event::figure;
use crate::nn::NamedTensor;
use crate::settings::{Config, same_name};
use crate::task::{Metric, Task};
use crate::{Epoch, Error, Event, Result, Settings, setup};

/// What [`train`] is to do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TrainJob {
    /// A data set's folder or file, or `demo`. Without it, `root` and `dataset` must be set.
    pub data: Option<PathBuf>,
    /// The run's folder, which must not hold a run. Without it, a new one under `runs/`.
    pub out: Option<PathBuf>,
    /// The model, and how to train it.
    pub settings: Settings,
}

/// Trains a model, and keeps the weights of its best validation epoch in the run's folder.
///
/// Once `on_event` breaks, training ends with the current epoch. The best model so far is kept
/// then, and also when training fails.
///
/// ```
/// use std::ops::ControlFlow;
/// use halograph::{Event, TrainJob};
///
/// # let folder = tempfile::tempdir()?;
/// let mut job = TrainJob::default();
/// job.data = Some("demo".into());
/// # job.out = Some(folder.path().into());
/// # job.settings.set("mode", "full")?.set("device", "cpu")?;
/// let summary = halograph::train(&job, |event| match event {
///     Event::Epoch(epoch) if epoch.val > Some(0.6) => ControlFlow::Break(()),
///     _ => ControlFlow::Continue(()),
/// })?;
/// assert!(summary.stopped && summary.val > Some(0.6));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn train(
    job: &TrainJob,
    mut on_event: impl FnMut(Event) -> ControlFlow<()> + Send,
) -> Result<Summary> {
    let config = &job.settings.resolve()?;
    let path = job.data.clone().map_or_else(|| find_in_root(config), Ok)?;
    job.out.as_deref().map_or(Ok(()), RunFolder::check_free)?;
    setup::on_threads(config, || {
        let stopped = &Cell::new(false);
        let tell = &mut |event: Event| stopped.set(on_event(event).is_break() || stopped.get());
        config.lines().iter().for_each(|line| tell(Event::Note(line)));
        job.settings.warnings(config).for_each(|warning| tell(Event::Warning(&warning)));

        let graphs = setup::read(&path, config, tell)?;
        let (data, labels) = (&graphs[0], Vec::from_iter(graphs.iter().map(|graph| &graph.labels)));
        // A split that cannot be used is refused now, and not hours into the job.
        for run in 0..config.runs.min(data.labels.splits()) {
            split_of_run(&labels, config, run)?;
        }
        doubts::about(config, data).for_each(|doubt| tell(Event::Warning(&doubt)));
        let task = data.labels.task;
        let metric = Metric::choose(config.metric, task)?;
        let how = if config.task.is_some() { "as set" } else { "recognised from the labels" };
        tell(Event::Note(&format!("task={task}, {how}; scoring by metric={metric}")));
        let mut model = Checkpoint {
            config: config.clone(),
            data: absolute(&path),
            features: data.features.width(),
            made_features: data.made_features,
            classes: data.labels.classes,
            task,
            mean_log_degree: data.mean_log_degree(config.r#loop),
            run: 0,
            epoch: 0,
            tensors: Vec::new(),
        };
        let start = model.starting_weights(tell)?;
        let (mut held_out, labels) = setup::engines(graphs, model.ends(), config, None, tell)?;
        let engine = held_out.remove(0);
        let folder = RunFolder::create(job.out.as_deref(), model)?;
        Trainer { config, metric, engine, start, held_out, labels, folder, tell, stopped }.train()
    })
}

struct Trainer<'a> {
    config: &'a Config,
    metric: Metric,
    engine: Engine,
    /// The tensors that each run starts from, with `weights`.
    start: Option<Vec<NamedTensor>>,
    /// The validation and test graphs of inductive data.
    held_out: Vec<Engine>,
    /// Of each graph, the training graph first.
    labels: Vec<Labels>,
    folder: RunFolder,
    tell: &'a mut dyn FnMut(Event),
    /// Whether the caller has asked to stop.
    stopped: &'a Cell<bool>,
}

impl Trainer<'_> {
    fn train(mut self) -> Result<Summary> {
        self.note(&format!("writing the run to {}", self.folder.path().display()));
        let epochs = self.config.runs as u64 * self.config.epochs as u64;
        (self.tell)(Event::Started { epochs });
        let outcome = self.all_runs();
        self.folder.save()?;
        let bests = outcome.map_err(|error| self.folder.say_what_is_kept(error))?;
        let summary = Summary::new(self.folder.path(), self.metric, &bests, self.stopped.get());
        if !summary.stopped {
            self.folder.log(&summary.metrics())?;
        }
        Ok(summary)
    }

    /// The scores of each run's best epoch.
    fn all_runs(&mut self) -> Result<Vec<Scores>> {
        let (mut bests, mut told) = (Vec::new(), Vec::new());
        for run in 0..self.config.runs {
            let split = split_of_run(&Vec::from_iter(&self.labels), self.config, run)?;
            if split.notes != told {
                split.notes.iter().for_each(|note| self.note(note));
                told.clone_from(&split.notes);
            }
            let best = self.run(run, &split)?;
            if self.config.runs > 1 {
                let [val, test] = [best.val, best.test].map(figure);
                self.note(&format!("run {run}: Val: {val}, Test: {test}"));
            }
            bests.push(best);
            if self.stopped.get() {
                break;
            }
        }
        Ok(bests)
    }

    /// Trains from fresh weights, and returns the scores of the best epoch.
    fn run(&mut self, run: usize, split: &Split) -> Result<Scores> {
        self.engine.start(seed_of_run(self.config, run))?;
        if let Some(tensors) = &self.start {
            self.engine.set_weights(tensors)?;
        }
        self.engine.set_targets(&self.labels[0], &split.train)?;
        // Inference fills the histories.
        let mut best = self.evaluate(run, 0, split)?;
        if best.val.is_none() {
            let cause = format!("{} validation nodes give no {}", split.val.len(), self.metric);
            (self.tell)(Event::Warning(&format!("{cause}, so the last epoch counts as the best")));
        }
        for epoch in 1..=self.config.epochs {
            let start = Instant::now();
            let loss = self.engine.train_epoch(epoch as u64)?;
            if loss.is_some_and(|loss| !loss.is_finite()) {
                return Err(diverged("loss", epoch));
            }
            let trained = Instant::now();
            let scores = self.evaluate(run, epoch, split)?;
            if scores.beats(&best) {
                best = scores;
            }
            if self.config.save_every.is_some_and(|every| epoch.is_multiple_of(every)) {
                self.folder.save_epoch(run, epoch, self.engine.weights()?)?;
            }
            self.report(&Epoch {
                run,
                epoch,
                loss,
                train: scores.train,
                val: scores.val,
                test: scores.test,
                final_test: best.test,
                train_seconds: (trained - start).as_secs_f64(),
                eval_seconds: trained.elapsed().as_secs_f64(),
                logged: epoch % self.config.log_every == 0,
            })?;
            if self.config.patience == Some(epoch - best.epoch) {
                let cause = format!("no better validation score since epoch {}", best.epoch);
                self.note(&format!("ended run {run} after epoch {epoch}: {cause}"));
                break;
            }
            if self.stopped.get() {
                break;
            }
        }
        Ok(best)
    }

    /// Scores the weights by layer-wise inference, and keeps them if no run has had better ones.
    fn evaluate(&mut self, run: usize, epoch: usize, split: &Split) -> Result<Scores> {
        let (metric, task) = (self.metric, self.labels[0].task);
        let mut outputs = vec![infer(&mut self.engine, task, metric, epoch)?];
        for engine in &mut self.held_out {
            engine.set_weights(&self.engine.weights()?)?;
            outputs.push(infer(engine, task, metric, epoch)?);
        }
        // One graph serves all three sets, or each has its own.
        let score = |set: usize, nodes: &[u32]| {
            let graph = set % outputs.len();
            outputs[graph].score(metric, &self.labels[graph], nodes)
        };
        let (train, val, test) =
            (score(0, &split.train), score(1, &split.val), score(2, &split.test));
        let scores = Scores { epoch, train, val, test };
        self.folder.offer(run, scores, || self.engine.weights())?;
        Ok(scores)
    }

    fn report(&mut self, epoch: &Epoch) -> Result<()> {
        self.folder.log(&epoch.metrics())?;
        (self.tell)(Event::Epoch(epoch));
        Ok(())
    }

    fn note(&mut self, note: &str) {
        (self.tell)(Event::Note(note));
    }
}

/// Fetches no more from the device than `metric` needs.
fn infer(engine: &mut Engine, task: Task, metric: Metric, epoch: usize) -> Result<Outputs> {
    let outputs = match task == Task::Classes && metric != Metric::RocAuc {
        true => Outputs::Classes(engine.predict()?),
        false => Outputs::Rows(engine.logits()?),
    };
    outputs.are_finite().then_some(outputs).ok_or_else(|| diverged("logits", epoch))
}

fn seed_of_run(config: &Config, run: usize) -> u64 {
    config.seed.wrapping_add(run as u64)
}

fn split_of_run(labels: &[&Labels], config: &Config, run: usize) -> Result<Split> {
    let index = config.split.unwrap_or(run % labels[0].splits());
    Ok(split_graphs(labels, index, seed_of_run(config, run))?)
}

fn diverged(what: &str, epoch: usize) -> Error {
    Error::failure(format!(
        "the {what} turned NaN or infinite in epoch {epoch}. Lower lr, set grad_norm=1, or scale \
         large features with normalize_features=standard"
    ))
}

/// The entry of `root` that is named as `dataset` is.
fn find_in_root(config: &Config) -> Result<PathBuf> {
    let (Some(root), Some(dataset)) = (&config.root, &config.dataset) else {
        let advice =
            "give a data set's folder or file, or `demo`, or both dataset=NAME and root=DIR";
        return Err(Error::bad_input(format!("there is no data to train on; {advice}")));
    };
    let refuse = |cause| Error::bad_input(cause).in_file(root);
    let entries = fs::read_dir(root).map_err(|cause| refuse(format!("cannot be read: {cause}")))?;
    let names = entries.flatten().map(|entry| entry.file_name());
    let found = names.filter(|name| same_name(&name.to_string_lossy(), dataset)).min();
    found.map(|name| root.join(name)).ok_or_else(|| {
        refuse(format!("has no folder {dataset}; download the data set and put it there"))
    })
}

/// A name for the data that holds in any working folder.
fn absolute(data: &Path) -> PathBuf {
    let is_demo = data.as_os_str() == "demo";
    fs::canonicalize(data).ok().filter(|_| !is_demo).unwrap_or_else(|| data.into())
}
