//! Edges that are written, or read, one at a time.

use std::ops::Range;

use super::clean::EdgeList;
use super::given_links::Pair;
use crate::base::{Destination, MemoryBudget, Result, Values, pieces};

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

impl EdgeList {
    /// Each edge's source and target, with its weight or 1.
    pub fn iter(&self) -> impl Iterator<Item = Result<(Pair, f32)>> {
        let read = |span| Ok(self.piece(span)?.into_iter().map(Ok).collect());
        let all = pieces(0..self.ids.len() / 2, PIECE);
        all.flat_map(move |span| read(span).unwrap_or_else(|error| vec![Err(error)]))
    }

    pub(super) fn piece(&self, span: Range<u64>) -> Result<Vec<(Pair, f32)>> {
        let count = self.ids.len() / 2;
        let (first, second, third) = (&mut Vec::new(), &mut Vec::new(), &mut Vec::new());
        let (sources, targets, step) = if self.paired {
            let pairs = self.ids.get(2 * span.start..2 * span.end, first)?;
            (pairs, &pairs[1..], 2)
        } else {
            let targets = self.ids.get(count + span.start..count + span.end, second)?;
            (self.ids.get(span.clone(), first)?, targets, 1)
        };
        let weights = self.weights.as_ref().map(|all| all.get(span.clone(), third)).transpose()?;
        // Adding 0 turns −0 into 0, so that equal weights have equal bits.
        let weight = |at: usize| weights.map_or(1.0, |weights| weights[at] + 0.0);
        let edge = |at| ([sources[at * step], targets[at * step]], weight(at));
        Ok((0..(span.end - span.start) as usize).map(edge).collect())
    }
}
