//! The steps from a path to an engine, within the budget. Training and prediction share them.

mod early;
mod planning;
mod report;
mod signals;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use halograph_graph::{
    Dataset, Kept, Labels, MADE_FEATURES, Prepared, Progress, ROLES, Room, Scaling, Stop,
    open_graphs, outline,
};
use rayon::ThreadPoolBuilder;

pub(crate) use self::signals::partition;
use crate::checkpoint::Encoding;
use crate::cluster::{Cluster, Ranks};
use crate::engine::{Engine, Site, Sketch};
use crate::models::Ends;
use crate::plan::{Batches, Budget, Purpose, Wish};
use crate::settings::{Config, Mode, Reading};
use crate::task::Task;
use crate::{Device, Error, Event, Result, Settings, machine};

/// For the buffers of a reader, and a small graph.
const LEAST_TO_IMPORT: u64 = 16 << 20;

/// Runs `job` on a pool of its own, so that `threads` leaves the rest of the process alone.
pub(crate) fn on_threads<T: Send>(
    config: &Config,
    job: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let (pool, stop, progress) = (ThreadPoolBuilder::new(), Stop::current(), Progress::current());
    let pool = pool
        .num_threads(config.threads.or(Cluster::current().threads()).unwrap_or(0))
        .start_handler(move |_| {
            stop.adopt();
            progress.adopt();
        })
        .build();
    let failed = |cause| Error::failure(format!("cannot start threads: {cause}; lower `threads`"));
    pool.map_err(failed)?.install(job)
}

/// The room for a job that only reads `path`, if the budget is enough for that.
pub(crate) fn room_to_read(path: &Path, config: &Config) -> Result<Room> {
    let (budget, outlines) = (Budget::new(config), outline(path, config.cleaning())?);
    let least = outlines.iter().map(|outline| outline.least_bytes() as u64).sum();
    budget.room_for("reading this data", least)
}

/// The room for importing data whose sizes are not yet known.
pub(crate) fn room_to_import(config: &Config) -> Result<Room> {
    Budget::new(config).room_for("reading this data", LEAST_TO_IMPORT)
}

/// Imports tables and benchmarks into the cache, as this `reading` needs them.
pub(crate) fn prepare(path: &Path, config: &Config, reading: Reading) -> Result<Prepared> {
    let prepared = config.with_request(path, reading, |request| match request.is_foreign()? {
        true => Ok::<_, Error>(halograph_graph::prepare(request, &room_to_import(config)?)?),
        false => Ok(Prepared::at(path)),
    });
    machine::release_freed_memory();
    prepared
}

/// Opens the graphs at `path`, and then brings the cache back to its size.
pub(crate) fn open(path: &Path, config: &Config, room: &Room) -> Result<Vec<Dataset>> {
    let limit = crate::cache::limit()?;
    let graphs = open_graphs(path, config.cleaning(), config.task, room)?;
    room.cache.iter().for_each(|folder| Kept::trim(folder, limit));
    Ok(graphs)
}

pub(crate) struct Setup<'a> {
    config: &'a Config,
    purpose: Purpose,
    device: halograph_tensor::Device,
    /// The ranks that use this GPU, with this one.
    device_users: usize,
    pub budget: Budget,
    pub ranks: Ranks,
    num_parts: Wish,
    batch_size: Wish,
}

impl<'a> Setup<'a> {
    /// Opens the device, whose driver takes a share of the budget. Batches that are `asked` for
    /// in these settings are kept to, or the job is refused. A resumed run asks for none.
    pub fn new(
        config: &'a Config,
        asked: Option<&Settings>,
        purpose: Purpose,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Self> {
        let cluster = Cluster::current();
        if cluster.ranks.count() > 1 && config.mode == Mode::Full && purpose == Purpose::Training {
            let cause = "mode=full has one part, which ranks cannot share; set mode=exact, which gives the same results";
            return Err(Error::bad_input(cause));
        }
        let (device, warning) = Device::open(&cluster.device(&config.device))?;
        warning.iter().for_each(|warning| tell(Event::Warning(warning)));
        let Device(device) = device.with_precision(config.precision, tell);
        let wish = |name, value: Option<usize>| match config.mode {
            Mode::Full => {
                Wish { value: Some(1), is_firm: asked.is_some() && purpose == Purpose::Training }
            }
            _ => Wish {
                value,
                is_firm: value.is_some() && asked.is_some_and(|asked| asked.gives(name)),
            },
        };
        let (num_parts, batch_size) =
            (wish("num_parts", config.num_parts), wish("batch_size", config.batch_size));
        Ok(Self {
            config,
            purpose,
            device_users: cluster.users_of(device.gpu().map(|gpu| gpu.uuid))?,
            device,
            budget: Budget::new(config),
            ranks: cluster.ranks,
            num_parts,
            batch_size,
        })
    }

    /// Imports the data at `path` if it needs that, and reads it. Rank 0 does so first.
    pub fn open(
        &self,
        path: &Path,
        given: &Encoding,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Vec<Dataset>> {
        let clock = Instant::now();
        self.ranks.in_turn(|| {
            let data = prepare(path, self.config, Reading::Training(given.schema.as_ref()))?;
            self.read(data, given.scaling.as_ref(), clock, tell)
        })
    }

    /// Reads one graph or three, and scales the features of all by a model's `scaling`, or else by the
    /// statistics of the first. That began at `clock`.
    pub fn read(
        &self,
        data: Prepared,
        scaling: Option<&Scaling>,
        clock: Instant,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Vec<Dataset>> {
        let (Prepared { path, name, notes, .. }, config) = (&data, self.config);
        notes.iter().for_each(|note| tell(Event::Note(note)));
        let outlines = outline(path, config.cleaning())?;
        if config.encoder.is_some() && outlines[0].sequence_shape[0] == 0 {
            let cause = "has no array x_seq with room for a step, and the model's encoder needs a sequence for each node";
            return Err(Error::bad_input(cause).in_file(name));
        }
        let mut graphs = open(path, config, &self.check_early(&outlines)?)?;
        let measured = || graphs[0].features.normalize(config.normalize_features);
        let scaling = scaling.cloned().map_or_else(measured, Ok)?;
        graphs.iter_mut().for_each(|graph| graph.features.scale(&scaling));
        self.fit_to_encoder(&mut graphs, tell);
        machine::release_freed_memory();
        let (name, seconds) = (name.display(), clock.elapsed().as_secs_f64());
        tell(Event::Note(&format!("read {name} in {seconds:.2} s: {}", self.sizes(&graphs))));
        graphs.iter().flat_map(|graph| &graph.notes).for_each(|note| tell(Event::Note(note)));
        let warnings = graphs.iter().flat_map(|graph| &graph.remarks.warnings);
        warnings.for_each(|warning| tell(Event::Warning(warning)));
        Ok(graphs)
    }

    /// As in `34 nodes, 156 edges, 5 features, 3 classes`.
    pub fn sizes(&self, graphs: &[Dataset]) -> String {
        let (Labels { task, classes, .. }, first) = (&graphs[0].labels, &graphs[0]);
        let sequences = first.sequences.as_ref().map_or(String::new(), |sequences| {
            let [steps, width] = sequences.shape();
            format!(", up to {steps} steps of {width} values")
        });
        let outputs = match (task, classes) {
            (_, 0) => String::new(),
            (Task::Classes, _) => format!(", {classes} classes"),
            (Task::Multilabel, _) => format!(", {classes} labels"),
            (Task::Regression, _) => format!(", {classes} targets"),
        };
        format!(
            "{} nodes, {} edges, {} features{sequences}{outputs}",
            graphs.iter().map(Dataset::nodes).sum::<usize>(),
            graphs.iter().map(Dataset::edge_count).sum::<u64>(),
            Ends::features_taken(first.features.width(), first.made_features, self.config),
        )
    }

    /// Drops sequences that no encoder reads. With an encoder, features are joined to its dense
    /// output, and none are made from the edges.
    fn fit_to_encoder(&self, graphs: &mut [Dataset], tell: &mut dyn FnMut(Event)) {
        if self.config.encoder.is_none()
            && graphs[0].sequences.is_some()
            && self.purpose == Purpose::Training
        {
            tell(Event::Warning(
                "x_seq is not used; to use it, set encoder=gru or another encoder",
            ));
        }
        for graph in graphs {
            match self.config.encoder {
                None => graph.sequences = None,
                Some(_) if graph.made_features => {
                    graph.notes.retain(|note| !note.contains(MADE_FEATURES))
                }
                Some(_) => graph.features.make_dense(),
            }
        }
    }

    /// The lines of each graph's plan.
    pub fn plan(
        &self,
        graphs: &[Dataset],
        ends: Ends,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Vec<String>> {
        let planned = self.plan_all(graphs, &self.sketch(graphs, ends)?, None, tell)?;
        Ok(planned.into_iter().flat_map(|planned| planned.lines).collect())
    }

    /// Cuts each of the `graphs`, unless its batches are `stored`, and puts it where the plan says.
    /// The labels are what is left of them, and the lines are those of the plan.
    pub fn engines(
        &self,
        graphs: Vec<Dataset>,
        ends: Ends,
        stored: Option<Vec<Batches>>,
        tell: &mut dyn FnMut(Event),
    ) -> Result<(Vec<Engine>, Vec<Labels>, Vec<String>)> {
        let sketch: &Arc<Sketch> = &self.sketch(&graphs, ends)?;
        let planned = self.plan_all(&graphs, sketch, stored, tell)?;
        let (device, cpu) = (&self.device, halograph_tensor::Device::cpu());
        let host = if device.gpu().is_some() { &cpu } else { device };
        host.limit(
            planned.iter().map(|planned| planned.plan.pool as usize).sum(),
            &self.budget.scratch,
        );

        let (lines, mut built) =
            (planned.iter().flat_map(|planned| planned.lines.clone()).collect(), Vec::new());
        for (data, planned) in graphs.into_iter().zip(planned) {
            let (clock, placement) = (Instant::now(), planned.plan.placement);
            let is_plain = device.gpu().is_none() && !placement.uses_files();
            planned.lines.iter().filter(|_| !is_plain).for_each(|line| tell(Event::Note(line)));
            let site =
                Site { device, host, room: &planned.room, placement, ranks: self.ranks.clone() };
            built.push(Engine::new(data, planned.batches, sketch, site, self.config)?);
            if !is_plain {
                tell(Event::Note(&format!("laid out in {:.2} s", clock.elapsed().as_secs_f64())));
            }
        }
        let (engines, labels) = built.into_iter().unzip();
        Ok((engines, labels, lines))
    }
}

/// What starts a line about graph `number` of so many.
fn prefix(number: usize, graphs: usize) -> String {
    if graphs > 1 { format!("{}/: ", ROLES[number]) } else { String::new() }
}
