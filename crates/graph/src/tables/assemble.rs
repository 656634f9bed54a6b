//! The last step: nodes take the order of their ids, so that no order of rows shows in the result.

use super::links::{LinkTables, sides};
use super::reading::Reading;
use crate::base::{Destination, Result};
use crate::columns::{ColumnReader, Part, join};
use crate::dataset::{
    Cleaning, Content, EdgeColumns, EdgeList, Split, clean, from_neighbours, summarise,
};
use crate::links::RawLinks;
use crate::schema::Schema;

pub(super) struct JoinedEdges {
    pub list: EdgeList,
    /// The node of each end, unless that is the end itself.
    pub ends: Option<Vec<u32>>,
    pub columns: Option<EdgeColumns>,
    pub links: Option<LinkTables>,
}

impl Reading<'_> {
    /// The nodes in the order of their ids, and each node's place in that.
    pub fn order(&self) -> (Vec<u32>, Vec<u32>) {
        let order = match self.reader.is_first_release() {
            true => (0..self.nodes.len() as u32).collect(),
            false => self.nodes.ids.list().sorted(),
        };
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&node, rank)| ranks[node as usize] = rank);
        (order, ranks)
    }

    /// Renumbers the nodes in their `order`, cleans the edges, and joins the features.
    pub fn content(
        self,
        JoinedEdges { mut list, ends, columns, links }: JoinedEdges,
        (mut schema, parts): (Schema, Vec<Part>),
        [order, mut ranks]: [Vec<u32>; 2],
        destination: Destination,
    ) -> Result<Content> {
        let Self {
            files,
            nodes,
            reader: ColumnReader { mut report, description, request, budget, .. },
            ..
        } = self;
        let ids = nodes.ids.into_list();
        let of_ends =
            ends.map(|ends| Vec::from_iter(ends.into_iter().map(|node| ranks[node as usize])));
        let of_end = of_ends.as_ref().unwrap_or(&ranks);
        list.ids.update(|end| of_end[end as usize])?;
        drop(of_ends);
        let mut given = None;
        if let Some(LinkTables { mut ends, times, files: mut held, .. }) = links {
            held.iter_mut()
                .flatten()
                .flatten()
                .flatten()
                .for_each(|node| *node = ranks[*node as usize]);
            let is_directed = request.cleaning.directed;
            let raw = RawLinks { path: &files.edges, list, times, files: held, is_directed };
            let is_open =
                request.schema.is_none() && files.settings.bipartite.is_none() && !ends.two_types;
            let has_prefix =
                |node: u32, prefix: &str| ids.id(order[node as usize]).starts_with(prefix);
            let sides = sides(&mut ends, is_open, raw.sides(ids.len())?, has_prefix);
            if is_open && ends.two_types {
                let note = "no source is a target, so they are two types of node; bipartite=false makes them one";
                report.notes.push(note.into());
            }
            let settled = raw.settle(sides, &mut report, destination, budget)?;
            (list, given, schema.ends) = (settled.0, Some(settled.1), Some(ends));
        }

        let summary = || summarise(ids.len(), &list, columns.as_ref(), destination, budget);
        let summary = request.summarises_edges.then(summary).transpose()?;
        drop(columns);

        let cleaning = Cleaning { repeats: description.repeats, ..request.cleaning };
        let mut cleaned = clean(ids.len(), list, cleaning, destination, budget)?;
        let features = match parts.is_empty() {
            true if request.for_links => None,
            true => Some(from_neighbours(
                &mut cleaned,
                ranks.iter().copied().zip(ids.iter()),
                &mut schema,
                destination,
                budget,
            )?),
            false => Some(join(&parts, &order, destination, budget)?),
        };
        cleaned.notes.splice(..0, report.notes.drain(..));
        if ranks.is_sorted() {
            ranks = Vec::new();
        }
        let ids = ids.stored(ranks, destination, budget)?;
        let content =
            Content::new(cleaned, features)?.with_links(given).with_names(Some(ids), schema)?;
        Ok(content.with_edge_summary(summary)?.with_remarks(report.remarks))
    }
}

pub(super) fn renumbered(mut split: Split, ranks: &[u32]) -> Split {
    for set in [&mut split.train, &mut split.val, &mut split.test] {
        set.iter_mut().for_each(|node| *node = ranks[*node as usize]);
        set.sort_unstable();
    }
    split
}
