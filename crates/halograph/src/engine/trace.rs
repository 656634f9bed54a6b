//! What a model needs from the engine, learnt by running it once on two nodes.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use halograph_graph::{Batch, Block, InputKind, Typing};
use halograph_tensor::{Csr, Device, KernelSet, Key, Matrix, NodeList, Shape, Sparse, Tape, Var};

use super::messages::{self, Message};
use super::relations::relations;
use crate::base::Result;
use crate::config::Mode;
use crate::layers::{Inputs, Layout, NormUse, Phase, Stages, Step, Subgraph, Weights};
use crate::models::ModelShape;

/// A model, and its needs. Its steps are pure, so these are the same on every batch.
pub(crate) struct TracedModel {
    pub stages: Stages,
    pub layout: Layout,
    pub shape: ModelShape,
    /// Of each stage, and then of the readout.
    pub widths: Vec<usize>,
    pub traces: Vec<StageTrace>,
    /// The width of each entry of the carry that is kept before the last stage.
    pub carry: Vec<usize>,
    /// Whether the first layer aggregates the untouched features, in evaluation and in training.
    pub aggregates: [bool; 2],
    /// Whether, in evaluation, that sum is all that the first layer reads of the edges.
    pub sums_features: bool,
    /// Whether it reads nothing else of the features, in evaluation and in training.
    only_aggregates: [bool; 2],
    /// Those of all stages, in order.
    pub messages: Vec<Message>,
    /// Whether it needs the edges by relation, and the values that it then keeps for a node of each type.
    pub relates: bool,
    pub terms: Vec<usize>,
    reads_all_edges: bool,
    penalises_halo: bool,
    /// Each use of recurrent layers, with its steps unless the data decides those.
    pub recurrences: Vec<(Shape, Option<usize>)>,
    /// Those that it needs, beside the common ones.
    pub kernels: BTreeSet<KernelSet>,
}

/// Of the encoder, or of one layer with `encode` if it is the first and `readout` if it is the last.
pub(crate) struct StageTrace {
    /// The uses of batch norm in training, on the two nodes.
    pub norms: Vec<NormUse>,
    /// The entries of the carry that it adds, and the earlier ones that it reads.
    pub keeps: Range<usize>,
    pub reads: Vec<usize>,
}

impl TracedModel {
    pub fn new(
        stages: Stages,
        layout: Layout,
        shape: ModelShape,
        edge_dropout: f32,
    ) -> Result<Self> {
        let weights = Weights::new(&layout, &Device::cpu(), 0)?;
        let mut model = Self {
            widths: [stages.widths(), vec![shape.outputs]].concat(),
            stages,
            layout,
            shape,
            traces: Vec::new(),
            carry: Vec::new(),
            aggregates: [false; 2],
            sums_features: false,
            only_aggregates: [false; 2],
            messages: Vec::new(),
            relates: false,
            terms: Vec::new(),
            reads_all_edges: false,
            penalises_halo: false,
            recurrences: Vec::new(),
            kernels: BTreeSet::new(),
        };
        let in_evaluation = model.trace(&weights, Phase::Evaluation)?;
        let in_training =
            model.trace(&weights, Phase::Training { key: Key::new(0), edge_dropout })?;
        model.aggregates = [in_evaluation, in_training];
        Ok(model)
    }

    /// Runs on an own node and a halo node, and says whether that aggregated the untouched features.
    fn trace(&mut self, weights: &Weights, phase: Phase) -> Result<bool> {
        let cpu = &Device::cpu();
        let edges = Csr::new(cpu, None, vec![0, 1, 2], vec![1, 0], None, 2)?;
        let matrix = halograph_graph::Csr {
            offsets: vec![0; 3],
            columns: Vec::new(),
            values: None,
            width: 2,
        };
        let block = Block {
            batch: Batch { runs: Vec::new(), nodes: vec![0, 1], own: 1 },
            matrix,
            transposed: None,
        };
        let subgraph = Subgraph {
            nodes: Arc::new(NodeList::new(cpu, &[0, 1], 1, 2)?),
            adjacency: Arc::new(Sparse::new(edges, None)?),
            original: Arc::new(Matrix::new(cpu, &[0, 1], 1)?),
            mean_degree: 1.0,
            relations: Some(relations(
                &Typing::new(&self.shape.types, &[]),
                (&block, &[0, 1]),
                false,
                cpu,
                None,
            )?),
        };
        let blank = |width| Var::new(Matrix::blank(cpu, 2, width)?.into(), &subgraph.nodes);
        let mut inputs = Inputs::default();
        for input in self.shape.inputs.iter() {
            inputs.set(input.kind, blank(input.width)?, || vec![1]);
        }

        inputs.ids = self.shape.learns_ids().then(|| blank(self.shape.outputs)).transpose()?;
        let is_plain = self.stages.encoder.is_none() && self.stages.embedder.is_none();
        if let (Phase::Evaluation, Some(dense)) = (phase, self.shape.inputs.get(InputKind::Dense)) {
            // Any other op on the edges fails without the halo's features.
            let mut own = Inputs::default();
            own.set(dense.kind, blank(dense.width)?.own(), Vec::new);
            own.aggregated = Some(blank(dense.width)?.own());
            let mut step = Step::new(&subgraph, weights, phase, Tape::new(false));
            self.sums_features = is_plain
                && self.run(&mut step, 0, &mut own, None, None).is_ok()
                && step.aggregates_features
                && !step.has_read_degrees();
        }
        if let Some(dense) = self.shape.inputs.get(InputKind::Dense).filter(|_| is_plain) {
            let mut sums = Inputs::default();
            sums.set(dense.kind, Var::absent(&subgraph.nodes, dense.width), Vec::new);
            sums.aggregated = Some(blank(dense.width)?.own());
            let mut step = Step::new(&subgraph, weights, phase, Tape::new(true));
            let rows = self.run(&mut step, 0, &mut sums, None, None);
            self.only_aggregates[usize::from(matches!(phase, Phase::Training { .. }))] =
                rows.is_ok_and(|rows| step.has_at_hand(&rows));
        }
        let mut step = Step::new(&subgraph, weights, phase, Tape::new(true));
        step.follows_projections = matches!(phase, Phase::Evaluation);
        self.traces.clear();
        for stage in 0..=self.last() {
            let kept = step.carry.len();
            let before =
                stage.checked_sub(1).map(|before| blank(self.widths[before])).transpose()?;
            let rows = self.run(&mut step, stage, &mut inputs, before, None)?;
            let messages = messages::trace(self, stage, (&step, kept), (&subgraph, weights))?;
            self.messages.extend(messages);
            if stage == self.last() {
                self.carry = step.carry[..kept].iter().flatten().map(Var::cols).collect();
                self.read_out(&mut step, rows)?;
            }
            let reads = (0..kept).filter(|entry| step.read.contains(entry)).collect();
            step.read.clear();
            let norms = std::mem::take(&mut step.norms);
            self.traces.push(StageTrace { norms, keeps: kept..step.carry.len(), reads });
        }
        self.recurrences = step.recurrences;
        self.kernels.extend(step.kernels);
        self.relates = !step.terms.is_empty();
        self.terms = step.terms;
        self.reads_all_edges |= step.reads_all_edges;
        self.penalises_halo |= step.penalises_halo;
        Ok(step.aggregates_features)
    }

    /// [`Stages::run`], with the width that the stage has declared.
    pub(super) fn run(
        &self,
        step: &mut Step,
        stage: usize,
        inputs: &mut Inputs,
        before: Option<Var>,
        targets: Option<Arc<NodeList>>,
    ) -> Result<Var> {
        self.stages.run(step, (stage, self.widths[stage]), inputs, before, targets)
    }

    /// The model's output, from that of the last stage.
    pub(super) fn read_out(&self, step: &mut Step, rows: Var) -> Result<Var> {
        self.stages.read_out(step, self.shape.outputs, rows)
    }

    /// Of a graph whose types have these `bounds`, if the model tells types apart.
    pub(super) fn typing(&self, bounds: &[u32]) -> Option<Arc<Typing>> {
        self.relates.then(|| Typing::new(&self.shape.types, bounds).into())
    }

    /// How many of the first types receive messages, unless all may.
    pub(super) fn receiving_types(&self) -> Option<usize> {
        (!self.reads_all_edges).then_some(self.terms.len())
    }

    pub(super) fn aggregates_features(&self, phase: Phase) -> bool {
        self.aggregates[usize::from(matches!(phase, Phase::Training { .. }))]
    }

    pub(super) fn only_aggregates_features(&self, phase: Phase) -> bool {
        self.only_aggregates[usize::from(matches!(phase, Phase::Training { .. }))]
    }

    /// The number of the last stage, and so of histories.
    pub fn last(&self) -> usize {
        self.widths.len() - 2
    }

    /// Whether the last stage may run on the training nodes alone.
    pub fn ends_row_by_row(&self) -> bool {
        self.traces[self.last()].norms.is_empty()
    }

    /// Whether it then needs only their neighbours of the halo. The inputs and the edges by
    /// relation come for all of it.
    pub(super) fn narrows_last_halo(&self) -> bool {
        let reads_all =
            self.last() == self.stages.first_layer() || self.relates || self.penalises_halo;
        self.ends_row_by_row() && !reads_all
    }

    /// Whether inference reads the history of a `stage` again, given whether it `sends` the model's messages.
    pub fn reads_again(&self, stage: usize, sends: bool) -> bool {
        let sent = self.messages.iter().find(|message| sends && message.stage == stage + 1);
        sent.is_none_or(|message| message.reads_own)
    }

    /// For each history, the layer after which its table of gradients is named. `exact` needs only
    /// two at a time, so every second layer of one width shares a table.
    pub fn gradient_tables(&self, mode: Mode) -> Vec<usize> {
        let alike = |a: usize, b: usize| a % 2 == b % 2 && self.widths[a] == self.widths[b];
        let first_alike = |layer| (0..layer).find(|&other| alike(other, layer)).unwrap_or(layer);
        match mode {
            Mode::Gas | Mode::Full => Vec::new(),
            Mode::Deferred => (0..self.last()).collect(),
            Mode::Exact => (0..self.last()).map(first_alike).collect(),
        }
    }
}
