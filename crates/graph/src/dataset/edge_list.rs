//! Edges that arrive one at a time.

use super::clean::EdgeList;
use crate::base::{Destination, MemoryBudget, Result, Values};

/// The ends that are gathered for one write.
const PIECE: usize = 1 << 15;

pub(crate) struct EdgeWriter {
    list: EdgeList,
    ids: Vec<u32>,
    weights: Vec<f32>,
}

impl EdgeWriter {
    /// For edges on their way to `destination`.
    pub fn new(weighted: bool, destination: Destination, budget: &MemoryBudget) -> Result<Self> {
        let weights =
            weighted.then(|| Values::new(destination.passing(), "", 0, budget)).transpose()?;
        let list = EdgeList {
            ids: Values::new(destination.passing(), "", 0, budget)?,
            paired: true,
            weights,
        };
        Ok(Self { list, ids: Vec::new(), weights: Vec::new() })
    }

    /// The source and the target must be nodes, and only weighted edges have a weight.
    #[inline]
    pub fn push(&mut self, ends: [u32; 2], weight: Option<f32>) -> Result<()> {
        self.ids.extend(ends);
        self.weights.extend(weight);
        if self.ids.len() >= PIECE { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<EdgeList> {
        self.flush().map(|()| self.list)
    }

    fn flush(&mut self) -> Result<()> {
        self.list.ids.push(&self.ids)?;
        self.list.weights.iter_mut().try_for_each(|weights| weights.push(&self.weights))?;
        self.ids.clear();
        self.weights.clear();
        Ok(())
    }
}
