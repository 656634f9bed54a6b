//! From a trained model and a data set to a file with a row for each node.

mod computed;
mod explain;
mod links;
mod npy;
mod output;
mod table;

use std::path::PathBuf;

use self::computed::Computed;
use self::links::{Query, with_answers};
use self::output::Format;
use crate::base::{Error, Event, Result};
use crate::objectives::{Cells, Sheet};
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
    /// the node's id, and any probabilities. Of a model of links: the scores of any `pairs`, or else the
    /// best `cutoff` targets, or for `task=embed` the embeddings.
    Predictions,
    /// A logit for each class or label, or the values of a regression. Only as `.npy`.
    Logits,
    /// The last hidden embedding, as `.npy`. Of a model of links it is the output, and may be a table.
    Embeddings,
    /// The predictions, with the columns and the neighbours that tell most for each. Only as a table.
    Explanations,
    /// Of a model of links: so many best targets for each source, without those that it has. Only as a table.
    Top(usize),
    /// Of a model of links: so many nodes of its type that are most like each. Only as a table.
    Similar(usize),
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
    Format::check(&job.out, job.output)?;
    output::check_place(&job.out)?;
    let loaded = &LoadedModel::new(&job.run, job.data.as_deref(), &job.settings)?;
    let query = Query::of(loaded, job.output)?;
    let format = Format::choose(&job.out, job.output, query)?;
    loaded.check_is_no_input(&job.out)?;
    let rows = match (query, format) {
        (None, _) => {
            Computed::with(loaded, job, &mut on_event, |computed| format.write(&job.out, computed))?
        }
        (Some(query), Format::Npy(_)) => {
            let ids = &job.out.with_extension("ids.csv");
            loaded.check_is_no_input(ids)?;
            let rows = with_answers(loaded, job, query, &mut on_event, |answers| {
                output::write_rows(&job.out, answers.shape(), answers.rows())?;
                Format::Csv.write_sheets(ids, answers.id_sheets())
            })?;
            on_event(Event::Note(&format!("wrote the id of each row to {}", ids.display())));
            rows
        }
        (Some(query), _) => with_answers(loaded, job, query, &mut on_event, |answers| {
            format.write_sheets(&job.out, answers.sheets())
        })?,
    };
    on_event(Event::Note(&format!("wrote {rows} rows to {}", job.out.display())));
    Ok(())
}

/// The logits or embeddings that [`predict`] would write, and their width.
pub fn rows(job: &PredictJob, mut on_event: impl FnMut(Event) + Send) -> Result<(Vec<f32>, usize)> {
    let loaded = &LoadedModel::new(&job.run, job.data.as_deref(), &job.settings)?;
    match Query::of(loaded, job.output)? {
        Some(query) => with_answers(loaded, job, query, &mut on_event, |answers| {
            all_rows(answers.shape(), answers.rows())
        }),
        None => Computed::with(loaded, job, &mut on_event, |computed| {
            all_rows(computed.shape(), computed.rows())
        }),
    }
}

/// The columns of the table that [`predict`] would write.
pub fn columns(
    job: &PredictJob,
    mut on_event: impl FnMut(Event) + Send,
) -> Result<Vec<(String, Cells)>> {
    let loaded = &LoadedModel::new(&job.run, job.data.as_deref(), &job.settings)?;
    match Query::of(loaded, job.output)? {
        Some(query) => {
            with_answers(loaded, job, query, &mut on_event, |answers| joined(answers.sheets()))
        }
        None if job.output == Output::Embeddings => {
            Err(Error::bad_input("a table of embeddings needs a model of task=link or task=embed"))
        }
        None => Computed::with(loaded, job, &mut on_event, |computed| joined(computed.sheets())),
    }
}

fn all_rows(
    (nodes, width): (usize, usize),
    bands: impl Iterator<Item = Result<Vec<f32>>>,
) -> Result<(Vec<f32>, usize)> {
    let mut all = Vec::new();
    let too_many = |_| Error::failure("the result does not fit in memory; write it to a file");
    all.try_reserve_exact(nodes * width).map_err(too_many)?;
    for band in bands {
        all.extend(band?);
    }
    Ok((all, width))
}

fn joined(mut sheets: impl Iterator<Item = Result<Sheet>>) -> Result<Sheet> {
    let mut all = sheets.next().transpose()?.unwrap_or_default();
    for sheet in sheets {
        all.iter_mut().zip(sheet?).for_each(|(column, more)| column.1.append(more.1));
    }
    Ok(all)
}
