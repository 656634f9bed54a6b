//! How many parts to cut, and how many to put in a batch.

use halograph_graph::{PartSize, Partition, choose_batches};

use super::{Parts, Planner};
use crate::base::Result;
use crate::engine::Batches;

/// Before the graph is cut, a part is taken to have this many halo nodes for each own one. Too
/// many cost a few more batches, and too few a second cut.
const GUESSED_HALO: f64 = 4.0;
/// To fit the budget, the graph is cut at most this often, and into parts no smaller than this.
const CUTS: usize = 3;
const SMALLEST_PART: u64 = 64;
const NO_HUB: PartSize = PartSize { own: 0, halo: 0, entries: 0, cut: 0 };
/// A smaller batch needs parts from all over the graph, for its gradient to stand for the whole.
const SMALLEST_LONE_PART: usize = 1 << 14;

impl Planner {
    /// Chooses batches that fit if any do. `cut` partitions the graph, and `measure` reads it.
    pub fn batches(
        &self,
        cut: impl Fn(usize) -> Result<Partition>,
        measure: impl Fn(&Partition) -> Result<Parts>,
    ) -> Result<(Batches, Parts)> {
        let mut count = self.first_count();
        let most = self.most_parts();
        for attempt in 1.. {
            let partition = cut(if self.num_parts.is_explicit {
                count
            } else {
                count.next_multiple_of(self.ranks)
            })?;
            let parts = measure(&partition)?;
            let batch_size = self.batch_size_for(&parts);
            let is_last = self.num_parts.is_explicit || count >= most || attempt == CUTS;
            if is_last || self.fit(&parts, batch_size).is_some() {
                return Ok((Batches { partition, batch_size }, parts));
            }
            // Smaller parts have more halo for their size, hence a step beyond what seems to fit.
            let halo = 1.1 * parts.typical.halo as f64 / parts.typical.own as f64;
            count = self.count_that_fits(count + count / 8 + 1, halo, parts.hub);
        }
        unreachable!("the last attempt returns")
    }

    /// The parts and the batch size to expect, if a part has `halo` halo nodes for each own one.
    pub fn expect(&self, halo: Option<f64>) -> (Parts, usize) {
        let parts = self.even(self.first_count(), halo.unwrap_or(GUESSED_HALO));
        (parts, self.batch_size_for(&parts))
    }

    /// The parts and the batch size if memory were no matter. Ranks keep the batches of one process,
    /// since smaller ones have more halo for their size. Only a preset's are split, to keep its steps.
    fn usual(&self, parts: Option<usize>, batch_size: Option<usize>) -> (usize, usize) {
        let (parts, size) = choose_batches(self.demand.size.nodes as usize, parts, batch_size);
        let is_preset = batch_size.is_some() && !self.batch_size.is_explicit;
        (
            parts,
            if is_preset {
                size.div_ceil(self.ranks)
            } else {
                size.min(parts.div_ceil(self.ranks))
            },
        )
    }

    fn first_count(&self) -> usize {
        let nodes = self.demand.size.nodes as usize;
        let (count, batch_size) = self.usual(self.num_parts.value, self.batch_size.value);
        let (halo, batch_size) = match self.num_parts.value {
            Some(_) => (0.0, self.smallest_batch()),
            None => (GUESSED_HALO, batch_size),
        };
        if self.num_parts.is_explicit || self.fit(&self.even(count, halo), batch_size).is_some() {
            return count;
        }
        // A batch that is one part has far less halo than one of several shuffled parts.
        let (usual, batch_size) =
            self.usual(None, self.batch_size.value.filter(|_| self.batch_size.is_explicit));
        match self.count_that_fits(usual.div_ceil(batch_size), GUESSED_HALO, NO_HUB) {
            fewer if nodes / fewer >= SMALLEST_LONE_PART && !self.batch_size.is_explicit => fewer,
            _ => self.count_that_fits(usual.max(count), GUESSED_HALO, NO_HUB),
        }
    }

    fn count_that_fits(&self, mut count: usize, halo: f64, hub: PartSize) -> usize {
        let fits = |count| {
            self.fit(&Parts { hub, ..self.even(count, halo) }, self.smallest_batch()).is_some()
        };
        while count < self.most_parts() && !fits(count) {
            count += count / 16 + 1;
        }
        count
    }

    fn most_parts(&self) -> usize {
        (self.demand.size.nodes / SMALLEST_PART) as usize
    }

    fn even(&self, count: usize, halo: f64) -> Parts {
        let part = self.demand.size.even_part(count, halo);
        Parts { count, typical: part, hub: NO_HUB, cut: 0 }
    }

    fn smallest_batch(&self) -> usize {
        self.batch_size.value.filter(|_| self.batch_size.is_explicit).unwrap_or(1)
    }

    fn batch_size_for(&self, parts: &Parts) -> usize {
        let usual = self.usual(Some(parts.count), self.batch_size.value).1;
        let smallest = self.smallest_batch().min(usual);
        (smallest..=usual).rev().find(|&size| self.fit(parts, size).is_some()).unwrap_or(smallest)
    }
}
