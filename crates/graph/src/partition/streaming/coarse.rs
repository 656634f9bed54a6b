//! The graph of clusters, thinned to a given number of edges.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Rows;
use super::cluster::Clusters;
use crate::base::{Random, Result};

/// The most that an edge weighs on average, which bounds the sorting and the sums in METIS.
const MEAN_WEIGHT: u64 = 8;

/// A symmetric graph without self-loops, whose nodes and edges have weights.
pub(super) struct Coarse {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    pub weights: Vec<u32>,
    pub sizes: Vec<u32>,
}

/// A uniform sample of the edges between clusters, counted for each pair of clusters.
///
/// Stray edges join nearly every pair, so the whole graph of clusters is hardly smaller than the
/// graph. In a sample, every cut keeps its expected share of the weight.
struct Sample {
    /// Two clusters, the lower first, and the count of edges between them.
    pairs: Vec<([u32; 2], u32)>,
    /// An edge is taken with probability `rate` / 2³².
    rate: u64,
    limit: usize,
}

impl Sample {
    /// Merges repeats, then lowers the rate by a quarter at a time until at most `limit` are left.
    fn settle(&mut self, random: &mut Random) {
        self.pairs.sort_unstable_by_key(|&([a, b], _)| u64::from(a) << 32 | u64::from(b));
        self.pairs.dedup_by(|next, kept| {
            let repeat = next.0 == kept.0;
            kept.1 += if repeat { next.1 } else { 0 };
            repeat
        });
        let weight = |pairs: &[(_, u32)]| pairs.iter().map(|pair| u64::from(pair.1)).sum::<u64>();
        while self.pairs.len() > self.limit || weight(&self.pairs) > MEAN_WEIGHT * self.limit as u64
        {
            self.rate -= self.rate / 4;
            self.pairs.retain_mut(|(_, count)| {
                *count = (*count * 3 + random.word() % 4) / 4;
                *count > 0
            });
        }
    }
}

impl Coarse {
    /// The graph of the `clusters` of `graph`, with at most `limit` undirected edges.
    pub fn new(
        graph: &impl Rows,
        clusters: &Clusters,
        limit: usize,
        random: &mut Random,
    ) -> Result<Coarse> {
        let mut sample = Sample { pairs: Vec::with_capacity(2 * limit), rate: 1 << 32, limit };
        graph.scan(|node, neighbours, _| {
            let destination = clusters.of_node[node];
            for &neighbour in neighbours.iter().filter(|&&n| (n as usize) < node) {
                if u64::from(random.word()) < sample.rate {
                    let other = clusters.of_node[neighbour as usize];
                    if other != destination {
                        sample.pairs.push(([destination.min(other), destination.max(other)], 1));
                    }
                    if sample.pairs.len() == 2 * limit {
                        sample.settle(random);
                    }
                }
            }
        })?;
        sample.settle(random);
        let mut pairs = sample.pairs;
        pairs.shrink_to_fit();

        // Each offset starts at the end of its row, and the row is filled backwards.
        let mut offsets = vec![0; clusters.sizes.len() + 1];
        pairs.iter().flat_map(|pair| pair.0).for_each(|end| offsets[end as usize] += 1);
        (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        let mut columns = vec![0; 2 * pairs.len()];
        let mut weights = vec![0; 2 * pairs.len()];
        for ([a, b], weight) in pairs {
            for (row, column) in [(a as usize, b), (b as usize, a)] {
                offsets[row] -= 1;
                columns[offsets[row] as usize] = column;
                weights[offsets[row] as usize] = weight;
            }
        }
        Ok(Coarse { offsets, columns, weights, sizes: clusters.sizes.clone() })
    }

    fn row(&self, node: usize) -> (&[u32], &[u32]) {
        let span = self.offsets[node] as usize..self.offsets[node + 1] as usize;
        (&self.columns[span.clone()], &self.weights[span])
    }

    /// Each node's place in an order that always goes on with the node of the same part that is
    /// most strongly tied, for its size, to those before it.
    pub fn ranks(&self, part_of: &[u32]) -> Vec<u32> {
        const UNPLACED: u32 = u32::MAX;
        let mut ranks = vec![UNPLACED; self.nodes()];
        let mut placed = 0;
        let mut ties = vec![0u32; self.nodes()];
        let mut queue = BinaryHeap::new();
        for root in 0..self.nodes() as u32 {
            queue.push((0, Reverse(root)));
            while let Some((_, Reverse(node))) = queue.pop() {
                if ranks[node as usize] != UNPLACED {
                    continue;
                }
                ranks[node as usize] = placed;
                placed += 1;
                let (neighbours, weights) = self.row(node as usize);
                for (&neighbour, &weight) in neighbours.iter().zip(weights) {
                    let at = neighbour as usize;
                    if ranks[at] == UNPLACED && part_of[at] == part_of[node as usize] {
                        ties[at] += weight;
                        let strength = ties[at].saturating_mul(256) / self.sizes[at];
                        queue.push((strength, Reverse(neighbour)));
                    }
                }
            }
        }
        ranks
    }
}

impl Rows for Coarse {
    fn nodes(&self) -> usize {
        self.sizes.len()
    }

    fn size(&self, node: usize) -> u32 {
        self.sizes[node]
    }

    fn scan(&self, mut visit: impl FnMut(usize, &[u32], &[u32])) -> Result<()> {
        for node in 0..self.nodes() {
            let (neighbours, weights) = self.row(node);
            visit(node, neighbours, weights);
        }
        Ok(())
    }
}
