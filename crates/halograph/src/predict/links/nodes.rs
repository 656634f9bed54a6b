//! The nodes of the graph that a model of links is applied to: their ids, and what is known of each.

use std::sync::Arc;

use halograph_graph::{Dataset, Ends, Links, Lookup, NodeNames};

use crate::base::Result;
use crate::checkpoint::{Checkpoint, NodeKeys};
use crate::objectives::Cells;
use crate::plan::ProcessBudget;
use crate::ranking::Basis;

/// It stands for an id that the graph lacks.
pub(super) const UNKNOWN: u32 = u32::MAX;

pub(super) struct Nodes {
    pub links: Arc<Links>,
    pub lookup: Lookup,
    pub names: NodeNames,
    pub ends: Ends,
    bases: Vec<Basis>,
}

impl Nodes {
    /// Also gives each node's place among the `model`'s ids. Its memory is kept out of the `budget`.
    pub fn new(
        data: &mut Dataset,
        model: &Checkpoint,
        budget: &mut ProcessBudget,
    ) -> Result<(Nodes, Vec<u32>)> {
        let count = data.nodes();
        budget.reserve(NodeNames::bytes(count, data.ids.as_ref()));
        let lookup = Lookup::new(data)?;
        let names = NodeNames::new(count, data.ids.as_ref(), data.schema.ends.as_ref())?;
        let trained = model.ids.as_ref().expect("a model of links has its ids");
        let places = trained.places(&NodeKeys::take(data), count)?;

        // A node that has lost its edges still has its learned row.
        let links = data.links.as_mut().and_then(Arc::get_mut).expect("the data is read for links");
        let has_row = |node: &u32| trained.rows.is_some() && places[*node as usize] != u32::MAX;
        (0..count as u32).filter(has_row).for_each(|node| links.mark_informed(node));
        let basis = |(node, &place): (u32, &u32)| {
            Basis::of(links.is_blank(node), place != u32::MAX, links.has_edges(node))
        };
        let bases = (0..).zip(&places).map(basis).collect();
        let links = data.links.clone().expect("it has just been read");
        Ok((
            Nodes {
                links,
                lookup,
                names,
                ends: data.schema.ends.clone().unwrap_or_default(),
                bases,
            },
            places,
        ))
    }

    /// The node that has this `id` and can be that `end`, or [`UNKNOWN`].
    pub fn find(&self, id: &str, end: usize) -> u32 {
        let found = self.lookup.find(&[&self.ends.prefixes[end], id].concat());
        found.filter(|&node| self.links.is_end(node, end)).unwrap_or(UNKNOWN)
    }

    pub fn basis(&self, node: u32) -> Basis {
        self.bases.get(node as usize).copied().unwrap_or(Basis::Popularity)
    }

    /// In the order of the user's files.
    pub fn listed(&self, nodes: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut nodes = Vec::from_iter(nodes);
        self.names.sort(&mut nodes);
        nodes
    }

    pub fn ids(&self, nodes: impl Iterator<Item = u32>) -> Cells {
        match self.lookup.numbered() {
            Some(_) => Cells::Whole(nodes.map(i64::from).collect()),
            None => Cells::Text(
                nodes.map(|node| self.names.id(node).unwrap_or_default().into()).collect(),
            ),
        }
    }

    /// The column that tells two types apart, if there are two.
    pub fn types(&self, nodes: impl Iterator<Item = u32>) -> Option<(String, Cells)> {
        let name = |node| self.ends.names[usize::from(!self.links.is_end(node, 0))].clone();
        self.links.two_types.then(|| ("type".into(), Cells::Text(nodes.map(name).collect())))
    }
}
