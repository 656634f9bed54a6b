//! The values that ops take and give: one row for each node of a batch.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Dropout, Result, ensure};
use crate::storage::backend::{EntryMask, Mask, Scaling, SparseProduct};
use crate::storage::{Device, Lane, Matrix, NodeList, Sparse};
use crate::tape::{Activation, Slot};

/// Rows for the first nodes of a [`NodeList`], and the place of their gradient on a tape.
///
/// Rows that come from a table are copied only when an op needs them side by side, and then in the
/// same pass as their dropout. Clones share the rows.
#[derive(Clone)]
pub struct Var {
    pub(crate) data: Data,
    pub(crate) nodes: Arc<NodeList>,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) slot: Option<Slot>,
}

#[derive(Clone)]
pub(crate) enum Data {
    /// The first rows of a matrix.
    Dense(Arc<Matrix>),
    /// So many first rows of `head`, and then the rest.
    Joined { head: Option<(Arc<Matrix>, usize)>, rest: Rest },
    /// Rows of a sparse matrix, by node id.
    Sparse(Arc<Sparse>, Option<Noise>),
    /// Rows that are computed where they are needed, which may be a table.
    Activated(Arc<Activation>),
    /// Rows that were not fetched, since nothing reads them.
    Absent,
}

#[derive(Clone)]
pub(crate) enum Rest {
    /// By node id.
    InTable(Arc<Matrix>),
    /// In order.
    Delivered(Arc<Matrix>),
}

/// Dropout, with each node's original id.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Noise {
    pub dropout: Dropout,
    pub original: Arc<Matrix<u32>>,
}

impl Noise {
    pub(crate) fn check(&self, nodes: &NodeList) -> Result<()> {
        let ids = self.original.rows();
        let nodes = nodes.universe();
        ensure!(ids == nodes, "dropout", "{ids} original ids for {nodes} nodes");
        Ok(())
    }

    pub(crate) fn on_rows<'a>(&'a self, nodes: &'a NodeList, rows: Range<usize>) -> Mask<'a> {
        Mask {
            dropout: self.dropout,
            nodes: nodes.ids().slice(rows),
            original: self.original.view(),
        }
    }

    pub(crate) fn on_entries(&self, transposed: bool) -> EntryMask<'_> {
        EntryMask {
            dropout: self.dropout,
            original: self.original.view(),
            transposed,
            edges: false,
        }
    }
}

impl Var {
    /// A constant with one row for each of the first nodes.
    pub fn new(matrix: Arc<Matrix>, nodes: &Arc<NodeList>) -> Result<Self> {
        let rows = matrix.rows();
        let cols = matrix.cols();
        ensure!(rows <= nodes.count(), "rows", "{rows} rows for {} nodes", nodes.count());
        Ok(Self { data: Data::Dense(matrix), nodes: nodes.clone(), rows, cols, slot: None })
    }

    /// It stands for rows of all `nodes`, and any op that reads one fails.
    pub fn absent(nodes: &Arc<NodeList>, cols: usize) -> Self {
        Self { data: Data::Absent, nodes: nodes.clone(), rows: nodes.count(), cols, slot: None }
    }

    /// The rows of `nodes` in a constant matrix that has one for each node of the graph.
    pub fn in_table(table: &Arc<Matrix>, nodes: &Arc<NodeList>) -> Result<Self> {
        let data = Data::Joined { head: None, rest: Rest::InTable(table.clone()) };
        Self::by_id(data, (table.rows(), table.cols()), nodes.in_graph().universe(), nodes)
    }

    /// The rows of `nodes` in a sparse matrix that has one for each node of the graph.
    pub fn in_sparse(table: &Arc<Sparse>, nodes: &Arc<NodeList>) -> Result<Self> {
        let shape = (table.forward.rows(), table.forward.width);
        Self::by_id(Data::Sparse(table.clone(), None), shape, nodes.universe(), nodes)
    }

    fn by_id(
        data: Data,
        (rows, cols): (usize, usize),
        listed: usize,
        nodes: &Arc<NodeList>,
    ) -> Result<Self> {
        ensure!(rows == listed, "rows", "the table has {rows} rows, but the graph {listed} nodes");
        Ok(Self { data, nodes: nodes.clone(), rows: nodes.count(), cols, slot: None })
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.cols)
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Whether the rows are stored sparsely.
    pub fn is_sparse(&self) -> bool {
        matches!(self.data, Data::Sparse(..))
    }

    /// Whether these are the very rows of `other`, in a table or out of it, and no op's result.
    pub fn is(&self, other: &Self) -> bool {
        let stored = |var: &Self| match &var.data {
            Data::Dense(matrix) => Some(Arc::as_ptr(matrix)),
            Data::Absent => Some(std::ptr::null()),
            _ => var.table().map(Arc::as_ptr),
        };
        stored(self).is_some_and(|ours| stored(other) == Some(ours)) && self.rows == other.rows
    }

    pub(crate) fn table(&self) -> Option<&Arc<Matrix>> {
        match &self.data {
            Data::Joined { head: None, rest: Rest::InTable(table) } => Some(table),
            _ => None,
        }
    }

    /// The table and these rows in it, if they lie side by side there, as own rows do in inference.
    pub(crate) fn run_in_table(&self) -> Option<(Arc<Matrix>, Range<usize>)> {
        let (table, (_, ids)) = self.table().zip(self.nodes.in_graph().runs().next())?;
        (ids.len() == self.rows).then(|| (table.clone(), ids))
    }

    /// The own rows alone, without a copy.
    pub fn own(mut self) -> Self {
        self.rows = self.rows.min(self.nodes.own());
        self.slot = self.slot.map(|slot| Slot { rows: slot.rows.min(self.rows), ..slot });
        self
    }

    /// The same rows, out of their table. Sparse rows stay sparse.
    pub fn fetched(self) -> Result<Self> {
        Ok(if self.is_sparse() { self } else { Self { data: Data::Dense(self.matrix()?), ..self } })
    }

    /// The values, row after row.
    pub fn to_vec(&self) -> Result<Vec<f32>> {
        self.matrix()?.view().head(self.rows).to_vec(self.device())
    }

    pub(crate) fn device(&self) -> &Device {
        self.nodes.device()
    }

    /// A matrix whose first rows are these.
    pub fn matrix(&self) -> Result<Arc<Matrix>> {
        match &self.data {
            Data::Dense(matrix) => Ok(matrix.clone()),
            _ => self.copied(None).map(Arc::new),
        }
    }

    /// The rows in a matrix that may be overwritten: their own, if nothing else holds it.
    pub fn into_matrix(self) -> Result<Matrix> {
        let (shared, rows) = (self.matrix()?, self.rows);
        drop(self);
        let copy = |shared: Arc<Matrix>| Matrix::copy_of(shared.device(), shared.view().head(rows));
        let mut matrix = Arc::try_unwrap(shared).or_else(copy)?;
        matrix.truncate(rows);
        Ok(matrix)
    }

    /// The first rows that have a gradient.
    pub(crate) fn needed(&self) -> usize {
        self.slot.map_or(0, |slot| slot.rows)
    }

    /// Checks that `other` has rows for the same nodes.
    pub(crate) fn check_beside(&self, other: &Self, op: &'static str) -> Result<()> {
        if self.rows == other.rows && Arc::ptr_eq(&self.nodes, &other.nodes) {
            return Ok(());
        }
        let (ours, theirs) = (self.rows, other.rows);
        let rule = format!(
            "its inputs need rows for the same nodes, but have {ours} and {theirs}; take the own rows of each"
        );
        Err(crate::base::Error::Shape { op, rule })
    }

    /// The rows in a new matrix, after `noise`.
    pub(crate) fn copied(&self, noise: Option<&Noise>) -> Result<Matrix> {
        let mut out = Matrix::scratch(self.device(), self.rows, self.cols)?;
        let mut gather = |from: &Matrix, by_id: bool, rows: Range<usize>| {
            let ids = by_id.then(|| self.nodes.in_graph().ids().slice(rows.clone()));
            let mask = noise.map(|noise| noise.on_rows(&self.nodes, rows.clone()));
            let out = out.view_mut().slice(rows);
            self.device().backend.gather(Lane::Compute, from.view(), ids, mask, out)
        };
        match &self.data {
            Data::Dense(matrix) => gather(matrix, false, 0..self.rows)?,
            Data::Joined { head, rest } => {
                let split = head.as_ref().map_or(0, |(_, rows)| self.rows.min(*rows));
                if let Some((head, _)) = head {
                    gather(head, false, 0..split)?;
                }
                match rest {
                    Rest::InTable(table) => gather(table, true, split..self.rows)?,
                    Rest::Delivered(rows) => gather(rows, false, split..self.rows)?,
                }
            }
            Data::Activated(activation) => {
                activation.write(0..self.rows, out.view_mut())?;
                if let Some(mask) = noise.map(|noise| noise.on_rows(&self.nodes, 0..self.rows)) {
                    self.device().backend.drop_out(mask, out.view_mut())?;
                }
            }
            Data::Sparse(sparse, earlier) => {
                let identity = Matrix::diagonal(self.device(), self.cols, 1.0)?;
                let dense = self.sparse_times(sparse, earlier.as_ref(), &identity, None)?;
                gather(&dense, false, 0..self.rows)?;
            }
            Data::Absent => ensure!(false, "rows", "they were not fetched"),
        }
        Ok(out)
    }

    /// `noise(rows of sparse) · x + bias`.
    pub(crate) fn sparse_times(
        &self,
        sparse: &Sparse,
        noise: Option<&Noise>,
        x: &Matrix,
        bias: Option<&Matrix>,
    ) -> Result<Matrix> {
        let product = SparseProduct {
            matrix: &sparse.forward,
            weighted: true,
            rows: Some(self.nodes.ids().head(self.rows)),
            positions: None,
            mask: noise.map(|noise| noise.on_entries(false)),
            x: x.view(),
        };
        let start = bias.map(|bias| (1.0, bias.view()));
        product.scaled(self.device(), Scaling { start, ..Scaling::NONE })
    }
}
