//! From a trained model and a data set to a file with a row for each node.

mod npy;
mod output;
mod sheet;
mod table;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use halograph_graph::{Dataset, Normalization, ROLES, is_inductive};

use self::output::Format;
pub(crate) use self::sheet::argmax;
use crate::checkpoint::Checkpoint;
use crate::plan::Purpose;
use crate::settings::Config;
use crate::setup::{self, Setup};
use crate::{Error, Event, Result, Settings};

/// What [`predict`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PredictJob {
    /// A run's folder, or a model file.
    pub run: PathBuf,
    /// A data set's folder or file. Without it, the data that the model was trained on.
    /// Of inductive data, the graph in `test/` is meant.
    pub data: Option<PathBuf>,
    /// The file to write: `.csv`, `.parquet` or `.npy`.
    pub out: PathBuf,
    /// What the file is to hold.
    pub output: Output,
    /// Settings of the batches, the tables and the machine. All others come from the model file.
    pub settings: Settings,
}

impl PredictJob {
    /// A job that writes the predictions for the run's own data.
    pub fn new(run: impl Into<PathBuf>, out: impl Into<PathBuf>) -> PredictJob {
        let (run, out, settings) = (run.into(), out.into(), Settings::default());
        PredictJob { run, data: None, out, output: Output::Predictions, settings }
    }
}

/// What [`predict`] writes for each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// The most likely class, the likely labels, or the values of a regression. A table also has
    /// the node's id, and any probabilities.
    Predictions,
    /// A logit for each class or label, or the values of a regression. Only as `.npy`.
    Logits,
    /// The last hidden embedding. Only as `.npy`.
    Embeddings,
}

/// Applies a model to every node, and writes the rows in the order of the data's nodes.
///
/// ```no_run
/// use halograph::{Output, PredictJob};
///
/// let mut job = PredictJob::new("runs/cora-gcn-1", "embeddings.npy");
/// job.output = Output::Embeddings;
/// halograph::predict(&job, |event| eprintln!("{event:?}"))?;
/// # Ok::<(), halograph::Error>(())
/// ```
pub fn predict(job: &PredictJob, mut on_event: impl FnMut(Event) + Send) -> Result<()> {
    let format = Format::choose(&job.out, job.output)?;
    let model_file = Checkpoint::path(&job.run);
    let model = Checkpoint::load(&model_file)?;
    let trained = job
        .data
        .as_ref()
        .map_or(model.config.clone(), |other| model.config.moved(&model.data, other));
    let config = &Config { task: Some(model.task), ..job.settings.resolve_over(&trained)? };
    let path = job.data.as_ref().unwrap_or(&model.data);
    if path.as_os_str().is_empty() && config.edges.is_none() {
        return Err(Error::bad_input("names no data; give DATA after it").in_file(&model_file));
    }
    if halograph_graph::is_array_of(path, &job.out) {
        let cause = "is one of the data's own arrays; give --out another file";
        return Err(Error::bad_input(cause).in_file(&job.out));
    } else if config.with_request(path, Some(&model.encoding), |request| {
        halograph_graph::reads(request, &job.out)
    }) {
        return Err(Error::bad_input("is one of the data's own files; give --out another")
            .in_file(&job.out));
    }
    setup::on_threads(config, || {
        let embeddings = job.output == Output::Embeddings;
        let purpose = if embeddings { Purpose::Embeddings } else { Purpose::Logits };
        let setup = Setup::new(config, Some(&job.settings), purpose, &mut on_event)?;
        let mut data =
            read(path, &model, config, &setup, &mut on_event).map_err(|error| match job.data {
                None if !path.exists() && !path.as_os_str().is_empty() => {
                    Error::bad_input("the run's data is no longer there; give DATA after RUN")
                        .in_file(path)
                }
                _ => error,
            })?;
        check_fit(&model, &data, path)?;
        let (nodes, ids) = (data.nodes(), data.ids.take());
        let mut engine = setup.engines(vec![data], model.ends(), None, &mut on_event)?.0.remove(0);
        engine.set_weights(&model.tensors).map_err(|error| error.in_file(&model_file))?;
        format.write(&job.out, &model, ids.as_ref(), &engine.output(embeddings)?)?;
        on_event(Event::Note(&format!("wrote {nodes} rows to {}", job.out.display())));
        Ok(())
    })
}

/// The graph to predict on, with its features scaled as in training.
fn read(
    path: &Path,
    model: &Checkpoint,
    config: &Config,
    setup: &Setup,
    tell: &mut dyn FnMut(Event),
) -> Result<Dataset> {
    let clock = Instant::now();
    let (mut data, mut graph) = (setup::prepare(path, config, Some(&model.encoding))?, 0);
    if is_inductive(&data.path) {
        tell(Event::Note("predicting on the graph in test/"));
        data.path.push("test");
    }
    // A graph of inductive data needs the statistics of `train/`, unless it trained by itself.
    let is_alone = model.config.normalize_features == Normalization::None
        || fs::canonicalize(&data.path).is_ok_and(|path| path == model.data);
    if !is_alone
        && data.path.parent().is_some_and(is_inductive)
        && let Some(role) = ROLES.iter().position(|role| data.path.ends_with(role))
    {
        data.path.pop();
        graph = role;
    }
    Ok(setup.read(data, clock, tell)?.swap_remove(graph))
}

/// Checks that `data` has the kind of features that `model` was trained on.
fn check_fit(model: &Checkpoint, data: &Dataset, path: &Path) -> Result<()> {
    if !data.encoding.has_features_of(&model.encoding) {
        let cause = match (data.encoding.is_of_tables(), model.encoding.is_of_tables()) {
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
    let step_features = data.sequences.as_ref().map_or(0, |sequences| sequences.width);
    let found = (data.made_features, data.features.width(), step_features);
    let needed = (model.made_features, model.features, model.step_features);
    if found == needed {
        return Ok(());
    }
    let [found, needed] = [found, needed].map(|(made, width, step_features)| {
        let features = if made { "no features".into() } else { format!("{width} features") };
        match step_features {
            0 => features,
            _ => format!("{features}, and {step_features} values in a step of x_seq"),
        }
    });
    let cause = format!("has {found}, but the model was trained on data with {needed}");
    Err(Error::bad_input(format!("{cause}; give such data, or train on this")).in_file(path))
}
