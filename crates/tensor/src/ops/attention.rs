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
//! So every sum is one sparse product, which computes α again from four numbers of its two nodes.

use std::sync::Arc;

use crate::backend::Attention;
use crate::error::ensure;
use crate::{Block, Matrix, Noise, Parameter, Result, Tape, Var};

/// What α is computed from.
struct Softmax {
    block: Block,
    sources: Arc<Matrix>,
    targets: Arc<Matrix>,
    peaks: Matrix,
    sums: Option<Matrix>,
    noise: Option<Noise>,
}

impl Softmax {
    /// α k.
    fn dropped(&self) -> Attention<'_> {
        let Block { sources, targets, .. } = &self.block;
        Attention {
            sources: self.sources.view(),
            targets: self.targets.view(),
            peaks: self.peaks.view(),
            sums: self.sums.as_ref().map(Matrix::view),
            transposed: false,
            sloped: false,
            dropout: self
                .noise
                .as_ref()
                .map(|n| (n.on_rows(targets, 0..targets.own()), sources.ids())),
        }
    }

    /// Σⱼ, without dropout.
    fn row_sums(&self, sloped: bool) -> Result<Matrix> {
        let ones =
            Matrix::ones(self.peaks.device(), self.block.sources.count(), self.peaks.cols())?;
        let attention = Attention { sloped, dropout: None, ..self.dropped() };
        self.block.forward(ones.view())?.attend(ones.device(), attention)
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
        let (input, rows, slot, vector) = (x.matrix()?, x.rows, x.slot, vector.clone());
        let out =
            Matrix::head_dots(x.device(), input.view().head(rows), vector.value.view(), heads)?;

        Ok(self.record(out, &x.nodes, rows, move |grad, gradients| {
            let spread = |over| Matrix::scaled(grad.device(), rows, 1.0, Some(grad.view()), over);
            gradients
                .add_parameter(vector.index, spread(input.view().head(rows))?.column_sums()?)?;
            gradients.add(slot, spread(vector.value.view())?)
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
        let (heads, sources, targets) = (s.cols, x.rows, block.targets.own());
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

        let (input, scores) = (x.matrix()?, s.matrix()?);
        let (peaks, _) = block.forward(scores.view())?.unweighted().extremes(device, true)?;
        let mut softmax = Softmax {
            block: block.clone(),
            sources: scores,
            targets: t.matrix()?,
            peaks,
            sums: None,
            noise,
        };
        softmax.sums = Some(softmax.row_sums(false)?);
        let out = Arc::new(block.forward(input.view())?.attend(device, softmax.dropped())?);

        let slots = [x.slot, s.slot, t.slot];
        Ok(self.record(out.clone(), &block.targets, targets, move |grad, gradients| {
            let (device, block, g, x) = (grad.device(), &softmax.block, grad.view(), input.view());
            let dots = |a: &Matrix, b| Matrix::head_dots(device, a.view(), b, heads);
            let back = |rows, attention| {
                block
                    .backward(rows, sources)?
                    .attend(device, Attention { transposed: true, ..attention })
            };
            let (d, sloped) = (dots(&out, g)?, Attention { sloped: true, ..softmax.dropped() });

            let mut dt = dots(&block.forward(x)?.attend(device, sloped)?, g)?;
            let slopes = softmax.row_sums(true)?;
            device.backend.mix(-1.0, Some(d.view()), slopes.view(), 1.0, dt.view_mut())?;
            let mut ds = dots(&back(g, sloped)?, x.head(sources))?;
            ds.mix(-1.0, &back(d.view(), Attention { dropout: None, ..sloped })?, 1.0)?;
            let dx = back(g, softmax.dropped())?;
            slots
                .into_iter()
                .zip([dx, ds, dt])
                .try_for_each(|(slot, grad)| gradients.add(slot, grad))
        }))
    }
}
