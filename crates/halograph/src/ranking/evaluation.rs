//! Scoring held-out edges against all targets.

use halograph_graph::{Links, Pair, permutation};
use halograph_tensor::Ranks;

use super::{MOST_SOURCES, Ranker, blocks};
use crate::base::Result;
use crate::objectives::{RankSums, Standing};

/// A sample has at least so many sources, however many the targets are.
const LEAST_SOURCES: usize = 1000;

/// The sources that one set of held-out edges is scored on. Ranks take them in turn.
pub(crate) struct Questions<'a> {
    pub(super) links: &'a Links,
    /// 0 for the validation edges, and 1 for the test edges.
    set: usize,
    sources: Vec<u32>,
    ranks: Ranks,
    cutoff: usize,
}

/// One of those sources.
pub(super) struct Question<'a> {
    pub source: u32,
    /// Its targets in the graph.
    pub known: &'a [u32],
    /// Those that are held out.
    pub wanted: Vec<u32>,
    /// All that are not among the others that these compete with, ascending. For the test edges, that is
    /// also the validation edges.
    pub excluded: Vec<u32>,
}

fn targets_of(pairs: &[Pair], source: u32) -> impl Iterator<Item = u32> {
    let first = pairs.partition_point(|pair| pair[0] < source);
    pairs[first..].iter().take_while(move |pair| pair[0] == source).map(|pair| pair[1])
}

impl<'a> Questions<'a> {
    /// All that have an edge in the `set`, or a fixed sample that makes at most so many `pairs` with the targets.
    pub fn new(links: &'a Links, set: usize, pairs: usize, cutoff: usize, ranks: &Ranks) -> Self {
        let all =
            Vec::from_iter(links.held[set].chunk_by(|a, b| a[0] == b[0]).map(|edges| edges[0][0]));
        let mut sample = permutation(all.len(), 0, 0);
        sample.truncate(Self::most(links, pairs));
        sample.sort_unstable();
        let sources =
            sample.into_iter().skip(ranks.rank()).step_by(ranks.count()).map(|at| all[at as usize]);
        Self { links, set, sources: sources.collect(), ranks: ranks.clone(), cutoff }
    }

    /// The sources of a sample that is to have so many `pairs`.
    pub fn most(links: &Links, pairs: usize) -> usize {
        (pairs / links.ends(1).count().max(1)).max(LEAST_SOURCES)
    }

    /// The sums over all ranks, where `stand` ranks the edges of a block of at most so many.
    pub(super) fn sum(
        &self,
        most: usize,
        mut stand: impl FnMut(&[Question]) -> Result<Vec<Standing>>,
    ) -> Result<RankSums> {
        let mut sums = RankSums::default();
        for block in
            blocks(|node| self.links.degree(node, 0), &self.sources, most.min(MOST_SOURCES))
        {
            let known = self.links.outgoing.gather(block)?;
            let question = |(row, &source): (usize, &u32)| {
                let known = known.band().row(row);
                let held =
                    self.links.held[..=self.set].iter().flat_map(|pairs| targets_of(pairs, source));
                let mut excluded =
                    Vec::from_iter(known.iter().copied().chain(held).chain([source]));
                excluded.retain(|&node| self.links.is_end(node, 1));
                excluded.sort_unstable();
                excluded.dedup();
                Question {
                    source,
                    known,
                    wanted: targets_of(&self.links.held[self.set], source).collect(),
                    excluded,
                }
            };
            let standings = stand(&Vec::from_iter(block.iter().enumerate().map(question)))?;
            standings.iter().for_each(|standing| sums.add(standing, self.cutoff));
        }
        Ok(RankSums(self.ranks.totals(sums.0)?))
    }
}

impl Ranker<'_> {
    pub fn evaluate(&self, questions: &Questions) -> Result<RankSums> {
        questions.sum(self.block_size(1), |block| {
            let edges =
                block.iter().flat_map(|it| it.wanted.iter().map(|&target| (it.source, target)));
            let (sources, targets): (Vec<_>, Vec<_>) = edges.unzip();
            let mut scores = self.scores(&sources, &targets)?.into_iter();
            let excluded =
                Vec::from_iter(block.iter().map(|it| self.places_of(it.excluded.iter().copied())));
            let mut standings =
                Vec::from_iter(block.iter().zip(&excluded).map(|(it, excluded)| {
                    let own = scores.by_ref().take(it.wanted.len());
                    let own = own.map(|score| score - self.prior(it.source, 0));
                    Standing::new(own.collect(), self.targets.len() - excluded.len())
                }));
            let bars = Vec::from_iter(standings.iter().map(Standing::bars));
            let sources = Vec::from_iter(block.iter().map(|it| it.source));
            self.sweep(&sources, &excluded, |_, products| {
                for (standing, above) in standings.iter_mut().zip(products.count_above(&bars)?) {
                    standing.see_counts(&above);
                }
                Ok(())
            })?;
            Ok(standings)
        })
    }
}
