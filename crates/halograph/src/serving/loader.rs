//! From a model and its data to a [`Served`].

use std::path::{Path, PathBuf};
use std::sync::RwLock;

use halograph_graph::{Adjacency, Body, Csr, Dataset, LiveGraph, Progress, SparseRows, Verb, Work};
use serde_json::json;

use super::answers::{Lane, Question};
use super::links::LinkModel;
use super::metadata::ModelMetadata;
use super::reply::Outcome;
use super::served::{Served, Shape, Tables};
use super::{Limits, parse};
use crate::base::{Error, Event, Result, machine};
use crate::checkpoint::{Correction, NodeKeys};
use crate::engine::{EngineSettings, Frozen};
use crate::plan::Purpose;
use crate::predict::{Output, PredictJob};
use crate::settings::Settings;
use crate::setup::{self, LoadedModel, Setup};

/// An id's digest, a scale, a bucket, and a bit in each list of stale rows.
const NODE_BYTES: usize = 24;
/// A batch's rows are in their slots, in a copy, and in the form that the model takes.
const SLOT_COPIES: usize = 4;
/// One part in so many of the budget is for the rows that one request computes, and no less than this.
const SCRATCH: (u64, u64) = (16, 2 << 20);

/// The model and the data that a server was given, and how it is to serve them.
pub(super) struct Loader {
    pub run: PathBuf,
    data: Option<PathBuf>,
    settings: Settings,
    pub limits: Limits,
}

/// What differs between a graph with histories and a database without.
struct Parts {
    graph: LiveGraph,
    frozen: Frozen,
    keys: Option<NodeKeys>,
    correction: Option<Correction>,
    links: Option<LinkModel>,
}

impl Loader {
    /// Checks the settings, and gives the model of the `run`.
    pub fn new(
        run: &Path,
        data: Option<&Path>,
        settings: &Settings,
    ) -> Result<(Self, LoadedModel)> {
        let (own, settings) = settings.split_servers()?;
        let loaded = LoadedModel::new(run, data, &settings)?;
        let limits = Limits::new(own, &loaded.config.machine)?;
        Ok((Self { run: run.into(), data: data.map(Path::to_owned), settings, limits }, loaded))
    }

    /// The model that the run has now.
    pub fn model(&self) -> Result<LoadedModel> {
        LoadedModel::new(&self.run, self.data.as_deref(), &self.settings)
    }

    /// Reads the data and fills the histories. It leaves `reserved` bytes of the budget alone, and
    /// `leaves_half` of it for the one that will take its place.
    pub fn load(
        &self,
        loaded: &LoadedModel,
        reserved: usize,
        leaves_half: bool,
        emit: &mut (dyn FnMut(Event) + Send),
    ) -> Result<Served> {
        setup::on_threads(&loaded.config.machine, || {
            let mut setup =
                Setup::new(&loaded.config, Some(&self.settings), Purpose::Serving, emit)?;
            let budget = &mut setup.budget;
            budget.reserve(reserved as u64);
            budget
                .reserve(budget.usable().saturating_sub(budget.total / 2) * u64::from(leaves_half));
            let scratch = (budget.usable() / SCRATCH.0).max(SCRATCH.1);
            budget.reserve(scratch);

            let adjacency = EngineSettings::of(&loaded.config)?.adjacency;
            let mut metadata = ModelMetadata::new(&loaded.model);
            let Parts { graph, frozen, keys, correction, links } = match loaded.model.schema.types()
            {
                Some(_) => of_database(loaded, adjacency, &mut setup, emit)?,
                None => {
                    let data = loaded.read(&mut setup, emit)?;
                    metadata.describe_inputs(&data)?;
                    let slots =
                        4 * SLOT_COPIES * self.limits.max_batch * data.input_shapes().row_width();
                    setup.budget.reserve(slots as u64);
                    of_graph(loaded, data, adjacency, &mut setup, emit)?
                }
            };
            metadata.embedding_width = frozen.embedding_width();
            let split = keys.map(|keys| loaded.split(&keys)).transpose()?.flatten();
            machine::release_unused_memory();
            Ok(Served {
                metadata,
                graph: RwLock::new(graph),
                shape: Shape::of(&frozen),
                tables: RwLock::new(Tables::new(frozen, correction)),
                split,
                known: loaded.model.known.clone(),
                links,
                limits: self.limits,
                scratch_bytes: scratch as usize,
                shown: Default::default(),
            })
        })
    }
}

fn of_graph(
    loaded: &LoadedModel,
    mut data: Dataset,
    adjacency: Adjacency,
    setup: &mut Setup,
    emit: &mut dyn FnMut(Event),
) -> Result<Parts> {
    let step = Progress::step("indexing the graph", 0);
    let budget =
        &setup.budget.share(setup.budget.usable().saturating_sub(data.resident_bytes() as u64));
    let graph =
        loaded.with_request(|request| LiveGraph::of_dataset(&data, request, adjacency, budget))?;
    drop(step);
    let nodes = data.nodes();
    setup.budget.reserve((NODE_BYTES * nodes + graph.bytes()[0]) as u64);
    let keys = NodeKeys::take(&mut data);
    let correction = loaded.correction(&data, &keys, setup)?;
    let links = loaded
        .model
        .ids
        .as_ref()
        .map(|ids| LinkModel::new(ids, &keys, nodes, loaded))
        .transpose()?;
    let frozen =
        loaded.frozen(data, links.as_ref().map_or(&[], |links| &links.places), setup, emit)?;
    Ok(Parts { graph, frozen, keys: links.is_none().then_some(keys), correction, links })
}

fn of_database(
    loaded: &LoadedModel,
    adjacency: Adjacency,
    setup: &mut Setup,
    emit: &mut dyn FnMut(Event),
) -> Result<Parts> {
    let frozen = setup.without_graph(&loaded.model, setup.budget.usable() / 4, emit)?;
    let budget = &setup.budget.share(setup.budget.usable() / 4 * 3);
    let kind = [frozen.model.relates, loaded.model.known.is_some()];
    let (graph, ids, warnings) =
        loaded.with_request(|request| LiveGraph::of_database(request, adjacency, kind, budget))?;
    warnings.iter().for_each(|warning| emit(Event::Warning(warning)));
    let keys = ids.map(NodeKeys::Ids);
    let mut correction = None;
    if let Some(keys) = keys.as_ref().filter(|_| loaded.model.known.is_some()) {
        let edges = graph.incoming(&Vec::from_iter(0..graph.count() as u32), &Work::unlimited())?;
        let edges: SparseRows = Csr { width: graph.count(), values: None, ..edges }.into();
        correction =
            loaded.spread((&edges, edges.resident_bytes() + graph.bytes()[0]), keys, setup)?;
    }
    Ok(Parts { graph, frozen, keys, correction, links: None })
}

/// What a server of the `job`'s model and data would answer to this `body`. With `only_new`, it refuses nodes that the graph has.
pub fn answer_once(
    job: &PredictJob,
    body: &[u8],
    only_new: bool,
    mut emit: impl FnMut(Event) + Send,
) -> Result<Vec<u8>> {
    let json = parse(body)?;
    let ranks = matches!(job.output, Output::Top(_) | Output::Similar(_));
    let question = if ranks { Question::Recommend } else { Question::Predict };
    let (loader, loaded) = Loader::new(&job.run, job.data.as_deref(), &job.settings)?;
    let served = loader.load(&loaded, 0, false, &mut emit)?;
    if only_new {
        let (graph, rows) = (served.graph(), json!({ "nodes": json["nodes"] }));
        let (_, effect) = graph
            .changed(&Body::new(&rows, Verb::Try, graph.layout(), &[])?, &Work::unlimited())?;
        if effect.added.len() < effect.asked.len() {
            return Err(Error::bad_input("the graph has some of these nodes"));
        }
    }
    match setup::on_threads(&loaded.config.machine, || served.answer(question, &json, Lane::Slow))?
    {
        Outcome::Done(answer) => Ok(answer),
        Outcome::TooLarge(cause) | Outcome::Unstored(cause) => Err(Error::bad_input(cause)),
        Outcome::TooMuchWork => unreachable!("the slow lane has no limit of work"),
    }
}
