//! From a user's id to its node, for as long as a graph is served.

use super::content::Dataset;
use super::id_index::digest;
use crate::base::Result;
use crate::text::{canonical, whole_number};

/// It keeps 16 bytes for a node that has an id, and none for one that is known by its number.
pub struct Lookup {
    nodes: usize,
    /// Each id's digest and its node, ascending.
    named: Option<Vec<([u32; 3], u32)>>,
}

impl Lookup {
    /// For the nodes of `data`.
    pub fn new(data: &Dataset) -> Result<Self> {
        let nodes = data.nodes();
        let Some(ids) = &data.ids else { return Ok(Self { nodes, named: None }) };
        let mut named = Vec::with_capacity(nodes);
        for (place, id) in ids.iter().enumerate().take(nodes) {
            named.push((digest(&id?), ids.node(place)));
        }
        named.sort_unstable();
        Ok(Self { nodes, named: Some(named) })
    }

    /// The node whose id is written so in a table.
    pub fn find(&self, id: &str) -> Option<u32> {
        let id = &canonical(id);
        let Some(named) = &self.named else { return self.find_number(whole_number(id)? as i64) };
        let digest = digest(id);
        named.binary_search_by_key(&digest, |entry| entry.0).ok().map(|at| named[at].1)
    }

    /// The node whose id is this number.
    pub fn find_number(&self, id: i64) -> Option<u32> {
        match self.named {
            Some(_) => self.find(&id.to_string()),
            None => u32::try_from(id).ok().filter(|&node| (node as usize) < self.nodes),
        }
    }

    /// The number of nodes, if they are known by their numbers.
    pub fn numbered(&self) -> Option<usize> {
        self.named.is_none().then_some(self.nodes)
    }
}
