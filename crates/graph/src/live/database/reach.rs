//! Where edges may lead from a row, and whose edges a change of that row may change. Both may list too many.

use std::collections::BTreeSet;

use super::links::Finder;
use crate::base::Result;
use crate::schema::Link;

impl Finder<'_> {
    /// All that `node` may be a source of.
    pub fn outgoing(&self, node: u32) -> Result<BTreeSet<u32>> {
        let Self { graph, work, .. } = *self;
        let schema = &graph.base.database.schema;
        let mut targets = BTreeSet::new();
        for (link, _) in schema
            .links
            .iter()
            .zip(&schema.types.relations)
            .filter(|it| it.1.source == graph.table_of(node))
        {
            match link {
                Link::Parent(hop) => {
                    targets.extend(graph.referring(graph.follow(hop), node, work)?)
                }
                Link::Children(hop) => targets.extend(graph.referred(node, hop.reference, work)?),
                Link::Across(hop) => targets.extend(self.across(node, hop, hop.reference)?),
                Link::Latest(past, 1) => {
                    let mut entity = Some(node);
                    for hop in &past.path {
                        entity = entity
                            .map(|row| graph.referred(row, hop.reference, work))
                            .transpose()?
                            .flatten();
                    }
                    let all = entity
                        .map(|entity| graph.referring(graph.follow(&past.entity), entity, work));
                    targets.extend(all.transpose()?.into_iter().flatten());
                }
                Link::Latest(..) => {}
            }
        }
        Ok(targets)
    }

    /// The rows whose edges may depend on `node`: on its being there, its references or its time.
    pub fn dependants(&self, node: u32) -> Result<BTreeSet<u32>> {
        let Self { graph, work, .. } = *self;
        let pasts = graph.base.database.schema.links.iter().filter_map(|link| match link {
            Link::Latest(past, 1) => Some(past),
            _ => None,
        });
        // A row has its time along these, or belongs to an entity through them.
        let mut hops = BTreeSet::from_iter(
            pasts
                .clone()
                .flat_map(|past| &past.path[..past.path.len() - 1])
                .map(|hop| graph.follow(hop)),
        );
        for (at, table) in graph.tables().iter().enumerate() {
            hops.extend(table.time_references.iter().map(|&reference| (at, reference)));
        }
        let leads_to = |row: u32, &(table, reference): &(usize, usize)| {
            graph.tables()[table].references[reference].table == graph.table_of(row)
        };

        let mut found = BTreeSet::new();
        for hop in pasts.map(|past| graph.follow(&past.entity)).filter(|hop| leads_to(node, hop)) {
            found.extend(graph.referring(hop, node, work)?);
        }
        let mut seen = BTreeSet::new();
        let mut waiting = vec![node];
        while let Some(row) = waiting.pop() {
            if !seen.insert(row) {
                continue;
            }
            found.extend(self.outgoing(row)?);
            for reference in 0..graph.tables()[graph.table_of(row)].references.len() {
                found.extend(graph.referred(row, reference, work)?);
            }
            for &hop in hops.iter().filter(|hop| leads_to(row, hop)) {
                waiting.extend(graph.referring(hop, row, work)?);
            }
        }
        found.append(&mut seen);
        Ok(found)
    }
}
