//! Which edges are the latest.

use std::collections::{BTreeMap, HashMap};

use super::settle::{NO_TIME, RawLinks};
use crate::base::{MemoryBudget, Result, mix};
use crate::dataset::{Pair, held_count, unordered};

/// What a late row takes while the edges are split.
const ROW_BYTES: usize = 64;

pub(super) struct Latest {
    /// The rows from this time on are late.
    pub from: i64,
    /// The edges that only late rows have, from the one that came first.
    pub edges: Vec<Pair>,
    /// The others that late rows have, which are known before. They ascend.
    pub repeated: Vec<Pair>,
}

impl RawLinks<'_> {
    /// What makes two rows one edge.
    pub(super) fn key(&self, pair: Pair) -> Pair {
        if self.is_directed { pair } else { unordered(pair) }
    }

    /// Enough for so many `sets`, unless the times cannot tell them from the rest.
    pub(super) fn latest(&self, sets: usize, budget: &MemoryBudget) -> Result<Option<Latest>> {
        let rows = self.list.ids.len() / 2;
        let Some((from, late)) =
            self.cutoff(sets * held_count(rows))?.filter(|it| 2 * it.1 as u64 <= rows)
        else {
            return Ok(None);
        };
        budget.check_nodes(late, late * ROW_BYTES, self.path)?;
        let mut firsts = HashMap::<Pair, i64>::new();
        self.each(|pair, _, time| {
            if time >= from && pair[0] != pair[1] {
                let first = firsts.entry(self.key(pair)).or_insert(time);
                *first = time.min(*first);
            }
            Ok(())
        })?;
        let mut repeated = Vec::new();
        self.each(|pair, _, time| {
            if time < from {
                repeated.extend(firsts.remove_entry(&self.key(pair)).map(|it| it.0));
            }
            Ok(())
        })?;
        repeated.sort_unstable();

        let mut edges = Vec::from_iter(firsts);
        edges
            .sort_unstable_by_key(|&([a, b], time)| (time, mix(u64::from(a) << 32 | u64::from(b))));
        let edges = Vec::from_iter(edges.into_iter().map(|it| it.0));
        Ok((edges.len() >= sets).then_some(Latest { from, edges, repeated }))
    }

    /// The latest time from which on there are the `wanted` rows, and the number of those.
    fn cutoff(&self, wanted: usize) -> Result<Option<(i64, usize)>> {
        let mut counts = BTreeMap::<i64, usize>::new();
        let mut late = 0;
        self.each(|_, _, time| {
            if time != NO_TIME {
                *counts.entry(time).or_default() += 1;
                late += 1;
            }
            while let Some(first) =
                counts.first_entry().filter(|first| late - first.get() >= wanted)
            {
                late -= first.remove();
            }
            Ok(())
        })?;
        Ok(counts.first_key_value().map(|(&from, _)| (from, late)))
    }
}
