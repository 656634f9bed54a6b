//! What the engine tells a [`Step`](super::Step) about its batch, and what it learns back.

use std::sync::Arc;

use halograph_graph::InputKind;
use halograph_tensor::{Key, Matrix, Moments, NodeList, Relations, Sequences, Sparse, Var};

use super::{BatchNorm, WeightId};

/// A batch's nodes and the edges into them. The adjacency and the original ids are those of the
/// whole graph, or of these nodes alone if the graph is in files.
#[derive(Clone)]
pub(crate) struct Subgraph {
    pub nodes: Arc<NodeList>,
    pub adjacency: Arc<Sparse>,
    /// Each node's id in the user's data, from which its random numbers are drawn.
    pub original: Arc<Matrix<u32>>,
    /// Of the whole graph.
    pub mean_degree: f64,
    /// The same edges by relation, if the model asks for them.
    pub relations: Option<Arc<Relations>>,
}

/// What some stages read of a batch's data.
#[derive(Default)]
pub(crate) struct Inputs {
    /// Of the own nodes.
    pub(super) sequences: Option<Sequences>,
    /// Of the own nodes alone, where `aggregated` is given. A model with an encoder may have none.
    pub(super) features: Option<Var>,
    /// The adjacency times the features. That is the same in every epoch, so it is computed once.
    pub aggregated: Option<Var>,
    /// The learned rows of the own nodes and the halo.
    pub ids: Option<Var>,
}

impl Inputs {
    /// Takes the `rows` of one input. Only a sequence has `lengths`, those of the own nodes.
    pub fn set(&mut self, kind: InputKind, rows: Var, lengths: impl FnOnce() -> Vec<u32>) {
        match kind {
            InputKind::Dense | InputKind::Sparse => self.features = Some(rows),
            InputKind::Sequence => {
                let steps = rows.own();
                self.sequences = Some(Sequences { steps, lengths: Some(lengths()), first: None });
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    /// Dropout draws from `key`, and batch norm uses the rows at hand.
    Training { key: Key, edge_dropout: f32 },
    /// There is no dropout, and batch norm uses the rows at hand.
    Measuring,
    /// There is no dropout, and batch norm uses its running moments.
    Evaluation,
}

/// x Wᵀ + b.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Projection {
    pub weight: WeightId,
    pub bias: Option<WeightId>,
}

/// One application of a batch norm.
pub(crate) struct NormUse {
    pub norm: BatchNorm,
    /// Those that it took of some rows, and the number of these.
    pub moments: Option<(Moments, usize)>,
    /// Whether the running moments follow it.
    pub tracked: bool,
}

/// What is known of the whole graph at each use of a batch norm, for a step that is to give what it
/// would give there. A use that is not yet listed takes the moments of the own rows.
pub(crate) struct WholeGraph {
    pub nodes: usize,
    /// The moments, and the two sums that going back takes.
    pub norms: Vec<(Moments, Option<[Arc<Matrix>; 2]>)>,
}
