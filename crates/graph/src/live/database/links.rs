//! The edges into one row. `database/graph/links.rs` has the same rules for whole tables.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::DatabaseGraph;
use crate::base::Result;
use crate::database::UNDATED;
use crate::database::graph::Timeline;
use crate::live::effect::Work;
use crate::schema::{Hop, Link, Past};

/// Follows references, and keeps what it has found for the next row.
pub(super) struct Finder<'a> {
    pub graph: &'a DatabaseGraph,
    pub work: &'a Work,
    /// By a past's first link and an entity: all of its rows in order, and from when on each is its own.
    timelines: HashMap<(usize, u32), (Vec<u32>, Vec<i64>)>,
}

impl DatabaseGraph {
    pub(super) fn finder<'a>(&'a self, work: &'a Work) -> Finder<'a> {
        Finder { graph: self, work, timelines: HashMap::default() }
    }

    /// Its table and its reference.
    pub(super) fn follow(&self, hop: &Hop) -> (usize, usize) {
        let table = self.tables().iter().position(|table| table.name == hop.table);
        (table.expect("a hop starts at a table that was read"), hop.reference)
    }
}

impl Finder<'_> {
    /// The row that `node` refers to, if that exists by then.
    pub fn parent(&self, node: u32, hop: &Hop) -> Result<Option<u32>> {
        let Self { graph, work, .. } = self;
        let Some(parent) = graph.referred(node, hop.reference, work)? else { return Ok(None) };
        Ok((graph.time(parent, work)? <= graph.time(node, work)?).then_some(parent))
    }

    /// The rows at the start of a `path` that lead to `end`, each with the latest time on its way.
    pub fn descend(&self, path: &[Hop], end: u32) -> Result<Vec<(u32, i64)>> {
        let Self { graph, work, .. } = self;
        let mut rows = vec![(end, UNDATED)];
        for hop in path.iter().rev() {
            let mut children = Vec::new();
            for (parent, latest) in rows {
                for child in graph.referring(graph.follow(hop), parent, work)? {
                    children.push((child, latest.max(graph.time(child, work)?)));
                }
            }
            rows = children;
        }
        Ok(rows)
    }

    /// Shows `visit` the `past` of `node`.
    pub fn with_timeline<T>(
        &mut self,
        node: u32,
        past: &Past,
        visit: impl FnOnce(Timeline) -> T,
    ) -> Result<T> {
        let Self { graph, work, .. } = *self;
        let Some(entity) = self.parent(node, &past.entity)? else {
            return Ok(visit(Timeline::default()));
        };
        let key = graph
            .base
            .database
            .schema
            .links
            .iter()
            .position(|link| matches!(link, Link::Latest(own, _) if own == past));
        let key = (key.expect("its link is in the schema"), entity);
        if !self.timelines.contains_key(&key) {
            let rank = graph.tables()[graph.follow(&past.path[0]).0].rank;
            let mut ordered = Vec::new();
            for (row, since) in self.descend(&past.path, entity)? {
                ordered.extend(
                    graph
                        .known_time(row, work)?
                        .map(|own| (since, own, graph.words(row)[rank], row)),
                );
            }
            ordered.sort_unstable();
            self.timelines
                .insert(key, ordered.into_iter().map(|(since, .., row)| (row, since)).unzip());
        }
        let (rows, times) = &self.timelines[&key];
        let now = graph.time(node, work)?;
        let [simultaneous, end] =
            [times.partition_point(|&time| time < now), times.partition_point(|&time| time <= now)];
        let own = (simultaneous..end).find(|&at| rows[at] == node);
        Ok(visit(Timeline { rows: &rows[..end], times: &times[..end], own }))
    }

    /// The sources of the edges of one `link` into `node`, each once.
    pub fn sources(&mut self, node: u32, link: &Link) -> Result<Vec<u32>> {
        let Self { graph, work, .. } = *self;
        let mut sources = Vec::new();
        match link {
            Link::Parent(hop) => sources.extend(self.parent(node, hop)?),
            Link::Children(hop) => {
                let now = graph.time(node, work)?;
                for child in graph.referring(graph.follow(hop), node, work)? {
                    sources.extend(
                        graph.known_time(child, work)?.filter(|&time| time <= now).map(|_| child),
                    );
                }
            }
            Link::Across(hop) => sources = self.across(node, hop, 1 - hop.reference)?,
            Link::Latest(past, count) => self.with_timeline(node, past, |it| {
                sources.extend(it.latest_rows().take(*count).map(|row| row as u32))
            })?,
        }
        Ok(sources)
    }

    /// The other ends of the rows of a table of two references which name `node` in that `reference`.
    pub fn across(&self, node: u32, hop: &Hop, reference: usize) -> Result<Vec<u32>> {
        let Self { graph, work, .. } = self;
        let mut others = Vec::new();
        for row in graph.referring((graph.follow(hop).0, reference), node, work)? {
            others.extend(graph.referred(row, 1 - reference, work)?);
        }
        others.sort_unstable();
        others.dedup();
        Ok(others)
    }

    /// Each source of `node`, with a bit for each relation between the two.
    pub fn incoming(&mut self, node: u32) -> Result<impl Iterator<Item = (u32, f32)> + use<>> {
        let graph = self.graph;
        let schema = &graph.base.database.schema;
        let mut tags = BTreeMap::<u32, u32>::new();
        for (at, (link, relation)) in schema.links.iter().zip(&schema.types.relations).enumerate() {
            if relation.target == graph.table_of(node) && graph.is_present(node) {
                let tag = schema.types.tag(at);
                self.sources(node, link)?
                    .into_iter()
                    .for_each(|source| *tags.entry(source).or_default() |= tag);
            }
        }
        Ok(tags.into_iter().map(|(source, tags)| (source, tags as f32)))
    }
}
