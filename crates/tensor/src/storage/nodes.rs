use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::base::{Result, ensure};
use crate::storage::{Device, Matrix, View};

/// Says which node each row of a matrix belongs to: first the own nodes, then the halo.
pub struct NodeList {
    ids: Arc<Matrix<u32>>,
    runs: Vec<Range<usize>>,
    own: usize,
    universe: usize,
    ascends: bool,
    /// Where `ids` count within one batch: the same nodes by their ids in the graph.
    in_graph: Option<Arc<NodeList>>,
    /// With that: the id in the graph of each node of the batch, whether it is listed or not.
    table_rows: Option<Arc<Matrix<u32>>>,
    positions: OnceLock<Matrix<u32>>,
}

impl NodeList {
    /// Lists `ids` out of `universe` nodes, the first `own` of them as own nodes. An id may stand
    /// twice only in a list that is used for nothing but reading a table.
    pub fn new(device: &Device, ids: &[u32], own: usize, universe: usize) -> Result<Self> {
        ensure!(own <= ids.len(), "nodes", "{own} own nodes, but only {} in all", ids.len());
        let end = ids.iter().copied().max().map_or(0, |id| id as usize + 1);
        ensure!(end <= universe, "nodes", "id {} is out of range for {universe} rows", end - 1);
        let runs = ids[..own]
            .chunk_by(|&a, &b| b.checked_sub(a) == Some(1))
            .map(|run| run[0] as usize..run[0] as usize + run.len())
            .collect();
        let ascends = [&ids[..own], &ids[own..]].iter().all(|ids| ids.is_sorted_by(|a, b| a < b));
        let ids = Arc::new(Matrix::new(device, ids, 1)?);
        let (in_graph, table_rows, positions) = Default::default();
        Ok(Self { ids, runs, own, universe, ascends, in_graph, table_rows, positions })
    }

    /// The same nodes under other `ids`, which count within a batch of `universe` nodes. Sparse
    /// matrices and original ids then cover that batch alone, while tables and labels stay whole.
    pub fn renamed(self, ids: &[u32], universe: usize) -> Result<Self> {
        ensure!(ids.len() == self.count(), "nodes", "{} ids for {}", ids.len(), self.count());
        let renamed = Self::new(self.device(), ids, self.own, universe)?;
        Ok(Self { table_rows: Some(self.ids.clone()), in_graph: Some(self.into()), ..renamed })
    }

    /// The own nodes, and those of the halo whose id `is_kept`. The list must be on the CPU.
    pub(crate) fn with_halo(&self, is_kept: impl Fn(u32) -> bool) -> Result<Self> {
        let kept = |list: &Self| {
            let (own, halo) = list.ids().host().split_at(self.own);
            let halo = halo.iter().zip(&self.ids().host()[self.own..]);
            let mut ids = own.to_vec();
            ids.extend(halo.filter(|&(_, &id)| is_kept(id)).map(|(listed, _)| listed));
            Self::new(self.device(), &ids, self.own, list.universe)
        };
        let in_graph = self.in_graph.as_deref().map(kept).transpose()?.map(Arc::new);
        Ok(Self { in_graph, table_rows: self.table_rows.clone(), ..kept(self)? })
    }

    /// The ids of its halo.
    pub fn halo(&self) -> Result<Vec<u32>> {
        self.ids().slice(self.own..self.count()).to_vec(self.device())
    }

    /// The same list for one use. Ops attach an entry for every node of the graph to a list, which
    /// one that is kept must not hold on to.
    pub fn lend(&self) -> Self {
        let ids = self.ids.clone();
        let runs = self.runs.clone();
        let in_graph = self.in_graph.clone();
        let table_rows = self.table_rows.clone();
        Self { ids, runs, in_graph, table_rows, positions: OnceLock::new(), ..*self }
    }

    /// The list that tables and labels go by.
    pub(crate) fn in_graph(&self) -> &Self {
        self.in_graph.as_deref().unwrap_or(self)
    }

    /// For each id, the node's row in a table, unless the two are the same.
    pub(crate) fn table_rows(&self) -> Option<View<'_, u32>> {
        self.table_rows.as_deref().map(Matrix::view)
    }

    /// Whether the own nodes ascend, and the halo too.
    pub(crate) fn ascends(&self) -> bool {
        self.ascends
    }

    /// Whether the own nodes are among the `first` own nodes of `other`, in the same order.
    pub(crate) fn follows(&self, other: &Self, first: usize) -> bool {
        let mut theirs = other.runs.iter().cloned().flatten().take(first);
        self.runs.iter().cloned().flatten().all(|id| theirs.any(|other| other == id))
    }

    /// The number of own and halo nodes.
    pub fn count(&self) -> usize {
        self.ids.rows()
    }

    /// The number of own nodes.
    pub fn own(&self) -> usize {
        self.own
    }

    /// The number of nodes that the ids count within.
    pub(crate) fn universe(&self) -> usize {
        self.universe
    }

    pub(crate) fn device(&self) -> &Device {
        self.ids.device()
    }

    pub(crate) fn ids(&self) -> View<'_, u32> {
        self.ids.view()
    }

    /// The own nodes as runs: each one's rows in this list, and its ids.
    pub(crate) fn runs(&self) -> impl ExactSizeIterator<Item = (Range<usize>, Range<usize>)> {
        let mut row = 0;
        self.runs.iter().map(move |ids| {
            row += ids.len();
            (row - ids.len()..row, ids.clone())
        })
    }

    /// For each node of the graph, its row in this list, or `u32::MAX`.
    pub(crate) fn positions(&self) -> Result<View<'_, u32>> {
        if let Some(positions) = self.positions.get() {
            return Ok(positions.view());
        }
        let backend = &self.device().backend;
        let mut positions = Matrix::scratch(self.device(), self.universe, 1)?;
        backend.fill(u32::MAX, positions.view_mut())?;
        backend.number(self.ids(), positions.view_mut())?;
        Ok(self.positions.get_or_init(|| positions).view())
    }
}
