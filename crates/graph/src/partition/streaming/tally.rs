//! The weight of one node's edges to each label, which both clustering and refinement go by.

use std::hint::select_unpredictable;

const REPEAT: u32 = u32::MAX;

pub(super) struct Tally {
    /// Zero but for the labels in `seen`.
    weights: Vec<u32>,
    seen: Vec<u32>,
}

impl Tally {
    pub fn new(labels: usize) -> Tally {
        Tally { weights: vec![0; labels], seen: Vec::new() }
    }

    /// Forgets the last node, and counts the edges of this one. No `weights` mean that all are 1.
    pub fn count(&mut self, node: usize, neighbours: &[u32], weights: &[u32], label_of: &[u32]) {
        self.seen.drain(..).for_each(|label| self.weights[label as usize] = 0);
        // Three loops, so that no address waits for an earlier read and the cache misses overlap.
        self.seen.extend(neighbours.iter().map(|&neighbour| label_of[neighbour as usize]));
        for (at, (label, &neighbour)) in self.seen.iter_mut().zip(neighbours).enumerate() {
            let total = &mut self.weights[*label as usize];
            let is_loop = neighbour as usize == node;
            *label = select_unpredictable(is_loop | (*total > 0), REPEAT, *label);
            *total += if is_loop { 0 } else { weights.get(at).copied().unwrap_or(1) };
        }
        let mut distinct = 0;
        for at in 0..self.seen.len() {
            let label = self.seen[at];
            self.seen[distinct] = label;
            distinct += usize::from(label != REPEAT);
        }
        self.seen.truncate(distinct);
    }

    pub fn of(&self, label: u32) -> u32 {
        self.weights[label as usize]
    }

    /// The heaviest of the labels that are `allowed`. `salt` breaks ties.
    pub fn best(&self, salt: u32, allowed: impl Fn(u32) -> bool) -> Option<u32> {
        let (mut best, mut highest) = (None, 0);
        for &label in &self.seen {
            let tie = (label ^ salt).wrapping_mul(0x9e37_79b9);
            let score = u64::from(self.of(label)) << 32 | u64::from(tie);
            if score > highest && allowed(label) {
                (best, highest) = (Some(label), score);
            }
        }
        best
    }
}
