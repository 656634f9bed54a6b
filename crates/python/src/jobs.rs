//! The library's jobs, from paths to files or to arrays.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use halograph::bindings::{self, Cells};
use halograph::{Output, PredictJob, Settings, StateDict, TrainJob};
use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::arrays::{Array, array, shaped};
use crate::errors::raise;
use crate::worker;

/// Each setting and its value. `None` is `none`, or else `auto`.
pub type Words = BTreeMap<String, Option<String>>;
type Ids<'py> = Bound<'py, PyArray1<u32>>;

pub fn settings(words: Words) -> PyResult<Settings> {
    let mut settings = Settings::default();
    for (key, value) in &words {
        let set = |settings: &mut Settings, value| settings.set(key, value).map(drop);
        match (key.as_str(), value) {
            ("config", Some(file)) => settings.read(file).map(drop),
            (_, Some(value)) => set(&mut settings, value),
            (_, None) => set(&mut settings, "none")
                .or_else(|error| set(&mut settings, "auto").map_err(|_| error)),
        }
        .map_err(raise)?;
    }
    Ok(settings)
}

#[pyfunction]
pub fn command(py: Python, words: Vec<OsString>) -> u8 {
    py.detach(|| halograph_cli::main(words))
}

#[pyfunction]
pub fn train(
    data: Option<PathBuf>,
    out: PathBuf,
    resume: bool,
    words: Words,
    listener: &Bound<PyAny>,
) -> PyResult<String> {
    let mut job = TrainJob::default();
    job.data = data;
    job.out = Some(out);
    job.resume = resume;
    job.settings = settings(words)?;
    worker::run(listener.py(), Some(listener), move |emit| {
        Ok(halograph::train(&job, emit)?.to_json())
    })
}

/// `kind` is as in `logits` or `top 20`.
fn job(run: PathBuf, data: Option<PathBuf>, kind: &str, words: Words) -> PyResult<PredictJob> {
    let mut job = PredictJob::new(run, "");
    job.data = data;
    job.settings = settings(words)?;
    let (name, count) =
        kind.split_once(' ').map_or((kind, 0), |(name, count)| (name, count.parse().unwrap_or(0)));
    job.output = match name {
        "logits" => Output::Logits,
        "embeddings" => Output::Embeddings,
        "explanations" => Output::Explanations,
        "top" => Output::Top(count),
        "similar" => Output::Similar(count),
        _ => Output::Predictions,
    };
    Ok(job)
}

#[pyfunction]
pub fn rows<'py>(
    run: PathBuf,
    data: Option<PathBuf>,
    words: Words,
    listener: &Bound<'py, PyAny>,
    kind: &str,
) -> PyResult<Array<'py>> {
    let job = job(run, data, kind, words)?;
    let py = listener.py();
    let (values, width) =
        worker::run(py, Some(listener), move |emit| bindings::rows(&job, |event| _ = emit(event)))?;
    let nodes = values.len() / width;
    shaped(py, values, &[nodes, width])
}

#[pyfunction]
pub fn columns<'py>(
    run: PathBuf,
    data: Option<PathBuf>,
    words: Words,
    listener: &Bound<'py, PyAny>,
    kind: &str,
) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
    let job = job(run, data, kind, words)?;
    let py = listener.py();
    let sheet = worker::run(py, Some(listener), move |emit| {
        bindings::columns(&job, |event| _ = emit(event))
    })?;
    let column = |cells| match cells {
        Cells::Text(all) => all.into_bound_py_any(py),
        Cells::Whole(all) => Ok(PyArray1::from_vec(py, all).into_any()),
        Cells::Real(all) => Ok(PyArray1::from_vec(py, all).into_any()),
        Cells::Vectors(width, all) => {
            let shape = [all.len() / width, width];
            Ok(shaped(py, all, &shape)?.into_any())
        }
    };
    sheet.into_iter().map(|(name, cells)| Ok((name, column(cells)?))).collect()
}

#[pyfunction]
pub fn answer(
    run: PathBuf,
    data: Option<PathBuf>,
    words: Words,
    listener: &Bound<PyAny>,
    kind: &str,
    body: Vec<u8>,
    only_new: bool,
) -> PyResult<Vec<u8>> {
    let job = job(run, data, kind, words)?;
    worker::run(listener.py(), Some(listener), move |emit| {
        halograph::serving::answer_once(&job, &body, only_new, |event| _ = emit(event))
    })
}

#[pyfunction]
pub fn partition<'py>(
    data: PathBuf,
    words: Words,
    listener: &Bound<'py, PyAny>,
) -> PyResult<(Ids<'py>, Ids<'py>)> {
    let settings = settings(words)?;
    let py = listener.py();
    let parts = worker::run(py, Some(listener), move |emit| {
        bindings::partition(&data, &settings, |event| _ = emit(event))
    })?;
    Ok((PyArray1::from_vec(py, parts.original), PyArray1::from_vec(py, parts.bounds)))
}

#[pyfunction]
pub fn info(py: Python, model: PathBuf) -> PyResult<String> {
    py.detach(|| halograph::info(model, &Settings::default()))
        .map(|info| info.to_json())
        .map_err(raise)
}

#[pyfunction]
pub fn forget_ignored(py: Python, model: PathBuf, setting: &str, table: PathBuf) -> PyResult<()> {
    py.detach(|| halograph::bindings::forget_ignored(&model, setting, &table)).map_err(raise)
}

#[pyfunction]
pub fn tensors(py: Python<'_>, model: PathBuf) -> PyResult<BTreeMap<String, Array<'_>>> {
    let state = py.detach(|| StateDict::load(model)).map_err(raise)?;
    state.tensors.into_iter().map(|(name, tensor)| Ok((name, array(py, &tensor)?))).collect()
}
