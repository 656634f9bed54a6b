//! From a job to a [`Trainer`]: finding and reading the data, checking it, and opening the run's folder.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io, mem};

use halograph_graph::{Dataset, Schema, Split};
use serde_json::Value;

use super::folder::RunFolder;
use super::inherited::Inherited;
use super::lock::RunLock;
use super::record::Record;
use super::report::Report;
use super::resume::{ResumedRun, State};
use super::splits::SplitChoice;
use super::supervision::{LabelSupervisor, LinkSupervisor, Supervisor};
use super::trainer::Trainer;
use super::{Summary, TrainJob, leaks, questions, stacking, warnings};
use crate::base::cluster::Cluster;
use crate::base::{Error, Event, Result};
use crate::checkpoint::{Checkpoint, InputSignature, NodeKeys, Profile, StoredSplit};
use crate::config::Config;
use crate::download;
use crate::engine::Engine;
use crate::formats::checksummed::Hashed;
use crate::objectives::{Conventions, Goal, Metric, NewRun};
use crate::plan::Purpose;
use crate::setup::Setup;

/// Also gives the best model, unless the run had finished before.
pub(super) fn train(
    job: &TrainJob,
    candidate: Option<usize>,
    config: &Config,
    mut resumed: Option<ResumedRun>,
    emit: &mut dyn FnMut(Event),
    stopped: &Cell<bool>,
) -> Result<(Summary, Option<Checkpoint>)> {
    let started = Instant::now();
    let result = resumed.as_ref().and_then(|resumed| resumed.result(config));
    let has_root = config.preset.root.is_some();
    let path = match (&job.data, &resumed, &result) {
        (Some(data), ..) => data.clone(),
        // A finished run needs no data, but what is given is checked.
        (None, _, Some(result)) if !has_root && !job.settings.gives_tables() => {
            return Ok((finished(result, candidate, emit), None));
        }
        (None, Some(resumed), _) if !has_root => resumed.data()?,
        _ => find_data(config, emit)?,
    };
    if candidate.is_none() {
        emit_settings(job, config, emit);
    }
    let mut setup =
        Setup::new(config, resumed.is_none().then_some(&job.settings), Purpose::Training, emit)?;
    setup.snapshot = job.snapshot;
    job.held.into_iter().for_each(|bytes| setup.budget.hold(bytes));
    let data = TrainingData::read(job, config, &path, &mut setup, resumed.as_mut(), emit)?;
    if let Some(result) = &result {
        return Ok((finished(result, candidate, emit), None));
    }

    let TrainingData { graphs, fingerprints, keys, mut model, start_split } = data;
    let earlier = resumed.as_mut().map(|resumed| &mut resumed.record);
    let metric =
        check_job(config, &graphs, model.goal, earlier.as_ref().map(|it| it.metric), emit)?;
    if let Some(task) = model.goal.task() {
        let given = model.forest.take().or(job.forest.clone());
        model.forest = stacking::forest(config, given, &graphs, task, &setup)?;
    }
    // A preset keeps PyGAS's choice, which is the first of equal epochs.
    let breaks_ties = earlier.as_ref().map_or(!config.has_preset(), |it| it.breaks_ties);
    let (start, batches) = match earlier {
        Some(record) => {
            model.ids = record.start_ids.take();
            (record.start.take(), mem::take(&mut record.batches))
        }
        None => (model.starting_weights(emit)?, Vec::new()),
    };
    let mut report = Report::new(&model, setup.sizes(&graphs), &graphs, started);
    let links = graphs[0].links.clone();
    if links.is_none() {
        report.leaks = find_leaks(config, &graphs)?;
    }
    report.leaks.iter().for_each(|warning| emit(Event::Warning(warning)));
    let (mut engines, labels, plan) =
        setup.engines(setup.with_trees(graphs, &model)?, model.shape(), batches, emit)?;
    report.plan = plan;

    let record = Record {
        settings: Value::from(model.config.recorded()).to_string(),
        data: model.data.to_string_lossy().into(),
        fingerprints,
        metric,
        mean_log_degree: model.mean_log_degree,
        start,
        batches: engines.iter().map(Engine::batches).collect(),
        schema: (model.schema != Schema::default()).then(|| model.schema.to_json()),
        breaks_ties,
        scaling: model.scaling.clone(),
        split: start_split,
        separates_sets: !labels[0].allows_overlap,
        trees: model.forest.as_ref().map(|forest| forest.tensors()),
        start_ids: model.ids.take(),
    };
    if let Some(warning) = warnings::about_batches(config, &record.batches[0]) {
        emit(Event::Warning(warning));
    }

    let (folder, state) = open_folder(job, resumed, &record, model, emit)?;
    drop(record.batches);
    if config.tables.ask.is_some() && candidate.unwrap_or(0) == 0 && setup.ranks.leads() {
        let split = SplitChoice::of(config).split(&[&labels[0]], 0)?;
        questions::write(folder.path(), &keys, &labels[0], &split, folder.model())?;
    }
    let engine = engines.remove(0);
    let supervisor: Box<dyn Supervisor> = match links {
        Some(links) => Box::new(LinkSupervisor::new(
            links,
            keys,
            config,
            metric,
            record.start_ids,
            job.chosen.clone(),
        )?),
        None => Box::new(LabelSupervisor {
            splits: SplitChoice::of(config),
            scoring: folder.model().scoring(metric),
            breaks_ties,
            start_split: record.split,
            held_out: engines,
            labels,
            keys,
            split: Split::default(),
            outputs: Vec::new(),
        }),
    };
    let trainer = Trainer {
        settings: &config.training,
        seeds: SplitChoice::of(config),
        supervisor,
        candidate,
        engine,
        start: record.start,
        folder,
        report,
        runs: Vec::new(),
        emit,
        stopped,
    };
    trainer.train(state).map(|(summary, model)| (summary, Some(model)))
}

/// The data, with its labels as the objective takes them, and the model for it without weights.
pub(super) struct TrainingData {
    pub graphs: Vec<Dataset>,
    /// Of the graphs as they were read.
    fingerprints: Vec<u64>,
    pub keys: NodeKeys,
    pub model: Checkpoint,
    /// The split of the starting weights, if it is of these nodes.
    start_split: Option<StoredSplit>,
}

impl TrainingData {
    pub fn read(
        job: &TrainJob,
        config: &Config,
        path: &Path,
        setup: &mut Setup,
        mut resumed: Option<&mut ResumedRun>,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Self> {
        let mut inherited = Inherited::new(&job.settings, config, resumed.as_deref_mut(), emit)?;
        let mut graphs = setup.open(path, &inherited.encoding, emit)?;
        check_target(path, &graphs[0])?;
        let fingerprints = Vec::from_iter(graphs.iter().map(Dataset::fingerprint));
        let task = Goal::choose(config.data.task, graphs[0].labels.task).task();
        if let Some(resumed) = &resumed {
            resumed.check_data(path, &fingerprints)?;
            graphs[0].labels.allows_overlap = !resumed.record.separates_sets;
        } else if let Some(task) = task {
            let run = NewRun {
                trains: config.training.epochs > 0,
                names_task: config.data.task.is_some(),
            };
            task.check(&graphs[0], run)?;
        }

        let keys = NodeKeys::take(graphs.last_mut().expect("data has a graph"));
        if let Some(task) = task {
            inherited.keep_split(&mut graphs, &keys, SplitChoice::of(config))?;
            inherited.scale_targets(&mut graphs, SplitChoice::of(config))?;
            for Dataset { labels, schema, .. } in &mut graphs {
                task.prepare(
                    labels,
                    schema.labels.as_ref().map_or(&[], |encoding| &encoding.scales),
                )?;
            }
        }

        let mut model = blank_model(config, path, &graphs[0]);
        model.forest = inherited.encoding.forest.filter(|_| config.data.trees);
        model.profile = Profile::of(&graphs[0])?;
        if let Some(resumed) = resumed {
            // The model file says how the run began, whatever is printed now.
            model.config.training.log_every = resumed.config.training.log_every;
            model.mean_log_degree = resumed.record.mean_log_degree;
            model.schema = inherited.encoding.schema.unwrap_or(model.schema);
            resumed.check_weights(&job.settings, &model)?;
        }
        Ok(Self { graphs, fingerprints, keys, model, start_split: inherited.split })
    }
}

pub(super) fn check_target(path: &Path, data: &Dataset) -> Result<()> {
    let Some(types) = data.schema.types().filter(|_| !data.labels.any()) else { return Ok(()) };
    Err(Error::bad_input(format!(
        "is a database with the tables {}; say what to predict with label=TABLE.COLUMN, questions=FILE, ask= or link=TABLE. \
         For a plain graph, set edges=FILE",
        types.names.join(", ")
    ))
    .in_file(path))
}

pub(super) fn find_leaks(config: &Config, graphs: &[Dataset]) -> Result<Vec<String>> {
    let split = SplitChoice::of(config)
        .split(&Vec::from_iter(graphs.iter().map(|graph| &graph.labels)), 0)?;
    leaks::warnings(&graphs[0], &split.train)
}

/// With the state to go on from, if there is one.
fn open_folder(
    job: &TrainJob,
    resumed: Option<ResumedRun>,
    record: &Record,
    model: Checkpoint,
    emit: &mut dyn FnMut(Event),
) -> Result<(RunFolder, Option<State>)> {
    let Some(ResumedRun { lock, record: old, metrics, state, .. }) = resumed else {
        let lock = RunLock::new(
            job.out.as_deref(),
            &model.run_name(&model.config.architecture.model),
            emit,
        )?;
        return Ok((RunFolder::open(lock, Some(record), Hashed::new(io::sink()), model)?, None));
    };
    let has_changed = (&old.settings, &old.data, &old.fingerprints)
        != (&record.settings, &record.data, &record.fingerprints);
    Ok((RunFolder::open(lock, has_changed.then_some(record), metrics, model)?, state))
}

pub(super) fn emit_settings(job: &TrainJob, config: &Config, emit: &mut dyn FnMut(Event)) {
    config.lines().iter().for_each(|line| emit(Event::Note(line)));
    job.settings.warnings(config).for_each(|warning| emit(Event::Warning(&warning)));
}

pub(super) fn finished(
    result: &Summary,
    candidate: Option<usize>,
    emit: &mut dyn FnMut(Event),
) -> Summary {
    let folder = result.folder.display();
    if candidate.is_none() {
        emit(Event::Note(&format!("{folder} has finished, so there is nothing to resume")));
    }
    result.clone()
}

/// The model for `data`, without weights.
pub(super) fn blank_model(config: &Config, path: &Path, data: &Dataset) -> Checkpoint {
    Checkpoint {
        config: config.anchored(path),
        schema: data.schema.clone(),
        scaling: Some(data.features.scaling().clone()),
        data: absolute(path),
        inputs: InputSignature::of(data),
        classes: if config.is_of_links() {
            config.architecture.hidden_channels
        } else {
            data.labels.classes
        },
        goal: Goal::choose(config.data.task, data.labels.task),
        // That of the whole graph would depend on later rows.
        mean_log_degree: if data.schema.is_timed() {
            1.0
        } else {
            data.mean_log_degree(config.data.r#loop)
        },
        run: 0,
        epoch: 0,
        tensors: Vec::new(),
        ids: None,
        known: None,
        forest: None,
        profile: Profile::default(),
    }
}

/// Checks that the settings suit the data, and chooses the metric, unless the run has `kept` one.
fn check_job(
    config: &Config,
    graphs: &[Dataset],
    goal: Goal,
    kept: Option<Metric>,
    emit: &mut dyn FnMut(Event),
) -> Result<Metric> {
    warnings::about(config, &graphs[0]).for_each(|warning| emit(Event::Warning(&warning)));
    let Some(task) = goal.task() else {
        let metric = goal.accept(kept.or(config.training.metric).unwrap_or(Metric::OF_LINKS[0]))?;
        emit(Event::Note(&format!(
            "task={goal}; scoring by metric={metric}, with cutoff={}",
            config.links.cutoff
        )));
        return Ok(metric);
    };
    let labels = Vec::from_iter(graphs.iter().map(|graph| &graph.labels));
    // A split that cannot be used is refused now, and not hours into the job.
    for run in 0..config.training.runs.min(labels[0].splits()) {
        SplitChoice::of(config).split(&labels, run)?;
    }
    let conventions =
        Conventions { has_preset: config.has_preset(), is_ranked: graphs[0].remarks.is_ranked };
    let usual = task.default_metric(labels[0].classes, conventions);
    let metric = goal.accept(kept.or(config.training.metric).unwrap_or(usual))?;
    task.accept_threshold(config.training.threshold, labels[0].classes)?;
    let how = if config.data.task.is_some() { "as set" } else { "recognised from the labels" };
    emit(Event::Note(&format!("task={task}, {how}; scoring by metric={metric}")));
    Ok(metric)
}

/// Where the data is that the settings name. That is nowhere, if they name each of its tables.
pub(super) fn find_data(config: &Config, emit: &mut dyn FnMut(Event)) -> Result<PathBuf> {
    match (&config.tables.edges, &config.preset.root, &config.preset.dataset) {
        (Some(_), ..) => Ok(PathBuf::new()),
        (_, Some(root), Some(dataset)) => {
            Cluster::current().ranks.in_turn(|| download::locate(root, dataset, emit))
        }
        _ if config.tables.nodes.is_some() => {
            Err(Error::bad_input("nodes= needs edges=FILE too: a table with a row for each edge"))
        }
        _ => Err(Error::bad_input(
            "there is no data to train on; give a data set's folder or file, or `demo`, or edges=FILE, \
             or both dataset=NAME and root=DIR",
        )),
    }
}

/// A name for the data that holds in any working folder.
pub(super) fn absolute(data: &Path) -> PathBuf {
    let is_demo = data.as_os_str() == "demo";
    fs::canonicalize(data).ok().filter(|_| !is_demo).unwrap_or_else(|| data.into())
}
