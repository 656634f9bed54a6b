//! What ranking needs to know of the nodes of a graph for links.

use serde_json::Value;

use super::PlainGraph;
use crate::base::Result;
use crate::dataset::{SOURCE, TARGET};

impl PlainGraph {
    /// That of a node with a new number, with any prefix.
    pub fn added_id(&self, node: u32) -> Option<&str> {
        self.changes.find(|it| it.ids.get(&node)).map(|id| &**id)
    }

    /// The id of a node that was added, or of any node of a graph for links, as the user writes it.
    pub fn id(&self, node: u32) -> Value {
        let links = self.base.links.as_ref();
        let added = self.added_id(node).map(|id| {
            let mut prefixes = links.iter().flat_map(|it| &it.prefixes).filter(|it| !it.is_empty());
            prefixes.find_map(|prefix| id.strip_prefix(prefix)).unwrap_or(id)
        });
        match added.or_else(|| links?.names.id(node)) {
            Some(id) if self.numbered().is_none() || id != node.to_string() => id.into(),
            _ => node.into(),
        }
    }

    /// Whether sources and targets are two types of node.
    pub fn has_two_types(&self) -> bool {
        self.base.links.as_ref().is_some_and(|links| links.two_types)
    }

    /// Whether `node` is there, and can be a source, for `end` 0, or a target, for 1.
    pub fn is_end(&self, node: u32, end: usize) -> bool {
        let Some(links) = self.base.links.as_ref().filter(|links| links.two_types) else {
            return self.exists(node);
        };
        let second = links.prefixes.iter().position(|prefix| !prefix.is_empty());
        let first = links.sides.get(node as usize).copied();
        let sides = match (second, self.degrees(node)) {
            (Some(second), _) => first.unwrap_or_else(|| {
                let is_second =
                    self.added_id(node).is_some_and(|id| id.starts_with(&links.prefixes[second]));
                1 << if is_second { second } else { 1 - second }
            }),
            // Without the rows of its edges, a cleaned edge stands both ways.
            (None, Some(degrees)) if first.is_none() || self.base.records.is_some() => {
                match degrees.records {
                    [_, 0] => SOURCE,
                    [0, _] => TARGET,
                    _ => SOURCE | TARGET,
                }
            }
            (None, _) => first.unwrap_or(SOURCE),
        };
        sides & [SOURCE, TARGET][end] != 0 && self.exists(node)
    }

    /// Whether any of a node's own columns has a value.
    pub fn has_features(&self, node: u32) -> Result<bool> {
        Ok(!self.own_features(&[node])?[0].is_empty())
    }
}
