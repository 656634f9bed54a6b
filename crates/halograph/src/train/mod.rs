//! From a data set to a run's folder.

mod auto;
mod baseline;
mod folder;
mod inherited;
mod leaks;
mod lock;
mod questions;
mod ranking;
mod record;
mod report;
mod resume;
mod score;
mod splits;
mod stacking;
mod staleness;
mod start;
mod summary;
mod supervision;
mod trainer;
mod warnings;

use std::cell::Cell;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use self::inherited::Inherited;

pub(crate) use self::lock::{holds_run, is_unfinished};
use self::resume::ResumedRun;
use self::start::{blank_model, emit_settings, find_data};
pub use self::summary::Summary;
use crate::base::cluster::Cluster;
use crate::base::{Error, Event, Info, Result};
use crate::checkpoint::Checkpoint;
use crate::plan::Purpose;
use crate::settings::Reading;
use crate::settings::Settings;
use crate::setup;
use crate::setup::Setup;
use crate::trees::Forest;
use halograph_graph::{new_snapshot, without_password};

/// What [`train`] is to do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TrainJob {
    /// A data set's folder or file, or `demo`. Without it, `edges` must be set, or `root` and `dataset`.
    pub data: Option<PathBuf>,
    /// The run's folder, which must not hold a run unless that is to be resumed. Without it, a
    /// new one under `runs/`.
    pub out: Option<PathBuf>,
    /// Continue the run in `out`, or start it if there is none. The data and the settings that
    /// are not given are the run's. Those that are given must agree with it, except for a larger
    /// `epochs`, `log_every` and the machine's.
    pub resume: bool,
    /// The model, and how to train it.
    pub settings: Settings,
    /// One that an earlier candidate has fitted to the same features.
    pub(crate) forest: Option<Arc<Forest>>,
    /// The candidate that this job trains on from, on all edges.
    pub(crate) chosen: Option<Arc<report::Chosen>>,
    /// Tells this job's import of an SQL database from any other's.
    pub(crate) snapshot: Option<u64>,
    /// The memory that the process holds beside it, unless that is to be measured.
    pub(crate) held: Option<u64>,
}

impl TrainJob {
    /// The same job without any password, and with the model that suits its data if one model is meant.
    fn completed(&self) -> Result<TrainJob> {
        if let Some(name) = ["pairs", "sources"].into_iter().find(|name| self.settings.gives(name))
        {
            return Err(Error::bad_input(format!(
                "{name} is for `halograph predict`; training takes val_edges= and test_edges="
            )));
        }
        let mut job = TrainJob { data: self.data.as_deref().map(without_password), ..self.clone() };
        let is_new = !(self.resume && self.out.as_deref().is_some_and(holds_run));
        if let Some(data) = &job.data {
            job.settings.add_those_of(data)?;
        }
        let is_open = !["model", "weights", "dataset"].iter().any(|name| self.settings.gives(name));
        if let Some(data) = job.data.as_deref().filter(|_| is_new && is_open)
            && !self.settings.ask_for_auto()?
            && !job.settings.resolve()?.is_of_links()
            && job
                .settings
                .resolve()?
                .with_request(data, Reading::Training(None), |it| it.is_of_database())?
        {
            job.settings.set("model", "relational")?;
        }
        let own: [u32; 2] = bytemuck::cast(new_snapshot());
        job.snapshot = Some(bytemuck::pod_read_unaligned(bytemuck::cast_slice(
            &Cluster::current().ranks.leaders(own.into())?,
        )));
        Ok(job)
    }
}

/// Trains a model, and keeps the weights of its best validation epoch in the run's folder.
///
/// Once `on_event` breaks, training ends with the current epoch. The best model so far is kept
/// then, and also when training fails. However it ends, [`TrainJob::resume`] continues it.
///
/// ```
/// use std::ops::ControlFlow;
/// use halograph::{Event, TrainJob};
///
/// # let folder = tempfile::tempdir()?;
/// let mut job = TrainJob::default();
/// job.data = Some("demo".into());
/// # job.out = Some(folder.path().into());
/// # job.settings.set("mode", "full")?.set("device", "cpu")?;
/// let summary = halograph::train(&job, |event| match event {
///     Event::Epoch(epoch) if epoch.val > Some(0.6) => ControlFlow::Break(()),
///     _ => ControlFlow::Continue(()),
/// })?;
/// assert!(summary.stopped && summary.val > Some(0.6));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn train(
    job: &TrainJob,
    mut on_event: impl FnMut(Event) -> ControlFlow<()> + Send,
) -> Result<Summary> {
    let job = &job.completed()?;
    if auto::is_asked_for(job)? {
        return auto::train(job, &mut on_event);
    }
    Ok(train_one(job, None, &mut on_event)?.0)
}

/// Receives a job's events, and says whether it is to go on.
type Listener<'a> = &'a mut (dyn FnMut(Event) -> ControlFlow<()> + Send);

/// Trains one model, which may be a `candidate` of `auto`. Gives that too, unless its run had finished before.
fn train_one(
    job: &TrainJob,
    candidate: Option<usize>,
    on_event: Listener,
) -> Result<(Summary, Option<Checkpoint>)> {
    let mut stopped = false;
    let emit = &mut |event: Event| stopped |= on_event(event).is_break();
    let resumed = Cluster::current().ranks.in_turn(|| ResumedRun::find(job, emit))?;
    let config = &match &resumed {
        Some(resumed) => resumed.resolve(&job.settings, emit)?,
        None => inherited::resolve(&job.settings)?,
    };
    setup::on_threads(&config.machine, move || {
        let stopped = &Cell::new(stopped);
        let emit = &mut |event: Event| stopped.set(on_event(event).is_break() || stopped.get());
        start::train(job, candidate, config, resumed, emit, stopped)
    })
}

/// How [`train`] would cut the graph and where it would keep each table, with the memory and the
/// disk space that this takes. It trains nothing, and makes no run's folder.
///
/// ```
/// let mut job = halograph::TrainJob::default();
/// job.data = Some("demo".into());
/// job.settings.set("num_parts", "1")?.set("device", "cpu")?;
/// assert!(halograph::plan(&job, |_| {})?.to_string().contains("num_parts=1"));
/// # Ok::<(), halograph::Error>(())
/// ```
pub fn plan(job: &TrainJob, mut on_event: impl FnMut(Event) + Send) -> Result<Info> {
    if job.resume {
        return Err(Error::bad_input("a resumed run keeps its parts; give --plan or --resume"));
    }
    let job = &job.completed()?;
    let first;
    let job = match job.settings.ask_for_auto()? {
        true => {
            first = auto::first_candidate(job, &mut on_event)?;
            &first
        }
        false => job,
    };
    let config = &inherited::resolve(&job.settings)?;
    let path = job.data.clone().map_or_else(|| find_data(config, &mut on_event), Ok)?;
    setup::on_threads(&config.machine, || {
        emit_settings(job, config, &mut on_event);
        let mut setup = Setup::new(config, Some(&job.settings), Purpose::Training, &mut on_event)?;
        setup.snapshot = job.snapshot;
        job.held.into_iter().for_each(|bytes| setup.budget.hold(bytes));
        let inherited = Inherited::new(&job.settings, config, None, &mut on_event)?;
        let graphs = setup.open(&path, &inherited.encoding, &mut on_event)?;
        let shape = blank_model(config, &path, &graphs[0]).shape();
        Ok(Info(json!({ "plan": setup.plan(&graphs, shape, &mut on_event)? })))
    })
}

/// The file of a run's `model`, or of its first candidate, which reads all that any other does.
pub(crate) fn widest_reader(model: &Path) -> PathBuf {
    let first = Checkpoint::path(&model.with_file_name(lock::CANDIDATES).join("0"));
    if first.is_file() { first } else { model.into() }
}
