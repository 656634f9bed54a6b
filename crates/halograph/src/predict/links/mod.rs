//! Applying a model of links: the best targets, the most similar nodes, given pairs, and embeddings.

mod nodes;
mod sheets;

use halograph_graph::PairFile;

use self::nodes::Nodes;

pub(super) use self::sheets::Answers;
use super::{Output, PredictJob};
use crate::base::{Error, Event, Result};
use crate::objectives::Goal;
use crate::plan::Purpose;
use crate::setup::{self, LoadedModel, Setup};

/// What is asked of a model of links.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Query {
    Top(usize),
    Similar(usize),
    Pairs,
    Embeddings,
}

impl Query {
    /// `None` for a model of labels.
    pub fn of(loaded: &LoadedModel, output: Output) -> Result<Option<Query>> {
        let tables = &loaded.config.tables;
        let refuse = |cause: &str| Err(Error::bad_input(cause));
        let query = match (loaded.model.goal, output) {
            (Goal::Nodes(_), Output::Top(_) | Output::Similar(_)) => {
                return refuse("--top and --similar need a model of task=link or task=embed");
            }
            (Goal::Nodes(_), _) if tables.pairs.is_some() || tables.sources.is_some() => {
                return refuse("pairs= and sources= need a model of task=link or task=embed");
            }
            (Goal::Nodes(_), _) => return Ok(None),
            (_, Output::Top(0) | Output::Similar(0)) => {
                return refuse("--top and --similar need a number from 1");
            }
            (_, Output::Logits | Output::Explanations) => {
                return refuse(
                    "a model of links has no logits or explanations; give --top, --similar, --embeddings or pairs=",
                );
            }
            (_, Output::Predictions) if tables.pairs.is_some() => Query::Pairs,
            (Goal::Link, Output::Predictions) => Query::Top(loaded.config.links.cutoff),
            (_, Output::Predictions | Output::Embeddings) => Query::Embeddings,
            (_, Output::Top(count)) => Query::Top(count),
            (_, Output::Similar(count)) => Query::Similar(count),
        };
        match query {
            _ if tables.pairs.is_some() && query != Query::Pairs => {
                refuse("pairs= does not go with --top, --similar or --embeddings")
            }
            Query::Pairs | Query::Embeddings if tables.sources.is_some() => {
                refuse("sources= is for --top and --similar")
            }
            _ => Ok(Some(query)),
        }
    }
}

/// Runs inference, and on rank 0 shows `visit` what answers the `query`.
pub(super) fn with_answers<T: Default + Send>(
    loaded: &LoadedModel,
    job: &PredictJob,
    query: Query,
    emit: &mut (dyn FnMut(Event) + Send),
    visit: impl FnOnce(&mut Answers) -> Result<T> + Send,
) -> Result<T> {
    let LoadedModel { model, config, data: path, .. } = loaded;
    setup::on_threads(&config.machine, || {
        let mut setup = Setup::new(config, Some(&job.settings), Purpose::Logits, emit)?;
        let mut data = setup.ranks.clone().in_turn(|| loaded.read(&mut setup, emit))?;
        let (nodes, places) = Nodes::new(&mut data, model, &mut setup.budget)?;
        let file = config.tables.pairs.as_ref().or(config.tables.sources.as_ref()).map(|file| {
            let file = &halograph_graph::locate(path, file)
                .filter(|_| !file.exists())
                .unwrap_or(file.clone());
            let is_id = &|id: &str| nodes.lookup.find(id).is_some();
            let budget = &setup.budget.share(setup.budget.usable() / 8);
            loaded.with_request(|request| {
                PairFile::for_prediction(file, query == Query::Pairs, request, is_id, budget)
            })
        });
        let file = file.transpose()?;

        let mut engine = loaded.engine(data, &setup, emit)?;
        model.ids.iter().try_for_each(|ids| ids.fill(&mut engine, &places))?;
        drop(places);
        let output = engine.output(false)?;
        let mut answers = Answers::new(&output, &nodes, config.links.score(), query, file);
        let result = if setup.ranks.leads() { visit(&mut answers)? } else { T::default() };
        answers.warnings().iter().for_each(|warning| emit(Event::Warning(warning)));
        setup.ranks.wait()?;
        Ok(result)
    })
}
