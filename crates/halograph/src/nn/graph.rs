//! The constant inputs of a run, where a device can read them.

use std::cell::OnceCell;
use std::sync::Arc;

use halograph_tensor::{Block, Matrix, NodeList, Sparse, Table, Tape, Var};

use crate::Result;

pub(crate) enum DeviceFeatures {
    Dense(Arc<Matrix>),
    Sparse(Arc<Sparse>),
}

pub(crate) struct DeviceGraph {
    pub adjacency: Arc<Sparse>,
    /// Each node's id in the user's data, from which its random numbers are drawn.
    pub original: Arc<Matrix<u32>>,
    features: DeviceFeatures,
    /// The adjacency times dense features, once a model has asked for it.
    aggregated: OnceCell<Arc<Matrix>>,
    /// Batches that hold each node once.
    pub batches: Vec<NodeList>,
}

impl DeviceGraph {
    pub fn new(
        adjacency: Sparse,
        original: Matrix<u32>,
        features: DeviceFeatures,
        batches: Vec<NodeList>,
    ) -> Self {
        let (adjacency, original) = (adjacency.into(), original.into());
        Self { adjacency, original, features, aggregated: OnceCell::new(), batches }
    }

    pub(super) fn features(&self, nodes: &Arc<NodeList>) -> Result<Var> {
        Ok(match &self.features {
            DeviceFeatures::Dense(table) => Var::in_table(table, nodes)?,
            DeviceFeatures::Sparse(table) => Var::in_sparse(table, nodes)?,
        })
    }

    /// If `x` is still the features as they are stored, its aggregation into the own nodes of
    /// `targets`. That is the same in every epoch, so it is computed once for the whole graph.
    pub(super) fn aggregated(&self, x: &Var, targets: &Arc<NodeList>) -> Result<Option<Var>> {
        let DeviceFeatures::Dense(features) = &self.features else { return Ok(None) };
        if !x.is_in(features) {
            return Ok(None);
        }
        if self.aggregated.get().is_none() {
            let mut table =
                Table::new(features.device(), features.place(), features.rows(), x.cols())?;
            for nodes in self.batches.iter().map(NodeList::lend) {
                let rows = self.features(&nodes)?;
                table.push(&Tape::new(false).aggregate(
                    &Block::new(&self.adjacency, &nodes),
                    rows,
                    None,
                )?)?;
            }
            _ = self.aggregated.set(table.freeze()?);
        }
        let rows = self.aggregated.get().map(|table| Var::in_table(table, targets));
        Ok(rows.transpose()?.map(Var::own))
    }
}
