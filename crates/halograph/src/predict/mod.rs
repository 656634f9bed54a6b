//! From a trained model and a data set to a file with a row for each node.

mod format;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use halograph_graph::{Dataset, Normalization, ROLES, is_inductive};

use self::format::Format;
use crate::checkpoint::Checkpoint;
use crate::file::write_atomically;
use crate::plan::Purpose;
use crate::settings::Config;
use crate::setup::{self, Setup};
use crate::task::Task;
use crate::{Error, Event, Result, Settings, engine};

/// What [`predict`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PredictJob {
    /// A run's folder, or a model file.
    pub run: PathBuf,
    /// A data set's folder or file. Without it, the data that the model was trained on.
    /// Of inductive data, the graph in `test/` is meant.
    pub data: Option<PathBuf>,
    /// The file to write: `.csv` or `.npy`.
    pub out: PathBuf,
    /// What the file is to hold.
    pub output: Output,
    /// Settings of the batches and the machine. All others come from the model file.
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
    /// The most likely class, the likely labels, or the values of a regression. A `.csv` also has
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
    let config = &Config { task: Some(model.task), ..job.settings.resolve_over(&model.config)? };
    let path = job.data.as_ref().unwrap_or(&model.data);
    if job.data.is_none() && path.as_os_str().is_empty() {
        return Err(Error::bad_input("names no data; give DATA after it").in_file(&model_file));
    }
    if halograph_graph::is_array_of(path, &job.out) {
        let cause = "is one of the data's own arrays; give --out another file";
        return Err(Error::bad_input(cause).in_file(&job.out));
    }
    setup::on_threads(config, || {
        let embeddings = job.output == Output::Embeddings;
        let purpose = if embeddings { Purpose::Embeddings } else { Purpose::Logits };
        let setup = Setup::new(config, Some(&job.settings), purpose, &mut on_event)?;
        let data = read(path, &model, &setup, &mut on_event).map_err(|error| match job.data {
            None if !path.exists() => {
                Error::bad_input("the run's data is no longer there; give DATA after RUN")
                    .in_file(path)
            }
            _ => error,
        })?;
        check_fit(&model, &data, path)?;
        let nodes = data.nodes();
        let mut engine = setup.engines(vec![data], model.ends(), None, &mut on_event)?.0.remove(0);
        engine.set_weights(&model.tensors).map_err(|error| error.in_file(&model_file))?;
        write(&job.out, format, model.task, &engine.output(embeddings)?)?;
        on_event(Event::Note(&format!("wrote {nodes} rows to {}", job.out.display())));
        Ok(())
    })
}

fn write(path: &Path, format: Format, task: Task, output: &engine::Output) -> Result<()> {
    let ((nodes, width), mut failure) = (output.shape(), Ok(()));
    let written = write_atomically(path, |file| {
        format.write_header(file, task, nodes, width)?;
        let mut first = 0;
        for rows in output.bands() {
            let rows = rows.and_then(|rows| finite(rows, first, width));
            let rows = rows.map_err(|error| failure = Err(error)).map_err(|()| ErrorKind::Other)?;
            format.write_rows(file, task, first, &rows, width)?;
            first += rows.len() / width;
        }
        Ok(())
    });
    failure.and(written)
}

fn finite(rows: Vec<f32>, first: usize, width: usize) -> Result<Vec<f32>> {
    let Some(at) = rows.iter().position(|value| !value.is_finite()) else { return Ok(rows) };
    Err(Error::failure(format!(
        "the model's output for node {} is NaN or infinite; check that the features have the scale \
         of those it was trained on",
        first + at / width
    )))
}

/// The graph to predict on, with its features scaled as in training.
fn read(
    path: &Path,
    model: &Checkpoint,
    setup: &Setup,
    tell: &mut dyn FnMut(Event),
) -> Result<Dataset> {
    if is_inductive(path) {
        tell(Event::Note("predicting on the graph in test/"));
        return read(&path.join("test"), model, setup, tell);
    }
    // A graph of inductive data needs the statistics of `train/`, unless it trained by itself.
    let is_alone = model.config.normalize_features == Normalization::None
        || fs::canonicalize(path).is_ok_and(|path| path == model.data);
    let folder = path.parent().filter(|folder| !is_alone && is_inductive(folder));
    let (path, graph) =
        folder.zip(ROLES.iter().position(|role| path.ends_with(role))).unwrap_or((path, 0));
    Ok(setup.read(path, tell)?.swap_remove(graph))
}

/// Checks that `data` has the kind of features that `model` was trained on.
fn check_fit(model: &Checkpoint, data: &Dataset, path: &Path) -> Result<()> {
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
