//! The work behind the requests: loading models, refreshing histories, and folding the log in.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use halograph_graph::{LiveStore, Progress, check_snapshot, write_first_snapshot};

use super::{GLANCE, Host, fullness};
use crate::base::{Error, Event, Result, machine};
use crate::serving::{Served, on_own_threads};
use crate::setup::{self, LoadedModel};

/// Between two looks at the model's file.
const LOOK: Duration = Duration::from_millis(200);
/// After a fold has failed, as on a full disk.
const RETRY: Duration = Duration::from_secs(5);

type Emit<'a> = &'a mut (dyn FnMut(Event) + Send);

/// One [`Host::run`].
struct Keeper<'a> {
    host: &'a Host,
    loaded: LoadedModel,
    reserved: usize,
    install: &'a (dyn Fn(&Arc<Served>) -> Result<()> + Sync),
}

impl Host {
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
        machine::release_unused_memory();
        let _store = self.host.store.get().map(|store| store.lock().unwrap());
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
        if !needs_loading && in_log == 0 {
            return Ok(());
        }
        self.folding(|| {
            let mut outcome = self.fold_log();
            if needs_loading {
                outcome = outcome.and_then(|()| self.load(&self.loaded, false, &mut |_| {}));
            }
            *self.host.fold_failure.lock().unwrap() = outcome.as_ref().err().map(Error::to_string);
            outcome
        })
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
