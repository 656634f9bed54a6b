//! All that a model can do to the rows of a batch. This file has what the engine calls.

mod neighbours;
mod rows;

use std::sync::Arc;

use halograph_tensor::{Block, Dropout, Key, Matrix, Moments, NodeList, Noise, Tape, Var};
pub use neighbours::Aggregator;

use super::{BatchNorm, DeviceGraph, Model, Rows, Weights};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    /// Dropout draws from `key`, and batch norm uses the rows at hand.
    Training { key: Key, edge_dropout: f32 },
    /// There is no dropout, and batch norm uses the rows at hand.
    Measuring,
    /// There is no dropout, and batch norm uses its running moments.
    Evaluation,
}

/// The context in which a model runs on one batch.
///
/// A layer gets rows for the batch's own nodes and for its halo. [`Step::aggregate`] and
/// [`Step::own`] turn them into rows for the nodes that the layer computes. Rows that are added or
/// joined must be for the same nodes.
pub struct Step<'a> {
    graph: &'a DeviceGraph,
    weights: &'a Weights,
    phase: Phase,
    block: Block,
    /// The block's in-degrees, once they are needed.
    degrees: Option<Arc<Matrix>>,
    /// Which step is running, and how many random draws it has made: the site of the next one.
    site: (u64, u64),
    pub(crate) tape: Tape,
    /// What earlier steps have kept of each own node.
    pub(crate) carry: Vec<Var>,
    /// Each batch norm so far, with the moments that it took of the rows at hand, and their number.
    pub(crate) norms: Vec<(BatchNorm, Option<Moments>, usize)>,
}

impl<'a> Step<'a> {
    pub(crate) fn new(
        graph: &'a DeviceGraph,
        weights: &'a Weights,
        nodes: &Arc<NodeList>,
        phase: Phase,
        tape: Tape,
    ) -> Self {
        let (block, carry, norms) = (Block::new(&graph.adjacency, nodes), Vec::new(), Vec::new());
        let mut step =
            Self { graph, weights, phase, block, degrees: None, site: (0, 0), tape, carry, norms };
        if let Phase::Training { edge_dropout, .. } = phase {
            // Every layer of a batch sees the same edges, so they have a site of their own.
            step.site = (u64::MAX, 0);
            step.block.dropout = step.noise(edge_dropout);
        }
        step
    }

    /// From here on, only these own nodes are computed.
    pub(crate) fn narrow(&mut self, targets: Arc<NodeList>) {
        (self.block.targets, self.degrees) = (targets, None);
    }

    /// The input of the first layer.
    pub(crate) fn run_encode(&mut self, model: &dyn Model) -> Result<Var> {
        self.site = (0, 0);
        let features = self.graph.features(&self.block.sources)?;
        Ok(model.encode(self, Rows(features))?.0)
    }

    /// The output of layer `index`, which must be `width` wide.
    pub(crate) fn run_layer(
        &mut self,
        model: &dyn Model,
        index: usize,
        width: usize,
        x: Var,
    ) -> Result<Var> {
        self.site = (1 + index as u64, 0);
        let out = model.layer(self, index, Rows(x))?;
        self.checked(out, width, format_args!("layer {index}"))
    }

    /// The model's output, which must be `width` wide. It follows the last layer.
    pub(crate) fn run_readout(&mut self, model: &dyn Model, width: usize, x: Var) -> Result<Var> {
        self.site = (self.site.0 + 1, 0);
        let out = model.readout(self, Rows(x))?;
        self.checked(out, width, format_args!("readout"))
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
        Some(Noise { dropout, original: self.graph.original.clone() })
    }

    /// The same, unless it would drop nothing.
    fn noise(&mut self, p: f32) -> Option<Noise> {
        self.draw(p).filter(|_| p > 0.0)
    }
}
