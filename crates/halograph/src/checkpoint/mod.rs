//! The model file: tensors under PyG's names, with metadata that says how to use them.

mod ids;
mod inputs;
mod known;
mod network;
mod outputs;
mod paths;
mod profile;
mod split;
mod start;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use halograph_graph::{Scaling, Schema};
use serde_json::{Value, json};

pub(crate) use self::ids::LearnedIds;
pub(crate) use self::inputs::InputSignature;
pub(crate) use self::known::{Correction, KnownLabels};
pub use self::network::Network;
pub(crate) use self::paths::MovedPaths;
pub(crate) use self::profile::Profile;
pub(crate) use self::split::{FILE_NAME as SPLIT_FILE, NodeKeys, StoredSplit};
pub(crate) use self::start::Encoding;
use crate::base::{Device, Error, NamedTensor, Result, Tensor};
use crate::config::Config;
use crate::formats::{FileTensor, Migration, Part, StateDict};
use crate::layers::Layout;
use crate::models;
use crate::models::ModelShape;
use crate::models::PairShape;
use crate::objectives::Goal;
use crate::objectives::{Decoder, Metric, Scoring, Task};
use crate::settings::add_settings_of_version_2;
use crate::trees::Forest;
use halograph_graph::{GraphTypes, is_address};

/// The model file's name in a run's folder.
pub(crate) const FILE_NAME: &str = "model.safetensors";
const FORMAT: &str = "halograph";
/// Add one when an older reader would misread the file, or a setting is added. The schema has its own.
const MIGRATIONS: [Migration; 1] =
    [|metadata| metadata.get_mut("settings").into_iter().for_each(add_settings_of_version_2)];
const VERSION: usize = MIGRATIONS.len() + 1;
/// The widths of an input or output. No data is wider, and no size made from these overflows.
const WIDTHS: RangeInclusive<usize> = 1..=1 << 24;

/// The name of a numbered checkpoint, with `number` padded to at least `digits` digits.
///
/// ```
/// assert_eq!(halograph::checkpoint_name("epoch", 7, 0), "model_epoch_7");
/// assert_eq!(halograph::checkpoint_name("step", 7, 4), "model_step_0007");
/// ```
pub fn checkpoint_name(specifier: &str, number: usize, digits: u8) -> String {
    format!("model_{specifier}_{number:0digits$}", digits = digits.into())
}

/// `folder/name.extension`. A dot in `name` is kept, and one before `extension` is optional.
pub(crate) fn named(folder: &Path, name: &str, extension: Option<&str>) -> PathBuf {
    let extension = extension.unwrap_or("safetensors").trim_start_matches('.');
    folder.join(if extension.is_empty() { name.into() } else { format!("{name}.{extension}") })
}

/// A model, and all that is needed to apply it.
#[derive(Clone)]
pub(crate) struct Checkpoint {
    pub config: Config,
    /// The data that it was trained on: an absolute path, `demo`, or empty if the settings name
    /// its tables or there was none.
    pub data: PathBuf,
    pub inputs: InputSignature,
    /// The width of the output.
    pub classes: usize,
    pub goal: Goal,
    pub schema: Schema,
    /// What `normalize_features` measured in training. A new `Network` and a file of 0.1.0 have none.
    pub scaling: Option<Scaling>,
    pub mean_log_degree: f32,
    pub run: usize,
    pub epoch: usize,
    pub tensors: Vec<NamedTensor>,
    /// Of a model of links.
    pub ids: Option<LearnedIds>,
    /// What `auto` spreads over the graph, if that helps.
    pub known: Option<Arc<KnownLabels>>,
    pub profile: Profile,
    /// With `trees`. Its outputs follow the features that `inputs` counts.
    pub forest: Option<Arc<Forest>>,
}

impl Checkpoint {
    /// The model file that `run` stands for: itself, or the one in that folder.
    pub fn path(run: &Path) -> PathBuf {
        if run.is_dir() { run.join(FILE_NAME) } else { run.into() }
    }

    /// The last part of the data's path, or of its tables', without an ending.
    pub fn data_name(&self) -> &OsStr {
        let table = self.config.tables.nodes.as_ref().or(self.config.tables.edges.as_ref());
        let address = self
            .data
            .to_str()
            .filter(|_| is_address(&self.data))
            .and_then(|it| it.split('?').next());
        address
            .map_or(&*self.data, Path::new)
            .file_stem()
            .or(table.and_then(|table| table.file_stem()))
            .unwrap_or_default()
    }

    /// What a run of this `model` on its data is called.
    pub fn run_name(&self, model: &str) -> String {
        format!("{}-{model}", self.data_name().display())
    }

    pub fn shape(&self) -> ModelShape {
        let inputs = self.inputs.shapes(self.forest.as_ref().map_or(0, |forest| forest.width));
        let types = self.schema.types().cloned().unwrap_or_else(GraphTypes::plain).into();
        let pairs =
            self.goal.task().is_none().then_some(PairShape { learns_ids: self.inputs.learns_ids });
        ModelShape {
            inputs,
            outputs: self.classes,
            mean_log_degree: self.mean_log_degree,
            types,
            pairs,
        }
    }

    /// Of a model of labels.
    pub fn task(&self) -> Task {
        self.goal.task().expect("a model of links has a way of its own")
    }

    pub fn scoring(&self, metric: Metric) -> Scoring {
        let scales = self.schema.labels.as_ref().map_or(Vec::new(), |labels| labels.scales.clone());
        Scoring { task: self.task(), metric, scales, threshold: self.config.training.threshold }
    }

    pub fn decoder(&self) -> Decoder<'_> {
        Decoder {
            task: self.task(),
            width: self.classes,
            encoding: self.schema.labels.as_ref(),
            threshold: self.config.training.threshold,
        }
    }

    /// Whether `schema` gives this model's inputs, and names its outputs.
    fn suits(&self, schema: &Schema) -> bool {
        let labels = schema.labels.as_ref();
        (schema.width() == 0 || schema.width() == self.inputs.own_features())
            && labels.is_none_or(|labels| {
                self.goal.task().is_some_and(|task| task.label_kind() == labels.task)
                    && labels.names.len() >= self.classes
            })
    }

    fn layout(&self) -> Result<Layout> {
        Ok(models::build(&self.config.architecture, &self.shape())?.1)
    }

    /// The number of values that training changes.
    pub fn parameters(&self) -> usize {
        let rows = self.rows().map(|rows| (ids::ROWS, &rows.shape[..]));
        parameters(
            self.tensors.iter().map(|tensor| (&tensor.name[..], &tensor.shape[..])).chain(rows),
        )
    }

    fn rows(&self) -> Option<&FileTensor> {
        self.ids.as_ref()?.rows.as_ref()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut state = StateDict::default();
        self.describe(&mut state, "")?;
        MovedPaths::store(self, path, &mut state);
        state.save_with(path, self.rows().map(|rows| (ids::ROWS, rows)))
    }

    pub fn load(path: &Path) -> Result<Checkpoint> {
        let (state, rows) = open(path)?;
        let model = Checkpoint::load_from(&state, "", rows).map_err(|error| error.in_file(path))?;
        let moves = MovedPaths::of(&state, path).unwrap_or_default();
        let config = model.config.with_absolute_files(|file| moves.find(file));
        Ok(Checkpoint { data: moves.find(&model.data), config, ..model })
    }

    fn save_into(&self, state: &mut StateDict, prefix: &str) -> Result<()> {
        if let Some(rows) = self.rows() {
            let values = rows.rows(&Vec::from_iter(0..rows.shape[0] as u32))?;
            state.tensors.insert(
                format!("{prefix}{}", ids::ROWS),
                Tensor::new(&Device::cpu(), &rows.shape, &values)?,
            );
        }
        self.describe(state, prefix)
    }

    /// Adds all but any learned rows to `state`.
    fn describe(&self, state: &mut StateDict, prefix: &str) -> Result<()> {
        let metadata = [
            ("format", FORMAT.into()),
            ("format_version", VERSION.to_string()),
            ("model", self.config.architecture.model.clone()),
            ("settings", Value::from(self.config.stored()).to_string()),
            ("data", self.data.to_string_lossy().into()),
            ("classes", self.classes.to_string()),
            ("task", self.goal.to_string()),
            ("mean_log_degree", self.mean_log_degree.to_string()),
            ("run", self.run.to_string()),
            ("epoch", self.epoch.to_string()),
        ];
        let encoding =
            (self.schema != Schema::default()).then(|| ("encoding", self.schema.to_json()));
        let scaling = self.scaling.as_ref().filter(|scaling| !matches!(scaling, Scaling::None));
        let scaling = scaling.map(|scaling| ("scaling", json!(scaling).to_string()));
        let metadata = metadata
            .into_iter()
            .chain(self.inputs.entries())
            .chain(encoding)
            .chain(scaling)
            .chain(self.profile.entry())
            .chain(self.known.as_ref().map(|known| known.entry()));
        state.metadata.extend(metadata.map(|(key, text)| (format!("{prefix}{key}"), text)));
        let cpu = Device::cpu();
        let known = Vec::from_iter(self.known.iter().flat_map(|known| known.tensors()));
        let trees = self.forest.as_ref().map_or(Vec::new(), |forest| forest.tensors());
        let keys = self.ids.as_ref().map(LearnedIds::keys_tensor);
        for NamedTensor { name, shape, values } in
            self.tensors.iter().chain(&known).chain(&trees).chain(&keys)
        {
            state.tensors.insert(format!("{prefix}{name}"), Tensor::new(&cpu, shape, values)?);
        }
        Ok(())
    }

    /// The tensors of the result fit its settings, so a damaged width cannot ask for more memory
    /// than the file has.
    fn load_from(state: &StateDict, prefix: &str, rows: Option<FileTensor>) -> Result<Checkpoint> {
        let part = Part { state, prefix };
        if !part.is_of(FORMAT) {
            let place = if prefix.is_empty() { "".into() } else { format!(" under `{prefix}`") };
            return Err(Error::bad_input(format!(
                "is not a model that `halograph train` wrote{place}; to make one from a PyTorch \
                 state dict, train with weights=FILE epochs=0"
            )));
        }
        let metadata = part.metadata(&MIGRATIONS)?;
        models::kind(&metadata.field::<String>("model")?)?;
        let config = Config::from_file(&metadata.field("settings")?)?;
        let inputs = InputSignature::read(&metadata, config.architecture.encoder.is_some())?;
        let mut checkpoint = Checkpoint {
            config,
            schema: Schema::default(),
            scaling: None,
            inputs,
            data: metadata.field("data")?,
            classes: metadata.field_if("classes", |width| WIDTHS.contains(width))?,
            goal: metadata.field("task")?,
            mean_log_degree: metadata.field_if("mean_log_degree", |mean: &f32| mean.is_finite())?,
            run: metadata.field("run")?,
            epoch: metadata.field("epoch")?,
            tensors: part.tensors()?,
            ids: None,
            known: None,
            forest: None,
            profile: Profile::read(&metadata)?,
        };
        checkpoint.known =
            KnownLabels::take(&metadata, &mut checkpoint.tensors, checkpoint.classes)?
                .map(Arc::new);
        if checkpoint.goal.task().is_none() {
            let width = checkpoint.inputs.learns_ids.then_some(checkpoint.classes);
            checkpoint.ids = Some(LearnedIds::take(&mut checkpoint.tensors, rows, width)?);
        }
        if checkpoint.config.data.trees {
            checkpoint.forest = Some(Forest::take(&mut checkpoint.tensors)?.into());
        }
        if metadata.has("encoding") {
            checkpoint.schema = metadata.parsed("encoding", |json| {
                Schema::from_json(json).filter(|it| checkpoint.suits(it))
            })?;
        }
        if metadata.has("scaling") {
            let features = checkpoint.inputs.features;
            let fits =
                |it: &Scaling| !matches!(it, Scaling::Standard(all) if all.len() != features);
            let parse = |json: &str| serde_json::from_str(json).ok().filter(fits);
            checkpoint.scaling = Some(metadata.parsed("scaling", parse)?);
        }
        checkpoint.layout()?.check_values(&checkpoint.tensors)?;
        Ok(checkpoint)
    }
}

/// The file of a model, with any learned rows left in it.
fn open(path: &Path) -> Result<(StateDict, Option<FileTensor>)> {
    StateDict::load_but(path, Some(ids::ROWS))
}

/// Whether a tensor is one of batch norm's running moments, which have no gradient.
fn is_statistic(name: &str) -> bool {
    name.ends_with("running_mean") || name.ends_with("running_var")
}

fn parameters<'a>(shapes: impl Iterator<Item = (&'a str, &'a [usize])>) -> usize {
    let learned = shapes.filter(|(name, _)| !is_statistic(name));
    learned.map(|(_, shape)| shape.iter().product::<usize>()).sum()
}
