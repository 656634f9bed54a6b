//! All that a model can do to the rows of a batch. This file has what the engine calls.

mod neighbours;
mod rows;

use std::collections::BTreeSet;
use std::sync::Arc;

use halograph_tensor::{Block, Dropout, KernelSet, Matrix, NodeList, Noise, Shape, Tape, Var};

pub use neighbours::{Added, Aggregator, DegreeScaler};

use super::{
    Inputs, Model, NormUse, Phase, Projection, Recording, Rows, Stages, Subgraph, Watched, Weights,
    WholeGraph,
};
use crate::base::{Error, Result};
use halograph_tensor::Relations;

/// The context in which a model runs on one batch.
///
/// A layer gets rows for the batch's own nodes and for its halo. [`Step::aggregate`] and
/// [`Step::own`] turn them into rows for the nodes that the layer computes. Rows that are added or
/// joined must be for the same nodes.
pub struct Step<'a> {
    weights: &'a Weights,
    pub(crate) phase: Phase,
    block: Block,
    original: Arc<Matrix<u32>>,
    mean_degree: f64,
    relations: Option<Arc<Relations>>,
    /// The features, and perhaps the same aggregated, until the first layer has run.
    inputs: Option<(Var, Option<Var>)>,
    /// If it `follows_projections`: the rows that the running layer was given, and any linear maps
    /// of them that are at hand.
    pub(crate) follows_projections: bool,
    given: Option<Var>,
    pub(crate) received: Vec<(Projection, Var)>,
    /// The block's in-degrees, once they are needed.
    degrees: Option<Arc<Matrix>>,
    /// Which step is running, and how many random draws it has made: the site of the next one.
    site: (u64, u64),

    tape: Tape,
    watched: Vec<Watched>,
    pub(crate) whole: Option<&'a WholeGraph>,
    /// What a mean over this batch's rows counts for in the loss.
    pub(crate) share: f32,
    /// What earlier steps have kept of each own node. An entry that is not read may be absent.
    pub(crate) carry: Vec<Option<Var>>,

    /// What the model has done so far: its uses of batch norm, the entries of the carry that it
    /// read, and whether it aggregated the untouched features.
    pub(crate) norms: Vec<NormUse>,
    pub(crate) read: Vec<usize>,
    pub(crate) aggregates_features: bool,
    /// The linear maps that the latest layer took of all its given rows.
    pub(crate) projections: Vec<Projection>,
    /// Whether a penalty was a mean over rows of the halo too.
    pub(crate) penalises_halo: bool,
    /// Whether any op has read the edges, other than by relation.
    pub(crate) reads_all_edges: bool,
    /// By type, the values that its convolutions by relation have made for each node.
    pub(crate) terms: Vec<usize>,
    /// Its uses of recurrent layers, with their steps unless the data decides those.
    pub(crate) recurrences: Vec<(Shape, Option<usize>)>,
    /// The kernels that it has needed, beside the common ones.
    pub(crate) kernels: BTreeSet<KernelSet>,
}

impl<'a> Step<'a> {
    pub(crate) fn new(subgraph: &Subgraph, weights: &'a Weights, phase: Phase, tape: Tape) -> Self {
        let mut step = Self {
            weights,
            phase,
            block: Block::new(&subgraph.adjacency, &subgraph.nodes),
            original: subgraph.original.clone(),
            mean_degree: subgraph.mean_degree,
            relations: subgraph.relations.clone(),
            inputs: None,
            follows_projections: false,
            given: None,
            received: Vec::new(),
            degrees: None,
            site: (0, 0),
            tape,
            watched: Vec::new(),
            whole: None,
            share: 1.0,
            carry: Vec::new(),
            norms: Vec::new(),
            read: Vec::new(),
            aggregates_features: false,
            projections: Vec::new(),
            penalises_halo: false,
            reads_all_edges: false,
            terms: Vec::new(),
            recurrences: Vec::new(),
            kernels: BTreeSet::new(),
        };
        if let Phase::Training { edge_dropout, .. } = phase {
            // Every layer of a batch sees the same edges, so they have a site of their own.
            step.site = (u64::MAX, 0);
            step.block.dropout = step.noise(edge_dropout);
        }
        step
    }

    /// Lets go of the batch and the weights.
    pub(crate) fn finish(self) -> Recording {
        let Step { tape, watched, norms, weights, .. } = self;
        Recording { tape, weights: weights.count(), watched, norms }
    }

    pub(crate) fn has_read_degrees(&self) -> bool {
        self.degrees.is_some()
    }

    /// Whether these `rows` and the carry have values. An absent input may be handed on unread.
    pub(crate) fn has_at_hand(&self, rows: &Var) -> bool {
        self.carry.iter().flatten().chain([rows]).all(|it| it.matrix().is_ok())
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.tape.is_recording()
    }

    /// Asks for the gradient of those rows of `x` that come from a table.
    pub(crate) fn watch(&mut self, x: Var, value: Watched) -> Var {
        let index = self.list(value);
        self.tape.watch(x, index)
    }

    /// Adds `grad` to the gradient of `x`.
    pub(crate) fn seed(&mut self, x: &Var, grad: Matrix) -> Result<()> {
        Ok(self.tape.seed(x, grad)?)
    }

    /// Gives `value` the next place among the tape's gradients.
    fn list(&mut self, value: Watched) -> usize {
        self.watched.push(value);
        self.weights.count() + self.watched.len() - 1
    }

    /// From here on, only these own nodes are computed.
    pub(super) fn narrow(&mut self, targets: Arc<NodeList>) {
        self.block.targets = targets;
        self.degrees = None;
    }

    /// From here on, layers are given rows for these nodes: the own ones, and a part of the halo.
    pub(crate) fn narrow_halo(&mut self, sources: Arc<NodeList>) {
        self.block.sources = sources;
    }

    /// The input of the first layer, from the features and what an encoder made of the sequences.
    pub(super) fn run_encode(
        &mut self,
        stages: &Stages,
        inputs: Inputs,
        encoded: Option<Var>,
    ) -> Result<Var> {
        self.site = (0, 0);
        let is_plain = encoded.is_none() && stages.embedder.is_none();
        let x = match (inputs.features.clone(), encoded) {
            (Some(features), Some(encoded)) => Some(self.tape.concat(&[features, encoded])?),
            (features, encoded) => features.or(encoded),
        };
        self.inputs = inputs.features.filter(|_| is_plain).map(|x| (x, inputs.aggregated));
        let x = match &stages.embedder {
            Some(embedder) => embedder.forward(self, inputs.ids.map(Rows), x.map(Rows))?,
            None => Rows(x.expect("a model has some input")),
        };
        Ok(stages.model.encode(self, x)?.0)
    }

    pub(super) fn normalize(&mut self, x: Var) -> Result<Var> {
        Ok(self.tape.normalize(x)?)
    }

    /// The output of layer `index`, which must be `width` wide.
    pub(super) fn run_layer(
        &mut self,
        model: &dyn Model,
        index: usize,
        width: usize,
        x: Var,
    ) -> Result<Var> {
        self.site = (1 + index as u64, 0);
        self.projections.clear();
        self.given = Some(x.clone()).filter(|_| index > 0 && self.follows_projections);
        let out = model.layer(self, index, Rows(x))?;
        self.inputs = None;
        self.given = None;
        self.checked(out, width, format_args!("layer {index}"))
    }

    /// The model's output, which must be `width` wide. It follows the last layer.
    pub(super) fn run_readout(&mut self, model: &dyn Model, width: usize, x: Var) -> Result<Var> {
        self.site = (self.site.0 + 1, 0);
        let out = model.readout(self, Rows(x))?;
        self.checked(out, width, format_args!("readout"))
    }

    /// The `projection` of `x`, if it is one of the layer's given rows that is at hand.
    fn projected(&mut self, x: &Rows, projection: Projection) -> Option<Rows> {
        self.given.as_ref().filter(|given| x.0.is(given))?;
        self.projections.push(projection);
        self.received.iter().find(|it| it.0 == projection).map(|it| Rows(it.1.clone()))
    }

    /// Computes it.
    pub(crate) fn project(
        &mut self,
        x: Var,
        Projection { weight, bias }: Projection,
    ) -> Result<Var> {
        let bias = bias.map(|bias| self.weights.get(bias));
        Ok(self.tape.linear(x, &self.weights.get(weight), bias.as_ref())?)
    }

    fn checked(&mut self, out: Rows, width: usize, step: std::fmt::Arguments) -> Result<Var> {
        if out.width() != width {
            let cause = format!("the model's {step} gives {} columns, not {width}", out.width());
            return Err(Error::failure(cause));
        }
        Ok(self.own(out)?.0)
    }

    /// In training, the random numbers of the next site, for dropout of `p`.
    fn draw(&mut self, p: f32) -> Option<Noise> {
        self.site.1 += 1;
        let Phase::Training { key, .. } = self.phase else { return None };
        let dropout = Dropout::new(p, key.child(self.site.0).child(self.site.1));
        Some(Noise { dropout, original: self.original.clone() })
    }

    /// The same, unless it would drop nothing.
    fn noise(&mut self, p: f32) -> Option<Noise> {
        self.draw(p).filter(|_| p > 0.0)
    }
}
