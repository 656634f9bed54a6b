//! A graph of one table of edges, with changes on top of it.

mod base;
mod edges;
mod features;
mod links;
mod nodes;
mod pairs;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Value, json};

use self::base::Base;
use super::effect::{Effect, Reach, Work};
use super::layers::{Layers, Patch};
use super::{Neighbourhoods, properties};
use crate::base::{Error, MemoryBudget, Result};
use crate::batch::Adjacency;
use crate::changes::{Body, EDGES, Layout, NODES, Verb};
use crate::columns::Request;
use crate::dataset::{Dataset, Pair};
use crate::import::Given;
use crate::matrix::{Csr, Entry};
use crate::store::Snapshot;

/// About what an entry of a map takes beside its content.
const ENTRY_BYTES: usize = 56;

/// A graph of one table of edges. A node keeps its number, also once it is gone.
#[derive(Clone)]
pub struct PlainGraph {
    base: Arc<Base>,
    changes: Layers<Changes>,
    count: usize,
    /// The nodes that exist, the entries of the adjacency without self-loops, and the rows of edges.
    totals: [u64; 3],
}

#[derive(Clone, Default)]
struct Changes {
    /// Of the nodes with new numbers, with any prefix.
    nodes: HashMap<Arc<str>, u32>,
    ids: HashMap<u32, Arc<str>>,
    /// The features of a node's own columns, or `None` if it has no row.
    rows: HashMap<u32, Option<Arc<[Entry]>>>,
    /// By a node and another: the records of all edges between them, or `None` if those are the base's again.
    pairs: BTreeMap<Pair, Option<Arc<[u32]>>>,
    /// Of each node that has been in such a pair.
    degrees: HashMap<u32, Degrees>,
    /// By a column of dates and a day, the edges that it has gained.
    days: BTreeMap<(usize, i64), i64>,
    /// What the values of `rows` and `pairs` take.
    bytes: usize,
}

/// Its arrays have the outgoing edges first.
#[derive(Clone, Copy, Default)]
struct Degrees {
    entries: [usize; 2],
    records: [usize; 2],
    /// The sum of the incoming weights.
    weight: f64,
    has_loop: bool,
}

impl Patch for Changes {
    fn absorb(&mut self, later: Self) {
        self.nodes.extend(later.nodes);
        self.ids.extend(later.ids);
        self.degrees.extend(later.degrees);
        for (node, row) in later.rows {
            self.bytes += row.as_deref().map_or(0, size_of_val);
            self.bytes -= self.rows.insert(node, row).flatten().as_deref().map_or(0, size_of_val);
        }
        for (pair, records) in later.pairs {
            // Each stands under both of its nodes.
            let size = |records: Option<&[u32]>| records.map_or(0, size_of_val) / 2;
            self.bytes += size(records.as_deref());
            let before = if records.is_some() {
                self.pairs.insert(pair, records)
            } else {
                self.pairs.remove(&pair)
            };
            self.bytes -= size(before.flatten().as_deref());
        }
        later.days.into_iter().for_each(|(day, count)| *self.days.entry(day).or_default() += count);
    }

    fn entries(&self) -> usize {
        self.rows.len() + self.pairs.len()
    }
}

impl PlainGraph {
    pub(super) fn new(
        data: &Dataset,
        source: (Given, &Request, Option<&Snapshot>),
        adjacency: Adjacency,
        budget: &MemoryBudget,
    ) -> Result<Self> {
        let base = Base::new(data, source, adjacency, budget)?;
        let records = (0..data.nodes() as u32).map(|node| base.records_of(node)[0] as u64).sum();
        let totals = [data.nodes() as u64, data.edge_count(), records];
        Ok(Self { base: base.into(), changes: Layers::default(), count: data.nodes(), totals })
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.base.layout
    }

    pub(super) fn size(&self) -> [u64; 2] {
        [self.totals[0], self.totals[1]]
    }

    pub(super) fn bytes(&self) -> [usize; 2] {
        let Changes { nodes, ids, rows, pairs, bytes, .. } = &*self.changes.settled;
        [
            self.base.bytes(),
            bytes + ENTRY_BYTES * (nodes.len() + ids.len() + rows.len() + pairs.len()),
        ]
    }

    pub(super) fn settle(&mut self) {
        self.changes.settle();
    }

    pub(super) fn row_schemas(&self) -> Vec<(String, Value)> {
        let Base { layout, node_columns, edge_encoder, .. } = &*self.base;
        let of_node = |column| match self.base.sequences {
            Some((own, [steps, width])) if own == column => {
                let step = json!({ "type": "array", "items": { "type": "number" }, "minItems": width, "maxItems": width });
                Some(json!({ "type": "array", "items": step, "maxItems": steps }))
            }
            _ => node_columns.iter().find_map(|table| table.of(column)).map(properties::of_feature),
        };
        let of_edge = |column| match edge_encoder.weight {
            Some((own, _)) if own == column => Some(
                json!({ "type": ["number", "string", "null"], "minimum": 0, "description": "The weight" }),
            ),
            _ => edge_encoder.columns.of(column).map(properties::of_feature),
        };
        match &layout.forms[..] {
            [nodes, edges] if !layout.is_database => {
                vec![properties::of_row(nodes, of_node), properties::of_row(edges, of_edge)]
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn change(&mut self, body: &Body, effect: &mut Effect, work: &Work) -> Result<()> {
        let base = self.base.clone();
        if base.records.is_none() && base.features.widths[1] > 1 && body.count() > 0 {
            let cause = "this model summarises the rows of each node's edges, which imported data no longer has; serve it on the files that were imported";
            return Err(Error::invalid("the request", cause));
        }
        let days = self.newest_days();
        let mut tables = body.rows(&base.layout)?;
        if body.verb == Verb::Remove {
            tables.reverse();
        }
        for (form, rows) in tables {
            match (form, body.verb) {
                (NODES, Verb::Remove) => {
                    rows.iter().try_for_each(|row| self.remove_node(row, effect, work))?
                }
                (NODES, verb) => {
                    rows.iter().try_for_each(|row| self.put_node(row, verb, effect))?
                }
                (EDGES, verb) => self.change_edges(&rows, verb, effect, work)?,
                _ => unreachable!("a plain graph has two forms"),
            }
        }
        if self.totals[2] == 0 && body.verb == Verb::Remove && effect.changed > 0 {
            return Err(Error::invalid(
                "the request",
                "would remove the last edge, and a graph needs one",
            ));
        } else if self.newest_days() != days {
            effect.reach = Reach::Everywhere;
        }
        self.ask(body, effect)
    }

    fn degrees(&self, node: u32) -> Option<&Degrees> {
        self.changes.find(|it| it.degrees.get(&node))
    }

    /// The entries of the adjacency that have `node` as that `end`.
    pub fn degree_as(&self, node: u32, end: usize) -> usize {
        self.degrees(node).map_or_else(|| self.base.entries_of(node)[end], |it| it.entries[end])
    }

    fn scale(&self, node: u32) -> f32 {
        let builder = &self.base.builder;
        match self.degrees(node) {
            Some(degrees) => builder.adjacency.scale_of(degrees.weight, degrees.has_loop) as f32,
            None => builder
                .scales
                .get(node as usize)
                .copied()
                .unwrap_or_else(|| builder.adjacency.scale_of(0.0, false) as f32),
        }
    }

    /// The rows of the adjacency for `new` nodes that receive messages from these `neighbours`, and send none.
    pub fn one_way_rows(&self, new: &[u32], neighbours: &[Vec<u32>]) -> Csr {
        self.base.builder.rows_with(new, neighbours, |node| self.scale(node))
    }
}

impl Neighbourhoods for PlainGraph {
    fn count(&self) -> usize {
        self.count
    }

    fn degree(&self, node: u32) -> usize {
        self.degree_as(node, 0).max(self.degree_as(node, 1))
    }

    fn incoming(&self, nodes: &[u32], work: &Work) -> Result<Csr> {
        self.neighbours(nodes, 1, work)
    }

    fn outgoing(&self, nodes: &[u32], work: &Work) -> Result<Csr> {
        self.neighbours(nodes, 0, work)
    }

    fn scales(&self, nodes: &[u32], _: &Work) -> Result<Vec<f32>> {
        Ok(nodes.iter().map(|&node| self.scale(node)).collect())
    }

    fn features(&self, nodes: &[u32], work: &Work) -> Result<Vec<Vec<Entry>>> {
        self.scaled_features(nodes, work)
    }

    fn type_of(&self, _: u32) -> u32 {
        0
    }
}
