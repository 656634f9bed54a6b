//! The edges of each relation. This is the one place where the rule of time is applied to them.

use crate::base::{Cancellation, Result};
use crate::database::table::{DbTable, DbTables};
use crate::schema::{Hop, LATEST, Link, Past};

/// The rows of a [`Past`], by their entity and then by time.
pub(super) struct Timelines {
    /// Where each entity's rows start.
    starts: Vec<u32>,
    rows: Vec<u32>,
    /// From when on each belongs to its entity.
    times: Vec<i64>,
}

/// An entity's rows up to some time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timeline<'a> {
    pub rows: &'a [u32],
    pub times: &'a [i64],
    /// The place of the row that asks, which is not in its own past.
    pub own: Option<usize>,
}

impl Timeline<'_> {
    /// The places of its rows, from the latest.
    pub fn latest(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).rev().filter(|&at| Some(at) != self.own)
    }

    /// The rows that its longest relation has, from the latest.
    pub fn latest_rows(&self) -> impl Iterator<Item = usize> {
        self.latest().take(LATEST[LATEST.len() - 1]).map(|at| self.rows[at] as usize)
    }
}

impl Timelines {
    fn new(tables: &DbTables, past: &Past) -> Self {
        let walk = tables.walker(&past.path);
        let all = || {
            (0..tables.follow(&past.path[0]).0.len())
                .filter_map(|row| Some((row as u32, walk(row)?)))
        };
        let mut starts = vec![0u32; tables[tables.follow(&past.entity).1.table].len() + 2];
        all().for_each(|(_, (entity, _))| starts[entity + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let count = starts[starts.len() - 1] as usize;
        let (mut rows, mut times) = (vec![0; count], vec![0; count]);
        for (row, (entity, time)) in all() {
            let next = &mut starts[entity + 1];
            (rows[*next as usize], times[*next as usize]) = (row, time);
            *next += 1;
        }
        starts.pop();
        // A row is in order, unless one on its way to the entity is later than it.
        for ends in starts.windows(2) {
            let span = ends[0] as usize..ends[1] as usize;
            if !times[span.clone()].is_sorted() {
                let mut pairs = Vec::from_iter(span.clone().map(|at| (times[at], rows[at])));
                pairs.sort_unstable();
                span.zip(pairs).for_each(|(at, pair)| (times[at], rows[at]) = pair);
            }
        }
        Self { starts, rows, times }
    }
}

/// The tables, with the timelines that some links need.
pub(super) struct Linker<'a> {
    pub tables: &'a DbTables,
    timelines: Vec<(&'a Past, Timelines)>,
}

impl<'a> Linker<'a> {
    pub fn new(tables: &'a DbTables, links: impl IntoIterator<Item = &'a Link>) -> Self {
        let mut timelines = Vec::<(&Past, _)>::new();
        for link in links {
            if let Link::Latest(past, _) = link
                && timelines.iter().all(|it| it.0 != past)
            {
                timelines.push((past, Timelines::new(tables, past)));
            }
        }
        Self { tables, timelines }
    }

    /// For each node of a table, the row that it refers to, if that exists by then.
    pub fn parent(&self, hop: &Hop) -> impl Fn(usize) -> Option<usize> + Sync + use<'a> {
        let (child, reference) = self.tables.follow(hop);
        let parent = &self.tables[reference.table];
        let [own, theirs] = [&child.times[..], &parent.times[..]];
        move |row| {
            reference.get(row).filter(|&at| {
                theirs.get(at).is_none_or(|&time| time <= own.get(row).copied().unwrap_or(i64::MIN))
            })
        }
    }

    /// For each node of the first type, its `past`.
    pub fn timeline<'s>(
        &'s self,
        past: &Past,
    ) -> impl Fn(usize) -> Timeline<'s> + Sync + use<'s, 'a> {
        let all = &self.timelines.iter().find(|it| it.0 == past).expect("its link was given").1;
        let entity = self.parent(&past.entity);
        let times = &self.tables.follow(&past.entity).0.times[..];
        let may_hold_itself = past.path[0].table == past.entity.table;
        move |node| {
            let Some(entity) = entity(node) else { return Timeline::default() };
            let first = all.starts[entity] as usize;
            let end = first
                + all.times[first..all.starts[entity + 1] as usize]
                    .partition_point(|&time| time <= times[node]);
            let (rows, earlier) = (&all.rows[first..end], &all.times[first..end]);
            let simultaneous = || earlier.partition_point(|&time| time < times[node]);
            let own = may_hold_itself
                .then(simultaneous)
                .and_then(|at| Some(at + rows[at..].binary_search(&(node as u32)).ok()?));
            Timeline { rows, times: earlier, own }
        }
    }

    /// The tables of a link's sources and of its targets.
    pub fn ends(tables: &DbTables, link: &Link) -> [usize; 2] {
        match link {
            Link::Parent(hop) => [tables.follow(hop).1.table, tables.place(hop)],
            Link::Children(hop) => [tables.place(hop), tables.follow(hop).1.table],
            Link::Across(hop) => [hop.reference, 1 - hop.reference]
                .map(|at| tables.follow(hop).0.references[at].table),
            Link::Latest(past, _) => [tables.place(&past.path[0]), tables.place(&past.entity)],
        }
    }

    /// Calls `visit(source, target)` for each edge, with the nodes as their tables number them.
    pub fn each(
        &self,
        link: &Link,
        mut visit: impl FnMut(usize, usize) -> Result<()>,
    ) -> Result<()> {
        Cancellation::check()?;
        let rows = |hop: &Hop| 0..self.tables.follow(hop).0.len();
        match link {
            Link::Parent(hop) => {
                let parent = self.parent(hop);
                rows(hop)
                    .try_for_each(|row| parent(row).map_or(Ok(()), |parent| visit(parent, row)))
            }
            Link::Children(hop) => {
                let (child, reference) = self.tables.follow(hop);
                let parent: &DbTable = &self.tables[reference.table];
                let is_known = |row: usize, at: usize| {
                    !child.lacks_time(row) && child.time_of(row) <= parent.time_of(at)
                };
                rows(hop).try_for_each(|row| {
                    reference
                        .get(row)
                        .filter(|&at| is_known(row, at))
                        .map_or(Ok(()), |at| visit(row, at))
                })
            }
            // Neither end has a time, or the table between them would have one too.
            Link::Across(hop) => {
                let [from, to] = [hop.reference, 1 - hop.reference]
                    .map(|at| &self.tables.follow(hop).0.references[at]);
                rows(hop)
                    .filter_map(|row| from.get(row).zip(to.get(row)))
                    .try_for_each(|(source, target)| visit(source, target))
            }
            Link::Latest(past, count) => {
                self.each_latest(
                    past,
                    |source, target, rank| {
                        if rank < *count { visit(source, target) } else { Ok(()) }
                    },
                )
            }
        }
    }

    /// The edges of the longest relation of a `past`, each with its rank from the latest.
    pub fn each_latest(
        &self,
        past: &Past,
        mut visit: impl FnMut(usize, usize, usize) -> Result<()>,
    ) -> Result<()> {
        let timeline = self.timeline(past);
        (0..self.tables.follow(&past.entity).0.len()).try_for_each(|node| {
            timeline(node)
                .latest_rows()
                .enumerate()
                .try_for_each(|(rank, row)| visit(row, node, rank))
        })
    }
}
