//! From a trained model and a data set to a file with a row for each node.

mod format;

use std::path::{Path, PathBuf};

use halograph_graph::Dataset;

use self::format::Format;
use crate::checkpoint::Checkpoint;
use crate::file::write_atomically;
use crate::{Error, Event, Result, Settings, setup};

/// What [`predict`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PredictJob {
    /// A run's folder, or a model file.
    pub run: PathBuf,
    /// A data set's folder or file. Without it, the data that the model was trained on.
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
    /// The most likely class; in `.csv`, with the node's id and the class's probability.
    Predictions,
    /// A logit for each class. Only as `.npy`.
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
    let config = &job.settings.resolve_over(&model.config)?;
    let path = job.data.as_ref().unwrap_or(&model.data);
    if job.data.is_none() && path.as_os_str().is_empty() {
        return Err(Error::bad_input("names no data; give DATA after it").in_file(&model_file));
    }
    setup::on_threads(config, || {
        let data = setup::read(path, config, &mut on_event).map_err(|error| match job.data {
            None if !path.exists() => {
                Error::bad_input("the run's data is no longer there; give DATA after RUN")
                    .in_file(path)
            }
            _ => error,
        })?;
        check_fit(&model, &data, path)?;
        let nodes = data.nodes();
        let (mut engine, _) = setup::engine(data, model.ends(), config, &mut on_event)?;
        engine.set_weights(&model.tensors).map_err(|error| error.in_file(&model_file))?;
        let (rows, width) = match job.output {
            Output::Predictions | Output::Logits => (engine.logits()?, model.classes),
            Output::Embeddings => engine.embeddings()?,
        };
        if let Some(at) = rows.iter().position(|value| !value.is_finite()) {
            return Err(Error::failure(format!(
                "the model's output for node {} is NaN or infinite; check that the features have \
                 the scale of those it was trained on",
                at / width
            )));
        }
        write_atomically(&job.out, |file| format.write(file, &rows, width))?;
        on_event(Event::Note(&format!("wrote {nodes} rows to {}", job.out.display())));
        Ok(())
    })
}

/// Checks that `data` has the kind of features that `model` was trained on.
fn check_fit(model: &Checkpoint, data: &Dataset, path: &Path) -> Result<()> {
    let (found, needed) =
        ((data.made_features, data.features.width()), (model.made_features, model.features));
    if found == needed {
        return Ok(());
    }
    let [found, needed] = [found, needed].map(|features| match features {
        (true, _) => "no features".into(),
        (false, width) => format!("{width} features"),
    });
    let cause = format!("has {found}, but the model was trained on data with {needed}");
    Err(Error::bad_input(format!("{cause}; give such data, or train on this")).in_file(path))
}
