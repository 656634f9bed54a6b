//! What the crate `halograph-serve` needs of this one. It is internal, with no stable interface.
//!
//! A [`Served`] is one model on one graph, with its histories. A request's rows make a changed graph,
//! and a `job` computes what those reach. The [`Host`] stores changes, has the histories refreshed
//! behind them, and replaces the `Served` by a new one for a new model, or once it has changed much.

mod answers;
mod host;
mod job;
mod links;
mod loader;
mod metadata;
mod openapi;
mod refresh;
mod reply;
mod served;
mod spread;
mod stale;
mod sums;
mod tensors;
mod watch;

use std::time::Duration;

pub use halograph_graph::Verb;
use serde_json::Value;

pub use self::answers::{Lane, Question};
pub use self::host::Host;
pub use self::loader::answer_once;
pub use self::metadata::ModelMetadata;
pub use self::reply::Outcome;
pub use self::served::Served;
pub use self::tensors::NewNodes;
use crate::base::{Error, Result};
use crate::config::{MachineSettings, ServerSettings};
pub use crate::engine::Answers;
pub use crate::objectives::Cells;
use crate::settings::Settings;
pub use crate::setup::on_own_threads;

/// The settings of these names.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Limits {
    pub max_batch: usize,
    pub max_delay: Duration,
    pub max_body: usize,
    pub max_queue: usize,
    pub max_work: u64,
    pub timeout: Duration,
    pub threads: Option<usize>,
}

impl Limits {
    fn new(settings: ServerSettings, machine: &MachineSettings) -> Result<Self> {
        let ServerSettings { max_batch, max_delay, max_body, max_queue, timeout, max_work } =
            settings;
        if !(1 << 10..=1 << 27).contains(&max_body) {
            return Err(Error::bad_input("max_body must be from 1KiB to 128MiB"));
        } else if timeout.is_zero() {
            return Err(Error::bad_input("timeout must be above 0"));
        }
        let (max_body, max_work) = (max_body as usize, max_work as u64);
        Ok(Self {
            max_batch,
            max_delay,
            max_body,
            max_queue,
            max_work,
            timeout,
            threads: machine.threads,
        })
    }
}

/// Describes the server's own settings, for people.
pub fn help() -> String {
    Settings::server_help()
}

/// The JSON of a request's `body`.
pub fn parse(body: &[u8]) -> Result<Value> {
    // Editors on Windows start a file with a byte-order mark.
    let json = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    json.map_err(|cause| Error::bad_input(format!("the request is no JSON: {cause}")))
}
