//! What a model needs from the engine, learnt by running it once on two nodes.

use std::ops::Range;
use std::sync::Arc;

use halograph_tensor::{Csr, Device, Key, Matrix, NodeList, Sequences, Shape, Sparse, Tape, Var};

use crate::Result;
use crate::models::Ends;
use crate::nn::{Inputs, Layout, NormUse, Phase, Stages, Step, Subgraph, Weights};
use crate::settings::{Config, Mode};

/// A model, and its needs. Its steps are pure, so these are the same on every batch.
pub(crate) struct Sketch {
    pub model: Stages,
    pub layout: Layout,
    /// The number of tensors in `layout`. A tape lists other gradients after theirs.
    pub tensors: usize,
    pub ends: Ends,
    /// Of each stage, and then of the readout.
    pub widths: Vec<usize>,
    pub stages: Vec<Stage>,
    /// The width of each entry of the carry that is kept before the last stage.
    pub carry: Vec<usize>,
    /// Whether the first layer aggregates the untouched features, in evaluation and in training.
    pub aggregates: [bool; 2],
    /// Each use of recurrent layers, with its steps unless the data decides those.
    pub recurrences: Vec<(Shape, Option<usize>)>,
}

/// The encoder, or one layer with `encode` if it is the first and `readout` if it is the last.
pub(crate) struct Stage {
    /// The uses of batch norm in training, on the two nodes.
    pub norms: Vec<NormUse>,
    /// The entries of the carry that it adds, and the earlier ones that it reads.
    pub keeps: Range<usize>,
    pub reads: Vec<usize>,
}

impl Sketch {
    pub fn new(model: Stages, layout: Layout, ends: Ends, config: &Config) -> Result<Self> {
        let (cpu, widths) = (&Device::cpu(), [model.widths(), vec![ends.classes]].concat());
        let (weights, last) = (Weights::new(&layout, cpu, 0)?, widths.len() - 2);
        let edges = Csr::new(cpu, None, vec![0, 1, 2], vec![1, 0], None, 2)?;
        let subgraph = Subgraph {
            nodes: Arc::new(NodeList::new(cpu, &[0, 1], 1, 2)?),
            adjacency: Arc::new(Sparse::new(edges, None)?),
            original: Arc::new(Matrix::new(cpu, &[0, 1], 1)?),
            mean_degree: 1.0,
        };
        let blank = |width| Var::new(Matrix::blank(cpu, 2, width)?.into(), &subgraph.nodes);

        let training = Phase::Training { key: Key::new(0), edge_dropout: config.edge_dropout };
        let (mut stages, mut carry, mut aggregates) = (Vec::new(), Vec::new(), [false; 2]);
        let mut recurrences = Vec::new();
        for (phase, aggregates) in [Phase::Evaluation, training].into_iter().zip(&mut aggregates) {
            let mut step = Step::new(&subgraph, &weights, phase, Tape::new(true));
            let given = |width: usize| (width > 0).then(|| blank(width)).transpose();
            let one_step =
                |steps: Var| Sequences { steps: steps.own(), lengths: Some(vec![1]), first: None };
            let (sequences, features) =
                (given(ends.step_features)?.map(one_step), given(ends.features)?);
            let mut inputs = Inputs { sequences, features, aggregated: None };
            stages.clear();
            for layer in 0..=last {
                let kept = step.carry.len();
                let before =
                    layer.checked_sub(1).map(|before| blank(widths[before])).transpose()?;
                let x = model.run(&mut step, (layer, widths[layer]), &mut inputs, before, None)?;
                if layer == last {
                    carry = step.carry[..kept].iter().flatten().map(Var::cols).collect();
                    step.run_readout(&*model.model, ends.classes, x)?;
                }
                let reads = (0..kept).filter(|entry| step.read.contains(entry)).collect();
                step.read.clear();
                let norms = std::mem::take(&mut step.norms);
                stages.push(Stage { norms, keeps: kept..step.carry.len(), reads });
            }
            (*aggregates, recurrences) = (step.aggregates_features, step.recurrences);
        }
        Ok(Self {
            tensors: layout.shapes().count(),
            model,
            layout,
            ends,
            widths,
            stages,
            carry,
            aggregates,
            recurrences,
        })
    }

    /// The number of the last stage, and so of histories.
    pub fn last(&self) -> usize {
        self.stages.len() - 1
    }

    /// Whether the last stage may run on the training nodes alone.
    pub fn ends_row_by_row(&self) -> bool {
        self.stages[self.last()].norms.is_empty()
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
