//! From a trained model and a data set to a file with a row for each node.

mod computed;
mod explain;
mod npy;
mod output;
mod table;

use std::path::PathBuf;

use self::computed::Computed;
use self::output::Format;
use crate::base::{Error, Event, Result};
use crate::objectives::Cells;
use crate::settings::Settings;
use crate::setup::LoadedModel;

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
        let run = run.into();
        let out = out.into();
        let settings = Settings::default();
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
    /// The predictions, with the columns and the neighbours that tell most for each. Only as a table.
    Explanations,
}

/// Applies a model to every node, and writes the rows in the order of the data's nodes.
///
/// ```
/// # use halograph::{Device, Network, Settings};
/// use halograph::{Output, PredictJob};
///
/// # let folder = tempfile::tempdir()?;
/// # let [model, out] = ["model.safetensors", "rows.npy"].map(|name| folder.path().join(name));
/// # Network::new(&Settings::default(), 32, 6, &Device::cpu())?.save(&model)?;
/// let mut job = PredictJob::new(model, &out);
/// (job.data, job.output) = (Some("demo".into()), Output::Embeddings);
/// # job.settings.set("device", "cpu")?.set("num_parts", "1")?;
/// halograph::predict(&job, |_| {})?;
/// assert!(std::fs::read(out)?.starts_with(b"\x93NUMPY"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn predict(job: &PredictJob, mut on_event: impl FnMut(Event) + Send) -> Result<()> {
    let format = Format::choose(&job.out, job.output)?;
    let loaded = &LoadedModel::new(&job.run, job.data.as_deref(), &job.settings)?;
    loaded.check_is_no_input(&job.out)?;
    let nodes = Computed::with(loaded, job, &mut on_event, |computed| {
        format.write(&job.out, computed).map(|()| computed.shape().0)
    })?;
    on_event(Event::Note(&format!("wrote {nodes} rows to {}", job.out.display())));
    Ok(())
}

/// The logits or embeddings that [`predict`] would write, and their width.
pub fn rows(job: &PredictJob, mut on_event: impl FnMut(Event) + Send) -> Result<(Vec<f32>, usize)> {
    let loaded = &LoadedModel::new(&job.run, job.data.as_deref(), &job.settings)?;
    Computed::with(loaded, job, &mut on_event, |computed| {
        let (nodes, width) = computed.shape();
        let mut all = Vec::new();
        let too_many = |_| Error::failure("the result does not fit in memory; write it to a file");
        all.try_reserve_exact(nodes * width).map_err(too_many)?;
        computed.bands().try_for_each(|band| band.map(|band| all.extend(band.rows)))?;
        Ok((all, width))
    })
}

/// The columns of the table that [`predict`] would write.
pub fn columns(
    job: &PredictJob,
    mut on_event: impl FnMut(Event) + Send,
) -> Result<Vec<(String, Cells)>> {
    let loaded = &LoadedModel::new(&job.run, job.data.as_deref(), &job.settings)?;
    Computed::with(loaded, job, &mut on_event, |computed| {
        let mut all = Vec::<(String, Cells)>::new();
        for sheet in computed.sheets() {
            let sheet = sheet?;
            if all.is_empty() {
                all = sheet;
            } else {
                all.iter_mut().zip(sheet).for_each(|(column, more)| column.1.append(more.1));
            }
        }
        Ok(all)
    })
}
