//! Graph attention, with nothing stored for an edge.
//!
//! In each head, with scores s for the sources and t for the targets, and dropout factors k:
//!
//! ```text
//! α[i, j] = softmax over j of leaky(s[j] + t[i])        out[i] = Σⱼ α k x[j]
//! ```
//!
//! Going back, with g the gradient of `out`, D[i] = g[i] · out[i], and α′ = α · leaky′:
//!
//! ```text
//! dx[j] = Σᵢ α k g[i]
//! ds[j] = x[j] · Σᵢ α′ k g[i] − Σᵢ α′ D[i]
//! dt[i] = g[i] · Σⱼ α′ k x[j] − D[i] Σⱼ α′
//! ```
//!
//! The sums over j are taken on the way there, and those over i together on the way back, which
//! computes α again from four numbers of its two nodes. So each way reads a neighbour's row once.

use std::sync::Arc;

use crate::base::{Result, ensure};
use crate::ops::Block;
use crate::storage::Matrix;
use crate::storage::backend::{Attended, Attention};
use crate::tape::{Noise, Parameter, Tape, Var};

/// What α is computed from.
struct Scores {
    block: Block,
    sources: Arc<Matrix>,
    targets: Arc<Matrix>,
    noise: Option<Noise>,
}

impl Scores {
    fn attention(&self) -> Attention<'_> {
        let Block { sources, targets, .. } = &self.block;
        let masked = self.noise.as_ref().map(|noise| noise.on_rows(targets, 0..targets.own()));
        let dropout = masked.map(|mask| (mask, sources.ids()));
        Attention { sources: self.sources.view(), targets: self.targets.view(), dropout }
    }
}

impl Tape {
    /// For each of the `heads` equal parts of a row, its dot product with that part of `vector`.
    pub fn head_scores(&mut self, x: Var, vector: &Parameter, heads: usize) -> Result<Var> {
        vector.check_row(x.cols)?;
        ensure!(
            x.cols.is_multiple_of(heads),
            "attention",
            "{} columns are not {heads} heads",
            x.cols
        );
        let input = x.matrix()?;
        let rows = x.rows;
        let slot = x.slot;
        let vector = vector.clone();
        let out =
            Matrix::head_dots(x.device(), input.view().head(rows), vector.value.view(), heads)?;

        Ok(self.record(out, &x.nodes, rows, move |grad, gradients| {
            // Each head's part of the vector gets that part of its own row of gradᵀ x.
            let device = grad.device();
            let all = Matrix::contracted(device, grad.view(), input.view().head(rows))?;
            let own_parts = Matrix::diagonal(device, heads, 1.0)?;
            let parts = Matrix::scaled(device, heads, 1.0, Some(own_parts.view()), all.view())?;
            gradients.add_parameter(vector.index, parts.column_sums()?)?;
            gradients.add_scaled(slot, device, (1.0, Some(grad.view())), vector.value.view())
        }))
    }

    /// The sum of each target's sources, weighted by attention. `scores` has a column for each head,
    /// for the sources and for the targets. Edge weights are ignored.
    pub fn attend(
        &mut self,
        block: &Block,
        x: Var,
        scores: [Var; 2],
        noise: Option<Noise>,
    ) -> Result<Var> {
        let ([s, t], device) = (scores, x.device());
        let heads = s.cols;
        let sources = x.rows;
        let targets = block.targets.own();
        block.check(&x).and(block.check(&s))?;
        noise.as_ref().map_or(Ok(()), |noise| noise.check(&block.sources))?;
        let fits = t.shape() == (targets, heads) && x.cols.is_multiple_of(heads);
        ensure!(
            fits,
            "attention",
            "scores of {:?} and {:?} for {:?}",
            s.shape(),
            t.shape(),
            x.shape()
        );

        let input = x.matrix()?;
        let slots = [x.slot, s.slot, t.slot];
        let cols = x.cols;
        let scores =
            Scores { block: block.clone(), sources: s.matrix()?, targets: t.matrix()?, noise };
        let new = |cols| Matrix::scratch(device, targets, cols);
        let mut out = new(cols)?;
        let mut totals = [new(heads)?, new(heads)?, new(heads)?];
        let mut sloped = self.is_recording().then(|| new(cols)).transpose()?;
        let attended = Attended {
            plain: out.view_mut(),
            sloped: sloped.as_mut().map(Matrix::view_mut),
            totals: totals.each_mut().map(Matrix::view_mut),
        };
        device.backend.attend(
            block.forward(input.view())?.unweighted(),
            scores.attention(),
            attended,
        )?;

        let out = Arc::new(out);
        Ok(self.record(out.clone(), &block.targets, targets, move |grad, gradients| {
            let device = grad.device();
            let g = grad.view();
            let [peaks, sums, slopes] = totals;
            let dots = |a: &Matrix| Matrix::head_dots(device, a.view(), g, heads);
            let d = dots(&out)?;
            let mut dt = dots(&sloped.expect("the tape was recording"))?;
            drop(out);
            device.backend.mix(-1.0, Some(d.view()), slopes.view(), 1.0, dt.view_mut())?;

            let new = |cols| Matrix::scratch(device, sources, cols);
            let mut dx = new(cols)?;
            let mut ds = new(heads)?;
            let mut behind = new(heads)?;
            device.backend.attend_backward(
                scores.block.backward(g, sources)?.unweighted(),
                scores.attention(),
                [peaks.view(), sums.view(), d.view()],
                input.view().head(sources),
                [dx.view_mut(), ds.view_mut(), behind.view_mut()],
            )?;
            ds.mix(-1.0, &behind, 1.0)?;
            slots
                .into_iter()
                .zip([dx, ds, dt])
                .try_for_each(|(slot, grad)| gradients.add(slot, grad))
        }))
    }
}
