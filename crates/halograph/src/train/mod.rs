//! From a data set to a run's folder.

mod baseline;
mod claim;
mod doubts;
mod folder;
mod inherited;
mod labels;
pub(crate) mod metric;
mod record;
mod resume;
mod score;
mod staleness;
mod summary;
mod trainer;

use std::cell::Cell;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io, mem};

use halograph_graph::{Dataset, Labels, Schema, Split, split_graphs};
use serde_json::{Value, json};

use self::claim::Claim;
pub(crate) use self::claim::holds_run;
use self::folder::RunFolder;
use self::inherited::Inherited;
use self::record::Record;
use self::resume::Earlier;
pub use self::summary::Summary;
use self::trainer::Trainer;
use crate::checkpoint::sealed::Summed;
use crate::checkpoint::{Checkpoint, NodeKeys};
use crate::cluster::Cluster;
use crate::engine::Engine;
use crate::plan::Purpose;
use crate::report::Report;
use crate::settings::Config;
use crate::setup::Setup;
use crate::task::{Metric, Task};
use crate::{Error, Event, Info, Result, Settings, download, setup};

/// What [`train`] is to do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TrainJob {
    /// A data set's folder or file, or `demo`. Without it, `edges` must be set, or `root` and `dataset`.
    pub data: Option<PathBuf>,
    /// The run's folder, which must not hold a run unless that is to be resumed. Without it, a
    /// new one under `runs/`.
    pub out: Option<PathBuf>,
    /// Continue the run in `out`, or start it if there is none. The data and the settings that
    /// are not given are the run's. Those that are given must agree with it, except for a larger
    /// `epochs`, `log_every` and the machine's.
    pub resume: bool,
    /// The model, and how to train it.
    pub settings: Settings,
}

/// Trains a model, and keeps the weights of its best validation epoch in the run's folder.
///
/// Once `on_event` breaks, training ends with the current epoch. The best model so far is kept
/// then, and also when training fails. However it ends, [`TrainJob::resume`] continues it.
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
    let mut stopped = false;
    let tell = &mut |event: Event| stopped |= on_event(event).is_break();
    let earlier = Cluster::current().ranks.in_turn(|| Earlier::find(job, tell))?;
    let config = &match &earlier {
        Some(earlier) => earlier.resolve(&job.settings, tell)?,
        None => inherited::resolve(&job.settings)?,
    };
    setup::on_threads(config, move || {
        let stopped = &Cell::new(stopped);
        let tell = &mut |event: Event| stopped.set(on_event(event).is_break() || stopped.get());
        train_on_threads(job, config, earlier, tell, stopped)
    })
}

/// How [`train`] would cut the graph and where it would keep each table, with the memory and the
/// disk space that this takes. It trains nothing, and makes no run's folder.
///
/// ```
/// let mut job = halograph::TrainJob::default();
/// job.data = Some("demo".into());
/// job.settings.set("num_parts", "1")?.set("device", "cpu")?;
/// assert!(halograph::plan(&job, |_| {})?.to_string().contains("num_parts=1"));
/// # Ok::<(), halograph::Error>(())
/// ```
pub fn plan(job: &TrainJob, mut on_event: impl FnMut(Event) + Send) -> Result<Info> {
    if job.resume {
        return Err(Error::bad_input("a resumed run keeps its parts; give --plan or --resume"));
    }
    let config = &inherited::resolve(&job.settings)?;
    let path = job.data.clone().map_or_else(|| find_data(config, &mut on_event), Ok)?;
    setup::on_threads(config, || {
        tell_settings(job, config, &mut on_event);
        let setup = Setup::new(config, Some(&job.settings), Purpose::Training, &mut on_event)?;
        let inherited = Inherited::new(&job.settings, config, None, &mut on_event)?;
        let graphs = setup.open(&path, &inherited.encoding, &mut on_event)?;
        let ends = blank_model(config, &path, &graphs[0]).ends();
        Ok(Info(json!({ "plan": setup.plan(&graphs, ends, &mut on_event)? })))
    })
}

fn train_on_threads(
    job: &TrainJob,
    config: &Config,
    mut earlier: Option<Earlier>,
    tell: &mut dyn FnMut(Event),
    stopped: &Cell<bool>,
) -> Result<Summary> {
    let started = Instant::now();
    let result = earlier.as_ref().and_then(|earlier| earlier.result(config));
    let path = match (&job.data, &earlier, &result) {
        (Some(data), ..) => data.clone(),
        // A finished run needs no data, but what is given is checked.
        (None, _, Some(result)) if config.root.is_none() && !job.settings.gives_tables() => {
            return Ok(finished(result, tell));
        }
        (None, Some(earlier), _) if config.root.is_none() => earlier.data()?,
        _ => find_data(config, tell)?,
    };
    tell_settings(job, config, tell);
    let setup =
        Setup::new(config, earlier.is_none().then_some(&job.settings), Purpose::Training, tell)?;
    let mut inherited = Inherited::new(&job.settings, config, earlier.as_mut(), tell)?;
    let mut graphs = setup.open(&path, &inherited.encoding, tell)?;
    let fingerprints = Vec::from_iter(graphs.iter().map(Dataset::fingerprint));
    match &earlier {
        Some(earlier) => earlier.check_data(&path, &fingerprints)?,
        None => labels::check(config, &graphs[0])?,
    }
    let keys = NodeKeys::take(graphs.last_mut().expect("data has a graph"));
    let separates_sets = earlier.as_ref().is_none_or(|earlier| earlier.record.separates_sets);
    graphs[0].labels.allows_overlap = !separates_sets;
    inherited.keep_split(&mut graphs, &keys, config)?;
    inherited.scale_targets(&mut graphs, config)?;
    let mut model = blank_model(config, &path, &graphs[0]);
    if let Some(earlier) = &earlier {
        // The model file says how the run began, whatever is printed now.
        model.config.log_every = earlier.config.log_every;
        model.mean_log_degree = earlier.record.mean_log_degree;
        model.schema = inherited.encoding.schema.unwrap_or(model.schema);
        earlier.check_weights(&job.settings, &model)?;
    }
    if let Some(result) = &result {
        return Ok(finished(result, tell));
    }
    let metric = check_job(config, &graphs, earlier.as_ref().map(|it| it.record.metric), tell)?;
    let (start, stored) = match &mut earlier {
        Some(Earlier { record, .. }) => (
            record.start.take(),
            Some(mem::take(&mut record.batches)).filter(|all| !all.is_empty()),
        ),
        None => (model.starting_weights(tell)?, None),
    };
    let data = [setup.sizes(&graphs)]
        .into_iter()
        .chain(graphs.iter().flat_map(|graph| [&graph.notes[..], &graph.remarks.warnings].concat()))
        .collect();
    let (mut held_out, labels, plan) = setup.engines(graphs, model.ends(), stored, tell)?;
    let record = Record {
        settings: Value::from(model.config.recorded()).to_string(),
        data: model.data.to_string_lossy().into(),
        fingerprints,
        metric,
        mean_log_degree: model.mean_log_degree,
        start,
        batches: held_out.iter().map(Engine::batches).collect(),
        schema: (model.schema != Schema::default()).then(|| model.schema.to_json()),
        // A preset keeps PyGAS's choice, which is the first of equal epochs.
        breaks_ties: earlier.as_ref().map_or(!config.has_preset(), |it| it.record.breaks_ties),
        scaling: model.scaling.clone(),
        split: inherited.split,
        separates_sets,
    };
    if let Some(doubt) = doubts::about_batches(config, &record.batches[0]) {
        tell(Event::Warning(doubt));
    }

    let (name, command) =
        (model.data_name().display().to_string(), model.config.command(&model.data));
    let report = Report {
        name,
        command,
        data,
        plan,
        breakdown: None,
        guessing: None,
        started,
        epochs: 0,
        seconds: [0.0; 2],
    };

    let (folder, state) = match earlier {
        Some(Earlier { claim, record: old, metrics, state, .. }) => {
            let changed = (&old.settings, &old.data, &old.fingerprints)
                != (&record.settings, &record.data, &record.fingerprints);
            (RunFolder::open(claim, changed.then_some(&record), metrics, model)?, state)
        }
        None => {
            let claim = Claim::new(job.out.as_deref(), &model, tell)?;
            (RunFolder::open(claim, Some(&record), Summed::new(io::sink()), model)?, None)
        }
    };
    drop(record.batches);
    let trainer = Trainer {
        config,
        metric,
        breaks_ties: record.breaks_ties,
        engine: held_out.remove(0),
        start: record.start,
        start_split: record.split,
        held_out,
        labels,
        keys,
        folder,
        report,
        runs: Vec::new(),
        tell,
        stopped,
    };
    trainer.train(state)
}

fn tell_settings(job: &TrainJob, config: &Config, tell: &mut dyn FnMut(Event)) {
    config.lines().iter().for_each(|line| tell(Event::Note(line)));
    job.settings.warnings(config).for_each(|warning| tell(Event::Warning(&warning)));
}

fn finished(result: &Summary, tell: &mut dyn FnMut(Event)) -> Summary {
    let folder = result.folder.display();
    tell(Event::Note(&format!("{folder} has finished, so there is nothing to resume")));
    result.clone()
}

/// The model for `data`, without weights.
fn blank_model(config: &Config, path: &Path, data: &Dataset) -> Checkpoint {
    Checkpoint {
        config: config.anchored(path),
        schema: data.schema.clone(),
        scaling: Some(data.features.scaling().clone()),
        data: absolute(path),
        features: data.features.width(),
        made_features: data.made_features,
        step_features: data.sequences.as_ref().map_or(0, |sequences| sequences.width),
        classes: data.labels.classes,
        task: data.labels.task,
        mean_log_degree: data.mean_log_degree(config.r#loop),
        run: 0,
        epoch: 0,
        tensors: Vec::new(),
    }
}

/// Checks that the settings suit the data, and chooses the metric, unless the run has `kept` one.
fn check_job(
    config: &Config,
    graphs: &[Dataset],
    kept: Option<Metric>,
    tell: &mut dyn FnMut(Event),
) -> Result<Metric> {
    let labels = Vec::from_iter(graphs.iter().map(|graph| &graph.labels));
    // A split that cannot be used is refused now, and not hours into the job.
    for run in 0..config.runs.min(labels[0].splits()) {
        split_of_run(&labels, config, run)?;
    }
    doubts::about(config, &graphs[0]).for_each(|doubt| tell(Event::Warning(&doubt)));
    let task = labels[0].task;
    let usual = match task {
        Task::Classes => Metric::of_classes(labels[0].classes, config),
        Task::Multilabel => graphs[0].remarks.is_ranked.then_some(Metric::RocAuc),
        Task::Regression => None,
    };
    let metric = Metric::choose(kept.or(config.metric).or(usual), task)?;
    let how = if config.task.is_some() { "as set" } else { "recognised from the labels" };
    tell(Event::Note(&format!("task={task}, {how}; scoring by metric={metric}")));
    Ok(metric)
}

fn seed_of_run(config: &Config, run: usize) -> u64 {
    config.seed.wrapping_add(run as u64)
}

fn split_of_run(labels: &[&Labels], config: &Config, run: usize) -> Result<Split> {
    let index = config.split.unwrap_or(run % labels[0].splits());
    Ok(split_graphs(labels, index, seed_of_run(config, run))?)
}

/// Where the data is that the settings name. That is nowhere, if they name each of its tables.
fn find_data(config: &Config, tell: &mut dyn FnMut(Event)) -> Result<PathBuf> {
    match (&config.edges, &config.root, &config.dataset) {
        (Some(_), ..) => Ok(PathBuf::new()),
        (_, Some(root), Some(dataset)) => {
            Cluster::current().ranks.in_turn(|| download::locate(root, dataset, tell))
        }
        _ if config.nodes.is_some() => {
            Err(Error::bad_input("nodes= needs edges=FILE too: a table with a row for each edge"))
        }
        _ => Err(Error::bad_input(
            "there is no data to train on; give a data set's folder or file, or `demo`, or edges=FILE, \
             or both dataset=NAME and root=DIR",
        )),
    }
}

/// A name for the data that holds in any working folder.
fn absolute(data: &Path) -> PathBuf {
    let is_demo = data.as_os_str() == "demo";
    fs::canonicalize(data).ok().filter(|_| !is_demo).unwrap_or_else(|| data.into())
}
