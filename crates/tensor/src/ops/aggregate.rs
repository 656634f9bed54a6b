use std::sync::Arc;

use crate::base::{Result, ensure};
use crate::ops::{Block, Factors};
use crate::storage::backend::Scaling;
use crate::storage::{Lane, Matrix, NodeList};
use crate::tape::{Parameter, Slot, Tape, Var};

/// What turns `block · x` into `onto + gain · factors · block · x`, in the same pass.
pub struct Summation<'a> {
    #[allow(missing_docs)]
    pub onto: Option<Onto<'a>>,
    #[allow(missing_docs)]
    pub gain: f32,
    /// With the targets' degrees.
    pub factors: Option<(Factors, &'a Matrix)>,
}

/// What an aggregation is added to.
pub enum Onto<'a> {
    /// In each row.
    Bias(&'a Parameter),
    /// A multiple of rows for the targets.
    Rows(f32, Var),
}

impl Summation<'_> {
    /// The sum as it is.
    pub const PLAIN: Self = Self { onto: None, gain: 1.0, factors: None };
}

impl Tape {
    /// `block · x`: from rows for the sources to rows for the targets.
    pub fn aggregate(&mut self, block: &Block, x: Var, how: Summation) -> Result<Var> {
        block.check(&x)?;
        let Summation { onto, gain, factors } = how;
        let shape = (block.targets.own(), x.cols);
        let factors = factors.map(|(factors, degrees)| factors.of(degrees, shape.0)).transpose()?;
        let (start, bias, onto): (_, _, Option<(f32, Slot)>) = match onto {
            None => (None, None, None),
            Some(Onto::Bias(bias)) => {
                bias.check_row(x.cols)?;
                (Some((1.0, bias.value.clone())), Some(bias.index), None)
            }
            Some(Onto::Rows(a, rows)) => {
                let fits = rows.shape() == shape && Arc::ptr_eq(&rows.nodes, &block.targets);
                ensure!(fits, "aggregate", "cannot add {:?} to {shape:?}", rows.shape());
                (Some((a, rows.matrix()?)), None, rows.slot.map(|slot| (a, slot)))
            }
        };
        // A table is read where it is.
        let table = x.table();
        let input = table.cloned().map_or_else(|| x.matrix(), Ok)?;
        let product = match table {
            Some(_) => block.forward_by_id(input.view()),
            None => block.forward(input.view())?,
        };
        let start = start.as_ref().map(|(a, rows)| (*a, rows.view()));
        let of_rows = factors.as_ref().map(Matrix::view);
        let out = product.scaled(x.device(), Scaling { start, gain, of_rows, of_terms: None })?;

        let (back, slot) = (block.clone(), x.slot);
        let rows = if slot.is_some() || bias.is_some() || onto.is_some() { out.rows() } else { 0 };
        Ok(self.record(out, &block.targets, rows, move |grad, gradients| {
            gradients.add_bias(bias, &grad)?;
            if let Some(rows) = slot.map(|slot| slot.rows) {
                let scaling =
                    Scaling { gain, of_terms: factors.as_ref().map(Matrix::view), ..Scaling::NONE };
                gradients
                    .add(slot, back.backward(grad.view(), rows)?.scaled(grad.device(), scaling)?)?;
            }
            onto.map_or(Ok(()), |(a, slot)| gradients.add_times(Some(slot), a, grad))
        }))
    }

    /// As `aggregate`, with the largest or smallest term in place of the sum, or 0 if there is none.
    pub fn extremes(&mut self, block: &Block, x: Var, largest: bool) -> Result<Var> {
        block.check(&x)?;
        let input = x.matrix()?;
        let (out, winners) = block.forward(input.view())?.extremes(x.device(), largest)?;

        let back = block.clone();
        let slot = x.slot;
        let needed = x.needed();
        let rows = slot.map_or(0, |_| out.rows());
        Ok(self.record(out, &block.targets, rows, move |grad, gradients| {
            let mut dx = Matrix::scratch(grad.device(), needed, grad.cols())?;
            let product = back.backward(grad.view(), needed)?;
            grad.device().backend.extremes_backward(product, winners.view(), dx.view_mut())?;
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
        if x.is_sparse() || x.table().is_some() && x.slot.is_none() {
            return Ok(Var { nodes: targets.clone(), rows: targets.own(), ..x });
        }
        let fits = x.slot.is_none_or(|slot| targets.follows(&x.nodes, slot.rows));
        ensure!(fits, "select", "a gradient needs targets among the own nodes, in their order");
        // Positions are moved as if they were floats, which keeps their bits.
        let device = x.device();
        let own = targets.ids().head(targets.own());
        let places = Matrix::rows_of(device, x.nodes.positions()?.cast(), own)?;
        let out = Matrix::rows_of(device, x.matrix()?.view(), places.view().cast())?;

        let slot = x.slot;
        let rows = x.slot.map_or(0, |_| out.rows());
        Ok(self.record(out, targets, rows, move |grad, gradients| {
            let device = grad.device();
            gradients.add_with(slot, (device, grad.cols()), |mut dx, adds| {
                if !adds {
                    device.backend.fill(0, dx.reborrow().cast())?;
                }
                device.backend.scatter_add(Lane::Compute, grad.view(), places.view().cast(), dx)
            })
        }))
    }
}
