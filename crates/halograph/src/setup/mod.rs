//! The steps from a path to an engine, within the budget. Training and prediction share them.

mod device;
mod early;
mod loaded;
mod planning;
mod report;
mod signals;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use halograph_graph::{
    CacheEntry, Cancellation, Dataset, InputKind, Labels, MemoryBudget, Prepared, Progress, ROLES,
    Scaling, graph_size, open_graphs,
};
use rayon::ThreadPoolBuilder;

pub use self::loaded::OWN_DATA;
pub(crate) use self::loaded::{LoadedModel, own_data, own_file};
pub(crate) use self::signals::partition;
use crate::base::cluster::{Cluster, Ranks};
use crate::base::{Device, Error, Event, Result, machine};
use crate::checkpoint::{Checkpoint, Encoding};
use crate::config::{Config, MachineSettings, Mode};
use crate::engine::{Batches, Engine, EngineSettings, Frozen, Resources, TracedModel};
use crate::models::{self, ModelShape};
use crate::objectives::Conventions;
use crate::plan::{ProcessBudget, Purpose, Requested, Workload};
use crate::settings::{Reading, Settings};
use halograph_graph::{Normalization, Request};

/// For the buffers of a reader, and a small graph.
const LEAST_TO_IMPORT: u64 = 16 << 20;

/// Runs `job` on a pool of its own, so that `threads` leaves the rest of the process alone.
pub(crate) fn on_threads<T: Send>(
    settings: &MachineSettings,
    job: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    on_own_threads(settings.threads, job)
}

/// Runs `job` with a pool of its own, of so many `threads` or else of one for each core.
///
/// A thread of a pool takes up other work of that pool while it waits. So two jobs that take locks must not share one.
pub fn on_own_threads<T: Send>(
    threads: Option<usize>,
    job: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let pool = ThreadPoolBuilder::new();
    let stop = Cancellation::current();
    let progress = Progress::current();
    let pool = pool
        .num_threads(threads.or(Cluster::current().threads()).unwrap_or(0))
        .start_handler(move |_| {
            stop.adopt();
            progress.adopt();
        })
        .build();
    let failed = |cause| Error::failure(format!("cannot start threads: {cause}; lower `threads`"));
    pool.map_err(failed)?.install(job)
}

/// The budget for a job that only reads `path`, if the budget is enough for that.
pub(crate) fn budget_to_read(path: &Path, config: &Config) -> Result<MemoryBudget> {
    let budget = ProcessBudget::new(&config.machine);
    let graph_sizes = graph_size(path, config.data.cleaning())?;
    let least = graph_sizes.iter().map(|graph_size| graph_size.least_bytes() as u64).sum();
    budget.at_least("reading this data", least)
}

/// The budget for importing data whose sizes are not yet known.
pub(crate) fn budget_to_import(config: &Config) -> Result<MemoryBudget> {
    ProcessBudget::new(&config.machine).at_least("reading this data", LEAST_TO_IMPORT)
}

/// Imports tables and benchmarks into the cache, as this `reading` needs them.
pub(crate) fn prepare(
    path: &Path,
    config: &Config,
    reading: Reading,
    snapshot: Option<u64>,
) -> Result<Prepared> {
    let prepared = config.with_request(path, reading, |request| match request.is_foreign()? {
        true => Ok::<_, Error>(halograph_graph::prepare(
            &Request { snapshot, ..*request },
            &budget_to_import(config)?,
        )?),
        false => Ok(Prepared::at(path)),
    });
    machine::release_unused_memory();
    prepared
}

/// Opens the graphs at `path`, and then brings the cache back to its size.
pub(crate) fn open(path: &Path, config: &Config, allowance: &MemoryBudget) -> Result<Vec<Dataset>> {
    let limit = crate::base::cache::limit()?;
    let graphs = open_graphs(path, config.data.cleaning(), config.data.label_kind(), allowance)?;
    allowance.cache.iter().for_each(|folder| CacheEntry::trim(folder, limit));
    Ok(graphs)
}

pub(crate) struct Setup<'a> {
    config: &'a Config,
    workload: Workload,
    engine: EngineSettings,
    opened: Option<halograph_tensor::Device>,
    /// The CPU, if that has taken over.
    stand_in: OnceLock<halograph_tensor::Device>,
    /// The ranks that use this GPU, with this one.
    device_users: usize,
    pub budget: ProcessBudget,
    pub ranks: Ranks,
    /// [`Request::snapshot`].
    pub snapshot: Option<u64>,
    /// Those of the model, if they are known before the labels are read.
    pub outputs: Option<usize>,
    num_parts: Requested,
    batch_size: Requested,
}

impl<'a> Setup<'a> {
    /// Batches that are `asked` for in these settings are kept to, or the job is refused. A resumed
    /// run asks for none.
    pub fn new(
        config: &'a Config,
        asked: Option<&Settings>,
        purpose: Purpose,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Self> {
        let cluster = Cluster::current();
        if cluster.ranks.count() > 1
            && config.training.mode == Mode::Full
            && purpose == Purpose::Training
        {
            let cause = "mode=full has one part, which ranks cannot share; set mode=exact, which gives the same results";
            return Err(Error::bad_input(cause));
        }
        let requested = |name, value: Option<usize>| match config.training.mode {
            Mode::Full => Requested {
                value: Some(1),
                is_explicit: asked.is_some() && purpose == Purpose::Training,
            },
            _ => Requested {
                value,
                is_explicit: value.is_some() && asked.is_some_and(|asked| asked.gives(name)),
            },
        };
        // Where the batches change no result, the fewest are the fastest.
        let fewest = has_fewest_parts(config).then_some(1);
        let num_parts = requested("num_parts", config.batches.num_parts);
        let num_parts = Requested { value: num_parts.value.or(fewest), ..num_parts };
        let batch_size = requested("batch_size", config.batches.batch_size);
        let mut setup = Self {
            config,
            workload: Workload {
                purpose,
                metric: config.training.metric,
                is_of_links: config.is_of_links(),
                conventions: Conventions {
                    has_preset: config.has_preset(),
                    ..Conventions::default()
                },
            },
            engine: EngineSettings::of(config)?,
            opened: None,
            stand_in: OnceLock::new(),
            device_users: 1,
            budget: ProcessBudget::new(&config.machine),
            ranks: cluster.ranks,
            snapshot: None,
            outputs: None,
            num_parts,
            batch_size,
        };
        // Ranks read in turn and open their devices together, and a server may have no graph.
        let name = &config.machine.device;
        if !Device::is_auto(name) || setup.ranks.count() > 1 || purpose == Purpose::Serving {
            setup.open_device(name, emit)?;
        }
        Ok(setup)
    }

    /// Imports the data at `path` if it needs that, and reads it. Rank 0 does so first.
    pub fn open(
        &mut self,
        path: &Path,
        given: &Encoding,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Vec<Dataset>> {
        let clock = Instant::now();
        self.ranks.clone().in_turn(|| {
            let data = prepare(
                path,
                self.config,
                Reading::Training(given.schema.as_ref()),
                self.snapshot,
            )?;
            self.read(data, given.scaling.as_ref(), clock, emit)
        })
    }

    /// Reads one graph or three, and scales the features of all by a model's `scaling`, or else by the
    /// statistics of the first. That began at `clock`.
    pub fn read(
        &mut self,
        data: Prepared,
        scaling: Option<&Scaling>,
        clock: Instant,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Vec<Dataset>> {
        let Prepared { path, name, notes, .. } = &data;
        let config = self.config;
        notes.iter().for_each(|note| emit(Event::Note(note)));
        let graph_sizes = graph_size(path, config.data.cleaning())?;
        if config.architecture.encoder.is_some() && graph_sizes[0].sequence_shape[0] == 0 {
            let cause = "has no array x_seq with room for a step, and the model's encoder needs a sequence for each node";
            return Err(Error::bad_input(cause).in_file(name));
        }
        self.open_device_for(&graph_sizes, emit)?;
        let allowance = &self.check_early(&graph_sizes)?;
        let mut graphs = open(path, config, allowance)?;
        if config.is_of_links() {
            let [graph] = &mut graphs[..] else {
                return Err(Error::bad_input(
                    "has three graphs, and links are learned on one; give its train/",
                )
                .in_file(name));
            };
            let holds_out = self.workload.purpose == Purpose::Training && config.links.hold_out;
            graph.split_links(holds_out.then_some(config.training.seed), allowance)?;
        }
        // Its reader has counted each relation's edges, and has scaled each type by the training period.
        let is_database = graphs[0].schema.is_of_database();
        let normalization =
            if is_database { Normalization::None } else { config.data.normalize_features };
        for graph in &mut graphs {
            if config.data.edge_features && !is_database {
                graph.append_edge_features(allowance)?;
            }
            graph.edge_summary = None;
        }
        let measured = || graphs[0].features.normalize(normalization);
        let scaling = scaling.cloned().map_or_else(measured, Ok)?;
        graphs.iter_mut().for_each(|graph| graph.features.scale(&scaling));
        self.choose_inputs(&mut graphs, emit);
        machine::release_unused_memory();
        let name = name.display();
        let seconds = clock.elapsed().as_secs_f64();
        emit(Event::Note(&format!("read {name} in {seconds:.2} s: {}", self.sizes(&graphs))));
        graphs.iter().flat_map(|graph| &graph.notes).for_each(|note| emit(Event::Note(note)));
        let warnings = graphs.iter().flat_map(|graph| &graph.remarks.warnings);
        warnings.for_each(|warning| emit(Event::Warning(warning)));
        Ok(graphs)
    }

    /// As in `34 nodes, 156 edges, 5 features, 3 classes`.
    pub fn sizes(&self, graphs: &[Dataset]) -> String {
        let inputs = graphs[0].input_shapes();
        let sequences = inputs.get(InputKind::Sequence).map_or(String::new(), |shape| {
            format!(", up to {} steps of {} values", shape.steps, shape.width)
        });
        let outputs = match &graphs[0].labels {
            Labels { classes: 0, .. } => String::new(),
            Labels { task, classes, .. } => format!(", {classes} {}", task.outputs()),
        };
        let of_edges = match graphs[0].edge_features {
            0 => String::new(),
            count => format!(" and {count} from the edges"),
        };
        let types = graphs[0]
            .schema
            .types()
            .map_or(String::new(), |it| format!(" of {} types", it.names.len()));
        format!(
            "{} nodes{types}, {} edges, {} features{of_edges}{sequences}{outputs}",
            graphs.iter().map(Dataset::nodes).sum::<usize>(),
            graphs.iter().map(Dataset::edge_count).sum::<u64>(),
            inputs.columns().saturating_sub(graphs[0].edge_features),
        )
    }

    fn choose_inputs(&self, graphs: &mut [Dataset], emit: &mut dyn FnMut(Event)) {
        let has_encoder = self.config.architecture.encoder.is_some();
        if !has_encoder
            && graphs[0].sequences.is_some()
            && self.workload.purpose == Purpose::Training
        {
            emit(Event::Warning(
                "x_seq is not used; to use it, set encoder=gru or another encoder",
            ));
        }
        for graph in graphs {
            let two_types = graph.links.as_ref().is_some_and(|links| links.two_types);
            graph.choose_inputs(has_encoder, self.learns_ids(graph.made_features || two_types));
        }
    }

    /// Where that is left open, it depends on whether some nodes `lack_features`.
    fn learns_ids(&self, lack_features: bool) -> bool {
        let Config { architecture, links, .. } = self.config;
        self.config.is_of_links()
            && links.learn_ids.unwrap_or(lack_features || architecture.model == "lightgcn")
    }

    /// The `graphs`, whose nodes also have the outputs of any trees of the `model`.
    pub fn with_trees(&self, mut graphs: Vec<Dataset>, model: &Checkpoint) -> Result<Vec<Dataset>> {
        if let Some(forest) = &model.forest {
            let budget = self.budget.share(self.budget.usable() / 2);
            graphs.iter_mut().try_for_each(|graph| forest.extend(graph, &budget))?;
        }
        Ok(graphs)
    }

    /// The `model` without any graph. Its batches keep to so many `bytes`.
    pub fn without_graph(
        &self,
        model: &Checkpoint,
        bytes: u64,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Frozen> {
        let (stages, layout) = models::build(&self.config.architecture, &model.shape())?;
        let traced = TracedModel::new(stages, layout, model.shape(), self.engine.edge_dropout)?;
        self.check_kernels(&traced, emit);
        self.device().limit(bytes as usize, &self.budget.scratch);
        Frozen::without_tables(traced.into(), &model.tensors, self.device())
    }

    /// The lines of each graph's plan.
    pub fn plan(
        &self,
        graphs: &[Dataset],
        shape: ModelShape,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Vec<String>> {
        let planned = self.plan_all(graphs, &self.trace(graphs, shape)?, Vec::new(), emit)?;
        Ok(planned.into_iter().flat_map(|planned| planned.lines).collect())
    }

    /// Cuts each of the `graphs`, unless its batches are `stored`, and puts it where the plan says.
    /// The labels are what is left of them, and the lines are those of the plan.
    pub fn engines(
        &self,
        graphs: Vec<Dataset>,
        shape: ModelShape,
        stored: Vec<Batches>,
        emit: &mut dyn FnMut(Event),
    ) -> Result<(Vec<Engine>, Vec<Labels>, Vec<String>)> {
        let model: &Arc<TracedModel> = &self.trace(&graphs, shape)?;
        let planned = self.plan_all(&graphs, model, stored, emit)?;
        let device = self.device();
        let cpu = halograph_tensor::Device::cpu();
        let host = if device.gpu().is_some() { &cpu } else { device };
        host.limit(
            planned.iter().map(|planned| planned.plan.pool as usize).sum(),
            &self.budget.scratch,
        );

        let lines = planned.iter().flat_map(|planned| planned.lines.clone()).collect();
        let mut built = Vec::new();
        for (data, planned) in graphs.into_iter().zip(planned) {
            let clock = Instant::now();
            let storage = planned.plan.storage;
            let is_plain = device.gpu().is_none() && !storage.uses_files();
            planned.lines.iter().filter(|_| !is_plain).for_each(|line| emit(Event::Note(line)));
            let resources = Resources {
                device,
                host,
                budget: &planned.allowance,
                storage,
                ranks: self.ranks.clone(),
            };
            built.push(Engine::new(data, planned.batches, model, resources, &self.engine)?);
            if !is_plain {
                emit(Event::Note(&format!("laid out in {:.2} s", clock.elapsed().as_secs_f64())));
            }
        }
        let (engines, labels) = built.into_iter().unzip();
        Ok((engines, labels, lines))
    }
}

fn has_fewest_parts(config: &Config) -> bool {
    let Config { training, batches, .. } = config;
    config.is_of_links()
        && training.mode == Mode::Exact
        && batches.num_parts.or(batches.batch_size).is_none()
}

/// What starts a line about graph `number` of so many.
fn prefix(number: usize, graphs: usize) -> String {
    if graphs > 1 { format!("{}/: ", ROLES[number]) } else { String::new() }
}
