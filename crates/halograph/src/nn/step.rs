//! All that a model can do to the rows of a batch.

use std::sync::Arc;

use halograph_tensor::{Block, Dropout, Key, Moments, NodeList, Tape, Var};

use super::{BatchNorm, DeviceGraph, WeightId, Weights};
use crate::Result;

/// What one multiply-add costs in an aggregation, in those of a matrix product.
const SPARSE_COST: f64 = 5.0;
/// Features are kept a second time, aggregated, while they are at most this many times as wide as
/// the layer that reads them. Past that, the copy costs much memory and saves little time.
const WIDEST_AGGREGATED: usize = 4;

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    /// Dropout draws from this key, and batch norm uses the rows at hand.
    Training(Key),
    /// There is no dropout, and batch norm uses its running moments.
    Evaluation,
}

/// The context in which a model's steps run on one batch.
pub(crate) struct Step<'a> {
    graph: &'a DeviceGraph,
    weights: &'a Weights,
    phase: Phase,
    block: Block,
    /// Which step is running, and how many dropouts it has applied: the site of the next one.
    site: (u64, u64),
    pub tape: Tape,
    /// What earlier steps have kept of each own node.
    pub carry: Vec<Var>,
    /// Each batch norm so far, with the moments that it took in training, and of how many rows.
    pub norms: Vec<(BatchNorm, Option<Moments>, usize)>,
}

/// For modes.
impl<'a> Step<'a> {
    pub fn new(
        graph: &'a DeviceGraph,
        weights: &'a Weights,
        nodes: &Arc<NodeList>,
        phase: Phase,
        tape: Tape,
    ) -> Self {
        let (block, carry, norms) = (graph.block(nodes), Vec::new(), Vec::new());
        Self { graph, weights, phase, block, site: (0, 0), tape, carry, norms }
    }

    /// Starts step `number` of the model: 0 is `encode`, then come the layers and `readout`.
    pub fn begin(&mut self, number: usize) -> &mut Self {
        self.site = (number as u64, 0);
        self
    }

    /// The features of the own and halo nodes.
    pub fn features(&self) -> Result<Var> {
        self.graph.features(&self.block.sources)
    }

    /// From here on, only these own nodes are computed.
    pub fn narrow(&mut self, targets: Arc<NodeList>) {
        self.block.targets = targets;
    }
}

/// For models.
impl Step<'_> {
    pub fn dropout(&mut self, x: Var, p: f32) -> Result<Var> {
        self.site.1 += 1;
        match self.phase {
            Phase::Training(key) if p > 0.0 => {
                let dropout = Dropout::new(p, key.child(self.site.0).child(self.site.1));
                Ok(self.tape.dropout(x, dropout, &self.graph.original)?)
            }
            _ => Ok(x),
        }
    }

    /// x Wᵀ + b.
    pub fn linear(&mut self, x: Var, weight: WeightId, bias: Option<WeightId>) -> Result<Var> {
        let bias = bias.map(|bias| self.weights.get(bias));
        Ok(self.tape.linear(x, &self.weights.get(weight), bias.as_ref())?)
    }

    /// A x Wᵀ + b, in whichever order costs less.
    pub fn convolve(&mut self, x: Var, weight: WeightId, bias: Option<WeightId>) -> Result<Var> {
        let (inputs, outputs) = (x.cols(), self.weights.get(weight).value.rows());
        if inputs <= WIDEST_AGGREGATED * outputs
            && let Some(aggregated) = self.graph.aggregated(&x, &self.block.targets)?
        {
            return self.linear(aggregated, weight, bias);
        }
        let Block { adjacency, sources, targets } = &self.block;
        let entries = targets.own() as f64 * adjacency.mean_degree();
        let cost = |transformed: usize, aggregated: usize| {
            (transformed * inputs * outputs) as f64 + SPARSE_COST * entries * aggregated as f64
        };
        if !x.is_sparse() && cost(targets.own(), inputs) <= cost(sources.count(), outputs) {
            let x = self.tape.aggregate(&self.block, x, None)?;
            return self.linear(x, weight, bias);
        }
        let (x, bias) = (self.linear(x, weight, None)?, bias.map(|bias| self.weights.get(bias)));
        Ok(self.tape.aggregate(&self.block, x, bias.as_ref())?)
    }

    /// The rows of `x` for the nodes that this layer computes.
    pub fn own(&mut self, x: Var) -> Result<Var> {
        Ok(self.tape.select(x, &self.block.targets)?)
    }

    /// ReLU(norm(z) + skip).
    pub fn relu(&mut self, z: Var, norm: Option<&BatchNorm>, skip: Option<Var>) -> Result<Var> {
        let Some(norm) = norm else { return Ok(self.tape.relu(z, None, skip)?) };
        let moments = matches!(self.phase, Phase::Training(_)).then(|| z.moments()).transpose()?;
        self.norms.push((*norm, moments.clone(), z.shape().0));
        Ok(self.tape.relu(z, Some(norm.with(self.weights, moments)), skip)?)
    }

    /// Adds the own rows of `x` to the carry, for later steps.
    #[cfg_attr(not(test), expect(dead_code, reason = "no built-in model has a carry"))]
    pub fn keep(&mut self, x: &Var) {
        self.carry.push(x.clone().own());
    }

    /// Entry `index` of the carry, for the nodes that this step computes.
    #[cfg_attr(not(test), expect(dead_code, reason = "no built-in model has a carry"))]
    pub fn kept(&mut self, index: usize) -> Result<Var> {
        self.own(self.carry[index].clone())
    }
}
