//! What a job needs for its tables, and for one batch.

use std::sync::Arc;

use halograph_graph::{InputKind, PartSize};
use halograph_tensor::{Lengths, Shape};

use super::{DataSize, Purpose, Workload};
use crate::base::Result;
use crate::config::Mode;
use crate::engine::{EngineSettings, Item, TracedModel, row_bytes};

pub(crate) struct MemoryDemand {
    pub size: DataSize,
    /// With their bytes, from the one that is read most often for its size.
    pub items: Vec<(Item, u64)>,
    /// For an own node and for a halo node: in the computing, and on the way to and from tables.
    computing: [u64; 2],
    travelling: [u64; 2],
    /// What of the first only training takes.
    only_training: [u64; 2],
    /// Whether inference reads each history again.
    pub(super) read_again: Vec<bool>,
    /// Each use of recurrent layers with its steps. Their memory does not grow with a large batch.
    recurrences: Vec<(Shape, Lengths)>,
    on_gpu: bool,
    /// What an entry and an own node take, once a batch's edges are sorted by relation.
    sorted: [u64; 2],
}

impl MemoryDemand {
    pub fn new(
        size: DataSize,
        model: &Arc<TracedModel>,
        workload: Workload,
        on_gpu: bool,
        settings: &EngineSettings,
    ) -> Result<Self> {
        let items = items(&size, model, workload, settings);
        let mut probed = *settings;
        if workload.purpose != Purpose::Training {
            // Prediction gets the batches of training, so that it finds their partition in the cache.
            probed.mode = Mode::Gas;
        }
        let rows = row_bytes(model, items.iter().map(|item| item.0), size.inputs, &probed)?;
        let only_training = [0, 1].map(|kind| rows.most[kind] - rows.in_inference[kind]);
        let sends = items.iter().any(|item| matches!(item.0, Item::Message(_)));
        let mut computing = rows.most;
        // The probe's sequences have one step.
        let sequence = size.inputs.bytes(InputKind::Sequence) / size.nodes;
        computing[0] += sequence + 4 * size.terms(&model.terms);
        let with_lengths = |&(shape, steps): &(Shape, Option<usize>)| {
            (shape, steps.map_or(size.lengths, Lengths::all))
        };
        let recurrences = model.recurrences.iter().map(with_lengths).collect();

        // Two pulls are under way, one write is behind, and the next batch's inputs have come.
        // Only gradients are written to a halo.
        let in_halo = if matches!(probed.mode, Mode::Exact | Mode::Deferred) { 3 } else { 2 };
        // For links, the learned rows and the output travel as a history's do.
        let of_pairs = model.shape.pairs.map(|_| &model.shape.outputs);
        let widest = model.widths[..model.last()]
            .iter()
            .chain(of_pairs)
            .max()
            .map_or(0, |&width| 4 * width as u64);
        let dense = 2 * size.inputs.bytes(InputKind::Dense) / size.nodes;
        let carry_of =
            |reads: &[usize]| reads.iter().map(|&entry| 8 * model.carry[entry] as u64).sum();
        let carry = model.traces.iter().map(|stage| carry_of(&stage.reads)).max().unwrap_or(0);
        let own = 3 * widest + 2 * dense + 2 * sequence + carry;
        let halo = in_halo * widest + if model.aggregates == [true; 2] { 0 } else { dense };
        Ok(Self {
            size,
            items,
            computing,
            travelling: [own, halo],
            only_training,
            read_again: (0..model.last()).map(|stage| model.reads_again(stage, sends)).collect(),
            recurrences,
            on_gpu,
            sorted: sorted_bytes(model),
        })
    }

    /// Batches differ, and a matrix may get a region that is too large for it, hence the margin.
    pub fn computing(&self, batch: &PartSize) -> u64 {
        let working = self
            .recurrences
            .iter()
            .map(|(shape, lengths)| shape.working_bytes(batch.own, *lengths, self.on_gpu));
        let bytes = weighted(self.computing, batch) + working.sum::<usize>() as u64;
        bytes / 4 * 5
    }

    /// What of that inference leaves free.
    pub fn only_training(&self, batch: &PartSize) -> u64 {
        weighted(self.only_training, batch)
    }

    pub fn travelling(&self, batch: &PartSize) -> u64 {
        weighted(self.travelling, batch)
    }

    /// An entry has a column and a value in the block, in its transpose and in a kernel's list. A
    /// node has two offsets and four ids. A batch from files also has its rows of sparse features,
    /// as they are read and both ways.
    pub fn block(&self, batch: &PartSize, in_files: bool) -> u64 {
        let sparse = self.size.inputs.bytes(InputKind::Sparse);
        let features = if in_files { 3 * sparse / self.size.nodes } else { 0 };
        (24 + self.sorted[0]) * batch.entries
            + (24 + self.sorted[1]) * batch.own as u64
            + weighted([32 + features; 2], batch)
    }
}

/// An edge is in one or two relations, each with a column and a value both ways. A node has an offset for each relation.
fn sorted_bytes(model: &TracedModel) -> [u64; 2] {
    let types = &model.shape.types;
    if model.relates {
        [32, 48 + 8 * types.relations.len().div_ceil(types.names.len()) as u64]
    } else {
        [0, 0]
    }
}

fn weighted([own, halo]: [u64; 2], batch: &PartSize) -> u64 {
    own * batch.own as u64 + halo * batch.halo as u64
}

fn items(
    size: &DataSize,
    model: &TracedModel,
    workload: Workload,
    settings: &EngineSettings,
) -> Vec<(Item, u64)> {
    let trains = workload.purpose == Purpose::Training;
    let widths = &model.widths;
    let last = model.last();
    let table = |width: usize| 4 * size.nodes * width as u64;
    let has_values = settings.adjacency.weighted && (size.weighted || settings.adjacency.norm);
    let adjacency = 8 * size.nodes + (size.entries + size.nodes) * if has_values { 8 } else { 4 };
    // The parts' halos are listed.
    let [entry, node] = sorted_bytes(model);
    let beside =
        size.sparse_bytes() + size.entries / 2 + entry * size.entries + 2 * node * size.nodes;
    let mut items = vec![(Item::Graph, adjacency * if size.symmetric { 1 } else { 2 } + beside)];

    let outputs = model.shape.outputs;
    let of_pairs = |listed: &[(Item, bool)]| {
        Vec::from_iter(listed.iter().filter(|it| it.1).map(|it| (it.0, table(outputs))))
    };
    let learns_ids = model.shape.learns_ids();
    let learns_pairs = trains && model.shape.pairs.is_some();
    items.extend(of_pairs(&[(Item::Ids, learns_ids)]));
    // A server computes a few nodes at a time, and the whole graph as one batch has no halo.
    if workload.purpose != Purpose::Serving && settings.mode != Mode::Full {
        let messages = model.messages.iter().enumerate();
        items.extend(messages.map(|(at, message)| (Item::Message(at), table(message.width))));
    }
    let history =
        |stage| (Item::History(stage), table(settings.history_dtype.words(widths[stage])));
    items.extend((0..last).map(history));
    items.extend(of_pairs(&[
        (Item::Output, learns_pairs),
        (Item::OutputGradient, learns_pairs),
        (Item::IdGradient, trains && learns_ids),
    ]));
    let of_carry = |item: fn(usize) -> Item| {
        model.carry.iter().enumerate().map(move |(at, &width)| (item(at), table(width)))
    };
    if trains {
        let tables = model.gradient_tables(settings.mode).into_iter().enumerate();
        let unshared = tables.filter(|(stage, name)| stage == name);
        items.extend(unshared.map(|(stage, _)| (Item::Gradient(stage), table(widths[stage]))));
        items.extend(of_carry(Item::CarryGradient).filter(|_| settings.mode == Mode::Exact));
    }
    items.extend(of_carry(Item::Carry));
    for input in size.inputs.iter().filter(|input| input.kind != InputKind::Sparse) {
        // One pass of inference would use it only once. A server corrects it where a change of degrees reaches.
        let is_corrected = workload.purpose == Purpose::Serving
            && model.sums_features
            && settings.adjacency.is_scaled();
        if input.kind == InputKind::Dense
            && (is_corrected || trains && model.aggregates.contains(&true))
        {
            items.push((Item::Aggregated, input.bytes));
        }
        items.push((Item::Input(input.kind), input.bytes));
    }
    items.extend(of_pairs(&[0, 1].map(|moment| (Item::IdMoment(moment), trains && learns_ids))));
    let output = match workload.purpose {
        _ if learns_pairs => None,
        Purpose::Embeddings => model.stages.last_hidden().map(|stage| widths[stage]),
        _ => (!trains || size.scores_rows(outputs, workload)).then_some(outputs),
    };
    items.extend(output.map(|width| (Item::Output, table(width))));
    if workload.purpose == Purpose::Serving && model.stages.last_hidden() == Some(last) {
        items.push((Item::Embeddings, table(widths[last])));
    }
    items
}
