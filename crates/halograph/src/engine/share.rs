//! The parts that one rank owns, and its batches of them. A process alone owns all.

use std::ops::Range;

use halograph_graph::{in_order, shuffled};
use halograph_tensor::Ranks;

pub(super) struct Share {
    parts: Range<usize>,
    pub batch_size: usize,
    /// Of an epoch, which the rank with the most parts decides.
    pub steps: usize,
}

impl Share {
    /// In a step, each rank runs one batch.
    pub fn new(parts: usize, batch_size: usize, ranks: &Ranks) -> Self {
        let first = |rank| first_part(rank, parts, ranks);
        let steps = first(1).div_ceil(batch_size);
        Self { parts: first(ranks.rank())..first(ranks.rank() + 1), batch_size, steps }
    }

    /// Batches that hold each of its nodes once, in their order.
    pub fn in_order(&self) -> Vec<Vec<u32>> {
        self.owned(in_order(self.parts.len(), self.batch_size))
    }

    /// A batch for each step. The last may be empty.
    pub fn shuffled(&self, seed: u64, epoch: u64) -> Vec<Vec<u32>> {
        let mut groups = self.owned(shuffled(self.parts.len(), self.batch_size, seed, epoch));
        groups.resize(self.steps, Vec::new());
        groups
    }

    fn owned(&self, mut groups: Vec<Vec<u32>>) -> Vec<Vec<u32>> {
        groups.iter_mut().flatten().for_each(|part| *part += self.parts.start as u32);
        groups
    }
}

/// Rank 0 has as many parts as any.
pub(super) fn first_part(rank: usize, parts: usize, ranks: &Ranks) -> usize {
    (rank * parts).div_ceil(ranks.count())
}
