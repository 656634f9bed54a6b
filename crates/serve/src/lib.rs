//! Serves a model over HTTP, in version 2 of the Open Inference Protocol.
//!
//! A request passes `listen`, `routes` and `infer`. `protocol` reads it, `query` checks it against
//! the model, and `batcher` takes it to the one thread that computes.

#![forbid(unsafe_code)]

mod admission;
mod batcher;
mod connections;
mod infer;
mod listen;
mod metrics;
mod outputs;
mod protocol;
mod query;
mod refusal;
mod routes;
mod state;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, io, thread};

use halograph::serving::Loader;
pub use halograph::serving::help;
use halograph::{Event, Settings};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::admission::Admission;
use crate::batcher::Batcher;
pub use crate::listen::Signal;
use crate::metrics::Metrics;
use crate::state::{Model, Server};

const TOKEN: &str = "HALOGRAPH_TOKEN";

/// What [`serve`] is to do.
pub struct Job {
    /// A run's folder, or a model file.
    pub run: PathBuf,
    /// Without it, the data that the model was trained on.
    pub data: Option<PathBuf>,
    /// An address of this machine, or its name.
    pub host: String,
    /// 0 is any that is free.
    pub port: u16,
    /// The model's name in the routes. Without it, the run's.
    pub name: Option<String>,
    /// Those of the server, the batches, the tables and the machine.
    pub settings: Settings,
}

/// Why the server did not start, or stopped by itself.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message is its variant's documentation")]
pub enum Error {
    #[error(transparent)]
    Model(#[from] halograph::Error),
    #[error("{0}")]
    BadInput(String),
    #[error("cannot listen on {0}: {1}; choose another --host or --port")]
    Listen(String, io::Error),
    #[error("the server failed: {0}")]
    System(#[from] io::Error),
}

/// Serves until a signal comes, and then finishes the requests in flight. It listens at once, and
/// gives `on_ready` the model's URL when that can answer.
pub fn serve(
    job: &Job,
    mut on_event: impl FnMut(Event) + Send + 'static,
    on_ready: impl FnOnce(&str) + Send + 'static,
) -> Result<Signal, Error> {
    let loader = Loader::new(&job.run, job.data.as_deref(), &job.settings)?;
    let limits = loader.limits;
    let server = Arc::new(Server {
        name: name(job)?,
        token: token()?,
        limits,
        admission: Admission::new(&limits),
        metrics: Metrics::new(),
        model: OnceLock::new(),
    });
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    limits.threads.iter().for_each(|&threads| _ = runtime.worker_threads(threads));
    runtime.enable_all().build()?.block_on(async {
        let listener = TcpListener::bind((job.host.trim_matches(['[', ']']), job.port)).await;
        let listener =
            listener.map_err(|cause| Error::Listen(format!("{}:{}", job.host, job.port), cause))?;
let address = listener.local_addr()?;
let mut signals = listen::Signals::new()?;
        if !address.ip().is_loopback() && server.token.is_none() {
            on_event(Event::Warning(&format!(
                "anyone who can reach {address} can query the model; set {TOKEN} to ask for a token"
            )));
        }

        // Nobody joins this thread, so a signal need not wait for the loading.
let shared = server.clone();
let (failed, failure) = oneshot::channel();
        let reserved = server.admission.bytes + listen::bytes(&limits);
        thread::Builder::new().spawn(move || {
            let outcome = loader.load(reserved, on_event, |scorer| {
                let batcher = Batcher::new(&limits, scorer.metadata.slot_width())?;
                let model = shared.model.get_or_init(|| Model { metadata: scorer.metadata.clone(), batcher });
                on_ready(&format!("http://{address}/v2/models/{}", shared.name));
                model.batcher.work(&scorer, &shared.metrics)
            });
            outcome.map_err(|error| failed.send(error))
        })?;
        tokio::select! {
            signal = listen::run(listener, routes::router(server), &limits, &mut signals) => Ok(signal),
            error = failure => Err(error.map_or_else(
                |_| io::Error::other("the thread that computes has ended").into(),
                Error::Model,
            )),
        }
    })
}

/// One that needs no escapes in a URL.
fn name(job: &Job) -> Result<String, Error> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let Some(name) = &job.name else {
        let run = job.run.canonicalize()?;
        let of_run = match run.file_name() {
            Some(file) if file == "model.safetensors" => run.parent().and_then(Path::file_name),
            folder if run.is_dir() => folder,
            _ => run.file_stem(),
        };
        return Ok(of_run
            .map_or("model".into(), |name| name.to_string_lossy().replace(|c| !is_plain(c), "_")));
    };
    if name.chars().all(is_plain) && name.chars().any(|c| c != '.') {
        return Ok(name.clone());
    }
    Err(Error::BadInput(format!("--name cannot be `{name}`; use letters, digits, -, _ and .")))
}

/// A variable that is set but holds no token must not leave the server open.
fn token() -> Result<Option<String>, Error> {
    let Some(text) = env::var_os(TOKEN) else { return Ok(None) };
    let token = text.to_str().unwrap_or_default().trim();
    if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(Some(token.into()));
    }
    Err(Error::BadInput(format!("{TOKEN} must be unset, or one word of printable ASCII")))
}
