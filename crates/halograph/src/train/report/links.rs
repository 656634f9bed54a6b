//! What the report shows of a model of links.

use halograph_graph::{Links, NodeNames, permutation};

use super::html::{section, table, wrapping_table};
use crate::base::{Result, figure};
use crate::objectives::Metric;
use crate::ranking::{Best, Ranker};
use crate::train::ranking::{RANKERS, Ranking};

/// The sources that are shown, and the targets in each of their lists.
const SOURCES: usize = 8;
const TARGETS: usize = 5;

/// One source, with some of its targets and the best that it lacks.
pub(crate) struct Sample([String; 3]);

impl Sample {
    /// For sources at random, whatever their scores.
    pub fn of(ranker: &Ranker, links: &Links, names: &NodeNames) -> Result<Vec<Sample>> {
        let all = Vec::from_iter(links.ends(0).filter(|&node| links.degree(node, 0) > 0));
        let sources = Vec::from_iter(
            permutation(all.len(), 0, 0).into_iter().take(SOURCES).map(|at| all[at as usize]),
        );
        let known = links.outgoing.gather(&sources)?;
        let best = ranker.top(&sources, TARGETS, false).collect::<Result<Vec<_>>>()?.concat();

        let name = |node: u32| names.id(node).map_or(node.to_string(), String::from);
        let sample = |(row, (&source, best)): (usize, (&u32, Best))| {
            let known = known.band().row(row);
            let mut some = Vec::from_iter(known.iter().copied().take(TARGETS).map(name)).join(", ");
            some.extend(
                (known.len() > TARGETS).then(|| format!(" and {} more", known.len() - TARGETS)),
            );
            let is_held = |target| {
                links.held.iter().any(|pairs| pairs.binary_search(&[source, target]).is_ok())
            };
            let marked = best
                .into_iter()
                .map(|(target, _)| name(target) + if is_held(target) { " ✓" } else { "" });
            Sample([name(source), some, Vec::from_iter(marked).join(", ")])
        };
        Ok(sources.iter().zip(best).enumerate().map(sample).collect())
    }
}

pub(super) fn samples(all: &[Sample]) -> String {
    let rows = all.iter().map(|sample| sample.0.to_vec());
    let body = if all.is_empty() {
        String::new()
    } else {
        table(&["Source", "Is linked to", "Recommended"], rows)
    };
    section(
        "Sample recommendations",
        "For sources at random. ✓ marks an edge that is held out.",
        &body,
    )
}

/// Each metric of the model and of the baselines, in a table for each set.
pub(super) fn scores(ranking: &Ranking) -> String {
    let sets = [("Validation", &ranking.val), ("Test", &ranking.test)].into_iter().enumerate();
    let tables = sets.filter_map(|(at, (title, set))| {
        let header = [format!("{title}, {} sources", set.as_ref()?.sources)]
            .into_iter()
            .chain(Metric::OF_LINKS.map(|it| ranking.name(it)));
        let header = Vec::from_iter(header);
        let row = |(key, name): (&str, &str)| {
            let scores = Metric::OF_LINKS.map(|metric| figure(ranking.scores(key, metric)[at]));
            [name.to_owned()].into_iter().chain(scores).collect()
        };
        Some(wrapping_table(&Vec::from_iter(header.iter().map(String::as_str)), RANKERS.map(row)))
    });
    section(
        "Baselines",
        "Each held-out edge is ranked among all targets that its source is not linked to.",
        &String::from_iter(tables),
    )
}
