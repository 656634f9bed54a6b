use rayon::prelude::*;

use super::point::exp;
use super::{Cpu, for_rows, paged, row, tile_rows, timed, vectorized};
use crate::base::Result;
use crate::storage::backend::LossKernels;
use crate::storage::{EntryLoss, NO_CLASS, View, ViewMut};

/// Zero for a slope so small that the backward pass would make subnormal numbers of it. Those slow a
/// product several times, and one confident hub hands them to all of its neighbours.
fn flushed(slope: f32) -> f32 {
    if slope.abs() < 1e-16 { 0.0 } else { slope }
}

/// Folds sixteen lanes side by side, so that it vectorises in an order that is fixed.
#[inline(always)]
fn reduce(values: &[f32], start: f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [start; 16];
    for chunk in chunks {
        (0..16).for_each(|lane| lanes[lane] = join(lanes[lane], chunk[lane]));
    }
    lanes.iter().chain(rest).fold(start, |all, &value| join(all, value))
}

/// One row of [`LossKernels::log_sum_exp`].
#[inline(always)]
fn weighted_softmax(row: &mut [f32], skipped: usize, weight: f32) -> f32 {
    /// eˣ of less adds nothing to a sum, and would give subnormal gradients.
    const FLOOR: f32 = -30.0;
    row.get_mut(skipped).into_iter().for_each(|logit| *logit = f32::MIN);
    let peak = reduce(row, f32::MIN, |a, b| if b > a { b } else { a });
    for logit in row.iter_mut() {
        let below = *logit - peak;
        *logit = if below < FLOOR { 0.0 } else { exp(below) };
    }
    row.get_mut(skipped).into_iter().for_each(|share| *share = 0.0);
    let sum = reduce(row, 0.0, |a, b| a + b);
    if sum == 0.0 {
        return 0.0;
    }
    let scale = weight / sum;
    row.iter_mut().for_each(|share| *share *= scale);
    weight * (peak + sum.ln())
}

impl LossKernels for Cpu {
    fn cross_entropy(
        &self,
        logits: View,
        nodes: View<u32>,
        labels: View<u32>,
        scale: f32,
        losses: ViewMut,
        grad: ViewMut,
    ) -> Result<()> {
        let _timed = timed(logits.cols, 0);
        let cols = logits.cols;
        let nodes = nodes.host();
        let labels = labels.host();
        let rows = grad.host().par_chunks_mut(cols).zip(losses.host()).enumerate();
        rows.with_min_len(tile_rows(cols)).for_each(|(i, (grad, loss))| {
            paged::touched(8 * cols);
            let logits = row(logits.host(), cols, i);
            let label = labels[nodes[i] as usize] as usize;
            if label >= cols {
                *loss = 0.0;
                return grad.fill(0.0);
            }
            let largest = logits.iter().copied().fold(f32::MIN, f32::max);
            grad.iter_mut()
                .zip(logits)
                .for_each(|(out, logit)| *out = flushed((logit - largest).exp()));
            let sum: f32 = grad.iter().sum();
            *loss = sum.ln() + (largest - logits[label]);
            grad.iter_mut().for_each(|out| *out *= scale / sum);
            grad[label] -= scale;
        });
        Ok(())
    }

    fn entry_loss(
        &self,
        loss: EntryLoss,
        outputs: View,
        nodes: View<u32>,
        targets: View,
        scale: f32,
        [losses, grad]: [ViewMut; 2],
    ) -> Result<()> {
        let _timed = timed(outputs.cols, 0);
        let (cols, nodes) = (outputs.cols, nodes.host());
        let rows = grad.host().par_chunks_mut(cols).zip(losses.host()).enumerate();
        rows.with_min_len(tile_rows(cols)).for_each(|(i, (grad, sum))| {
            paged::touched(8 * cols);
            let targets = row(targets.host(), cols, nodes[i] as usize);
            *sum = 0.0;
            for ((out, &x), &y) in grad.iter_mut().zip(row(outputs.host(), cols, i)).zip(targets) {
                let (value, slope) = match loss {
                    _ if y.is_nan() => (0.0, 0.0),
                    EntryLoss::BinaryCrossEntropy => {
                        let odds = (-x.abs()).exp();
                        let sigmoid = if x < 0.0 { odds } else { 1.0 } / (1.0 + odds);
                        (x.max(0.0) - x * y + odds.ln_1p(), flushed(sigmoid - y))
                    }
                    EntryLoss::SquaredError => ((x - y) * (x - y), 2.0 * (x - y)),
                };
                *sum += value;
                *out = scale * slope;
            }
        });
        Ok(())
    }

    fn log_sum_exp(
        &self,
        skipped: View<u32>,
        weights: View,
        logits: ViewMut,
        losses: ViewMut,
    ) -> Result<()> {
        let cols = logits.cols();
        let _timed = timed(cols, 0);
        let rows =
            (logits.host().par_chunks_mut(cols), losses.host(), skipped.host(), weights.host());
        rows.into_par_iter().with_min_len(tile_rows(cols)).for_each(
            |(row, loss, &skipped, &weight)| {
                paged::touched(4 * cols);
                *loss = vectorized(
                    #[inline(always)]
                    || weighted_softmax(row, skipped as usize, weight),
                );
            },
        );
        Ok(())
    }

    fn argmax(&self, logits: View, out: ViewMut<u32>) -> Result<()> {
        for_rows(
            out.host(),
            1,
            #[inline(always)]
            |i, out| {
                paged::touched(4 * logits.cols);
                let mut best = 0;
                let mut largest = f32::NEG_INFINITY;
                let mut finite = true;
                for (class, &logit) in row(logits.host(), logits.cols, i).iter().enumerate() {
                    (best, largest) =
                        if logit > largest { (class, logit) } else { (best, largest) };
                    finite &= logit.is_finite();
                }
                out[0] = if finite { best as u32 } else { NO_CLASS };
            },
        );
        Ok(())
    }
}
