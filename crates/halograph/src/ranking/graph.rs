//! What ranking reads of a graph: its nodes' embeddings and their edges.

use halograph_graph::{Csr, Links};
use halograph_tensor::Device;

use crate::base::Result;
use crate::engine::Output;

pub(crate) trait Embedded {
    /// The nodes, and the width of an embedding.
    fn shape(&self) -> (usize, usize);
    fn device(&self) -> &Device;
    /// Puts `nodes` in the order in which their rows are fastest to read.
    fn sort(&self, nodes: &mut [u32]);
    fn rows(&self, nodes: &[u32]) -> Result<Vec<f32>>;
    /// Whether nothing is known of `node`.
    fn is_blank(&self, node: u32) -> bool;
    /// The edges that have `node` as that `end`.
    fn degree(&self, node: u32, end: usize) -> u32;
    fn targets_of(&self, sources: &[u32]) -> Result<Csr>;
}

/// The output of inference on a graph with these links.
impl Embedded for (&Output<'_>, &Links) {
    fn shape(&self) -> (usize, usize) {
        (self.1.nodes(), self.0.shape().1)
    }

    fn device(&self) -> &Device {
        self.0.device()
    }

    fn sort(&self, nodes: &mut [u32]) {
        self.0.sort(nodes);
    }

    fn rows(&self, nodes: &[u32]) -> Result<Vec<f32>> {
        self.0.rows(nodes)
    }

    fn is_blank(&self, node: u32) -> bool {
        self.1.is_blank(node)
    }

    fn degree(&self, node: u32, end: usize) -> u32 {
        self.1.degree(node, end)
    }

    fn targets_of(&self, sources: &[u32]) -> Result<Csr> {
        Ok(self.1.outgoing.gather(sources)?)
    }
}

/// What an answer rests on, from the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Basis {
    Popularity,
    Features,
    /// And any features.
    Edges,
    /// The node had edges in training.
    Trained,
}

impl Basis {
    pub fn of(is_blank: bool, is_trained: bool, has_edges: bool) -> Basis {
        match () {
            () if is_blank => Basis::Popularity,
            () if is_trained => Basis::Trained,
            () if has_edges => Basis::Edges,
            () => Basis::Features,
        }
    }

    pub fn name(self) -> String {
        ["popularity", "features", "edges", "trained"][self as usize].into()
    }
}
