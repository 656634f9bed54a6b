//! A trained model and the data that it is applied to. Predicting and serving share this.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use halograph_graph::{
    Dataset, FeatureRows, InputKind, Normalization, ROLES, Request, SparseRows, is_address,
    is_array_of, is_inductive, is_live, is_table_file, reads, without_password,
};

use crate::base::file::folder_of;
use crate::base::{Error, Event, Result};
use crate::checkpoint::{Checkpoint, Correction, InputSignature, NodeKeys, StoredSplit};
use crate::config::Config;
use crate::engine::{Engine, Frozen};
use crate::settings::{Reading, Settings};
use crate::setup;
use crate::setup::Setup;

/// A run's folder may hold its data under this name. The two then move together.
pub const OWN_DATA: &str = "data.own";

/// The settings under Tables that shape only a schema, the labels or the split.
const FOR_TRAINING: [&str; 15] = [
    "schema",
    "kinds",
    "ignore",
    "label",
    "unlabelled",
    "split_column",
    "train_ids",
    "val_ids",
    "test_ids",
    "ask",
    "for",
    "within",
    "keys",
    "references",
    "times",
];

/// Where the data of the run in `folder` is now, which was at `stored`.
pub(crate) fn own_data(folder: &Path, stored: &Path) -> PathBuf {
    let inside = folder.join(OWN_DATA);
    if stored.ends_with(OWN_DATA) && inside.is_dir() { inside } else { stored.into() }
}

/// The same for a file, which may be one of that data.
pub(crate) fn own_file(folder: &Path, stored: &Path) -> PathBuf {
    let inside = stored.parent().zip(stored.file_name());
    inside.map_or(stored.into(), |(parent, name)| own_data(folder, parent).join(name))
}

#[derive(Clone)]
pub(crate) struct LoadedModel {
    pub model: Checkpoint,
    pub model_file: PathBuf,
    pub config: Config,
    pub data: PathBuf,
    /// Whether that is the data which the model was trained on.
    is_own: bool,
    has_other_tables: bool,
    /// Whether the settings bring questions or a time.
    asks_anew: bool,
    /// A warning for each setting that has no effect.
    idle: Vec<String>,
}

impl LoadedModel {
    /// Reads the model of a `run`, but no data yet.
    pub fn new(run: &Path, data: Option<&Path>, settings: &Settings) -> Result<Self> {
        let data = data.map(without_password);
        let data = data.as_deref();
        let model_file = Checkpoint::path(run);
        let mut model = Checkpoint::load(&model_file)?;
        let mut own = own_data(folder_of(&model_file), &model.data);
        if is_live(&own) && settings.gives("edges") {
            // Newer files take the place of all its tables.
            own = PathBuf::new();
        }
        let trained =
            model.config.with_absolute_files(|file| own_file(folder_of(&model_file), file));
        let trained = data.map_or(trained.clone(), |other| trained.moved(&own, other));
        let mut config = settings.resolve_over(&trained)?;
        config.data.task = Some(model.goal);
        config.links.learn_ids = Some(model.inputs.learns_ids);
        model.goal.task().map_or(Ok(()), |task| {
            task.accept_threshold(config.training.threshold, model.classes)
        })?;
        model.config.training.threshold = config.training.threshold;
        let config = if data.is_none() { config.here(settings) } else { config };

        let is_own = data.is_none();
        let data = data.map_or(own, Path::to_owned);
        if data.as_os_str().is_empty() && config.tables.edges.is_none() {
            return Err(Error::bad_input("names no data; give DATA after it").in_file(&model_file));
        }
        let asking = ["questions", "at"].into_iter().find(|it| settings.gives(it));
        if let Some(name) = asking.filter(|_| model.schema.entity().is_none()) {
            return Err(Error::bad_input(format!(
                "{name} is for a model that was trained with questions= or ask="
            )));
        }
        check_new_files(&model, &config, settings, &data, is_own)?;
        let idle = settings.idle(&FOR_TRAINING, "the model's schema says how tables are read");
        let has_other_tables = ["nodes", "edges"].iter().any(|name| settings.gives(name))
            || model.schema.entity().is_some() && config.tables.questions.is_none();
        Ok(Self {
            model,
            model_file,
            config,
            data,
            is_own,
            has_other_tables,
            asks_anew: asking.is_some(),
            idle,
        })
    }

    /// The same model, for a `snapshot` of a live graph that was made of its data.
    pub fn on_snapshot(&self, snapshot: &Path) -> Self {
        Self { data: snapshot.into(), is_own: false, ..self.clone() }
    }

    /// Calls `read` with the request for its data.
    pub fn with_request<T>(&self, read: impl FnOnce(&Request) -> T) -> T {
        self.config.with_request(&self.data, Reading::Prediction(&self.model.schema), read)
    }

    /// Which of the nodes trained, validated and tested the model, if this is its run's own data.
    pub fn split(&self, keys: &NodeKeys) -> Result<Option<StoredSplit>> {
        let is_own = self.is_own
            || self.data == self.model.data
            || fs::canonicalize(&self.data).is_ok_and(|path| path == self.model.data);
        if !is_own || self.has_other_tables {
            return Ok(None);
        }
        Ok(StoredSplit::load(&self.model_file, self.model.run)?.filter(|split| split.suits(keys)))
    }

    /// Refuses to write to a file of this data, or of the data that the model was trained on.
    pub fn check_is_no_input(&self, out: &Path) -> Result<()> {
        let is_out = |file: &PathBuf| {
            file.canonicalize().is_ok_and(|file| out.canonicalize().is_ok_and(|out| out == file))
        };
        let own = own_data(folder_of(&self.model_file), &self.model.data);
        for (config, path) in [(&self.config, &self.data), (&self.model.config, &own)] {
            let reading = Reading::Prediction(&self.model.schema);
            let cause = if is_array_of(path, out) {
                "is one of the data's own arrays; give --out another file"
            } else if config.with_request(path, reading, |request| reads(request, out))
                || [&config.tables.pairs, &config.tables.sources].into_iter().flatten().any(is_out)
            {
                "is one of the data's own files; give --out another"
            } else {
                continue;
            };
            return Err(Error::bad_input(cause).in_file(out));
        }
        Ok(())
    }

    /// The graph, with its features scaled as in training.
    pub fn read(&self, setup: &mut Setup, emit: &mut dyn FnMut(Event)) -> Result<Dataset> {
        let path = &self.data;
        self.idle.iter().for_each(|warning| emit(Event::Warning(warning)));
        let is_gone = || {
            self.is_own
                && !path.exists()
                && !is_address(path)
                && !is_table_file(path)
                && !path.as_os_str().is_empty()
        };
        let gone = "the run's data is no longer there; give DATA after RUN";
        let data = self.read_unchecked(setup, emit).map_err(|error| {
            if is_gone() { Error::bad_input(gone).in_file(path) } else { error }
        })?;
        check_fit(&self.model, &data, path)?;
        self.model.profile.drift(&data)?.iter().for_each(|warning| emit(Event::Warning(warning)));
        Ok(data)
    }

    /// What the model's known labels add to each node's outputs. Its memory is kept out of the plan.
    pub fn correction(
        &self,
        data: &Dataset,
        keys: &NodeKeys,
        setup: &mut Setup,
    ) -> Result<Option<Correction>> {
        self.spread((&data.edges, data.resident_bytes()), keys, setup)
    }

    /// The same along some `edges`, while so many bytes are `held`.
    pub fn spread(
        &self,
        (edges, held): (&SparseRows, usize),
        keys: &NodeKeys,
        setup: &mut Setup,
    ) -> Result<Option<Correction>> {
        let Some(known) = &self.model.known else { return Ok(None) };
        let bytes = known.bytes(edges.rows());
        setup.budget.at_least("spreading the known labels", bytes + held as u64)?;
        setup.budget.reserve(bytes / 2);
        known.spread(edges, keys)
    }

    /// An engine on `data` with the model's weights.
    pub fn engine(
        &self,
        data: Dataset,
        setup: &Setup,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Engine> {
        self.placed(setup.with_trees(vec![data], &self.model)?, setup, emit)
    }

    /// The same, once its histories are final. A model of links has each node's place among its ids.
    pub fn frozen(
        &self,
        data: Dataset,
        places: &[u32],
        setup: &mut Setup,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Frozen> {
        let graphs = setup.with_trees(vec![data], &self.model)?;
        let sparse_input =
            graphs[0].input_shapes().get(InputKind::Sparse).map(|_| graphs[0].features.clone());
        setup.budget.reserve(sparse_input.as_ref().map_or(0, FeatureRows::resident_bytes) as u64);
        let mut engine = self.placed(graphs, setup, emit)?;
        self.model.ids.iter().try_for_each(|ids| ids.fill(&mut engine, places))?;
        Frozen::new(engine, sparse_input)
    }

    fn placed(
        &self,
        graphs: Vec<Dataset>,
        setup: &Setup,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Engine> {
        let mut engine = setup.engines(graphs, self.model.shape(), Vec::new(), emit)?.0.remove(0);
        engine.set_weights(&self.model.tensors).map_err(|error| error.in_file(&self.model_file))?;
        Ok(engine)
    }

    fn read_unchecked(&self, setup: &mut Setup, emit: &mut dyn FnMut(Event)) -> Result<Dataset> {
        let Self { model, config, data: path, .. } = self;
        let clock = Instant::now();
        let mut data = setup::prepare(path, config, Reading::Prediction(&model.schema), None)?;
        if model.schema.entity().is_some() && data.path == *path {
            let cause = "is imported, and so has only the questions that it was imported with; for others, give the database itself as DATA";
            match self.asks_anew {
                true => return Err(Error::bad_input(cause).in_file(path)),
                false => emit(Event::Warning(&format!("{}: {cause}", path.display()))),
            }
        }
        let mut graph = 0;
        if is_inductive(&data.path) {
            emit(Event::Note("predicting on the graph in test/"));
            data.path.push("test");
        }
        // A model without statistics needs those of `train/`, unless this graph trained by itself.
        let is_alone = model.scaling.is_some()
            || model.config.data.normalize_features == Normalization::None
            || fs::canonicalize(&data.path).is_ok_and(|path| path == model.data);
        if !is_alone
            && data.path.parent().is_some_and(is_inductive)
            && let Some(role) = ROLES.iter().position(|role| data.path.ends_with(role))
        {
            data.path.pop();
            graph = role;
        }
        Ok(setup.read(data, model.scaling.as_ref(), clock, emit)?.swap_remove(graph))
    }
}

/// Refuses a file in `settings` that would not be read, or would be joined with the wrong rows.
fn check_new_files(
    model: &Checkpoint,
    config: &Config,
    settings: &Settings,
    data: &Path,
    is_own: bool,
) -> Result<()> {
    let Some(given) = ["nodes", "features"].into_iter().find(|name| settings.gives(name)) else {
        return Ok(());
    };
    let reading = Reading::Prediction(&model.schema);
    if data.exists() && !config.with_request(data, reading, |request| request.is_of_tables())? {
        let cause = format!("has no table of edges that {given}= could go with; give edges= too");
        return Err(Error::bad_input(cause).in_file(data));
    }
    let bound = model.schema.bound_to_rows().into_iter().find(|name| !settings.gives(name));
    bound.filter(|_| is_own && given == "nodes").map_or(Ok(()), |name| {
        Err(Error::bad_input(format!(
            "the run's {name} go by the order of the rows of its own nodes; give {name}= too, which \
             may be the same file if these rows are in that order"
        )))
    })
}

/// Checks that `data` has the kind of features that `model` was trained on.
fn check_fit(model: &Checkpoint, data: &Dataset, path: &Path) -> Result<()> {
    let summarises_alike =
        !model.config.data.edge_features || data.schema.has_edge_columns_of(&model.schema);
    if !data.schema.has_features_of(&model.schema) || !summarises_alike {
        let cause = match (data.schema.is_of_tables(), model.schema.is_of_tables()) {
            (true, true) => {
                "was imported with another encoding of its columns than the model has; give its tables"
            }
            (_, true) => {
                "has no tables, and the model was trained on tables; give such data, or train on this"
            }
            _ => {
                "was imported from tables, but the model was trained on arrays; give such data, or train on this"
            }
        };
        return Err(Error::bad_input(cause).in_file(path));
    }
    let found = InputSignature::of(data);
    let needed = model.inputs;
    if found == needed {
        return Ok(());
    }
    let cause = format!("has {found}, but the model was trained on data with {needed}");
    Err(Error::bad_input(format!("{cause}; give such data, or train on this")).in_file(path))
}
