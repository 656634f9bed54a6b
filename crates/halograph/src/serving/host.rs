//! What stays while models come and go: the store of a live graph, and the work behind the requests.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, OnceLock, RwLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use halograph_graph::{LiveStore, Progress, Verb, check_snapshot, write_first_snapshot};
use serde_json::{Value, json};

use super::loader::Loader;
use super::reply::Outcome;
use super::served::Served;
use super::watch::Watch;
use super::{Limits, on_own_threads};
use crate::base::{Error, Event, Result, machine};
use crate::settings::Settings;
use crate::setup::{self, LoadedModel};

/// Between two looks at the model's file.
const LOOK: Duration = Duration::from_millis(200);
/// Between two looks at what another thread does.
const GLANCE: Duration = Duration::from_millis(2);
/// After a fold has failed, as on a full disk.
const RETRY: Duration = Duration::from_secs(5);
/// The log is folded in once it has one part in so many of the bytes that changes may take in memory.
/// Folding holds several times those.
const LOG_SHARE: usize = 4;

type Emit<'a> = &'a mut (dyn FnMut(Event) + Send);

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

/// One [`Host::run`].
struct Keeper<'a> {
    host: &'a Host,
    loaded: LoadedModel,
    reserved: usize,
    install: &'a (dyn Fn(&Arc<Served>) -> Result<()> + Sync),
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

    /// Loads the model, leaving `reserved` bytes of the budget alone, and then keeps it up to date for as long
    /// as the process lives. `install` gets each model before it counts. It fails only if the first does.
    pub fn run(
        self: &Arc<Self>,
        reserved: usize,
        mut emit: impl FnMut(Event) + Send,
        install: impl Fn(&Arc<Served>) -> Result<()> + Sync,
    ) -> Result<Infallible> {
        let (loaded, mut watch, progress) =
            self.first.lock().unwrap().take().expect("it runs once");
        progress.adopt();
        let mut keeper = Keeper { host: self, loaded, reserved, install: &install };
        let host = self.clone();
        let refresher = thread::Builder::new().spawn(move || host.keep_refreshing());
        let refresher =
            refresher.map_err(|cause| Error::failure(format!("cannot start a thread: {cause}")))?;
        self.workers.get_or_init(|| [refresher.thread().clone(), thread::current()]);
        keeper.open_store(&mut emit)?;
        keeper.replace(keeper.loaded.clone(), &mut emit)?;
        Progress::default().adopt();

        let (mut looked, mut next_fold) = (Instant::now(), Instant::now());
        loop {
            thread::park_timeout(LOOK);
            let is_due = looked.elapsed() >= LOOK;
            looked = if is_due { Instant::now() } else { looked };
            if is_due && watch.has_news() | self.is_asked_to_reload.swap(false, SeqCst) {
                let run = self.loader.run.display();
                match self.loader.model().and_then(|loaded| keeper.replace(loaded, &mut emit)) {
                    Ok(()) => emit(Event::Note(&format!("now serving the model that {run} has"))),
                    Err(cause) => {
                        emit(Event::Warning(&format!("still serving the earlier model: {cause}")))
                    }
                }
            } else if Instant::now() >= next_fold
                && let Err(cause) = keeper.fold_if_due()
            {
                emit(Event::Warning(&format!(
                    "the changes are kept, but could not be folded in: {cause}"
                )));
                next_fold = Instant::now() + RETRY;
            }
        }
    }

    /// A refresh that fails leaves its model outdated, and so to be loaded again.
    fn keep_refreshing(&self) {
        loop {
            thread::park();
            _ = on_own_threads(self.limits().threads, || {
                let mut idle_since = Instant::now();
                // The threads of the pool stay for as long as changes keep coming.
                while idle_since.elapsed() < LOOK {
                    match self.served().filter(|served| served.is_behind()) {
                        Some(served) => idle_since = served.refresh().map(|()| Instant::now())?,
                        None => thread::sleep(GLANCE),
                    }
                }
                Ok(())
            });
        }
    }
}

/// How many times the changes fill their room: in memory, and in the log.
fn fullness(served: &Served, store: &LiveStore) -> [usize; 2] {
    [served.growth(), LOG_SHARE * store.logged_bytes() as usize].map(|bytes| bytes / served.room())
}

fn is_overfull(served: &Served, store: &LiveStore) -> bool {
    fullness(served, store).iter().any(|&share| share >= 2)
}

impl Keeper<'_> {
    fn open_store(&self, emit: Emit) -> Result<()> {
        let Some(folder) = &self.host.live else { return Ok(()) };
        let mut is_new = false;
        let store =
            LiveStore::open(folder, |draft| {
                is_new = true;
                let _step = Progress::step("copying the tables", 0);
                let budget = &setup::budget_to_import(&self.loaded.config)?;
                let settings = self.loaded.config.for_live_graph(&self.loaded.data);
                Ok::<_, Error>(self.loaded.with_request(|request| {
                    write_first_snapshot(request, settings, draft, budget)
                })?)
            })?;
        let what = if is_new {
            "began with a copy of the data".into()
        } else {
            format!("has had {} changes; no other data is read", store.position())
        };
        emit(Event::Note(&format!("the live graph in {} {what}", folder.display())));
        self.host.store.get_or_init(|| store.into());
        Ok(())
    }

    /// Runs `work` while changes that come too fast wait for it.
    fn folding(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.host.is_folding.store(self.host.is_live(), SeqCst);
        let outcome = work();
        machine::release_freed_memory();
        let _store = self.host.store.get().map(|store| store.lock().unwrap());
        *self.host.fold_failure.lock().unwrap() = outcome.as_ref().err().map(Error::to_string);
        self.host.is_folding.store(false, SeqCst);
        self.host.folded.notify_all();
        outcome
    }

    /// Serves the `loaded` model from now on, unless that fails.
    fn replace(&mut self, loaded: LoadedModel, emit: Emit) -> Result<()> {
        self.folding(|| {
            // Without a new snapshot, the log is replayed.
            _ = self.fold_log();
            self.load(&loaded, true, emit)
        })?;
        self.loaded = loaded;
        Ok(())
    }

    fn fold_if_due(&self) -> Result<()> {
        let Some((store, served)) = self.host.store.get().zip(self.host.served()) else {
            return Ok(());
        };
        let [in_memory, in_log] = fullness(&served, &store.lock().unwrap());
        let needs_loading = in_memory > 0 || served.is_outdated();
        drop(served);
        match (needs_loading, in_log) {
            (true, _) => self.folding(|| {
                self.fold_log().and_then(|()| self.load(&self.loaded, false, &mut |_| {}))
            }),
            (false, 1..) => self.folding(|| self.fold_log()),
            (false, 0) => Ok(()),
        }
    }

    /// Makes a snapshot that has all changes so far.
    fn fold_log(&self) -> Result<()> {
        let Some((store, folder)) = self.host.store.get().zip(self.host.live.as_ref()) else {
            return Ok(());
        };
        if store.lock().unwrap().logged_bytes() == 0 {
            return Ok(());
        }
        let budget = &setup::budget_to_import(&self.loaded.config)?;
        // Tables that the model cannot read would keep it from starting. The log can still be replayed, and mended.
        let check = |draft: &Path| {
            self.loaded.on_snapshot(draft).with_request(|request| check_snapshot(request, budget))
        };
        let position = LiveStore::write_draft(folder, budget, check)?;
        Ok(store.lock().unwrap().adopt_draft(position)?)
    }

    /// Loads a model beside the one that is served, takes in what has changed meanwhile, and puts it in that one's place.
    fn load(&self, loaded: &LoadedModel, is_new: bool, emit: Emit) -> Result<()> {
        let Host { loader, live, store, .. } = self.host;
        let snapshot = store.get().map(|store| store.lock().unwrap().snapshot());
        let on_snapshot = snapshot.as_ref().map(|(folder, _)| loaded.on_snapshot(folder));
        let served = Arc::new(loader.load(
            on_snapshot.as_ref().unwrap_or(loaded),
            self.reserved,
            live.is_some(),
            emit,
        )?);
        served.start_at(snapshot.map_or(0, |it| it.1));
        let replay = || {
            let Some(folder) = live else { return Ok(()) };
            let after = served.tables().stale.position;
            LiveStore::each_after(folder, after, |position, verb, json| {
                served
                    .prepare(served.check(verb, json)?)
                    .map(|change| served.commit(change, position))
            })
        };
        let earlier = on_own_threads(loader.limits.threads, || {
            replay()?;
            served.refresh()?;
            let _store = store.get().map(|store| store.lock().unwrap());
            replay()?;
            self.host.version.fetch_add(is_new.into(), SeqCst);
            let mut current = self.host.served.write().unwrap();
            (self.install)(&served)
                .map(|()| current.replace(served.clone()).as_ref().map(Arc::downgrade))
        })?;
        self.host.workers.get().into_iter().flatten().for_each(Thread::unpark);
        // Its memory is given back once the requests that it has are answered.
        let (earlier, clock) = (earlier.unwrap_or_default(), Instant::now());
        while earlier.strong_count() > 0 && clock.elapsed() < RETRY {
            thread::sleep(GLANCE);
        }
        Ok(())
    }
}
