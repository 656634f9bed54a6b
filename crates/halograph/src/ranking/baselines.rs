//! What ranking by a plain count scores on the same held-out edges.

use std::collections::BTreeMap;

use halograph_graph::{Cancellation, Links, SparseRows};
use rayon::prelude::*;

use super::evaluation::{Question, Questions};
use super::{MOST_ENTRIES, MOST_SOURCES};
use crate::base::Result;
use crate::objectives::{RankSums, Standing};

/// Between two types, so many of the sources that share most with a source lend it their targets.
const NEAREST: usize = 100;
/// Each has a count for every node.
const MOST_THREADS: usize = 4;

/// By each target's number of edges.
pub(crate) fn popularity(questions: &Questions) -> Result<RankSums> {
    let links = questions.links;
    let mut counts = BTreeMap::<u32, i64>::new();
    links.ends(1).for_each(|target| *counts.entry(links.degree(target, 1)).or_default() += 1);
    let targets = links.ends(1).count();
    let score = |&target: &u32| links.degree(target, 1) as f32;
    let stand = |it: &Question| {
        let mut standing =
            Standing::new(it.wanted.iter().map(score).collect(), targets - it.excluded.len());
        counts.iter().for_each(|(&degree, &count)| standing.see_many(degree as f32, count));
        it.excluded.iter().for_each(|target| standing.see_many(score(target), -1));
        standing
    };
    questions.sum(MOST_SOURCES, |block| Ok(block.par_iter().map(stand).collect()))
}

/// By the targets that both ends have. Two types share none, so there a target counts those that its
/// sources share with the source, among the [`NEAREST`].
pub(crate) fn common_neighbours(questions: &Questions) -> Result<RankSums> {
    let links = questions.links;
    let targets = links.ends(1).count();
    questions.sum(MOST_SOURCES, |block| {
        let shares = block.par_chunks(block.len().div_ceil(MOST_THREADS)).map(|share| {
            let mut counter = Counter { counts: vec![0; links.nodes()], reached: Vec::new() };
            share
                .iter()
                .map(|question| counter.stand(links, question, targets))
                .collect::<Result<Vec<_>>>()
        });
        Ok(shares.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

/// Between two sources, all its counts are 0.
struct Counter {
    counts: Vec<u32>,
    reached: Vec<u32>,
}

impl Counter {
    fn stand(&mut self, links: &Links, question: &Question, targets: usize) -> Result<Standing> {
        Cancellation::check()?;
        self.spread(
            links.incoming(),
            &Vec::from_iter(question.known.iter().map(|&node| (node, 1))),
        )?;
        if links.two_types {
            let mut nearest = self.drain();
            nearest.retain(|it| it.0 != question.source);
            if nearest.len() > NEAREST {
                nearest.select_nth_unstable_by_key(NEAREST, |&(node, count)| (!count, node));
                nearest.truncate(NEAREST);
            }
            self.spread(&links.outgoing, &nearest)?;
        }
        let others = targets - question.excluded.len();
        let own = question.wanted.iter().map(|&target| self.counts[target as usize] as f32);
        let mut standing = Standing::new(own.collect(), others);
        question.excluded.iter().for_each(|&node| self.counts[node as usize] = 0);
        let reached =
            self.drain().into_iter().filter(|&(node, count)| count > 0 && links.is_end(node, 1));
        let mut scores = Vec::from_iter(reached.map(|it| it.1 as f32));
        standing.see_many(0.0, (others - scores.len()) as i64);
        standing.see(&mut scores);
        Ok(standing)
    }

    /// Adds the weight of each of these `rows` of `edges` to the counts of its columns.
    fn spread(&mut self, edges: &SparseRows, mut rows: &[(u32, u32)]) -> Result<()> {
        while !rows.is_empty() {
            let mut entries = 0;
            let fits = |&&(row, _): &&(u32, u32)| {
                entries += edges.offsets()[row as usize + 1] - edges.offsets()[row as usize];
                entries <= MOST_ENTRIES as u64
            };
            let (some, rest) = rows.split_at(rows.iter().take_while(fits).count().max(1));
            let found = edges.gather(&Vec::from_iter(some.iter().map(|it| it.0)))?;
            for (at, &(_, weight)) in some.iter().enumerate() {
                for &node in found.band().row(at) {
                    let count = &mut self.counts[node as usize];
                    self.reached.extend((*count == 0).then_some(node));
                    *count = count.saturating_add(weight);
                }
            }
            rows = rest;
        }
        Ok(())
    }

    /// Each node that has been reached, with its count.
    fn drain(&mut self) -> Vec<(u32, u32)> {
        self.reached
            .drain(..)
            .map(|node| (node, std::mem::take(&mut self.counts[node as usize])))
            .collect()
    }
}
