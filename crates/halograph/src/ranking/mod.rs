//! From the outputs of a model of links to each source's place among all targets, or its best ones.
//!
//! A block of sources meets the targets a band at a time, so sources times targets are never held.

mod baselines;
mod evaluation;
mod graph;
mod top;

use halograph_graph::{Cancellation, Links};
use halograph_tensor::Matrix;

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

/// One source's way through the targets.
struct Sweep<T> {
    /// The places of the targets that it leaves out, descending.
    excluded: Vec<u32>,
    state: T,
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

    fn sweep_of<T>(
        &self,
        excluded: impl IntoIterator<Item = u32>,
        state: impl FnOnce(usize) -> T,
    ) -> Sweep<T> {
        let places =
            excluded.into_iter().filter_map(|node| self.places.get(node as usize).copied());
        let mut excluded = Vec::from_iter(places.filter(|&place| place != u32::MAX));
        excluded.sort_unstable_by(|a, b| b.cmp(a));
        excluded.dedup();
        Sweep { state: state(self.targets.len() - excluded.len()), excluded }
    }

    /// Shows `see` the state of each of the `sources`, some targets, and their scores without the
    /// source's own prior. One that is left out has −∞.
    fn sweep<T: Send>(
        &self,
        sources: &[u32],
        mut sweeps: Vec<Sweep<T>>,
        see: impl Fn(&mut T, &[u32], &mut [f32]) + Sync,
    ) -> Result<Vec<T>> {
        let matrix = |nodes| {
            Result::<_>::Ok(Matrix::new(self.graph.device(), &self.rows(nodes)?, self.width())?)
        };
        let sources = matrix(sources)?.times(self.score.scale)?;
        let step = (MOST_VALUES / self.width()).max(1);
        for (start, targets) in (0..).step_by(step).zip(self.targets.chunks(step)) {
            Cancellation::check()?;
            let priors = Vec::from_iter(targets.iter().map(|&target| self.prior(target, 1)));
            sources.scan_products(
                &matrix(targets)?,
                &priors,
                &mut sweeps,
                |sweep, first, scores| {
                    let end = start + first + scores.len();
                    while let Some(place) = sweep.excluded.pop_if(|place| (*place as usize) < end) {
                        scores[place as usize - start - first] = f32::NEG_INFINITY;
                    }
                    see(&mut sweep.state, &targets[first..][..scores.len()], scores);
                },
            )?;
        }
        Ok(sweeps.into_iter().map(|sweep| sweep.state).collect())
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
