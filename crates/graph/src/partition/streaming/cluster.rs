//! Size-capped label propagation (Meyerhenke, Sanders and Schulz 2014).

use super::Rows;
use super::tally::Tally;
use crate::base::{Random, Result};

/// How many neighbours a node consults in each pass. Each costs a cache miss or two, and
/// tells little while clusters are still many.
const CONSULTED: [usize; 4] = [12, 24, 32, 64];
const NONE: u32 = u32::MAX;

/// A cluster for each node of a graph.
pub(super) struct Clusters {
    pub of_node: Vec<u32>,
    /// How many of the user's nodes each cluster holds; never 0.
    pub sizes: Vec<u32>,
}

/// Joins nodes into clusters no larger than `cap`.
///
/// Of n nodes with a total size of s, at most max(3n/4, n/2 + 2s/cap + 1) clusters remain.
pub(super) fn cluster(graph: &impl Rows, cap: u32, random: &mut Random) -> Result<Clusters> {
    let nodes = graph.nodes();
    let mut clusters = Clusters {
        of_node: (0..nodes as u32).collect(),
        sizes: (0..nodes).map(|node| graph.size(node)).collect(),
    };
    // For each node, a neighbour in the cluster that it chose, or would have but for the cap.
    let mut favourite = vec![NONE; nodes];
    for consulted in CONSULTED {
        let Clusters { of_node, sizes } = &mut clusters;
        let mut tally = Tally::new(sizes.len());
        let mut moved = 0;
        graph.scan(|node, mut neighbours, weights| {
            if weights.is_empty() && neighbours.len() > consulted {
                let first = random.below(neighbours.len() - consulted + 1);
                neighbours = &neighbours[first..first + consulted];
            }
            tally.count(node, neighbours, weights, of_node);
            let destination = of_node[node];
            let size = graph.size(node);
            let salt = random.word();
            let fits = |to: u32| to == destination || sizes[to as usize] + size <= cap;
            let chosen = tally.best(salt, fits);
            let liked = chosen.or_else(|| tally.best(0, |_| true));
            let is_liked = |&&n: &&u32| Some(of_node[n as usize]) == liked && n as usize != node;
            favourite[node] = neighbours.iter().find(is_liked).copied().unwrap_or(NONE);
            if let Some(to) = chosen.filter(|&to| to != destination) {
                sizes[destination as usize] -= size;
                sizes[to as usize] += size;
                of_node[node] = to;
                moved += 1;
            }
        })?;
        drop(tally);
        clusters.compact();
        if moved <= nodes / 50 {
            break;
        }
    }
    clusters.follow_favourites(graph, cap, &favourite);
    favourite.iter_mut().filter(|n| **n != NONE).for_each(|n| *n = clusters.of_node[*n as usize]);
    // The leaves of a hub whose cluster is full have no edge to each other, but belong together.
    clusters.pack_loners(graph, cap, &favourite, |a, b| a == b);
    if clusters.sizes.len() > nodes - nodes.div_ceil(4) {
        clusters.pack_loners(graph, cap, &favourite, |_, _| true);
    }
    Ok(clusters)
}

impl Clusters {
    /// Drops empty clusters. Small numbers also keep the tally in the processor's cache.
    fn compact(&mut self) {
        let mut kept = 0;
        let number = |&size: &u32| {
            kept += u32::from(size > 0);
            kept.wrapping_sub(1)
        };
        let numbers: Vec<u32> = self.sizes.iter().map(number).collect();
        self.of_node.iter_mut().for_each(|cluster| *cluster = numbers[*cluster as usize]);
        self.sizes.retain(|&size| size > 0);
    }

    /// Sends the nodes that the last pass left behind after their neighbours.
    fn follow_favourites(&mut self, graph: &impl Rows, cap: u32, favourite: &[u32]) {
        for (node, &friend) in favourite.iter().enumerate().filter(|(_, n)| **n != NONE) {
            let to = self.of_node[friend as usize];
            let size = graph.size(node);
            let destination = self.of_node[node] as usize;
            if self.sizes[destination] == size && self.sizes[to as usize] + size <= cap {
                self.sizes[destination] = 0;
                self.sizes[to as usize] += size;
                self.of_node[node] = to;
            }
        }
    }

    /// Joins the nodes that are alone in their cluster, where their favourites are `alike`.
    fn pack_loners(
        &mut self,
        graph: &impl Rows,
        cap: u32,
        favourite: &[u32],
        alike: impl Fn(u32, u32) -> bool,
    ) {
        let Clusters { of_node, sizes } = self;
        let alone = |&n: &u32| sizes[of_node[n as usize] as usize] == graph.size(n as usize);
        let mut loners: Vec<u32> = (0..graph.nodes() as u32).filter(alone).collect();
        loners.sort_unstable_by_key(|&node| (favourite[node as usize], node));
        for pair in loners.windows(2) {
            let last = pair[0] as usize;
            let node = pair[1] as usize;
            let to = of_node[last];
            let size = graph.size(node);
            if alike(favourite[last], favourite[node]) && sizes[to as usize] + size <= cap {
                sizes[of_node[node] as usize] = 0;
                sizes[to as usize] += size;
                of_node[node] = to;
            }
        }
        drop(loners);
        self.compact();
    }
}
