//! Each node's inputs, and their way to the stage that reads them.

use std::ops::{Range, RangeInclusive};

use halograph_graph::{Input, InputKind, Progress};
use halograph_tensor::{Block, Dtype, Pull, Summation, Table, Tape, Var};

use super::edges::{Batch, Edges};
use super::storage::Item;
use super::tables::{TableAllocator, bands, rows_to_reorder};
use super::trace::TracedModel;
use crate::base::Result;
use crate::layers::{Inputs, Phase};

pub(super) struct InputTables {
    inputs: Vec<StoredInput>,
    /// The adjacency times the dense input, which is the same in every epoch.
    aggregated: Option<Table>,
}

struct StoredInput {
    kind: InputKind,
    /// A sparse input has none, as it is stored with the edges and comes with each batch.
    table: Option<Table>,
    /// Of each node's sequence.
    lengths: Vec<u32>,
}

/// The inputs of a batch, on their way to the device.
pub(super) struct InputPulls {
    /// Each by its place in the list. One that is sparse, or that only its aggregate stands for, has no pull.
    inputs: Vec<(usize, Option<Pull>)>,
    aggregated: Option<Pull>,
}

impl InputTables {
    /// In the order of `original`. It may take so many `spare` bytes meanwhile.
    pub fn new(
        inputs: &[Input],
        tables: &TableAllocator,
        original: &[u32],
        spare: u64,
    ) -> Result<Self> {
        let has_table = |input: &Input| input.shape.kind != InputKind::Sparse;
        let passes = inputs.iter().filter(|input| has_table(input)).count();
        let _step = Progress::step("laying out the features", passes as u64);
        let store = |input: &Input| {
            let table =
                has_table(input).then(|| fill(input, tables, original, spare)).transpose()?;
            let lengths = original.iter().filter_map(|&id| input.lengths.get(id as usize));
            Ok(StoredInput { kind: input.shape.kind, table, lengths: lengths.copied().collect() })
        };
        Ok(Self { inputs: inputs.iter().map(store).collect::<Result<_>>()?, aggregated: None })
    }

    pub fn aggregate(
        &mut self,
        tables: &TableAllocator,
        edges: &Edges,
        groups: &[Vec<u32>],
    ) -> Result<()> {
        let dense = self.inputs.iter_mut().find(|input| input.kind == InputKind::Dense);
        let wanted = dense.filter(|_| tables.storage.has(Item::Aggregated));
        let Some(features) = wanted.and_then(|input| input.table.as_mut()) else { return Ok(()) };
        if let Some((bytes, true)) = tables.storage.for_halos() {
            features.announce(edges.halos(&groups.into(), None), bytes);
        }
        let mut table = tables.table(Item::Aggregated, Dtype::F32, features.shape().1)?;
        for batch in edges.batches(groups.to_vec(), false)? {
            let subgraph = batch?.subgraph;
            let rows = features.deliver(features.pull(&subgraph.nodes)?, None)?;
            let block = Block::new(&subgraph.adjacency, &subgraph.nodes);
            table.push(&Tape::new(false).aggregate(&block, rows, Summation::PLAIN)?)?;
        }
        self.aggregated = Some(table);
        Ok(())
    }

    pub fn tables(&mut self) -> impl Iterator<Item = &mut Table> {
        self.inputs.iter_mut().filter_map(|input| input.table.as_mut())
    }

    /// Starts to pull what these `stages` read.
    pub fn pull(
        &self,
        batch: &Batch,
        model: &TracedModel,
        stages: RangeInclusive<usize>,
        phase: Phase,
    ) -> Result<InputPulls> {
        let nodes = &batch.subgraph.nodes;
        let is_read = |kind| stages.contains(&model.stages.reader_of(kind));
        let takes_aggregated = is_read(InputKind::Dense) && model.aggregates_features(phase);
        let aggregated = self.aggregated.as_ref().filter(|_| takes_aggregated);
        let mut inputs = Vec::new();
        for (at, input) in self.inputs.iter().enumerate().filter(|(_, input)| is_read(input.kind)) {
            let needs_halo = input.is_read_in_halo() && aggregated.is_none();
            let pull = if needs_halo { Table::pull } else { Table::pull_own };
            let is_unread = aggregated.is_some() && model.only_aggregates_features(phase);
            let table =
                input.table.as_ref().filter(|_| !is_unread || input.kind != InputKind::Dense);
            inputs.push((at, table.map(|table| pull(table, nodes)).transpose()?));
        }
        let aggregated = aggregated.map(|table| table.pull_own(nodes)).transpose()?;
        Ok(InputPulls { inputs, aggregated })
    }

    pub fn deliver(&self, batch: &Batch, pulls: InputPulls) -> Result<Inputs> {
        let mut delivered = Inputs::default();
        for (at, pull) in pulls.inputs {
            let input = &self.inputs[at];
            let rows = match (&input.table, pull) {
                (Some(table), Some(pull)) => table.deliver(pull, None)?,
                (Some(table), None) => Var::absent(&batch.subgraph.nodes, table.shape().1),
                (None, _) => batch.sparse_input()?,
            };
            let own = batch.runs.iter().flat_map(Range::clone);
            delivered.set(input.kind, rows, || own.map(|id| input.lengths[id as usize]).collect());
        }
        if let Some((table, pull)) = self.aggregated.as_ref().zip(pulls.aggregated) {
            delivered.aggregated = Some(table.deliver(pull, None)?);
        }
        Ok(delivered)
    }

    /// The tables of any dense features, and of their aggregate.
    pub fn into_features(self) -> impl Iterator<Item = (Item, Table)> {
        let dense = self.inputs.into_iter().filter(|input| input.kind == InputKind::Dense);
        let dense = dense.filter_map(|input| Some((Item::Input(input.kind), input.table?)));
        dense.chain(self.aggregated.map(|table| (Item::Aggregated, table)))
    }
}

impl StoredInput {
    /// A halo's sequences are not run again, as the encoder has a history.
    fn is_read_in_halo(&self) -> bool {
        self.kind != InputKind::Sequence
    }
}

fn fill(input: &Input, tables: &TableAllocator, original: &[u32], spare: u64) -> Result<Table> {
    let width = input.rows.width();
    let mut table = tables.table(Item::Input(input.shape.kind), Dtype::F32, width)?;
    let own = tables.own();
    let nodes = &original[own.start as usize..own.end as usize];
    let spare = if input.rows.is_dense_file() { spare } else { 0 };
    let step = rows_to_reorder(nodes.len(), width, spare);
    let mut values = Vec::new();
    for (number, nodes) in Progress::pass(nodes.chunks(step).enumerate()) {
        values.resize(nodes.len() * width, 0.0);
        input.rows.gather_dense(nodes, &mut values)?;
        for band in bands(nodes.len(), width) {
            let first = own.start as usize + number * step + band.start;
            table.write(first, &values[band.start * width..band.end * width])?;
        }
    }
    Ok(table)
}
