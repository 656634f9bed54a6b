//! The piece of a graph that one batch computes with.

use std::sync::Arc;

use crate::base::{Dropout, Result, ensure};
use crate::storage::backend::{EntryMask, Scaling, SparseProduct};
use crate::storage::cpu::paged;
use crate::storage::{Csr, Device, Matrix, NodeList, Sparse, View};
use crate::tape::{Noise, Var};

/// The rows `targets` and the columns `sources` of a graph's adjacency.
///
/// It is never copied out: kernels read the whole adjacency through the two lists.
#[derive(Clone)]
pub struct Block {
    /// The whole graph, or that of one batch. A row holds the weights of the edges into its node.
    pub adjacency: Arc<Sparse>,
    /// The own nodes of a batch and its halo.
    pub sources: Arc<NodeList>,
    /// The nodes that are computed are the own nodes of this list. It is `sources`, or a list of
    /// some of its own nodes.
    pub targets: Arc<NodeList>,
    /// Dropout on the edges. It scales the others only where they have weights.
    pub dropout: Option<Noise>,
}

impl Block {
    /// From all of `nodes` to its own nodes.
    pub fn new(adjacency: &Arc<Sparse>, nodes: &Arc<NodeList>) -> Self {
        let sources = nodes.clone();
        let targets = nodes.clone();
        Self { adjacency: adjacency.clone(), sources, targets, dropout: None }
    }

    /// The number of edges into each target, after dropout.
    pub fn degrees(&self) -> Result<Matrix> {
        self.check_graph()?;
        let device = self.sources.device();
        if self.dropout.is_none() {
            let ids = self.targets.ids().head(self.targets.own());
            return Matrix::rows_of(device, self.adjacency.degrees(device)?.view(), ids);
        }
        let ones = Matrix::ones(device, self.sources.count(), 1)?;
        self.forward(ones.view())?.unweighted().run(device)
    }

    /// `sources` without the halo nodes that no target reads. A GPU gets them all, as it would have
    /// to wait for the host to find the others.
    pub fn sources_in_use(&self) -> Result<Arc<NodeList>> {
        self.check_graph()?;
        let Self { sources, targets, .. } = self;
        let has_spare = targets.own() < sources.own() && sources.own() < sources.count();
        if !has_spare || sources.device().gpu().is_some() {
            return Ok(sources.clone());
        }
        let offsets = self.adjacency.forward.offsets.view().host();
        let columns = self.adjacency.forward.columns.view().host();
        let mut read = vec![0u64; sources.universe().div_ceil(64)];
        for (_, ids) in targets.runs() {
            let columns = &columns[offsets[ids.start] as usize..offsets[ids.end] as usize];
            paged::touched(size_of_val(columns));
            columns.iter().for_each(|&id| read[id as usize / 64] |= 1 << (id % 64));
        }
        Ok(sources.with_halo(|id| read[id as usize / 64] >> (id % 64) & 1 == 1)?.into())
    }

    fn check_graph(&self) -> Result<()> {
        let shape = [self.adjacency.forward.rows(), self.adjacency.forward.width];
        let universes = [self.targets.universe(), self.sources.universe()];
        ensure!(shape == universes, "aggregate", "the block's nodes are not those of its graph");
        self.dropout.as_ref().map_or(Ok(()), |noise| noise.check(&self.sources))
    }

    /// Checks that `x` has a row for each source.
    pub(super) fn check(&self, x: &Var) -> Result<()> {
        let needed = self.sources.count();
        let rows = x.rows;
        ensure!(
            Arc::ptr_eq(&x.nodes, &self.sources) && rows == needed,
            "aggregate",
            "it needs a row for each of the {needed} own and halo nodes, but got {rows}"
        );
        self.check_graph()
    }

    /// `block · x`, where `x` has a row for each source.
    pub(super) fn forward<'a>(&'a self, x: View<'a>) -> Result<SparseProduct<'a>> {
        let positions = Some(self.sources.positions()?);
        let x = x.head(self.sources.count());
        Ok(SparseProduct { positions, ..self.forward_by_id(x) })
    }

    /// `block · x`, where `x` has a row for each node of the graph.
    pub(super) fn forward_by_id<'a>(&'a self, x: View<'a>) -> SparseProduct<'a> {
        let rows = self.targets.ids().head(self.targets.own());
        let product = self.product(&self.adjacency.forward, rows, false, x);
        SparseProduct { positions: self.sources.table_rows(), ..product }
    }

    /// The first `rows` rows of `blockᵀ · x`, where `x` has a row for each target.
    pub(super) fn backward<'a>(&'a self, x: View<'a>, rows: usize) -> Result<SparseProduct<'a>> {
        let product =
            self.product(self.adjacency.backward(), self.sources.ids().head(rows), true, x);
        Ok(SparseProduct { positions: Some(self.targets.positions()?), ..product })
    }

    fn product<'a>(
        &'a self,
        matrix: &'a Csr,
        rows: View<'a, u32>,
        transposed: bool,
        x: View<'a>,
    ) -> SparseProduct<'a> {
        let mask =
            self.dropout.as_ref().map(|n| EntryMask { edges: true, ..n.on_entries(transposed) });
        let (rows, positions) = (Some(rows), None);
        let product = SparseProduct { matrix, weighted: true, rows, positions, mask, x };
        if matrix.values.is_some() { product } else { product.unweighted() }
    }
}

impl SparseProduct<'_> {
    /// The same with a weight of 1 on each edge that is not dropped.
    pub(super) fn unweighted(self) -> Self {
        let unscaled = |dropout| Dropout { scale: 1.0, ..dropout };
        let mask = self.mask.map(|mask| EntryMask { dropout: unscaled(mask.dropout), ..mask });
        Self { weighted: false, mask, ..self }
    }

    fn output<T: bytemuck::Pod>(&self, device: &Device) -> Result<Matrix<T>> {
        Matrix::scratch(device, self.rows.map_or(self.matrix.rows(), |rows| rows.rows), self.x.cols)
    }

    pub(crate) fn run(self, device: &Device) -> Result<Matrix> {
        self.scaled(device, Scaling::NONE)
    }

    /// Computes as many rows as `out` has.
    pub(super) fn into_first_rows(self, out: &mut Matrix) -> Result<()> {
        out.device().backend.clone().sparse_multiply(self, Scaling::NONE, out.view_mut())
    }

    pub(crate) fn scaled(self, device: &Device, scaling: Scaling) -> Result<Matrix> {
        let mut out = self.output(device)?;
        device.backend.sparse_multiply(self, scaling, out.view_mut())?;
        Ok(out)
    }

    pub(super) fn extremes(self, device: &Device, largest: bool) -> Result<(Matrix, Matrix<u32>)> {
        let mut out = self.output(device)?;
        let mut winners = self.output(device)?;
        let sign = if largest { 1.0 } else { -1.0 };
        device.backend.extremes(self, sign, out.view_mut(), winners.view_mut())?;
        Ok((out, winners))
    }
}
