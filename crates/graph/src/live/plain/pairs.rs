//! The rows of edges between two nodes, and the entries of the adjacency that cleaning makes of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::base::Own;
use super::{Degrees, PlainGraph};
use crate::base::Result;
use crate::dataset::Pair;
use crate::live::effect::{Effect, Work};
use crate::matrix::{Csr, Merged};

impl PlainGraph {
    /// The rows of edges that have `node` as their source, and as their target.
    pub(super) fn records_of(&self, node: u32) -> [usize; 2] {
        self.degrees(node).map_or_else(|| self.base.records_of(node), |it| it.records)
    }

    /// The records between `node` and each other node, where those are not the base's.
    fn changed_pairs(&self, node: u32) -> BTreeMap<u32, &[u32]> {
        let all = self
            .changes
            .both()
            .into_iter()
            .flat_map(|it| it.pairs.range([node, 0]..=[node, u32::MAX]));
        let latest = BTreeMap::from_iter(all.map(|(pair, records)| (pair[1], records)));
        latest
            .into_iter()
            .filter_map(|(other, records)| Some((other, records.as_deref()?)))
            .collect()
    }

    /// The entry from a source to a target, which `records` has all rows of.
    fn weight(&self, records: &[u32], [source, target]: Pair) -> Option<f32> {
        let merged = |ends| {
            let mut merged = Merged::default();
            self.base
                .shape()
                .split(records)
                .filter(|it| it.ends() == ends)
                .for_each(|it| merged.add(it.weight()));
            merged.value(self.base.repeats)
        };
        let reverse = merged([target, source]).filter(|_| !self.base.is_directed);
        let weight = merged([source, target]).into_iter().chain(reverse).reduce(f32::max);
        let is_link = source != target || self.base.links.is_none();
        weight
            .filter(|_| is_link)
            .map(|weight| if self.base.builder.adjacency.weighted { weight } else { 1.0 })
    }

    /// For each of the `nodes`, the other ends of the entries that have it as that `end`.
    pub(super) fn neighbours(&self, nodes: &[u32], end: usize, work: &Work) -> Result<Csr> {
        work.spend(nodes.iter().map(|&node| 1 + self.degree_as(node, end)).sum())?;
        let is_first = |node: &u32| (*node as usize) < self.base.nodes;
        let first =
            self.base.edges(end).gather(&Vec::from_iter(nodes.iter().copied().filter(is_first)))?;
        if nodes.iter().all(|node| is_first(node) && self.degrees(*node).is_none()) {
            return Ok(first);
        }
        let mut rows = Csr::reserved(first.columns.len(), self.base.builder.adjacency.weighted);
        let mut places = 0..;
        for &node in nodes {
            let kept = is_first(&node)
                .then(|| places.next())
                .flatten()
                .into_iter()
                .flat_map(|row| first.entries_of(row));
            if self.degrees(node).is_none() {
                rows.push_row(kept);
                continue;
            }
            let changed = self.changed_pairs(node);
            let entry = |(&other, records): (&u32, &&[u32])| {
                Some((
                    other,
                    self.weight(records, if end == 0 { [node, other] } else { [other, node] })?,
                ))
            };
            rows.push_row(
                kept.filter(|entry| !changed.contains_key(&entry.0))
                    .chain(changed.iter().filter_map(entry)),
            );
        }
        Ok(rows)
    }

    /// All records that had `node` at either end before any change.
    fn first_records(&self, node: u32, work: &Work) -> Result<Vec<u32>> {
        work.spend(self.base.records_of(node).iter().sum())?;
        let mut words = Vec::new();
        match &self.base.records {
            _ if node as usize >= self.base.nodes => {}
            Some(records) => words = records.of(node)?,
            None => {
                for end in 0..2 {
                    for (other, weight) in self
                        .base
                        .edges(end)
                        .gather(&[node])?
                        .entries_of(0)
                        .filter(|it| end == 0 || it.0 != node)
                    {
                        let ends = if end == 0 { [node, other] } else { [other, node] };
                        self.base.shape().push(
                            (ends, weight, 0),
                            &[],
                            std::iter::empty(),
                            &mut words,
                        );
                    }
                }
            }
        }
        Ok(words)
    }

    /// The same as they are now.
    pub(super) fn records(&self, node: u32, work: &Work) -> Result<Vec<u32>> {
        let first = self.first_records(node, work)?;
        let changed = self.changed_pairs(node);
        if changed.is_empty() {
            return Ok(first);
        }
        let kept = self
            .base
            .shape()
            .split(&first)
            .filter(|it| !changed.contains_key(&other_end(it.ends(), node)));
        Ok(kept
            .map(|record| record.0)
            .chain(changed.values().copied())
            .flatten()
            .copied()
            .collect())
    }

    pub(super) fn records_by_neighbour(
        &self,
        node: u32,
        work: &Work,
    ) -> Result<BTreeMap<u32, Vec<u32>>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for record in self.base.shape().split(&self.records(node, work)?) {
            all.entry(other_end(record.ends(), node)).or_default().extend(record.0);
        }
        Ok(all)
    }

    fn changed_pair(&self, pair: Pair) -> Option<&[u32]> {
        self.changes.find(|it| it.pairs.get(&pair))?.as_deref()
    }

    /// The records between two nodes before any change. They are sought among those of the node that has fewer.
    fn first_pair(&self, mut pair: Pair, work: &Work) -> Result<Vec<u32>> {
        pair.sort_by_key(|&node| self.base.records_of(node).iter().sum::<usize>());
        let all = self.first_records(pair[0], work)?;
        let own =
            self.base.shape().split(&all).filter(|it| other_end(it.ends(), pair[0]) == pair[1]);
        Ok(own.flat_map(|record| record.0).copied().collect())
    }

    /// The same as they are now.
    pub(super) fn pair(&self, pair: Pair, work: &Work) -> Result<Vec<u32>> {
        self.changed_pair(pair)
            .map_or_else(|| self.first_pair(pair, work), |records| Ok(records.into()))
    }

    fn current_degrees(&self, node: u32, work: &Work) -> Result<Degrees> {
        if let Some(&degrees) = self.degrees(node) {
            return Ok(degrees);
        }
        let mut degrees = Degrees {
            entries: self.base.entries_of(node),
            records: self.base.records_of(node),
            ..Degrees::default()
        };
        if self.base.builder.adjacency.is_scaled() {
            let row = self.neighbours(&[node], 1, work)?;
            degrees.weight = row.entries_of(0).map(|entry| f64::from(entry.1)).sum();
            degrees.has_loop = row.columns.contains(&node);
        }
        Ok(degrees)
    }

    /// Replaces the records between two nodes, which were those `before`.
    pub(super) fn set_pair(
        &mut self,
        [a, b]: Pair,
        before: &[u32],
        after: Vec<u32>,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<()> {
        let shape = self.base.shape();
        let mut degrees = [self.current_degrees(a, work)?, self.current_degrees(b, work)?];
        let place = |node: u32| usize::from(node != a);
        let (nodes, directions) =
            if a == b { (&[a][..], &[[a, a]][..]) } else { (&[a, b][..], &[[a, b], [b, a]][..]) };
        let mut totals = self.totals;
        for (records, sign) in [(before, -1), (&after, 1)] {
            let add = |count: &mut usize| *count = count.saturating_add_signed(sign);
            for record in shape.split(records) {
                (0..2).for_each(|end| add(&mut degrees[place(record.ends()[end])].records[end]));
                totals[2] = totals[2].saturating_add_signed(sign as i64);
                shape.days(record).for_each(|(column, day)| {
                    *self.changes.top.days.entry((column, day as i64)).or_default() += sign as i64
                });
            }
            for (ends, weight) in
                directions.iter().filter_map(|&ends| Some((ends, self.weight(records, ends)?)))
            {
                (0..2).for_each(|end| add(&mut degrees[place(ends[end])].entries[end]));
                totals[1] = totals[1].saturating_add_signed(if a == b { 0 } else { sign as i64 });
                let target = &mut degrees[place(ends[1])];
                target.weight = if target.entries[1] == 0 {
                    0.0
                } else {
                    target.weight + sign as f64 * f64::from(weight)
                };
                target.has_loop = if a == b { sign > 0 } else { target.has_loop };
            }
        }

        let features = &self.base.features;
        let rewired = directions
            .iter()
            .filter(|&&ends| self.weight(before, ends) != self.weight(&after, ends));
        let rewired = Vec::from_iter(rewired.map(|ends| ends[1]));
        if features.widths[1] > 1 {
            effect.inputs.extend(nodes);
        } else if features.widths[1] > 0 || matches!(features.own, Own::Made { .. }) {
            effect.inputs.extend(&rewired);
        }
        effect.rewired.extend(rewired);

        // A change that is taken back leaves nothing behind.
        let is_undone =
            self.changed_pair([a, b]).is_some() && self.first_pair([a, b], work)? == after;
        let records = (!is_undone).then(|| Arc::<[u32]>::from(after));
        self.totals = totals;
        self.counting(nodes, |this| {
            this.changes.top.degrees.extend(nodes.iter().copied().zip(degrees));
            this.changes.top.pairs.extend(directions.iter().map(|&pair| (pair, records.clone())));
        });
        Ok(())
    }
}

fn other_end([source, target]: Pair, node: u32) -> u32 {
    if source == node { target } else { source }
}
