//! The size of a job's data, and the memory that it takes whatever the plan.

use halograph_graph::{Dataset, GraphSize, InputKind, InputShapes, LabelKind, NodeNames, PartSize};
use halograph_tensor::Lengths;

use crate::config::DataSettings;
use crate::layers::Layout;
use crate::objectives::{Conventions, Goal, Metric, Task};

/// Ids both ways, labels, targets and predictions, and their copies while they are made.
const NODE_BYTES: u64 = 28;
/// The same for the splits.
const SPLIT_BYTES: u64 = 20;
/// For links: a node's key with its copies while it is saved, and its places among sources and targets.
const LINK_BYTES: u64 = 96;
/// What ranking holds of a block of sources and of targets: for each node, and at most.
const RANKING_BYTES: (u64, u64) = (4096, 40 << 20);
/// A weight's gradient and moments, the best so far, and copies while it is used or saved.
const WEIGHT_COPIES: u64 = 12;
/// The rows of the smallest batch that is worth running.
const LEAST_ROWS: u64 = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Training,
    Logits,
    Embeddings,
    Serving,
}

/// What a job is for, and how it scores.
#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub purpose: Purpose,
    /// Unless it is left to the task.
    pub metric: Option<Metric>,
    pub conventions: Conventions,
    pub is_of_links: bool,
}

/// The size of a graph.
#[derive(Clone, Copy)]
pub(crate) struct DataSize {
    pub nodes: u64,
    /// Those that can have labels. In a database, that is one type.
    predicted: u64,
    pub entries: u64,
    pub(super) weighted: bool,
    pub(super) symmetric: bool,
    pub inputs: InputShapes,
    /// Of any sequences. Until they are read, they count as empty.
    pub(super) lengths: Lengths,
    /// Of each node, beside its class.
    label_values: u64,
    /// The memory that the data set holds until its engine is built.
    pub held: u64,
    /// That of its links and its ids, which stay.
    lasting: u64,
}

impl DataSize {
    pub fn of(data: &Dataset) -> Self {
        let links = data.links.as_ref().map_or(0, |links| links.resident_bytes());
        Self {
            nodes: data.nodes() as u64,
            predicted: data.predicted_nodes() as u64,
            entries: data.edges.entries(),
            weighted: data.edges.has_values(),
            symmetric: data.symmetric,
            inputs: data.input_shapes(),
            lengths: Lengths::of(data.inputs().iter().flat_map(|input| input.lengths).copied()),
            label_values: (data.labels.values.len() / data.nodes()) as u64,
            held: (data.resident_bytes() - links) as u64,
            lasting: links as u64
                + data
                    .links
                    .as_ref()
                    .map_or(0, |_| NodeNames::bytes(data.nodes(), data.ids.as_ref())),
        }
    }

    /// As far as it is known before the data is read.
    pub fn expected(
        graph: &GraphSize,
        inputs: InputShapes,
        settings: &DataSettings,
        workload: Workload,
    ) -> Self {
        // One column is classes, unless it proves to be numbers, which take little more.
        let has_classes = settings
            .task
            .and_then(Goal::task)
            .is_some_and(|task| task.label_kind() == LabelKind::Classes)
            || workload.metric.is_some_and(|metric| !metric.is_of_decisions());
        Self {
            nodes: graph.nodes as u64,
            predicted: graph.predicted_nodes.unwrap_or(graph.nodes) as u64,
            entries: graph.entries,
            weighted: graph.weighted,
            symmetric: !settings.directed,
            inputs,
            lengths: Lengths::default(),
            label_values: if graph.label_values == 1 && has_classes {
                0
            } else {
                graph.label_values as u64
            },
            held: 0,
            lasting: 0,
        }
    }

    /// The edges and the inputs, as they are read.
    pub fn data_bytes(&self) -> u64 {
        let edges = self.entries * if self.weighted { 8 } else { 4 };
        16 * self.nodes + edges + self.inputs.iter().map(|input| input.bytes).sum::<u64>()
    }

    /// The values that a model's convolutions by relation keep for a node, from those of each type. A batch
    /// has more of the predicted nodes than the graph has, where the partitioner has kept those together.
    pub(super) fn terms(&self, of_types: &[usize]) -> u64 {
        let Some((&first, others)) = of_types.split_first() else { return 0 };
        let share = (2.0 * self.predicted as f64 / self.nodes as f64).min(1.0);
        (share * first as f64 + (1.0 - share) * others.iter().copied().max().unwrap_or(0) as f64)
            as u64
    }

    /// A sparse input is kept transposed too.
    pub fn sparse_bytes(&self) -> u64 {
        2 * self.inputs.bytes(InputKind::Sparse)
    }

    /// The host's memory that is taken whatever the plan.
    pub fn fixed_bytes(&self, layout: &Layout, outputs: usize, workload: Workload) -> u64 {
        // Scoring by rows holds the output, and each thread sorts one of its columns.
        let threads = rayon::current_num_threads() as u64;
        let [output, sorted] = match (self.scores_rows(outputs, workload), self.label_values) {
            (false, _) => [0, 0],
            (true, 0) => [4 * outputs as u64, 64 + 16 * threads.min(outputs as u64)],
            (true, values) => [4 * values, 32 * values.min(threads)],
        };
        let length = self.inputs.get(InputKind::Sequence).map_or(0, |_| 4);
        let of_links = self.lasting
            + self.nodes * LINK_BYTES
            + (self.nodes * RANKING_BYTES.0).min(RANKING_BYTES.1);
        u64::from(workload.is_of_links) * of_links
            + self.nodes * (NODE_BYTES + length + 12 * self.label_values)
            + self.predicted * (SPLIT_BYTES + output + sorted)
            + 4 * WEIGHT_COPIES * layout.size() as u64
    }

    /// Whether each epoch fetches every output, and not only each node's class.
    pub(super) fn scores_rows(&self, outputs: usize, workload: Workload) -> bool {
        let classes = Task::default_for(LabelKind::Classes);
        let metric =
            workload.metric.unwrap_or(classes.default_metric(outputs, workload.conventions));
        workload.purpose == Purpose::Training
            && !workload.is_of_links
            && (self.label_values > 0 || classes.needs_rows(metric))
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
