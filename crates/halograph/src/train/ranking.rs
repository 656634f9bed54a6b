//! All scores of a model of links, beside those of the baselines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::baseline::{Baseline, COMMON_NEIGHBOURS, POPULARITY};
use crate::base::{Result, figure};
use crate::objectives::{Metric, RankSums};
use crate::ranking::{Questions, Ranker, common_neighbours, popularity};

/// Each way to rank, by its key and by its name for people.
pub(super) const RANKERS: [(&str, &str); 3] = [
    ("model", "this model"),
    (POPULARITY, "popularity"),
    (COMMON_NEIGHBOURS, "counting common neighbours"),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ranking {
    pub cutoff: usize,
    /// Absent without such edges.
    pub val: Option<SetRanking>,
    pub test: Option<SetRanking>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SetRanking {
    /// Those that were scored.
    pub sources: usize,
    /// By the key of one of the [`RANKERS`], and by metric.
    #[serde(flatten)]
    scores: BTreeMap<String, BTreeMap<String, Option<f64>>>,
}

impl SetRanking {
    pub fn of(ranker: &Ranker, questions: &Questions) -> Result<Option<SetRanking>> {
        let all =
            [ranker.evaluate(questions)?, popularity(questions)?, common_neighbours(questions)?];
        let metrics = |sums: &RankSums| {
            Metric::OF_LINKS.map(|metric| (metric.to_string(), sums.score(metric))).into()
        };
        let scores = RANKERS
            .iter()
            .zip(&all)
            .map(|(ranker, sums)| (ranker.0.into(), metrics(sums)))
            .collect();
        Ok(Some(SetRanking { sources: all[0].sources(), scores }).filter(|set| set.sources > 0))
    }
}

impl Ranking {
    /// On the validation and on the test edges, of one of the [`RANKERS`].
    pub fn scores(&self, key: &str, metric: Metric) -> [Option<f64>; 2] {
        [&self.val, &self.test]
            .map(|set| *set.as_ref()?.scores.get(key)?.get(&metric.to_string())?)
    }

    pub fn baselines(&self, metric: Metric) -> Vec<Baseline> {
        let baseline = |&(key, name): &(&'static str, &'static str)| {
            let [val, test] = self.scores(key, metric);
            Baseline { key, name, val, test }
        };
        RANKERS[1..].iter().map(baseline).filter(|it| it.val.or(it.test).is_some()).collect()
    }

    /// As in `recall@20`.
    pub fn name(&self, metric: Metric) -> String {
        match metric {
            Metric::Recall | Metric::Ndcg => format!("{metric}@{}", self.cutoff),
            _ => metric.to_string(),
        }
    }

    /// Every metric of the model on the test edges, and a line if a baseline is better by this `metric`.
    pub fn lines(&self, metric: Metric) -> Vec<String> {
        let Some(test) = &self.test else { return Vec::new() };
        let own = |metric| self.scores(RANKERS[0].0, metric)[1];
        let all =
            Metric::OF_LINKS.map(|metric| format!("{} {}", self.name(metric), figure(own(metric))));
        let better = self.baselines(metric).into_iter().find(|it| it.test > own(metric));
        let verdict = better.map(|it| {
            format!("the model does not help: {} does better on the test edges", it.name)
        });
        [format!("on the test edges of {} sources: {}", test.sources, all.join(", "))]
            .into_iter()
            .chain(verdict)
            .collect()
    }
}
