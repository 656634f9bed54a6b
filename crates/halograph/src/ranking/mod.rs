//! From the outputs of a model of links to each source's place among all targets, or its best ones.
//!
//! A block of sources meets the targets a band at a time, so sources times targets are never held.

mod baselines;
mod evaluation;
mod graph;
mod top;

use halograph_graph::{Cancellation, Links, within};
use halograph_tensor::{Matrix, Products};

pub(crate) use self::baselines::{common_neighbours, popularity};
pub(crate) use self::evaluation::Questions;
pub(crate) use self::graph::{Basis, Embedded};
pub(crate) use self::top::Best;
use crate::base::{DIVERGED, Error, Result};
use crate::engine::Output;
use crate::objectives::PairScore;

/// The most sources of a block, and the most values of their rows, or of a band of targets.
const MOST_SOURCES: usize = 16_384;
const MOST_VALUES: usize = 1 << 20;
/// The most known edges and results of a block, unless it is one source.
const MOST_ENTRIES: usize = 1 << 19;

/// Ranks the nodes that can be one end of a link.
pub(crate) struct Ranker<'a> {
    graph: Box<dyn Embedded + 'a>,
    pub score: PairScore,
    targets: Vec<u32>,
    /// Of each node among those, or `u32::MAX`.
    places: Vec<u32>,
}

impl<'a> Ranker<'a> {
    pub fn new(graph: impl Embedded + 'a, score: PairScore, mut targets: Vec<u32>) -> Self {
        graph.sort(&mut targets);
        let mut places = vec![u32::MAX; graph.shape().0];
        targets.iter().zip(0..).for_each(|(&node, place)| places[node as usize] = place);
        Self { graph: Box::new(graph), score, targets, places }
    }

    /// Of all that can be the target of a link.
    pub fn of_targets(output: &'a Output<'a>, links: &'a Links, score: PairScore) -> Self {
        Self::new((output, links), score, links.ends(1).collect())
    }

    pub fn width(&self) -> usize {
        self.graph.shape().1
    }

    /// The embeddings of `nodes`. One of which nothing is known has zeros, and so has one past the last.
    pub fn rows(&self, nodes: &[u32]) -> Result<Vec<f32>> {
        let last = self.graph.shape().0 as u32 - 1;
        let mut rows =
            self.graph.rows(&Vec::from_iter(nodes.iter().map(|&node| node.min(last))))?;
        for (&node, row) in nodes.iter().zip(rows.chunks_mut(self.width())) {
            if node > last || self.graph.is_blank(node) {
                row.fill(0.0);
            }
        }
        let are_finite = rows.iter().fold(true, |all, value| all & value.is_finite());
        are_finite.then_some(rows).ok_or_else(|| {
            Error::failure(format!("the embeddings {DIVERGED}; lower lr, or scale the features"))
        })
    }

    /// What `node` adds to a score as that `end`.
    pub fn prior(&self, node: u32, end: usize) -> f32 {
        self.score.prior(self.degree(node, end))
    }

    fn degree(&self, node: u32, end: usize) -> u32 {
        if (node as usize) < self.graph.shape().0 { self.graph.degree(node, end) } else { 0 }
    }

    /// The score of each pair of `sources` and `targets`.
    pub fn scores(&self, sources: &[u32], targets: &[u32]) -> Result<Vec<f32>> {
        let mut scores = Vec::with_capacity(sources.len());
        let step = (MOST_VALUES / 4 / self.width()).max(1);
        for (sources, targets) in sources.chunks(step).zip(targets.chunks(step)) {
            let rows = [self.rows(sources)?, self.rows(targets)?];
            let [from, to] = rows.each_ref().map(|rows| rows.chunks(self.width()));
            scores.extend(from.zip(to).zip(sources.iter().zip(targets)).map(
                |((from, to), (&source, &target))| {
                    let cosine: f32 = from.iter().zip(to).map(|(a, b)| a * b).sum();
                    self.score.scale * cosine + (self.prior(source, 0) + self.prior(target, 1))
                },
            ));
        }
        Ok(scores)
    }

    /// The most sources to take at a time, if each has so many `results`.
    fn block_size(&self, results: usize) -> usize {
        (MOST_VALUES / self.width()).min(MOST_ENTRIES / results.max(1)).clamp(1, MOST_SOURCES)
    }

    /// The places of those `nodes` that are targets, ascending.
    fn places_of(&self, nodes: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let places = nodes.into_iter().filter_map(|node| self.places.get(node as usize).copied());
        let mut places = Vec::from_iter(places.filter(|&place| place != u32::MAX));
        places.sort_unstable();
        places.dedup();
        places
    }

    /// Shows `see` each band of targets, and their scores for the `sources`, without a source's own
    /// prior. Each source leaves out the targets at its `excluded` places.
    fn sweep<'s>(
        &'s self,
        sources: &[u32],
        excluded: &[Vec<u32>],
        mut see: impl FnMut(&'s [u32], Products) -> Result<()>,
    ) -> Result<()> {
        let matrix = |nodes| {
            Result::<_>::Ok(Matrix::new(self.graph.device(), &self.rows(nodes)?, self.width())?)
        };
        let sources = &matrix(sources)?.times(self.score.scale)?;
        let step = (MOST_VALUES / self.width()).max(1);
        for (start, band) in (0u32..).step_by(step).zip(self.targets.chunks(step)) {
            Cancellation::check()?;
            let run = start..start + band.len() as u32;
            let in_band = |places: &Vec<u32>| {
                within(places, &run).iter().map(|place| place - start).collect()
            };
            let products = Products {
                sources,
                targets: &matrix(band)?,
                bias: &Vec::from_iter(band.iter().map(|&target| self.prior(target, 1))),
                excluded: &Vec::from_iter(excluded.iter().map(in_band)),
            };
            see(band, products)?;
        }
        Ok(())
    }
}

/// Cuts `sources`, which each have a `degree`, into blocks of at most so many, whose known edges are not too many either.
fn blocks(
    degree: impl Fn(u32) -> u32,
    mut sources: &[u32],
    most: usize,
) -> impl Iterator<Item = &[u32]> {
    std::iter::from_fn(move || {
        let mut entries = 0;
        let fits = |&&node: &&u32| {
            entries += degree(node) as usize;
            entries <= MOST_ENTRIES
        };
        sources.split_off(..sources.iter().take(most).take_while(fits).count().max(1))
    })
}
