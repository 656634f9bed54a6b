//! A model whose weights are final, with a row in each of its tables for each node.
//!
//! It has no edges. A stage can be run for any few nodes whose edges are given, on rows that are
//! stored or [private](HostRows) to the caller. All its ids are the user's.

mod rows;
mod stage;

use std::sync::Arc;

use foldhash::HashMap;
use halograph_graph::{Csr, FeatureRows, InputKind};
use halograph_tensor::{Device, Dtype, Table};

pub(crate) use self::rows::HostRows;
pub(crate) use self::stage::Piece;
use super::inference::infer;
use super::{Engine, Item, TracedModel};
use crate::base::{NamedTensor, Result};
use crate::layers::Weights;

pub(crate) struct Frozen {
    pub model: Arc<TracedModel>,
    weights: Weights,
    device: Device,
    pub order: RowOrder,
    tables: HashMap<Item, Table>,
    /// How the features are given, if the model reads any.
    input: Option<InputKind>,
    sparse_input: Option<FeatureRows>,
    /// The rows of the nodes that the tables have no room for, and the sparse features that have changed.
    later: HostRows,
}

/// Each node's row in the tables.
#[derive(Clone, Default)]
pub(crate) struct RowOrder(Arc<[u32]>);

impl RowOrder {
    /// A node that has no row there comes after all that have.
    pub fn sort(&self, nodes: &mut [u32]) {
        nodes.sort_unstable_by_key(|&node| self.0.get(node as usize).copied().unwrap_or(node));
    }
}

/// Some nodes' rows, one after the other.
#[derive(Default)]
pub struct Answers {
    /// The model's outputs.
    pub logits: Vec<f32>,
    /// Empty unless they were asked for.
    pub embeddings: Vec<f32>,
}

/// The rows of new nodes, one after the other.
pub(crate) struct NewRows {
    pub features: Vec<f32>,
    pub steps: Vec<f32>,
    pub lengths: Vec<u32>,
}

impl Frozen {
    /// Runs inference, and lets go of the edges. A sparse input goes with those, so it must be given.
    pub fn new(mut engine: Engine, sparse_input: Option<FeatureRows>) -> Result<Frozen> {
        let last = engine.model.last();
        let tables = &engine.graph.tables;
        let table = |item, stage: usize| tables.table(item, Dtype::F32, engine.model.widths[stage]);
        let mut logits = table(Item::Output, last + 1)?;
        let embeddings =
            tables.storage.has(Item::Embeddings).then(|| table(Item::Embeddings, last));
        let mut embeddings = embeddings.transpose()?;
        infer(&mut engine, |stage, rows| match &mut embeddings {
            Some(table) if stage == last => table.push(rows),
            _ if stage > last => logits.push(rows),
            _ => Ok(()),
        })?;

        let Engine { model, graph, histories, learner, .. } = engine;
        let device = graph.device().clone();
        let mut tables = HashMap::from_iter(graph.inputs.into_features());
        let dense = tables.contains_key(&Item::Input(InputKind::Dense)).then_some(InputKind::Dense);
        tables.extend((0..).map(Item::History).zip(histories.stages));
        tables.extend((0..).map(Item::Carry).zip(histories.carry));
        tables.extend(learner.ids.map(|ids| (Item::Ids, ids.values)));
        tables.extend(embeddings.map(|table| (Item::Embeddings, table)));
        tables.insert(Item::Output, logits);
        drop(graph.edges);
        device.release();
        Ok(Frozen {
            model,
            weights: learner.weights,
            device,
            order: RowOrder(graph.renumbered.into()),
            tables,
            input: sparse_input.as_ref().map(|_| InputKind::Sparse).or(dense),
            sparse_input,
            later: HostRows::default(),
        })
    }

    /// One that stores no row, so that every row that it reads must be private. Its features are sparse.
    pub fn without_tables(
        model: Arc<TracedModel>,
        tensors: &[NamedTensor],
        device: &Device,
    ) -> Result<Frozen> {
        let weights = Weights::load(&model.layout, device, tensors)?;
        let (order, tables, sparse_input, later) = Default::default();
        let input = Some(InputKind::Sparse);
        Ok(Frozen {
            model,
            weights,
            device: device.clone(),
            order,
            tables,
            input,
            sparse_input,
            later,
        })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn has(&self, item: Item) -> bool {
        self.tables.contains_key(&item)
    }

    /// The width of the embeddings, if the model has any.
    pub fn embedding_width(&self) -> Option<usize> {
        self.model.stages.last_hidden().map(|stage| self.model.widths[stage])
    }

    /// The values in a row of `item`.
    pub fn width(&self, item: Item) -> usize {
        let model = &self.model;
        match item {
            Item::History(stage) => model.widths[stage],
            Item::Carry(entry) => model.carry[entry],
            Item::Embeddings => model.widths[model.last()],
            Item::Input(_) | Item::Aggregated => model.shape.inputs.columns(),
            _ => model.shape.outputs,
        }
    }

    /// About the memory of its tables, were they all in it, and that of the rows which they have no room for.
    pub fn bytes(&self) -> [usize; 2] {
        let values = self.tables.values().map(|table| table.shape().0 * table.shape().1);
        [4 * values.sum::<usize>(), self.later.bytes()]
    }

    /// The rows of `item` for these `nodes`. One that is `private` counts before the one that is stored.
    pub fn read(&self, item: Item, nodes: &[u32], private: &HostRows) -> Result<Vec<f32>> {
        let on_host = |node: u32| private.get(item, node).or_else(|| self.later.get(item, node));
        let in_table = nodes.iter().filter(|&&node| on_host(node).is_none());
        let ids = Vec::from_iter(in_table.map(|&node| self.order.0[node as usize]));
        let found = if ids.is_empty() { Vec::new() } else { self.tables[&item].read(&ids)? };
        if ids.len() == nodes.len() {
            return Ok(found);
        }
        let mut found = found.chunks(self.width(item));
        let mut values = Vec::with_capacity(nodes.len() * self.width(item));
        for &node in nodes {
            values.extend_from_slice(on_host(node).or_else(|| found.next()).unwrap_or_default());
        }
        Ok(values)
    }

    /// Stores all these `rows`. Those that need no file are stored even if it fails.
    pub fn store(&mut self, rows: HostRows) -> Result<()> {
        let (sparse, dense) = rows.into_parts();
        sparse.into_iter().for_each(|(node, entries)| self.later.set_entries(node, entries));
        let mut for_tables = Vec::new();
        for (item, rows) in dense {
            let (mut inside, outside): (Vec<_>, Vec<_>) =
                rows.nodes().partition(|&node| (node as usize) < self.order.0.len());
            outside.into_iter().for_each(|node| self.later.set(item, &[node], rows.row(node)));
            self.order.sort(&mut inside);
            for_tables.extend((!inside.is_empty()).then_some((item, inside, rows)));
        }
        for (item, nodes, rows) in for_tables {
            let ids = Vec::from_iter(nodes.iter().map(|&node| self.order.0[node as usize]));
            let values = Vec::from_iter(nodes.iter().map(|&node| rows.row(node))).concat();
            self.tables
                .get_mut(&item)
                .expect("only what it has is computed")
                .write_rows(&ids, &values)?;
        }
        Ok(())
    }

    /// Gives each of the `nodes` the features with these `entries`.
    pub fn set_features(
        &self,
        nodes: &[u32],
        entries: Vec<Vec<(u32, f32)>>,
        private: &mut HostRows,
    ) {
        let item = Item::Input(InputKind::Dense);
        for (&node, entries) in nodes.iter().zip(entries) {
            match self.input {
                Some(InputKind::Dense) => {
                    let mut row = vec![0.0; self.width(item)];
                    entries.into_iter().for_each(|(column, value)| row[column as usize] = value);
                    private.set(item, &[node], &row);
                }
                Some(_) => private.set_entries(node, entries),
                None => {}
            }
        }
    }

    /// For nodes of the graph.
    pub fn known(&self, nodes: &[u32], embeddings: bool) -> Result<Answers> {
        self.answers(nodes, embeddings, &HostRows::default())
    }

    fn answers(&self, nodes: &[u32], embeddings: bool, private: &HostRows) -> Result<Answers> {
        let item =
            |stage| if stage < self.model.last() { Item::History(stage) } else { Item::Embeddings };
        let hidden = self.model.stages.last_hidden().filter(|_| embeddings);
        let embeddings = hidden.map(|stage| self.read(item(stage), nodes, private)).transpose()?;
        Ok(Answers {
            logits: self.read(Item::Output, nodes, private)?,
            embeddings: embeddings.unwrap_or_default(),
        })
    }

    /// For so many new nodes, which receive messages and send none. `edges` gives their rows of the adjacency.
    pub fn new_nodes(
        &self,
        count: usize,
        edges: impl FnOnce(&[u32]) -> Csr,
        rows: NewRows,
        embeddings: bool,
    ) -> Result<Answers> {
        // No graph's nodes have these numbers.
        let nodes = Vec::from_iter(u32::MAX - count as u32..u32::MAX);
        let mut private = HostRows::default();
        match self.input {
            Some(InputKind::Dense) => {
                private.set(Item::Input(InputKind::Dense), &nodes, &rows.features)
            }
            Some(_) => {
                let filled = |row: &[f32]| {
                    (0..).zip(row.iter().copied()).filter(|entry| entry.1 != 0.0).collect()
                };
                let entries = rows.features.chunks(rows.features.len() / count).map(filled);
                self.set_features(&nodes, entries.collect(), &mut private);
            }
            None => {}
        }
        if self.model.stages.encoder.is_some() {
            self.encode_sequences(&nodes, &rows.steps, rows.lengths, &mut private)?;
        }
        let piece = Piece { edges: edges(&nodes), nodes };
        self.run_all(&piece, &mut private)?;
        self.answers(&piece.nodes, embeddings, &private)
    }
}
