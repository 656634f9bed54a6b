//! Serves a model over HTTP: for rows in plain JSON, and in version 2 of the Open Inference Protocol.
//!
//! A request passes `listen` and `routes`. `rows` takes one with rows to one of the `lanes`. `infer` takes one with
//! tensors: `protocol` reads it, `query` checks it against the model, and `batcher` joins it to others.

#![forbid(unsafe_code)]

mod access;
mod admission;
mod batcher;
mod body;
mod connections;
mod infer;
mod lanes;
mod listen;
mod metrics;
mod outputs;
mod protocol;
mod query;
mod refusal;
mod routes;
mod rows;
mod state;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use halograph::serving::Host;
pub use halograph::serving::help;
use halograph::{Event, Settings};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::access::{Access, TOKEN};
use crate::admission::Admission;
use crate::lanes::Lanes;
pub use crate::listen::Signal;
use crate::metrics::Metrics;
use crate::state::Server;

/// What [`serve`] is to do.
pub struct Job {
    /// A run's folder, or a model file.
    pub run: PathBuf,
    /// Without it, the data that the model was trained on.
    pub data: Option<PathBuf>,
    /// The folder in which the graph is kept with its changes, if it takes any.
    pub live: Option<PathBuf>,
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
    let host =
        Arc::new(Host::new(&job.run, job.data.as_deref(), job.live.as_deref(), &job.settings)?);
    let limits = host.limits();
    let server = Arc::new(Server {
        name: name(job)?,
        access: Access::from_environment().map_err(Error::BadInput)?,
        limits,
        admission: Admission::new(&limits),
        metrics: Metrics::new(),
        host: host.clone(),
        lanes: Lanes::new(&limits)?,
        model: Default::default(),
    });
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    limits.threads.iter().for_each(|&threads| _ = runtime.worker_threads(threads));
    runtime.enable_all().build()?.block_on(async {
        let listener = TcpListener::bind((job.host.trim_matches(['[', ']']), job.port)).await;
        let listener =
            listener.map_err(|cause| Error::Listen(format!("{}:{}", job.host, job.port), cause))?;
        let address = listener.local_addr()?;
        let mut signals = listen::Signals::new()?;
        if !address.ip().is_loopback() && !server.access.has_token() {
            if job.live.is_some() {
                let cause = format!("anyone who can reach {address} could change the live graph; set {TOKEN} to ask for a token");
                return Err(Error::BadInput(cause));
            }
            let warning = format!("anyone who can reach {address} can query the model; set {TOKEN} to ask for a token");
            on_event(Event::Warning(&warning));
        }
        listen::on_hangup({
            let host = host.clone();
            move || host.reload()
        })?;

        // Nobody joins this thread, so a signal need not wait for the loading.
        let shared = server.clone();
        let (failed, failure) = oneshot::channel();
        let reserved = server.admission.bytes + listen::bytes(&limits);
        let on_ready = Mutex::new(Some(on_ready));
        thread::Builder::new().spawn(move || {
            let Err(error) = host.run(reserved, on_event, |served| {
                shared.install(served)?;
                let url = format!("http://{address}/v2/models/{}", shared.name);
                on_ready.lock().unwrap().take().into_iter().for_each(|on_ready| on_ready(&url));
                Ok(())
            });
            failed.send(error)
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
