//! Trying the candidates in turn, while there is work left for them.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use halograph_graph::Dataset;

use super::conclusion;
use super::folder::{Request, SearchFolder};
use super::recipes::{Recipe, Trees};
use super::survey::Survey;
use crate::base::cluster::Cluster;
use crate::base::{Error, Event, Result, figure, machine};
use crate::checkpoint::{Checkpoint, Encoding};
use crate::config::Config;
use crate::plan::Purpose;
use crate::settings::{Settings, quoted};
use crate::setup::{self, Setup};
use crate::train::lock::holds_run;
use crate::train::report::Times;
use crate::train::start::{blank_model, check_target};
use crate::train::supervision::is_divergence;
use crate::train::{Listener, Summary, TrainJob, report, train_one};
use crate::trees::{FITTING_BYTES, Forest};

/// The settings that are not for the candidates.
pub(super) const OWN: [&str; 4] = ["model", "effort", "dataset", "root"];
const CLEAR_WIN: f64 = 0.06;
const SMALL_MODELS: u64 = 12 << 20;

/// One candidate that has trained.
pub(super) struct Tried {
    pub number: usize,
    pub recipe: Recipe,
    pub summary: Summary,
    pub model: Checkpoint,
}

impl Tried {
    fn merit(&self) -> Option<f64> {
        self.summary.metric.merit(self.summary.val)
    }
}

/// The first of those with the best validation score.
pub(super) fn best<'a>(tried: impl Iterator<Item = &'a Tried>) -> Option<&'a Tried> {
    tried.reduce(|best, next| if next.merit() > best.merit() { next } else { best })
}

/// What their weights take, beyond that which a search has room for anyway.
pub(super) fn bytes_of(tried: &[Tried]) -> u64 {
    tried
        .iter()
        .map(|it| 4 * it.model.parameters() as u64)
        .sum::<u64>()
        .saturating_sub(SMALL_MODELS)
}

fn has_last_won_clearly(tried: &[Tried]) -> bool {
    let Some((last, earlier)) = tried.split_last() else { return false };
    let scores = last.summary.val.zip(best(earlier.iter()).and_then(|before| before.summary.val));
    scores.is_some_and(|(ours, theirs)| last.summary.metric.gains(ours, theirs, CLEAR_WIN))
}

pub(super) struct Search<S = Survey> {
    pub request: Request,
    /// The user's settings, as they apply to the data and the machine.
    pub config: Config,
    pub survey: S,
    /// The bytes that a job can use.
    pub usable: u64,
    pub name: String,
    pub started: Instant,
    /// All candidates train on one state of a database.
    pub snapshot: Option<u64>,
    pub held: u64,
}

impl<S: Send> Search<S> {
    /// Reads the data, so that `look` sees what it is like.
    pub fn surveying(
        request: Request,
        snapshot: Option<u64>,
        look: impl FnOnce(&[Dataset], &Config) -> S + Send,
    ) -> Result<Self> {
        let started = Instant::now();
        let config = Settings::from_pairs(&request.settings)?.resolve_to_read()?;
        let (survey, usable, held, name) = setup::on_threads(&config.machine, || {
            let mut setup = Setup::new(&config, None, Purpose::Training, &mut |_| {})?;
            setup.snapshot = snapshot;
            setup.budget.hold_for_search();
            let graphs = setup.open(&request.data, &Encoding::default(), &mut |_| {})?;
            check_target(&request.data, &graphs[0])?;
            let name = blank_model(&config, &request.data, &graphs[0]).run_name("auto");
            Ok((look(&graphs, &config), setup.budget.usable(), setup.budget.held, name))
        })?;

        // Every rank must take the same decisions.
        let [usable] = Cluster::current().ranks.leaders(vec![(usable >> 20) as u32])?[..] else {
            unreachable!("every rank gives one number");
        };
        Ok(Search {
            request,
            config,
            survey,
            usable: u64::from(usable) << 20,
            name,
            started,
            snapshot,
            held,
        })
    }

    /// The settings that were given, in words that can be given again.
    pub fn words(&self) -> String {
        let given =
            self.request.settings.iter().map(|(key, value)| format!(" {key}={}", quoted(value)));
        format!("model=auto{}", String::from_iter(given))
    }

    /// Claims `out` unless the run is `resumed`, and says what is to be done.
    pub fn open(
        &self,
        out: Option<&Path>,
        resumed: Option<SearchFolder>,
        emit: &mut dyn FnMut(Event),
    ) -> Result<SearchFolder> {
        let verb = if resumed.is_some() { "resuming" } else { "writing the run to" };
        let new = || {
            let folder = SearchFolder::new(out, &self.name, emit)?;
            folder.store(&self.request).map(|()| folder)
        };
        let folder = resumed.map_or_else(new, Ok)?;
        emit(Event::Note(&self.words()));
        emit(Event::Note(&format!("{verb} {}", folder.path().display())));
        Ok(folder)
    }

    /// These settings, under the user's.
    pub fn job(&self, mut pairs: Vec<(String, String)>) -> Result<TrainJob> {
        pairs.extend(
            self.request
                .settings
                .clone()
                .into_iter()
                .filter(|(key, _)| !OWN.contains(&key.as_str())),
        );
        let data = Some(self.request.data.clone());
        Ok(TrainJob {
            data,
            settings: Settings::from_pairs(pairs)?,
            snapshot: self.snapshot,
            held: Some(self.held),
            ..TrainJob::default()
        })
    }

    /// The command that repeats the search.
    pub fn command(&self) -> String {
        let data = quoted(&self.request.data.to_string_lossy());
        format!("halograph train {} {}", if data == "''" { "" } else { &data }, self.words())
    }
}

impl Search {
    pub fn new(request: Request, snapshot: Option<u64>) -> Result<Search> {
        let mut search = Search::surveying(request, snapshot, |graphs, _| Survey::of(graphs))?;
        search.survey.is_one_way &= !search.request.settings.contains_key("directed");
        Ok(search)
    }

    /// The name and the job of the candidate that is tried first.
    pub fn first(&self) -> Result<(String, TrainJob)> {
        let effort = self.config.training.effort;
        let recipe = self.survey.recipes(effort)[0];
        let (recipe, epochs) =
            self.next(recipe, &[], self.survey.budget(effort)).expect("the first is always tried");
        Ok((recipe.name(), self.new_job(&recipe, epochs)?))
    }

    /// A `recipe` as it is to be tried after the others, and its epochs, if it is worth so much work as is `left`.
    fn next(&self, recipe: Recipe, tried: &[Tried], left: f64) -> Option<(Recipe, usize)> {
        let wants_trees = match recipe.trees {
            Trees::IfTheyHelp => best(tried.iter()).is_some_and(|it| it.model.forest.is_some()),
            trees => trees == Trees::Always,
        };
        let allows_trees = self.survey.suits_trees()
            && self.config.training.runs == 1
            && self.usable >= 2 * (FITTING_BYTES + self.survey.bytes);
        let is_given = self.request.settings.contains_key("trees");
        let recipe = recipe.with_trees(if is_given {
            self.config.data.trees
        } else {
            wants_trees && allows_trees
        });
        let is_new = tried.iter().all(|it| it.recipe.name() != recipe.name());
        let is_promising = !recipe.follows_success || has_last_won_clearly(tried);
        let epochs =
            self.survey.epochs(&recipe, left - self.fitting_cost(&recipe, tried), tried.is_empty());
        epochs.filter(|_| is_new && is_promising).map(|epochs| (recipe, epochs))
    }

    fn fitting_cost(&self, recipe: &Recipe, tried: &[Tried]) -> f64 {
        let fits = recipe.trees == Trees::Always && forest_for(recipe, tried).is_none();
        if fits { self.survey.fitting_cost() } else { 0.0 }
    }

    fn new_job(&self, recipe: &Recipe, epochs: usize) -> Result<TrainJob> {
        let mut pairs = recipe.settings();
        let mut set = |key: &str, value: usize| pairs.push((key.into(), value.to_string()));
        set("epochs", epochs);
        self.survey.patience(recipe).into_iter().for_each(|epochs| set("patience", epochs));
        let is_given = |key: &&str| self.request.settings.contains_key(*key);
        let is_open = Cluster::current().ranks.count() == 1
            && !["num_parts", "batch_size", "max_steps"].iter().any(is_given);
        if let Some([parts, size]) = self.survey.batches(recipe, self.usable).filter(|_| is_open) {
            set("num_parts", parts);
            set("batch_size", size);
        }
        self.job(pairs)
    }

    pub fn run(
        &self,
        mut folder: SearchFolder,
        resumes: bool,
        on_event: Listener,
    ) -> Result<Summary> {
        let effort = self.config.training.effort;
        let mut left = self.survey.budget(effort);
        let mut times = Times::default();
        let mut tried = Vec::<Tried>::new();
        for (number, recipe) in self.survey.recipes(effort).into_iter().enumerate() {
            let Some((recipe, epochs)) = self.next(recipe, &tried, left) else { continue };
            let out = folder.candidate(number);
            // One that resumes keeps its own settings.
            let resume = resumes && holds_run(&out);
            let job = if resume { self.job(Vec::new()) } else { self.new_job(&recipe, epochs) }?;
            let held = Some(self.held + bytes_of(&tried));
            let job = TrainJob {
                held,
                out: Some(out),
                resume,
                forest: forest_for(&recipe, &tried),
                ..job
            };
            let (summary, model) = match try_candidate(&job, number, &folder, &mut times, on_event)
            {
                Ok(trained) => trained,
                // The first has shown that the data and the settings are sound, so this one lacks memory
                // or has diverged.
                Err(error)
                    if number > 0 && (error.is_bad_input() && !resume || is_divergence(&error)) =>
                {
                    _ = on_event(Event::Note(&format!("left out {}: {error}", recipe.name())));
                    continue;
                }
                Err(error) => return Err(keep_after(error, &job, &mut folder)),
            };
            folder.keep();
            if number == 0 {
                folder.store(&self.request)?;
            }
            let recipe = recipe.with_trees(model.forest.is_some());
            let epochs: usize = summary.epochs.iter().sum();
            left -= self.fitting_cost(&recipe, &tried);
            left -= self.survey.epoch_cost(&recipe) * epochs as f64 / summary.runs as f64;
            let scores = format!("Val: {}, Test: {}", figure(summary.val), figure(summary.test));
            _ = on_event(Event::Note(&format!(
                "candidate {number}, {}: {scores}, {epochs} epochs",
                recipe.name()
            )));
            let stopped = summary.stopped;
            tried.push(Tried { number, recipe, summary, model });

            folder.write_metrics(&Vec::from_iter(tried.iter().map(|it| it.number)), None)?;
            let leader = best(tried.iter()).expect("one has just been added");
            folder.save(&leader.model, leader.number)?;
            if stopped {
                folder.copy(leader.number, report::FILE_NAME)?;
                return Ok(leader.summary.moved(folder.path(), true));
            }
        }
        setup::on_threads(&self.config.machine, || {
            conclusion::conclude(self, &tried, &folder, times, &mut |event| _ = on_event(event))
        })
    }

    /// What a `model` of one of the candidates computes with: its own settings, on this machine and these tables.
    pub fn config_for(&self, model: &Checkpoint) -> Config {
        let Config { machine, tables, .. } = self.config.clone();
        Config { machine, tables, ..model.config.clone() }
    }
}

/// Candidates of one family share their trees.
fn forest_for(recipe: &Recipe, tried: &[Tried]) -> Option<Arc<Forest>> {
    tried
        .iter()
        .filter(|it| it.recipe.family() == recipe.family())
        .find_map(|it| it.model.forest.clone())
}

/// Only the first candidate says how the data was read and where it computes.
pub(super) fn try_candidate(
    job: &TrainJob,
    number: usize,
    folder: &SearchFolder,
    times: &mut Times,
    on_event: Listener,
) -> Result<(Summary, Checkpoint)> {
    let mut has_trained = false;
    let (summary, model) = train_one(job, Some(number), &mut |event| match event {
        Event::Note(_) | Event::Warning(_) if number > 0 || has_trained => {
            ControlFlow::Continue(())
        }
        Event::Epoch(epoch) => {
            has_trained = true;
            folder.log(epoch);
            times.count(epoch);
            on_event(event)
        }
        _ => on_event(event),
    })?;
    machine::release_unused_memory();
    let model = model.map_or_else(|| Checkpoint::load(&Checkpoint::path(&summary.folder)), Ok)?;
    Ok((summary, model))
}

/// Keeps the run if a candidate that has failed has left anything. It is the whole run that resumes.
pub(super) fn keep_after(error: Error, job: &TrainJob, folder: &mut SearchFolder) -> Error {
    let Some(out) = job.out.as_deref().filter(|out| holds_run(out)) else { return error };
    folder.keep();
    let [own, whole] = [out, folder.path()].map(|path| path.display().to_string());
    let message = error.to_string().replace(&format!("--out {own}"), &format!("--out {whole}"));
    if error.is_bad_input() { Error::bad_input(message) } else { Error::failure(message) }
}
