//! A mean of several inputs, weighted for each row by attention.

use std::sync::Arc;

use crate::base::{Result, ensure};
use crate::storage::Matrix;
use crate::tape::{Parameter, Tape, Var};

impl Tape {
    /// `Σ α[l] parts[l]`, where α is the softmax over l of `weight · keys[l] + bias`, and `keys` has
    /// an equal share of its columns for each part.
    pub fn blend(
        &mut self,
        parts: &[Var],
        keys: Var,
        weight: &Parameter,
        bias: &Parameter,
    ) -> Result<Var> {
        let count = parts.len();
        let rows = keys.rows;
        let width = weight.value.cols();
        ensure!(
            keys.cols == count * width,
            "blend",
            "{} columns are not {count} keys of {width}",
            keys.cols
        );
        weight.check_row(width).and(bias.check_row(1))?;
        let device = keys.device();
        let cols = parts[0].cols;
        let all_keys = keys.matrix()?;
        let mut shares = Matrix::scratch(device, rows, count)?;
        let w = weight.value.clone();
        let each_key = all_keys.view().head(rows).in_rows_of(width);
        device.backend.head_dots(each_key, w.view(), shares.view_mut().cast())?;
        device.backend.softmax(shares.view_mut())?;
        let mut out = Matrix::blank(device, rows, cols)?;
        let mut inputs = Vec::new();
        for (at, part) in parts.iter().enumerate() {
            keys.check_beside(part, "blend")?;
            ensure!(
                part.cols == cols,
                "blend",
                "the widths {cols} and {} must be equal",
                part.cols
            );
            let x = part.matrix()?;
            let share = shares.columns(rows, at..at + 1)?;
            device.backend.mix(
                1.0,
                Some(share.view()),
                x.view().head(rows),
                1.0,
                out.view_mut(),
            )?;
            inputs.push((x, share, part.slot));
        }

        let out = Arc::new(out);
        let slot = keys.slot;
        let indices = [weight.index, bias.index];
        Ok(self.record(out.clone(), &keys.nodes, rows, move |grad, gradients| {
            let device = grad.device();
            let mut of_scores = shares;
            for (at, (x, share, slot)) in inputs.into_iter().enumerate() {
                // Through the softmax, a score's gradient is α[l] grad · (parts[l] − out).
                let of_part = Matrix::scaled(device, rows, 1.0, Some(share.view()), grad.view())?;
                let dots =
                    |x: &Matrix| Matrix::head_dots(device, of_part.view(), x.view().head(rows), 1);
                let mut of_score = dots(&x)?;
                of_score.mix(-1.0, &dots(&out)?, 1.0)?;
                device.backend.copy_columns(of_score.view(), [0, at], 1, of_scores.view_mut())?;
                gradients.add(slot, of_part)?;
            }
            let of_scores = of_scores.view().cast();
            let each_key = all_keys.view().head(rows).in_rows_of(width);
            gradients
                .add_parameter(indices[0], Matrix::contracted(device, of_scores, each_key)?)?;
            // The bias is the same in every score, so the softmax ignores it.
            gradients.add_parameter(indices[1], Matrix::blank(device, 1, 1)?)?;
            let of_keys = Matrix::scaled(device, rows * count, 1.0, Some(of_scores), w.view())?;
            gradients.add(slot, of_keys.reshaped(count * width)?)
        }))
    }
}
