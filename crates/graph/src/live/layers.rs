//! The changes of a graph: those that it shares with other graphs, and its own on top.

use std::sync::Arc;

/// So many entries may stay on top, to spare a copy of all that another graph still shares.
const MOST_ON_TOP: usize = 1 << 12;

pub(super) trait Patch: Clone + Default {
    /// Takes in the changes that came after its own.
    fn absorb(&mut self, later: Self);
    /// About the number of its entries.
    fn entries(&self) -> usize;
}

#[derive(Clone, Default)]
pub(super) struct Layers<P> {
    pub settled: Arc<P>,
    pub top: P,
}

impl<P: Patch> Layers<P> {
    /// From the earlier to the later.
    pub fn both(&self) -> [&P; 2] {
        [&self.settled, &self.top]
    }

    /// The latest that `look` finds.
    #[inline]
    pub fn find<'a, T>(&'a self, look: impl Fn(&'a P) -> Option<T>) -> Option<T> {
        look(&self.top).or_else(|| look(&self.settled))
    }

    pub fn settle(&mut self) {
        if Arc::strong_count(&self.settled) == 1 || self.top.entries() > MOST_ON_TOP {
            Arc::make_mut(&mut self.settled).absorb(std::mem::take(&mut self.top));
        }
    }
}
