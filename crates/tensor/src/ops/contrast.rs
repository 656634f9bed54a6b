//! The two halves of a softmax over pairs of nodes, on rows z of length 1.
//!
//! ```text
//! loss of the pair (u, v) = ln Σₙ exp(s zᵤ·zₙ + bₙ) − s zᵤ·zᵥ − bᵥ
//! ```
//!
//! The first term depends on u alone, and the second is a sum over edges. So neither needs a list of pairs.

use std::sync::Arc;

use super::Block;
use crate::base::{Result, ensure};
use crate::storage::backend::Map;
use crate::storage::{Matrix, accumulate};
use crate::tape::{Tape, Var};

impl Tape {
    /// Each row over its length. Zeros stay zeros.
    pub fn normalize(&mut self, x: Var) -> Result<Var> {
        let device = x.device();
        let input = x.matrix()?;
        let rows = input.view().head(x.rows);
        let lengths = Matrix::head_dots(device, rows, rows, 1)?.mapped(Map::Root, 0.0)?;
        let factors = lengths.mapped(Map::Reciprocal, 1.0)?;
        let out = Arc::new(Matrix::scaled(device, x.rows, 1.0, Some(factors.view()), rows)?);

        let (unit, slot) = (out.clone(), x.slot);
        let needed = slot.map_or(0, |_| x.rows);
        Ok(self.record(out, &x.nodes, needed, move |mut grad, gradients| {
            let device = unit.device();
            let along = Matrix::head_dots(device, grad.view(), unit.view(), 1)?;
            device.backend.mix(-1.0, Some(along.view()), unit.view(), 1.0, grad.view_mut())?;
            gradients.add_scaled(slot, device, (1.0, Some(factors.view())), grad.view())
        }))
    }
}

impl Block {
    /// `scale` times the sum of zᵤ·zᵥ over its edges, whatever their weights, 1 × 1. Summed over all
    /// blocks of a graph, the second result is the gradient of that. It has the own rows alone if the graph
    /// `is_symmetric`.
    pub fn attraction(&self, z: &Var, is_symmetric: bool, scale: f32) -> Result<(Matrix, Matrix)> {
        self.check(z)?;
        let device = z.device();
        let all = z.table().cloned().map_or_else(|| z.matrix(), Ok)?;
        let product = match z.table() {
            Some(_) => self.forward_by_id(all.view()),
            None => self.forward(all.view())?,
        };
        let sums = product.unweighted().run(device)?;
        let own = z.clone().own().matrix()?;
        let own = own.view().head(sums.rows());
        let total = Matrix::head_dots(device, sums.view(), own, 1)?.column_sums()?.times(scale)?;
        if is_symmetric {
            return Ok((total, sums.times(2.0 * scale)?));
        }
        let mut grad = Some(self.backward(own, z.rows)?.unweighted().run(device)?);
        accumulate(&mut grad, sums)?;
        Ok((total, grad.expect("it has just been added to").times(scale)?))
    }
}

/// Some sources, and the negatives that they share.
pub struct Contrast<'a> {
    /// A row for each.
    pub sources: &'a Matrix,
    /// What each source counts for in the loss.
    pub weights: &'a [f32],
    /// The place of each source itself among the negatives, or any larger number.
    pub skipped: &'a [u32],
    /// A row for each.
    pub negatives: &'a Matrix,
    /// b, for each negative.
    pub bias: &'a [f32],
    /// s.
    pub scale: f32,
}

impl Contrast<'_> {
    /// The weighted sum of the first term, 1 × 1, and its gradients for the sources and for the negatives.
    pub fn repulsion(&self) -> Result<(Matrix, [Matrix; 2])> {
        let Contrast { sources, weights, skipped, negatives, bias, scale } = *self;
        let (rows, width, count) = (sources.rows(), sources.cols(), negatives.rows());
        let given = [weights.len(), skipped.len(), negatives.cols(), bias.len()];
        let needed = [rows, rows, width, count];
        ensure!(given == needed, "repulsion", "expected the sizes {needed:?}, got {given:?}");
        let device = sources.device();
        let backend = &device.backend;

        let scaled = Matrix::scaled(device, count, scale, None, negatives.view())?;
        let bias = Matrix::new(device, bias, count)?;
        let mut shares = Matrix::scratch(device, rows, count)?;
        backend.multiply(
            sources.view(),
            scaled.view(),
            true,
            Some(bias.view()),
            false,
            shares.view_mut(),
        )?;

        let skipped = Matrix::new(device, skipped, 1)?;
        let weights = Matrix::new(device, weights, 1)?;
        let mut losses = Matrix::scratch(device, rows, 1)?;
        backend.log_sum_exp(
            skipped.view(),
            weights.view(),
            shares.view_mut(),
            losses.view_mut(),
        )?;

        let mut of_sources = Matrix::scratch(device, rows, width)?;
        backend.multiply(
            shares.view(),
            scaled.view(),
            false,
            None,
            false,
            of_sources.view_mut(),
        )?;
        let of_negatives =
            Matrix::contracted(device, shares.view(), sources.view())?.times(scale)?;
        Ok((losses.column_sums()?, [of_sources, of_negatives]))
    }
}
