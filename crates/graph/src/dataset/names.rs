//! From a node to the id that the user has for it.

use super::{IdList, Ids};
use crate::base::Result;
use crate::schema::Ends;

/// The ids of all nodes of a graph for links.
pub struct NodeNames {
    /// In the order of the user's files. Without it, nodes are known by their numbers.
    list: Option<IdList>,
    /// Of each node in that order.
    places: Vec<u32>,
    prefixes: [String; 2],
}

impl NodeNames {
    /// For so many `nodes`.
    pub fn new(nodes: usize, ids: Option<&Ids>, ends: Option<&Ends>) -> Result<NodeNames> {
        let mut places = Vec::from_iter(0..nodes as u32);
        let mut list = ids.map(|_| IdList::new());
        if let Some((ids, list)) = ids.zip(list.as_mut()) {
            for (place, id) in ids.iter().enumerate().take(nodes) {
                places[ids.node(place) as usize] = place as u32;
                list.push(&id?);
            }
        }
        Ok(NodeNames {
            list,
            places,
            prefixes: ends.map(|it| it.prefixes.clone()).unwrap_or_default(),
        })
    }

    /// The memory that it takes.
    pub fn bytes(nodes: usize, ids: Option<&Ids>) -> u64 {
        20 * nodes as u64 + ids.map_or(0, |ids| 2 * ids.text.len())
    }

    /// As the user wrote it, unless nodes are known by their numbers.
    pub fn id(&self, node: u32) -> Option<&str> {
        let id = self.list.as_ref()?.id(self.places[node as usize]);
        let mut prefixes = self.prefixes.iter().filter(|prefix| !prefix.is_empty());
        Some(prefixes.find_map(|prefix| id.strip_prefix(prefix)).unwrap_or(id))
    }

    /// Puts `nodes` in the order in which the user's files list them.
    pub fn sort(&self, nodes: &mut [u32]) {
        nodes.sort_unstable_by_key(|&node| self.places[node as usize]);
    }
}
