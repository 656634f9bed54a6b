//! `model=auto` for links. The candidates hold edges out. The best then trains on with those, which are
//! often the latest and so tell the most.

use std::sync::Arc;

use halograph_graph::Dataset;

use super::folder::{Request, SearchFolder};
use super::search::{Search, keep_after, try_candidate};
use crate::base::cluster::Cluster;
use crate::base::{Event, Result, figure};
use crate::checkpoint::{self, Checkpoint};
use crate::config::{Config, Effort};
use crate::train::lock::METRICS;
use crate::train::report::{self, Chosen, SearchReport, Times};
use crate::train::supervision::{epoch_cost, is_divergence};
use crate::train::{Listener, Summary, TrainJob, holds_run};

/// The settings of each candidate in turn, with the time of its epoch beside the first one's.
type Recipe = (&'static str, f64);

const OF_IDS: &[Recipe] = &[
    ("model=lightgcn", 1.0),
    ("model=lightgcn hidden_channels=256 negatives=1024", 5.0),
    ("model=lightgcn num_layers=3 temperature=0.2", 1.2),
    ("model=lightgcn num_layers=1 temperature=0.2 popularity=0.2", 0.8),
    ("model=lightgcn num_layers=4 temperature=0.3", 1.4),
];

const OF_FEATURES: &[Recipe] = &[
    ("model=lightgcn", 1.0),
    ("model=lightgcn learn_ids=false num_layers=3 temperature=0.2 hidden_channels=128", 2.4),
    ("model=lightgcn num_layers=3 temperature=0.2", 1.2),
    ("model=lightgcn learn_ids=false", 1.0),
    ("model=gcn temperature=0.2", 1.5),
    ("model=mlp temperature=0.2 learn_ids=false batch_norm=false", 1.0),
    ("model=lightgcn hidden_channels=256 negatives=1024", 5.0),
];

/// The number of the job that trains on all edges.
pub(super) const LAST: usize = 99;
/// Of all candidates, as [`epoch_cost`] counts it. That is a few minutes on two cores.
const WORK: f64 = 6e10;
/// The first candidate gets the least, whatever that costs. Another must be worth the middle.
const EPOCHS: [usize; 3] = [30, 50, 200];
const PATIENCE: usize = 30;

pub(super) struct LinkSurvey {
    recipes: &'static [Recipe],
    epoch_cost: f64,
}

pub(super) type LinkSearch = Search<LinkSurvey>;

struct Tried {
    number: usize,
    name: &'static str,
    summary: Summary,
    /// Of its best model.
    run: usize,
    epoch: usize,
}

fn pairs(words: &str) -> Vec<(String, String)> {
    words
        .split_whitespace()
        .filter_map(|word| word.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// The first of those with the best validation score.
fn best(tried: &[Tried]) -> &Tried {
    let best = tried
        .iter()
        .reduce(|best, next| if next.summary.val > best.summary.val { next } else { best });
    best.expect("one candidate is always tried")
}

impl LinkSearch {
    pub fn of_links(request: Request, snapshot: Option<u64>) -> Result<Self> {
        Search::surveying(request, snapshot, |graphs: &[Dataset], config: &Config| {
            let data = &graphs[0];
            let links = data.links.as_ref().expect("the job is of links");
            let (recipes, of_features) = if data.made_features {
                (OF_IDS, 0)
            } else {
                (OF_FEATURES, 4 * data.features.filled())
            };
            LinkSurvey {
                recipes,
                epoch_cost: epoch_cost(links, config.links.negatives) as f64 + of_features as f64,
            }
        })
    }

    fn work(&self) -> f64 {
        match self.config.training.effort {
            Effort::Quick => WORK / 8.0,
            Effort::Normal => WORK,
            Effort::High => WORK * 8.0,
        }
    }

    /// The name and the job of the candidate that is tried first.
    pub fn first(&self) -> Result<(String, TrainJob)> {
        let recipe = self.survey.recipes[0];
        Ok((recipe.0.replacen("model=", "", 1), self.new_job(recipe, self.work())?))
    }

    /// The epochs that so much work as is `left` allows.
    fn affordable(&self, (_, cost): Recipe, left: f64) -> usize {
        (left / (cost * self.survey.epoch_cost)) as usize / 10 * 10
    }

    fn new_job(&self, recipe: Recipe, left: f64) -> Result<TrainJob> {
        // The first gives an answer soon, and leaves most of the work to the others.
        let is_first = recipe.0 == self.survey.recipes[0].0;
        let left = if is_first { left.min(self.work().max(WORK) / 8.0) } else { left };
        let epochs = self.affordable(recipe, left).clamp(EPOCHS[0], EPOCHS[2]);
        self.job(pairs(&format!("{} epochs={epochs} patience={PATIENCE}", recipe.0)))
    }

    pub fn run(
        &self,
        mut folder: SearchFolder,
        resumes: bool,
        on_event: Listener,
    ) -> Result<Summary> {
        let times = &mut Times::default();
        let mut left = self.work();
        let mut tried = Vec::<Tried>::new();
        let most = if self.config.training.effort == Effort::Quick { 2 } else { usize::MAX };
        for (number, &recipe) in self.survey.recipes.iter().enumerate().take(most) {
            let can_choose = tried.first().is_some_and(|first| first.summary.val.is_some());
            if number > 0 && !(can_choose && self.affordable(recipe, left) >= EPOCHS[1]) {
                continue;
            }
            let out = folder.candidate(number);
            // One that resumes keeps its own settings.
            let resume = resumes && holds_run(&out);
            let job = if resume { self.job(Vec::new()) } else { self.new_job(recipe, left) }?;
            let job = TrainJob { out: Some(out), resume, ..job };
            let name = recipe.0.trim_start_matches("model=");
            let (summary, Checkpoint { run, epoch, .. }) =
                match try_candidate(&job, number, &folder, times, on_event) {
                    Ok(trained) => trained,
                    // The first has shown that the data and the settings are sound.
                    Err(error)
                        if number > 0
                            && (error.is_bad_input() && !resume || is_divergence(&error)) =>
                    {
                        _ = on_event(Event::Note(&format!("left out {name}: {error}")));
                        continue;
                    }
                    Err(error) => return Err(keep_after(error, &job, &mut folder)),
                };
            folder.keep();
            folder.store(&self.request)?;
            let epochs: usize = summary.epochs.iter().sum();
            left -= recipe.1 * self.survey.epoch_cost * epochs as f64 / summary.runs as f64;
            _ = on_event(Event::Note(&format!(
                "candidate {number}, {name}: {summary}, {epochs} epochs"
            )));
            let stopped = summary.stopped;
            tried.push(Tried { number, name, summary, run, epoch });
            folder.write_metrics(&Vec::from_iter(tried.iter().map(|it| it.number)), None)?;
            let leader = best(&tried);
            if leader.number == number {
                folder.adopt(number)?;
            }
            if stopped {
                return Ok(leader.summary.moved(folder.path(), true));
            }
        }
        self.conclude(&tried, folder, resumes, on_event)
    }

    fn conclude(
        &self,
        tried: &[Tried],
        mut folder: SearchFolder,
        resumes: bool,
        on_event: Listener,
    ) -> Result<Summary> {
        let leader = best(tried);
        let mut numbers = Vec::from_iter(tried.iter().map(|it| it.number));
        let mut summary = leader.summary.clone();
        folder.copy_epochs(leader.number)?;
        if summary.val.is_some() && leader.epoch > 0 {
            let job = self.last_job(tried, &folder, resumes)?;
            job.chosen
                .iter()
                .flat_map(|it| &it.search.conclusions)
                .for_each(|line| _ = on_event(Event::Note(line)));
            // The leader may still be writing the weights.
            Cluster::current().ranks.wait()?;
            let trained = try_candidate(&job, LAST, &folder, &mut Times::default(), on_event);
            let (last, _) = trained.map_err(|error| keep_after(error, &job, &mut folder))?;
            if last.stopped {
                return Ok(summary.moved(folder.path(), true));
            }
            folder.adopt(LAST)?;
            numbers.push(LAST);
            summary = if summary.runs == 1 { last } else { summary };
        }
        summary.remarks().iter().for_each(|remark| _ = on_event(Event::Note(remark)));
        let summary = summary.moved(folder.path(), false);
        folder.write_metrics(&numbers, Some(&summary))?;
        Ok(summary)
    }

    /// From the best candidate's weights, for a third of its epochs.
    fn last_job(&self, tried: &[Tried], folder: &SearchFolder, resumes: bool) -> Result<TrainJob> {
        let leader = best(tried);
        let epochs = leader.epoch.div_ceil(3).max(leader.epoch.min(10));
        let row = |it: &Tried| {
            let [val, test] = [it.summary.val, it.summary.test].map(figure);
            let epochs = it.summary.epochs.iter().sum::<usize>().to_string();
            let used = if it.number == leader.number { "yes" } else { "" };
            vec![format!("{}: {}", it.number, it.name), val, test, epochs, used.into()]
        };
        let how = format!(
            "the model is candidate {}, after {epochs} more epochs in which its held-out edges train too",
            leader.number
        );
        let from = folder.candidate(leader.number);
        let chosen = Chosen {
            summary: leader.summary.clone(),
            run: leader.run,
            epoch: leader.epoch,
            metrics: from.join(METRICS),
            search: SearchReport {
                candidates: tried.iter().map(row).collect(),
                conclusions: vec![how],
                importances: Vec::new(),
            },
            command: self.command(),
        };
        let out = folder.candidate(LAST);
        let resume = resumes && holds_run(&out);
        let mut job = self.job(pairs(self.survey.recipes[leader.number].0))?;
        for (key, value) in
            pairs(&format!("hold_out=false epochs={epochs} runs=1 patience=none save_every=none"))
        {
            job.settings.set(&key, &value)?;
        }
        if !resume {
            job.settings.set("weights", &from.to_string_lossy())?;
        }
        Ok(TrainJob { out: Some(out), resume, chosen: Some(Arc::new(chosen)), ..job })
    }
}

impl SearchFolder {
    /// Makes the model and the report of a `candidate` the run's.
    fn adopt(&self, candidate: usize) -> Result<()> {
        if self.writes() {
            let model = Checkpoint::load(&self.candidate(candidate).join(checkpoint::FILE_NAME))?;
            self.save(&model, candidate)?;
        }
        self.copy(candidate, report::FILE_NAME)
    }
}
