//! Batches of parts, with their halo.

use std::ops::Range;

use rayon::prelude::*;

use crate::base::{Random, RandomStream};
use crate::matrix::Csr;

/// Defaults: an epoch has at least a few steps, and a batch mixes several parts.
const MIN_BATCHES: usize = 3;
const MAX_OWN: usize = 80_000;
const PARTS_IN_BATCH: usize = 8;
const MIN_PART: usize = 32;

/// The number of parts, and of parts in a batch: as given but within reach, or else good ones.
pub fn choose_batches(
    nodes: usize,
    num_parts: Option<usize>,
    batch_size: Option<usize>,
) -> (usize, usize) {
    let batches = nodes.div_ceil(MAX_OWN).max(MIN_BATCHES);
    let parts = match (num_parts, batch_size) {
        (Some(parts), _) => parts,
        (None, Some(size)) => batches.saturating_mul(size),
        (None, None) => (batches * PARTS_IN_BATCH).min(nodes / MIN_PART),
    };
    let parts = parts.min(nodes).max(1);
    (parts, batch_size.unwrap_or(parts.div_ceil(batches)).clamp(1, parts))
}

/// One epoch's groups of `batch_size` of the `parts` parts, each sorted. The last may be smaller.
pub fn shuffled(parts: usize, batch_size: usize, seed: u64, epoch: u64) -> Vec<Vec<u32>> {
    groups(permutation(parts, seed, epoch), batch_size)
}

/// The numbers below `count`, in an order of the `seed` and the `step`.
pub fn permutation(count: usize, seed: u64, step: u64) -> Vec<u32> {
    let mut order = Vec::from_iter(0..count as u32);
    Random::new(seed, RandomStream::Batches, step).shuffle(&mut order);
    order
}

/// Groups of `batch_size` consecutive parts, so that each batch is one run.
pub fn in_order(parts: usize, batch_size: usize) -> Vec<Vec<u32>> {
    groups((0..parts as u32).collect(), batch_size)
}

/// The nodes that one step computes, and the others that it reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// The own nodes, ascending, with adjacent parts merged.
    pub runs: Vec<Range<u32>>,
    /// The own nodes in the order of `runs`, then the halo, ascending.
    pub nodes: Vec<u32>,
    /// How many of `nodes` are own.
    pub own: usize,
}

/// Makes batches from each part's halo, which is found once, so that no batch reads an edge.
#[derive(Clone, Debug)]
pub struct Batcher {
    bounds: Vec<u32>,
    halos: Vec<Vec<u32>>,
}

impl Batcher {
    pub(crate) fn new(adjacency: &Csr, bounds: Vec<u32>) -> Batcher {
        let halos = bounds
            .par_windows(2)
            .map_init(
                || vec![false; adjacency.rows()],
                |seen, part| halo(adjacency, part[0]..part[1], seen),
            )
            .collect();
        Batcher { bounds, halos }
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.halos.len()
    }

    /// The batch of these parts, which must be ascending.
    pub fn batch(&self, parts: &[u32]) -> Batch {
        let runs = runs(&self.bounds, parts);
        let mut halo = vec![0u64; (self.bounds[self.parts()] as usize).div_ceil(64)];
        for &part in parts {
            for &node in &self.halos[part as usize] {
                halo[node as usize / 64] |= 1 << (node % 64);
            }
        }
        runs.iter().for_each(|run| clear(&mut halo, run));

        let own: usize = runs.iter().map(Range::len).sum();
        let halo_size: usize = halo.iter().map(|word| word.count_ones() as usize).sum();
        let mut nodes = Vec::with_capacity(own + halo_size);
        runs.iter().for_each(|run| nodes.extend(run.clone()));
        halo.into_iter().enumerate().for_each(|(index, word)| nodes.extend(ones(index, word)));
        Batch { runs, nodes, own }
    }
}

/// The nodes of ascending `parts`, with adjacent parts merged.
pub(crate) fn runs(bounds: &[u32], parts: &[u32]) -> Vec<Range<u32>> {
    assert!(parts.is_sorted_by(|a, b| a < b), "a batch's parts must be ascending");
    let nodes = |run: &[u32]| bounds[run[0] as usize]..bounds[run[run.len() - 1] as usize + 1];
    parts.chunk_by(|a, b| a + 1 == *b).map(nodes).collect()
}

/// Those of the ascending `ids` that lie in a `run`.
pub fn within<'a>(ids: &'a [u32], run: &Range<u32>) -> &'a [u32] {
    let [start, end] = [run.start, run.end].map(|bound| ids.partition_point(|&id| id < bound));
    &ids[start..end]
}

/// The nodes that word number `index` of a bitmap marks, ascending.
pub(crate) fn ones(index: usize, mut word: u64) -> impl Iterator<Item = u32> {
    (0..word.count_ones()).map(move |_| {
        let bit = word.trailing_zeros();
        word &= word - 1;
        index as u32 * 64 + bit
    })
}

/// A part's halo, ascending. `seen` starts and ends all false.
fn halo(adjacency: &Csr, part: Range<u32>, seen: &mut [bool]) -> Vec<u32> {
    let [start, end] = [part.start, part.end].map(|row| adjacency.offsets[row as usize] as usize);
    let mut halo = Vec::new();
    for &node in adjacency.columns[start..end].iter().filter(|node| !part.contains(node)) {
        if !std::mem::replace(&mut seen[node as usize], true) {
            halo.push(node);
        }
    }
    halo.iter().for_each(|&node| seen[node as usize] = false);
    halo.sort_unstable();
    halo.shrink_to_fit();
    halo
}

fn groups(mut parts: Vec<u32>, size: usize) -> Vec<Vec<u32>> {
    let sorted = |group: &mut [u32]| {
        group.sort_unstable();
        group.to_vec()
    };
    parts.chunks_mut(size.max(1)).map(sorted).collect()
}

/// Clears a run of bits, which is not empty.
pub(crate) fn clear(bitmap: &mut [u64], run: &Range<u32>) {
    let first = run.start as usize / 64;
    let last = (run.end as usize - 1) / 64;
    let below = bitmap[first] & !(u64::MAX << (run.start % 64));
    let above = bitmap[last] & (u64::MAX << ((run.end - 1) % 64) << 1);
    bitmap[first..=last].fill(0);
    bitmap[first] |= below;
    bitmap[last] |= above;
}
