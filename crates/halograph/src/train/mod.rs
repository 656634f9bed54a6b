//! From a data set to a run's folder.

mod folder;
mod inherited;
mod lock;
mod record;
mod report;
mod resume;
mod score;
mod splits;
mod staleness;
mod start;
mod summary;
mod trainer;
mod warnings;

use std::cell::Cell;
use std::ops::ControlFlow;
use std::path::PathBuf;

use serde_json::json;

use self::inherited::Inherited;
pub(crate) use self::lock::holds_run;
use self::resume::ResumedRun;
use self::start::{blank_model, emit_settings, find_data};
pub use self::summary::Summary;
use crate::base::cluster::Cluster;
use crate::base::{Error, Event, Info, Result};
use crate::plan::Purpose;
use crate::settings::Settings;
use crate::setup;
use crate::setup::Setup;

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
        start::train(job, config, resumed, emit, stopped)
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
    let config = &inherited::resolve(&job.settings)?;
    let path = job.data.clone().map_or_else(|| find_data(config, &mut on_event), Ok)?;
    setup::on_threads(&config.machine, || {
        emit_settings(job, config, &mut on_event);
        let setup = Setup::new(config, Some(&job.settings), Purpose::Training, &mut on_event)?;
        let inherited = Inherited::new(&job.settings, config, None, &mut on_event)?;
        let graphs = setup.open(&path, &inherited.encoding, &mut on_event)?;
        let shape = blank_model(config, &path, &graphs[0]).shape();
        Ok(Info(json!({ "plan": setup.plan(&graphs, shape, &mut on_event)? })))
    })
}
