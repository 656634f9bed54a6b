//! Learning the edges.

use std::sync::Arc;

use halograph_graph::{Links, NodeNames, Progress};

use super::{Halt, Supervisor, is_divergence};
use crate::base::{Error, Event, Result};
use crate::checkpoint::{Checkpoint, LearnedIds, NodeKeys};
use crate::config::{Config, LinkSettings};
use crate::engine::{Engine, draw_id_row};
use crate::objectives::Metric;
use crate::ranking::{Questions, Ranker};
use crate::train::Summary;
use crate::train::ranking::{Ranking, SetRanking};
use crate::train::report::{Chosen, Report, Sample};
use crate::train::score::Scores;
use crate::train::splits::SplitChoice;

/// The most pairs of sources and targets that score one set: after an epoch, and in the end.
const EPOCH_PAIRS: usize = 1 << 27;
const FINAL_PAIRS: usize = 1 << 31;
/// So many pairs are scored in no time.
const FEW_PAIRS: usize = 1 << 24;
/// What an edge costs in an epoch and in inference, and a negative, in the time of one scored pair.
const COSTS: [usize; 3] = [40, 12, 4];
/// Training goes on for about so many times as long as scoring takes.
const WORK_PER_SCORE: usize = 4;

/// The time of an epoch of two narrow layers, in that of one scored pair.
pub(in crate::train) fn epoch_cost(links: &Links, negatives: usize) -> usize {
    let [sources, targets] = [0, 1].map(|end| links.ends(end).count());
    COSTS[0] * links.outgoing.entries() as usize + COSTS[2] * sources * negatives.min(targets)
}

pub(in crate::train) struct LinkSupervisor {
    links: Arc<Links>,
    keys: NodeKeys,
    settings: LinkSettings,
    seeds: SplitChoice,
    metric: Metric,
    width: usize,
    interval: usize,
    /// The nodes that have edges, and their keys.
    trained: (Vec<u32>, Arc<[u64]>),
    /// What each run starts from, with `weights`.
    start: Option<LearnedIds>,
    chosen: Option<Arc<Chosen>>,
}

impl LinkSupervisor {
    pub fn new(
        links: Arc<Links>,
        keys: NodeKeys,
        config: &Config,
        metric: Metric,
        start: Option<LearnedIds>,
        chosen: Option<Arc<Chosen>>,
    ) -> Result<Self> {
        let mut all = vec![0; links.nodes()];
        keys.each(|node, key| all[node as usize] = key)?;
        let nodes = Vec::from_iter((0..links.nodes() as u32).filter(|&node| links.has_edges(node)));
        let own = nodes.iter().map(|&node| all[node as usize]).collect();
        Ok(Self {
            interval: interval(&links, config),
            settings: config.links.clone(),
            seeds: SplitChoice::of(config),
            width: config.architecture.hidden_channels,
            trained: (nodes, own),
            links,
            keys,
            metric,
            start,
            chosen,
        })
    }

    /// A node with edges that has no `stored` row draws one from the `seed`. One without edges has zeros.
    fn set_rows(&self, engine: &mut Engine, stored: Option<&LearnedIds>, seed: u64) -> Result<()> {
        let rows = stored.and_then(|stored| stored.rows.as_ref());
        let places =
            stored.map(|stored| stored.places(&self.keys, self.links.nodes())).transpose()?;
        engine.set_id_rows(|nodes| {
            let places = Vec::from_iter(
                nodes
                    .iter()
                    .map(|&node| places.as_ref().map_or(u32::MAX, |all| all[node as usize])),
            );
            let mut values = rows.map_or_else(
                || Ok(vec![0.0; nodes.len() * self.width]),
                |rows| rows.rows(&places),
            )?;
            for ((&node, place), row) in nodes.iter().zip(places).zip(values.chunks_mut(self.width))
            {
                match self.links.has_edges(node) {
                    true if place == u32::MAX => draw_id_row(seed, node, row),
                    true => {}
                    false => row.fill(0.0),
                }
            }
            Ok(values)
        })
    }

    /// Runs inference, and shows `visit` a ranker and the questions of both sets.
    fn with_ranker<T>(
        &self,
        engine: &mut Engine,
        pairs: usize,
        epoch: usize,
        visit: impl FnOnce(&Ranker, [Questions; 2]) -> Result<T>,
    ) -> Result<T, Halt> {
        let ranks = engine.ranks().clone();
        let output = engine.output(false)?;
        let _step = Progress::step("ranking", 0);
        let questions =
            [0, 1].map(|set| Questions::new(&self.links, set, pairs, self.settings.cutoff, &ranks));
        let halt = |error: Error| {
            if is_divergence(&error) { Halt::Diverged("embeddings", epoch) } else { error.into() }
        };
        let result =
            visit(&Ranker::of_targets(&output, &self.links, self.settings.score()), questions)
                .map_err(halt)?;
        ranks.wait()?;
        Ok(result)
    }
}

impl Supervisor for LinkSupervisor {
    fn metric(&self) -> Metric {
        self.metric
    }

    fn begin(&mut self, run: usize, engine: &mut Engine, _: &mut dyn FnMut(Event)) -> Result<()> {
        engine.set_links(&self.links, self.settings.score(), self.settings.negatives);
        self.set_rows(engine, self.start.as_ref(), self.seeds.seed(run))
    }

    fn interval(&self) -> usize {
        self.interval
    }

    fn refresh(&mut self, engine: &mut Engine, _: usize) -> Result<(), Halt> {
        if engine.reads_histories() {
            engine.output(false)?;
        }
        Ok(())
    }

    fn score(&mut self, engine: &mut Engine, epoch: usize) -> Result<Scores, Halt> {
        let [val, test] = self.with_ranker(engine, EPOCH_PAIRS, epoch, |ranker, [val, test]| {
            Ok([ranker.evaluate(&val)?, ranker.evaluate(&test)?])
        })?;
        let val_loss = val.score(Metric::RocAuc).map(|area| 1.0 - area);
        Ok(Scores {
            epoch,
            train: None,
            val: val.score(self.metric),
            test: test.score(self.metric),
            val_loss,
        })
    }

    fn lack_of_validation(&self) -> Option<String> {
        self.settings.hold_out.then(|| "there are too few edges to hold any out".into())
    }

    fn learned_ids(&self, engine: &Engine) -> Result<Option<LearnedIds>> {
        Ok(Some(LearnedIds {
            keys: self.trained.1.clone(),
            rows: engine.id_rows(&self.trained.0)?,
        }))
    }

    fn conclude(
        &mut self,
        engine: &mut Engine,
        model: &Checkpoint,
        summary: &mut Summary,
        report: &mut Report,
    ) -> Result<(), Halt> {
        // The leader may still be saving the rows.
        let leads = engine.ranks().leads();
        engine.ranks().wait()?;
        engine.set_weights(&model.tensors)?;
        self.set_rows(engine, model.ids.as_ref(), 0)?;
        let mut sets =
            self.with_ranker(engine, FINAL_PAIRS, model.epoch, |ranker, [val, test]| {
                let sets = [SetRanking::of(ranker, &val)?, SetRanking::of(ranker, &test)?];
                if leads {
                    let names = NodeNames::new(
                        self.links.nodes(),
                        self.keys.ids(),
                        model.schema.ends.as_ref(),
                    )?;
                    report.samples = Sample::of(ranker, &self.links, &names)?;
                }
                Ok(sets)
            })?;
        // The edges that chose this model have joined its graph, so their scores are the candidate's.
        if let Some(Ranking { val, test, .. }) =
            self.chosen.as_ref().and_then(|it| it.summary.ranking.clone())
        {
            sets = [val, sets[1].take().or(test)];
        }
        let [val, test] = sets;
        summary.rank(Ranking { cutoff: self.settings.cutoff, val, test });
        report.chosen.clone_from(&self.chosen);
        Ok(())
    }
}

/// It divides any `patience`, so that a run ends on an epoch that is scored.
fn interval(links: &Links, config: &Config) -> usize {
    let targets = links.ends(1).count();
    let sources = |set: usize| {
        links.held[set].len().min(Questions::most(links, EPOCH_PAIRS)).min(links.nodes())
    };
    let scoring =
        (sources(0) + sources(1)) * targets + COSTS[1] * links.outgoing.entries() as usize;
    let wanted = match scoring {
        ..FEW_PAIRS => 1,
        _ if links.held.iter().all(Vec::is_empty) => 10,
        _ => WORK_PER_SCORE * scoring / epoch_cost(links, config.links.negatives) + 1,
    };
    let fits = |&every: &usize| {
        every < 2 * wanted && config.training.patience.unwrap_or(0).is_multiple_of(every)
    };
    [10, 5].into_iter().find(fits).unwrap_or(1)
}
