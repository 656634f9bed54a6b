//! One stage of a frozen model, for a few nodes.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use halograph_graph::{Block, Csr, InputKind, Typing};
use halograph_tensor::{Matrix, Summation, Tape, Var};

use super::{Frozen, HostRows};
use crate::base::Result;
use crate::engine::Item;
use crate::engine::edges::{self, Batch, Read};
use crate::engine::relations::SortedEdges;
use crate::layers::{Inputs, Phase, Step};

/// It marks the place of a halo node whose rows are in the tables, until those on the host are counted.
const IN_TABLE: u32 = 1 << 31;

/// Some nodes in their [`RowOrder`](super::RowOrder), with their rows of the adjacency.
pub(crate) struct Piece {
    pub nodes: Vec<u32>,
    pub edges: Csr,
}

/// A piece as a batch.
struct Prepared {
    batch: Batch,
    /// The own nodes, and then the halo.
    nodes: Vec<u32>,
    /// The rows of so many first nodes come from the host. All others are read in their table.
    on_host: usize,
}

impl Piece {
    /// Its nodes receive no messages.
    pub fn alone(nodes: Vec<u32>) -> Piece {
        Piece { edges: Csr::from_rows(nodes.iter().map(|_| []), 0), nodes }
    }
}

impl Frozen {
    /// The stages that read neighbours.
    pub fn layers(&self) -> RangeInclusive<usize> {
        self.model.stages.first_layer()..=self.model.last()
    }

    /// The rows that `stage` gives for a `piece`. `type_of` tells a node's type.
    pub fn run(
        &self,
        stage: usize,
        piece: &Piece,
        private: &HostRows,
        type_of: &dyn Fn(u32) -> u32,
    ) -> Result<HostRows> {
        let prepared = self.prepare(stage..=stage, piece, private, type_of)?;
        self.compute(stage, &prepared, private, None)
    }

    /// The same for the first layer of a model that [sums its features](crate::engine::TracedModel::sums_features),
    /// where the `sums` of the `nodes` are known.
    pub fn run_on_sums(
        &self,
        nodes: Vec<u32>,
        sums: &[f32],
        private: &HostRows,
    ) -> Result<HostRows> {
        let first = *self.layers().start();
        let prepared = self.prepare(first..=first, &Piece::alone(nodes), private, &|_| 0)?;
        self.compute(
            first,
            &prepared,
            private,
            Some(self.matrix(sums, Item::Aggregated, &prepared)?),
        )
    }

    /// Runs all layers on a `piece` of a plain graph, whose nodes are all new.
    pub(super) fn run_all(&self, piece: &Piece, private: &mut HostRows) -> Result<()> {
        let prepared = self.prepare(self.layers(), piece, private, &|_| 0)?;
        self.layers().try_for_each(|stage| {
            self.compute(stage, &prepared, private, None).map(|rows| private.extend(rows))
        })
    }

    /// Gives `nodes` the encoder's output for their sequences, whose `steps` are padded to one length.
    pub fn encode_sequences(
        &self,
        nodes: &[u32],
        steps: &[f32],
        lengths: Vec<u32>,
        private: &mut HostRows,
    ) -> Result<()> {
        let prepared = self.prepare(0..=0, &Piece::alone(nodes.into()), private, &|_| 0)?;
        let subgraph = &prepared.batch.subgraph;
        let steps = Var::new(
            Matrix::new(&self.device, steps, steps.len() / nodes.len())?.into(),
            &subgraph.nodes,
        )?;
        let mut inputs = Inputs::default();
        inputs.set(InputKind::Sequence, steps, || lengths);
        let mut step = Step::new(subgraph, &self.weights, Phase::Evaluation, Tape::new(false));
        private.set(
            Item::History(0),
            nodes,
            &self.model.run(&mut step, 0, &mut inputs, None, None)?.to_vec()?,
        );
        Ok(())
    }

    /// What `stage` reads of the halo, beside any sparse features.
    fn sources(&self, stage: usize) -> impl Iterator<Item = Item> {
        let inputs = [Item::Input(InputKind::Dense), Item::Ids].into_iter();
        let inputs = inputs.filter(move |&item| stage == *self.layers().start() && self.has(item));
        inputs.chain(stage.checked_sub(1).map(Item::History))
    }

    fn prepare(
        &self,
        stages: RangeInclusive<usize>,
        Piece { nodes: own, edges }: &Piece,
        private: &HostRows,
        type_of: &dyn Fn(u32) -> u32,
    ) -> Result<Prepared> {
        let items = Vec::from_iter(self.sources(*stages.start()));
        let is_on_host = |node: u32| {
            node as usize >= self.order.0.len()
                || items.iter().any(|&item| private.get(item, node).is_some())
        };
        let mut places = HashMap::from_iter(own.iter().copied().zip(0..));
        places.reserve(edges.columns.len().min(1 << 16));
        let (mut nodes, mut in_table) = (own.clone(), Vec::new());
        let mut place = |&node: &u32| {
            *places.entry(node).or_insert_with(|| {
                let (list, mark) =
                    if is_on_host(node) { (&mut nodes, 0) } else { (&mut in_table, IN_TABLE) };
                list.push(node);
                (list.len() as u32 - 1) | mark
            })
        };
        let mut columns = Vec::from_iter(edges.columns.iter().map(&mut place));
        let first = nodes.len();
        columns
            .iter_mut()
            .filter(|at| **at >= IN_TABLE)
            .for_each(|at| *at = *at - IN_TABLE + first as u32);
        let on_host = if nodes.iter().any(|&node| is_on_host(node)) { first } else { 0 };
        nodes.append(&mut in_table);

        let mut offsets = edges.offsets.clone();
        offsets.resize(nodes.len() + 1, columns.len() as u64);
        let mean_degree = columns.len() as f64 / own.len() as f64;
        let matrix = Csr { offsets, columns, values: edges.values.clone(), width: nodes.len() };
        let in_tables =
            nodes.iter().map(|&node| self.order.0.get(node as usize).copied().unwrap_or(0));
        let batch =
            halograph_graph::Batch { runs: Vec::new(), nodes: in_tables.collect(), own: own.len() };
        let block = Block { batch, matrix, transposed: None };

        let reads_sparse =
            self.input == Some(InputKind::Sparse) && stages.contains(self.layers().start());
        let features = reads_sparse.then(|| self.sparse_features(&nodes, private)).transpose()?;
        let relations = self.model.relates.then(|| {
            // Each type is a range of one id.
            let types = &self.model.shape.types;
            let typing = Typing::new(types, &Vec::from_iter(0..types.names.len() as u32));
            SortedEdges::new(
                &typing,
                &block,
                &Vec::from_iter(nodes.iter().map(|&node| type_of(node))),
                false,
            )
        });
        let read = Read {
            block,
            original: nodes.clone(),
            features: features.map(|rows| (rows.transposed(), rows)),
            relations,
        };
        let batch = edges::standalone(read, self.order.0.len().max(1), mean_degree, &self.device)?;
        Ok(Prepared { batch, nodes, on_host })
    }

    fn sparse_features(&self, nodes: &[u32], private: &HostRows) -> Result<Csr> {
        let on_host = |node: u32| private.entries(node).or_else(|| self.later.entries(node));
        let others = Vec::from_iter(nodes.iter().copied().filter(|&node| on_host(node).is_none()));
        let stored =
            self.sparse_input.as_ref().map(|all| all.gather_sparse(&others)).transpose()?;
        let mut stored =
            stored.iter().flat_map(|rows| (0..others.len()).map(|row| rows.entries_of(row)));
        let rows = nodes.iter().map(|&node| {
            let own = on_host(node);
            let stored = own.is_none().then(|| stored.next()).flatten();
            own.into_iter().flatten().copied().chain(stored.into_iter().flatten())
        });
        Ok(Csr::from_rows(rows, self.model.shape.inputs.columns()))
    }

    /// For the first nodes of a batch.
    fn matrix(&self, values: &[f32], item: Item, prepared: &Prepared) -> Result<Var> {
        Ok(Var::new(
            Matrix::new(&self.device, values, self.width(item))?.into(),
            &prepared.batch.subgraph.nodes,
        )?)
    }

    /// The rows of `item` for the own nodes and the halo.
    fn rows(&self, item: Item, prepared: &Prepared, private: &HostRows) -> Result<Var> {
        let Prepared { batch, nodes, on_host } = prepared;
        let first = (*on_host > 0)
            .then(|| self.matrix(&self.read(item, &nodes[..*on_host], private)?, item, prepared));
        match first.transpose()? {
            Some(all) if *on_host == nodes.len() => Ok(all),
            first => {
                let table = &self.tables[&item];
                Ok(table.deliver(table.pull_after(&batch.subgraph.nodes, *on_host)?, first)?)
            }
        }
    }

    fn compute(
        &self,
        stage: usize,
        prepared: &Prepared,
        private: &HostRows,
        sums: Option<Var>,
    ) -> Result<HostRows> {
        let (model, subgraph) = (&self.model, &prepared.batch.subgraph);
        let own = &prepared.nodes[..subgraph.nodes.own()];
        let trace = &model.traces[stage];
        let mut step = Step::new(subgraph, &self.weights, Phase::Evaluation, Tape::new(false));
        step.carry.resize(trace.keeps.start, None);
        for &entry in &trace.reads {
            let item = Item::Carry(entry);
            step.carry[entry] =
                Some(self.matrix(&self.read(item, own, private)?, item, prepared)?);
        }
        let mut outputs = HostRows::default();
        let mut inputs = Inputs::default();
        let mut before = None;
        for item in self.sources(stage) {
            let rows = self.rows(item, prepared, private)?;
            match item {
                Item::Input(kind) => {
                    inputs.aggregated = sums.clone();
                    if self.has(Item::Aggregated) && sums.is_none() {
                        let block =
                            halograph_tensor::Block::new(&subgraph.adjacency, &subgraph.nodes);
                        let sums =
                            Tape::new(false).aggregate(&block, rows.clone(), Summation::PLAIN)?;
                        outputs.set(Item::Aggregated, own, &sums.to_vec()?);
                        inputs.aggregated = Some(sums);
                    }
                    inputs.set(kind, rows, Vec::new);
                }
                Item::Ids => inputs.ids = Some(rows),
                _ => before = Some(rows),
            }
        }
        if self.input == Some(InputKind::Sparse) && stage == *self.layers().start() {
            inputs.set(InputKind::Sparse, prepared.batch.sparse_input()?, Vec::new);
        }

        let rows = model.run(&mut step, stage, &mut inputs, before, None)?;
        if stage < model.last() {
            outputs.set(Item::History(stage), own, &rows.to_vec()?);
            for entry in trace.keeps.clone() {
                let kept = step.carry[entry].as_ref().expect("this stage has kept it");
                outputs.set(Item::Carry(entry), own, &kept.to_vec()?);
            }
        } else {
            if self.has(Item::Embeddings) {
                outputs.set(Item::Embeddings, own, &rows.to_vec()?);
            }
            outputs.set(Item::Output, own, &model.read_out(&mut step, rows)?.to_vec()?);
        }
        Ok(outputs)
    }
}
