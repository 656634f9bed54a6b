use std::sync::Arc;

use crate::backend::SparseProduct;
use crate::error::ensure;
use crate::{Lane, Matrix, NodeList, Parameter, Place, Result, Sparse, Tape, Var};

/// The rows `targets` and the columns `sources` of a graph's adjacency.
///
/// It is never copied out: kernels read the whole adjacency through the two lists.
#[derive(Clone)]
pub struct Block {
    /// The whole graph. A row holds the weights of the edges into its node.
    pub adjacency: Arc<Sparse>,
    /// The own nodes of a batch and its halo.
    pub sources: Arc<NodeList>,
    /// The nodes that are computed are the own nodes of this list. It is `sources`, or a list of
    /// some of its own nodes.
    pub targets: Arc<NodeList>,
}

impl Tape {
    /// `block · x + bias`: from rows for the sources to rows for the targets.
    pub fn aggregate(&mut self, block: &Block, x: Var, bias: Option<&Parameter>) -> Result<Var> {
        let Block { adjacency, sources, targets } = block.clone();
        let shape = [adjacency.forward.rows(), adjacency.forward.width];
        let universes = [targets.universe(), sources.universe()];
        ensure!(shape == universes, "aggregate", "the block's nodes are not those of its graph");
        ensure!(
            Arc::ptr_eq(&x.nodes, &sources) && x.rows == sources.count(),
            "aggregate",
            "it needs a row for each of the {} own and halo nodes, but got {}",
            sources.count(),
            x.rows
        );
        bias.map_or(Ok(()), |bias| bias.check_row(x.cols))?;

        // A table on the device is read where it is. One on the host would cross the bus once for
        // each edge, so its rows are fetched first.
        let (input, positions) = match x.table().filter(|table| table.place() == Place::Device) {
            Some(table) => (table.clone(), None),
            None => (x.matrix()?, Some(sources.positions()?)),
        };
        let mut out = Matrix::scratch(x.device(), targets.own(), x.cols)?;
        let product = SparseProduct {
            matrix: &adjacency.forward,
            rows: Some(targets.ids().head(targets.own())),
            positions,
            mask: None,
            x: input.view(),
            bias: bias.map(|bias| bias.value.view()),
        };
        x.device().backend.sparse_multiply(product, out.view_mut())?;

        let (slot, bias) = (x.slot, bias.map(|bias| bias.index));
        let rows = if slot.is_some() || bias.is_some() { out.rows() } else { 0 };
        Ok(self.record(out, &block.targets, rows, move |grad, gradients| {
            gradients.add_bias(bias, &grad)?;
            let Some(rows) = slot.map(|slot| slot.rows) else { return Ok(()) };
            let mut dx = Matrix::scratch(grad.device(), rows, grad.cols())?;
            let product = SparseProduct {
                matrix: adjacency.backward(),
                rows: Some(sources.ids().head(rows)),
                positions: Some(targets.positions()?),
                mask: None,
                x: grad.view(),
                bias: None,
            };
            grad.device().backend.sparse_multiply(product, dx.view_mut())?;
            gradients.add(slot, dx)
        }))
    }

    /// The rows of `x` that belong to the own nodes of `targets`, which must all have one.
    pub fn select(&mut self, x: Var, targets: &Arc<NodeList>) -> Result<Var> {
        if Arc::ptr_eq(&x.nodes, targets) {
            return Ok(x.own());
        }
        let same_graph = x.nodes.universe() == targets.universe();
        ensure!(same_graph, "select", "the two lists of nodes are of different graphs");
        let out = moved(&*x.matrix()?, &x.nodes, targets, targets.own())?;

        let (slot, nodes, selected) = (x.slot, x.nodes, targets.clone());
        let rows = slot.map_or(0, |_| out.rows());
        Ok(self.record(out, targets, rows, move |grad, gradients| {
            let rows = slot.map_or(0, |slot| slot.rows);
            gradients.add(slot, moved(&grad, &selected, &nodes, rows)?)
        }))
    }
}

/// From rows for the first nodes of `from` to rows for the first `rows` nodes of `to`; zeros where
/// there is none.
fn moved(x: &Matrix, from: &NodeList, to: &NodeList, rows: usize) -> Result<Matrix> {
    let (device, backend) = (x.device(), &x.device().backend);
    // Positions are moved as if they were floats, which keeps their bits.
    let mut ids = Matrix::<u32>::scratch(device, rows, 1)?;
    let (positions, wanted) = (from.positions()?.cast(), to.ids().head(rows));
    backend.gather(Lane::Compute, positions, Some(wanted), None, ids.view_mut().cast())?;
    let mut out = Matrix::scratch(device, rows, x.cols())?;
    backend.gather(Lane::Compute, x.view(), Some(ids.view()), None, out.view_mut())?;
    Ok(out)
}
