//! What stays while models come and go: the store of a live graph, and the model that is served.

mod keeper;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, OnceLock, RwLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use halograph_graph::{LiveStore, Progress, Verb};
use serde_json::{Value, json};

use super::Limits;
use super::loader::Loader;
use super::reply::Outcome;
use super::served::Served;
use super::watch::Watch;
use crate::base::Result;
use crate::settings::Settings;
use crate::setup::LoadedModel;

/// Between two looks at what another thread does.
const GLANCE: Duration = Duration::from_millis(2);
/// The log is folded in once it has one part in so many of the bytes that changes may take in memory.
/// Folding holds several times those.
const LOG_SHARE: usize = 4;

/// A server's model, as it is from one time to the next.
pub struct Host {
    loader: Loader,
    /// The first model with its watch, and the progress of the thread that made this, until it runs.
    first: Mutex<Option<(LoadedModel, Watch, Progress)>>,
    live: Option<PathBuf>,
    /// Whoever has it is the only one to change or to replace what is `served`.
    store: OnceLock<Mutex<LiveStore>>,
    served: RwLock<Option<Arc<Served>>>,
    /// Counts the models that have been served.
    version: AtomicU64,
    is_asked_to_reload: AtomicBool,
    is_folding: AtomicBool,
    folded: Condvar,
    /// Of the last fold.
    fold_failure: Mutex<Option<String>>,
    /// The threads that refresh and that fold, which a change wakes.
    workers: OnceLock<[Thread; 2]>,
}

impl Host {
    /// Checks the model of a `run` and the settings, but reads no data yet.
    pub fn new(
        run: &Path,
        data: Option<&Path>,
        live: Option<&Path>,
        settings: &Settings,
    ) -> Result<Self> {
        let watch = Watch::new(run);
        let (loader, loaded) = Loader::new(run, data, settings)?;
        let (store, served, version, is_asked_to_reload, is_folding, folded, fold_failure, workers) =
            Default::default();
        let first = Mutex::new(Some((loaded, watch, Progress::current())));
        Ok(Self {
            loader,
            first,
            live: live.map(Path::to_owned),
            store,
            served,
            version,
            is_asked_to_reload,
            is_folding,
            folded,
            fold_failure,
            workers,
        })
    }

    /// How it is to be served.
    pub fn limits(&self) -> Limits {
        self.loader.limits
    }

    /// Whether it stores changes.
    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    fn served(&self) -> Option<Arc<Served>> {
        self.served.read().unwrap().clone()
    }

    /// The model for a request in the slow lane. It is given once it shows the changes that were stored
    /// before this call, but no later than a client would wait.
    pub fn caught_up(self: &Arc<Self>) -> impl FnOnce() -> Arc<Served> + use<> {
        let served = |host: &Host| host.served().expect("a model is served");
        let (host, position) = (self.clone(), served(self).tables().stale.position);
        let deadline = Instant::now() + self.limits().timeout / 4;
        move || {
            while served(&host).shown.load(SeqCst) < position && Instant::now() < deadline {
                thread::sleep(GLANCE);
            }
            served(&host)
        }
    }

    /// Has the model and the data read again, whether or not the model's file has changed.
    pub fn reload(&self) {
        self.is_asked_to_reload.store(true, SeqCst);
    }

    /// `/v1/status`, once a model is served.
    pub fn status(&self) -> Option<Value> {
        let mut status = self.served()?.status();
        status["version"] = self.version.load(SeqCst).into();
        status["live"] = self.is_live().into();
        status["folding"] = self.is_folding.load(SeqCst).into();
        Some(status)
    }

    /// Stores a change, whole or not at all. Call it only once a live graph is served.
    pub fn write(&self, verb: Verb, json: &Value) -> Result<Outcome> {
        let served = || self.served().expect("a model is served");
        let store = self.store.get().expect("the graph is live").lock().unwrap();
        // Changes that come faster than they can be folded in would fill the memory.
        let is_too_fast =
            |store: &mut LiveStore| self.is_folding.load(SeqCst) && is_overfull(&served(), store);
        let mut store = self.folded.wait_while(store, is_too_fast).unwrap();
        let served = served();
        if verb == Verb::Put
            && is_overfull(&served, &store)
            && let Some(cause) = &*self.fold_failure.lock().unwrap()
        {
            return Ok(Outcome::Unstored(format!(
                "nothing is stored or changed, as earlier changes could not be folded in: {cause}"
            )));
        }
        let change = served.check(verb, json)?;
        if let Some(cause) = served.too_large(served.change_bytes(&change.effect)) {
            return Ok(Outcome::TooLarge(cause));
        }
        let mut change = served.prepare(change)?;
        let position = match store.append(verb, json, change.count) {
            Ok(position) => position,
            Err(cause) => {
                return Ok(Outcome::Unstored(format!("nothing is stored or changed, as {cause}")));
            }
        };
        let (changed, warnings) =
            (change.effect.changed, std::mem::take(&mut change.effect.warnings));
        served.commit(change, position);
        drop(store);
        self.workers.get().into_iter().flatten().for_each(Thread::unpark);
        let mut answer = json!({ "changed": changed, "pending": served.pending() });
        if !warnings.is_empty() {
            answer["warnings"] = warnings.into();
        }
        Ok(Outcome::Done(answer.to_string().into()))
    }
}

/// How many times the changes fill their room: in memory, and in the log.
fn fullness(served: &Served, store: &LiveStore) -> [usize; 2] {
    [served.growth(), LOG_SHARE * store.logged_bytes() as usize].map(|bytes| bytes / served.room())
}

fn is_overfull(served: &Served, store: &LiveStore) -> bool {
    fullness(served, store).iter().any(|&share| share >= 2)
}
