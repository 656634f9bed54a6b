//! What a job needs: for every node, for its tables, and for one batch.

use std::sync::Arc;

use halograph_graph::{Dataset, Outline, PartSize, Sequences};
use halograph_tensor::{Lengths, Shape};

use super::Item;
use crate::engine::{Sketch, row_bytes};
use crate::nn::Layout;
use crate::settings::{Config, Mode};
use crate::task::{Metric, Task};
use crate::{Result, models};

/// Ids both ways, labels, splits, targets and predictions, and their copies while they are made.
const NODE_BYTES: u64 = 48;
/// A weight's gradient and moments, the best so far, and copies while it is used or saved.
const WEIGHT_COPIES: u64 = 12;
/// Features as wide as this may prove sparse, which only reading them tells.
const PERHAPS_SPARSE: usize = 512;
/// The rows of the smallest batch that is worth running.
const LEAST_ROWS: u64 = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Training,
    Logits,
    Embeddings,
    Serving,
}

/// The size of a graph.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub nodes: u64,
    pub entries: u64,
    weighted: bool,
    symmetric: bool,
    pub feature_bytes: u64,
    sparse: bool,
    /// The steps of a sequence, and the values in each, if an encoder reads them.
    sequence_shape: [usize; 2],
    /// Until they are read, they count as empty.
    lengths: Lengths,
    /// Of each node, beside its class.
    label_values: u64,
    /// The memory that the data set holds until its engine is built.
    pub held: u64,
}

impl Size {
    pub fn of(data: &Dataset) -> Self {
        Self {
            nodes: data.nodes() as u64,
            entries: data.edges.entries(),
            weighted: data.edges.has_values(),
            symmetric: data.symmetric,
            feature_bytes: data.features.bytes(),
            sparse: data.features.is_sparse(),
            sequence_shape: data.sequences.as_ref().map_or([0; 2], Sequences::shape),
            lengths: Lengths::of(data.sequences.iter().flat_map(|all| all.lengths.iter().copied())),
            label_values: (data.labels.values.len() / data.nodes()) as u64,
            held: data.resident_bytes() as u64,
        }
    }

    /// As far as it is known before the data is read.
    pub fn expected(outline: &Outline, config: &Config) -> Self {
        let (nodes, encodes) = (outline.nodes as u64, config.encoder.is_some());
        let sparse = outline.features >= PERHAPS_SPARSE && !encodes;
        Self {
            nodes,
            entries: outline.entries,
            weighted: outline.weighted,
            symmetric: !config.directed,
            feature_bytes: if sparse { 0 } else { outline.feature_bytes },
            sparse,
            sequence_shape: if encodes { outline.sequence_shape } else { [0; 2] },
            lengths: Lengths::default(),
            // One column is classes, unless it proves to be numbers, which take little more.
            label_values: match outline.label_values {
                1 if config.task == Some(Task::Classes)
                    || config.metric == Some(Metric::RocAuc) =>
                {
                    0
                }
                values => values as u64,
            },
            held: 0,
        }
    }

    /// The edges, the features and the sequences, as they are read.
    pub fn data_bytes(&self) -> u64 {
        let edges = self.entries * if self.weighted { 8 } else { 4 };
        (16 + self.sequence_bytes()) * self.nodes + edges + self.feature_bytes
    }

    /// Sparse features are kept transposed too.
    pub fn sparse_bytes(&self) -> u64 {
        if self.sparse { 2 * self.feature_bytes } else { 0 }
    }

    /// Of one node.
    fn sequence_bytes(&self) -> u64 {
        4 * self.sequence_shape.iter().product::<usize>() as u64
    }

    /// The host's memory that is taken whatever the plan.
    pub fn fixed_bytes(
        &self,
        layout: &Layout,
        outputs: usize,
        purpose: Purpose,
        config: &Config,
    ) -> u64 {
        // Scoring by rows holds the output, and each thread sorts one of its columns.
        let scored = match (self.scores_rows(outputs, purpose, config), self.label_values) {
            (false, _) => 0,
            (true, 0) => {
                4 * outputs as u64 + 64 + 16 * rayon::current_num_threads().min(outputs) as u64
            }
            (true, values) => 4 * values + 32 * values.min(rayon::current_num_threads() as u64),
        };
        let length = self.sequence_bytes().min(4);
        self.nodes * (NODE_BYTES + length + 12 * self.label_values + scored)
            + 4 * WEIGHT_COPIES * layout.size() as u64
    }

    fn scores_rows(&self, outputs: usize, purpose: Purpose, config: &Config) -> bool {
        let metric = config.metric.or(Metric::of_classes(outputs, config));
        purpose == Purpose::Training && (self.label_values > 0 || metric == Some(Metric::RocAuc))
    }

    /// The memory of the smallest batch, for a model whose layers have these `widths`.
    pub fn least_batch_bytes(&self, widths: &[usize]) -> u64 {
        16 * self.nodes.min(LEAST_ROWS) * widths.iter().sum::<usize>() as u64 + (4 << 20)
    }

    /// Each of so many equal parts, if it had `halo` times as many halo nodes as own ones.
    pub fn even_part(&self, parts: usize, halo: f64) -> PartSize {
        let own = self.nodes.div_ceil(parts as u64) as usize;
        let halo = ((own as f64 * halo) as usize).min(self.nodes as usize - own);
        PartSize { own, halo, entries: self.entries.div_ceil(parts as u64), cut: 0 }
    }
}

pub(crate) struct Demand {
    pub size: Size,
    /// With their bytes, from the one that is read most often for its size.
    pub items: Vec<(Item, u64)>,
    /// For an own node and for a halo node: in the computing, and on the way to and from tables.
    computing: [u64; 2],
    travelling: [u64; 2],
    /// Each use of recurrent layers with its steps. Their memory does not grow with a large batch.
    recurrences: Vec<(Shape, Lengths)>,
    on_gpu: bool,
}

impl Demand {
    pub fn new(
        size: Size,
        sketch: &Arc<Sketch>,
        purpose: Purpose,
        on_gpu: bool,
        config: &Config,
    ) -> Result<Self> {
        let items = items(&size, sketch, purpose, config)?;
        let kinds = items.iter().map(|item| item.0);
        // Prediction gets the batches of training, so that it finds their partition in the cache.
        let mode = if purpose == Purpose::Training { config.mode } else { Mode::Gas };
        let mut computing =
            row_bytes(sketch, kinds, size.sparse, &Config { mode, ..config.clone() })?;
        computing[0] += size.sequence_bytes();
        let uses = sketch.recurrences.iter();
        let recurrences =
            uses.map(|&(shape, steps)| (shape, steps.map_or(size.lengths, Lengths::all))).collect();

        // Two pulls are under way, one write is behind, and the next batch's features have come.
        // Only gradients are written to a halo.
        let in_halo = if matches!(mode, Mode::Exact | Mode::Deferred) { 3 } else { 2 };
        let widest =
            sketch.widths[..sketch.last()].iter().max().map_or(0, |&width| 4 * width as u64);
        let features = if size.sparse { 0 } else { 2 * size.feature_bytes / size.nodes };
        let carry = sketch
            .stages
            .iter()
            .map(|stage| stage.reads.iter().map(|&entry| 8 * sketch.carry[entry] as u64).sum());
        let halo = in_halo * widest + if sketch.aggregates == [true; 2] { 0 } else { features };
        let inputs = 2 * features + 2 * size.sequence_bytes();
        let travelling = [3 * widest + inputs + carry.max().unwrap_or(0), halo];
        Ok(Self { size, items, computing, travelling, recurrences, on_gpu })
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

    pub fn travelling(&self, batch: &PartSize) -> u64 {
        weighted(self.travelling, batch)
    }

    /// An entry has a column and a value in the block, in its transpose and in a kernel's list. A
    /// node has two offsets and four ids. A batch from files also has its rows of sparse features,
    /// as they are read and both ways.
    pub fn block(&self, batch: &PartSize, in_files: bool) -> u64 {
        let Size { sparse, feature_bytes, nodes, .. } = self.size;
        let features = if in_files && sparse { 3 * feature_bytes / nodes } else { 0 };
        24 * (batch.entries + batch.own as u64) + weighted([32 + features; 2], batch)
    }
}

fn weighted([own, halo]: [u64; 2], batch: &PartSize) -> u64 {
    own * batch.own as u64 + halo * batch.halo as u64
}

fn items(
    size: &Size,
    sketch: &Sketch,
    purpose: Purpose,
    config: &Config,
) -> Result<Vec<(Item, u64)>> {
    let (trains, widths) = (purpose == Purpose::Training, &sketch.widths);
    let table = |width: usize| 4 * size.nodes * width as u64;
    let valued = models::kind(&config.model)?.weighted && (size.weighted || config.norm);
    let adjacency = 8 * size.nodes + (size.entries + size.nodes) * if valued { 8 } else { 4 };
    // The parts' halos are listed.
    let beside = size.sparse_bytes() + size.entries / 2;
    let mut items = vec![(Item::Graph, adjacency * if size.symmetric { 1 } else { 2 } + beside)];

    let dtype = config.history_dtype;
    items.extend(
        (0..sketch.last()).map(|layer| (Item::History(layer), table(dtype.words(widths[layer])))),
    );
    let of_carry = |item: fn(usize) -> Item| {
        sketch.carry.iter().enumerate().map(move |(at, &width)| (item(at), table(width)))
    };
    if trains {
        let named = sketch
            .gradient_tables(config.mode)
            .into_iter()
            .enumerate()
            .filter(|(layer, name)| layer == name);
        items.extend(named.map(|(layer, _)| (Item::Gradient(layer), table(widths[layer]))));
        items.extend(of_carry(Item::CarryGradient).filter(|_| config.mode == Mode::Exact));
    }
    items.extend(of_carry(Item::Carry));
    if !size.sparse && sketch.ends.features > 0 {
        // One pass of inference would use it only once.
        let aggregates = trains && sketch.aggregates.contains(&true);
        items.extend(aggregates.then_some((Item::Aggregated, size.feature_bytes)));
        items.push((Item::Features, size.feature_bytes));
    }
    items.extend(config.encoder.map(|_| (Item::Sequences, size.nodes * size.sequence_bytes())));
    let output = match purpose {
        Purpose::Embeddings => sketch.model.last_hidden().map(|layer| widths[layer]),
        _ => (!trains || size.scores_rows(sketch.ends.classes, purpose, config))
            .then_some(sketch.ends.classes),
    };
    items.extend(output.map(|width| (Item::Output, table(width))));
    let last = sketch.last();
    if purpose == Purpose::Serving && sketch.model.last_hidden() == Some(last) {
        items.push((Item::Embeddings, table(widths[last])));
    }
    Ok(items)
}
