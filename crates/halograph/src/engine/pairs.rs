//! The loss of a model of links. Its output is one more history, so the loss needs no batch of its own
//! kind: it goes from that table to a table of gradients, which any mode then takes backwards.
//!
//! Each edge pulls its two ends together, in the batch of each. Sources are shuffled into groups, and a
//! group shares its negatives, so their scores are one product. Neither depends on how the graph is cut.

use std::sync::Arc;

use halograph_graph::{Cancellation, Links, permutation};
use halograph_tensor::{Block, Contrast, Key, Matrix, NodeList, Table};

use super::Engine;
use super::graph::PlacedGraph;
use crate::base::Result;
use crate::objectives::PairScore;

/// The least and the most sources that share their negatives.
const GROUP: [usize; 2] = [128, 2048];

/// The edges of the graph, as what is to be learned.
pub(super) struct TrainingPairs {
    /// Those that have edges, in the user's order. Each has the engine's id, and a source its share of the
    /// edges, and a target its prior.
    sources: Vec<(u32, f32)>,
    targets: Vec<(u32, f32)>,
    /// Over the edges.
    mean_prior: f64,
    /// Of the adjacency, without added self-loops.
    entries: u64,
    is_symmetric: bool,
    scale: f32,
    negatives: usize,
}

impl TrainingPairs {
    pub fn new(links: &Links, score: PairScore, negatives: usize, renumbered: &[u32]) -> Self {
        let degrees = |end| {
            links
                .ends(end)
                .map(move |node| (renumbered[node as usize], links.degree(node, end)))
                .filter(|it| it.1 > 0)
        };
        let edges: f64 = degrees(0).map(|it| f64::from(it.1)).sum();
        let priors =
            degrees(1).map(|(_, degree)| f64::from(degree) * f64::from(score.prior(degree)));
        Self {
            sources: degrees(0)
                .map(|(id, degree)| (id, (f64::from(degree) / edges) as f32))
                .collect(),
            targets: degrees(1).map(|(id, degree)| (id, score.prior(degree))).collect(),
            mean_prior: priors.sum::<f64>() / edges,
            entries: links.outgoing.entries(),
            is_symmetric: links.is_symmetric(),
            scale: score.scale,
            negatives,
        }
    }

    /// Without sources, whose groups take the same memory whatever the batches.
    pub fn for_probe() -> Self {
        let (sources, targets) = Default::default();
        Self {
            sources,
            targets,
            mean_prior: 0.0,
            entries: 1,
            is_symmetric: false,
            scale: 1.0,
            negatives: 1,
        }
    }

    /// Adds this rank's share of the attraction to `loss`, and its gradient to that table.
    fn attract(
        &self,
        graph: &PlacedGraph,
        has_loops: bool,
        [outputs, gradient]: [&mut Table; 2],
        loss: &mut Matrix,
    ) -> Result<()> {
        let scale = -self.scale / self.entries as f32;
        for batch in graph.edges.batches(graph.in_order.clone(), !self.is_symmetric)? {
            Cancellation::check()?;
            let subgraph = batch?.subgraph;
            let nodes = &subgraph.nodes;
            let rows = outputs.deliver(outputs.pull(nodes)?, None)?;
            let (sum, grad) = Block::new(&subgraph.adjacency, nodes).attraction(
                &rows,
                self.is_symmetric,
                scale,
            )?;
            loss.mix(1.0, &sum, 1.0)?;
            // A self-loop pulls along its own row, which a row of length 1 ignores.
            if has_loops {
                loss.mix(-scale, &rows.own().into_matrix()?.squared_norm()?, 1.0)?;
            }
            gradient.add(nodes, 0, grad)?;
        }
        Ok(())
    }

    /// The same for the repulsion. Ranks take the groups in turn.
    fn repel(
        &self,
        graph: &PlacedGraph,
        key: Key,
        [outputs, gradient]: [&mut Table; 2],
        loss: &mut Matrix,
    ) -> Result<()> {
        let draws = even_groups(&self.targets, self.negatives, key.seed(), 1);
        // With a group for each draw, every target is pushed away in every epoch.
        let size = (self.sources.len() / draws.len().max(1)).clamp(GROUP[0], GROUP[1]);
        let groups = even_groups(&self.sources, size, key.seed(), 0);
        let ranks = graph.ranks();
        for (sources, negatives) in
            groups.iter().zip(draws.iter().cycle()).skip(ranks.rank()).step_by(ranks.count())
        {
            Cancellation::check()?;
            let (source_ids, weights): (Vec<_>, Vec<_>) = sources.iter().copied().unzip();
            let undrawn = (self.targets.len() as f32 / negatives.len() as f32).ln();
            let (negative_ids, bias): (Vec<_>, Vec<_>) =
                negatives.iter().map(|&(id, prior)| (id, prior + undrawn)).unzip();
            let place = |id| negative_ids.binary_search(id).map_or(u32::MAX, |at| at as u32);

            let list =
                |ids: &[u32]| NodeList::new(graph.device(), ids, 0, graph.nodes()).map(Arc::new);
            let lists = [list(&source_ids)?, list(&negative_ids)?];
            let fetch = |nodes| outputs.deliver(outputs.pull(nodes)?, None)?.into_matrix();
            let contrast = Contrast {
                sources: &fetch(&lists[0])?,
                weights: &weights,
                skipped: &Vec::from_iter(source_ids.iter().map(place)),
                negatives: &fetch(&lists[1])?,
                bias: &bias,
                scale: self.scale,
            };
            let (sum, grads) = contrast.repulsion()?;
            loss.mix(1.0, &sum, 1.0)?;
            lists.iter().zip(grads).try_for_each(|(nodes, grad)| gradient.add(nodes, 0, grad))?;
        }
        Ok(())
    }
}

/// All `nodes` at random, in groups of nearly one size that is at most `most`. Each group ascends.
fn even_groups(nodes: &[(u32, f32)], most: usize, seed: u64, stream: u64) -> Vec<Vec<(u32, f32)>> {
    let order = permutation(nodes.len(), seed, stream);
    let count = nodes.len().div_ceil(most);
    let group = |number: usize| {
        let mut group =
            Vec::from_iter(order.iter().skip(number).step_by(count).map(|&at| nodes[at as usize]));
        group.sort_unstable_by_key(|node| node.0);
        group
    };
    (0..count).map(group).collect()
}

/// If the engine learns links: fills the table of its output's gradient, and gives the mean loss of an edge.
pub(super) fn differentiate(engine: &mut Engine, key: Key) -> Result<Option<f64>> {
    let Engine { graph, histories, learner, settings, .. } = engine;
    let Some(pairs) = learner.training()?.pairs() else { return Ok(None) };
    let tables = histories.output.as_mut().zip(histories.output_gradient.as_mut());
    let (outputs, gradient) = tables.expect("a model of links has both tables");
    gradient.reset()?;
    graph.ranks().wait()?;
    let mut loss = Matrix::blank(graph.device(), 1, 1)?;
    pairs.attract(graph, settings.adjacency.self_loops, [outputs, gradient], &mut loss)?;
    pairs.repel(graph, key, [outputs, gradient], &mut loss)?;
    Ok(Some(graph.sum_over_ranks(&loss)? - pairs.mean_prior))
}
