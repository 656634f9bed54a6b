//! Calibrating outputs on the validation nodes: a temperature and a bias for each output (Guo et al.
//! 2017), and the strength of a correction.

use halograph_graph::Labels;
use rayon::prelude::*;

use super::{Task, residuals};

/// Leaving the outputs as they are counts as much as so many nodes, so that a few cannot mislead it.
const PRIOR: f64 = 4.0;
const STEPS: usize = 60;
/// The nodes that one thread sums at a time.
const PIECE: usize = 256;

/// `scale` x + `strength` c + `bias`, for outputs x and a correction c.
#[derive(Clone, Debug)]
pub(crate) struct Calibration {
    pub scale: f32,
    pub strength: f32,
    pub bias: Vec<f32>,
    /// The mean loss that it leaves, with the price of the prior.
    pub loss: f64,
}

/// A row of `outputs`, and of any `correction`, for each of the `nodes`.
struct Problem<'a> {
    task: Task,
    outputs: &'a [f32],
    correction: Option<&'a [f32]>,
    labels: &'a Labels,
    nodes: &'a [u32],
}

impl Calibration {
    /// The one with the least loss, by gradient descent with Barzilai and Borwein's steps. The loss is convex.
    pub fn fit(
        task: Task,
        outputs: &[f32],
        correction: Option<&[f32]>,
        labels: &Labels,
        nodes: &[u32],
    ) -> Self {
        let problem = Problem { task, outputs, correction, labels, nodes };
        // In these units, all parameters move the outputs about as much.
        let unit = |all: &[f32]| {
            (all.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() / nodes.len().max(1) as f64)
                .max(1e-12)
                .recip()
        };
        let mut units = vec![1.0; 2 + labels.classes];
        units[0] = unit(outputs).min(1.0);
        units[1] = correction.map_or(0.0, unit).min(1e4);

        let mut changes = vec![0.0; units.len()];
        let (mut loss, mut gradient) = problem.at(&changes);
        let mut step = 1.0;
        for _ in 0..STEPS {
            let direction =
                Vec::from_iter(gradient.iter().zip(&units).map(|(slope, unit)| -slope * unit));
            let next =
                Vec::from_iter(changes.iter().zip(&direction).map(|(now, way)| now + step * way));
            let (next_loss, next_gradient) = problem.at(&next);
            if next_loss.is_nan() || next_loss >= loss {
                step /= 4.0;
                continue;
            }
            let along =
                |gradient: &[f64]| direction.iter().zip(gradient).map(|(a, b)| a * b).sum::<f64>();
            let curvature = along(&next_gradient) - along(&gradient);
            step *= if curvature > 0.0 { (-along(&gradient) / curvature).min(100.0) } else { 2.0 };
            changes = next;
            loss = next_loss;
            gradient = next_gradient;
        }
        Self::of(&changes, loss)
    }

    /// From the changes to the scale, to the strength and to each bias.
    fn of(changes: &[f64], loss: f64) -> Self {
        let bias = changes[2..].iter().map(|&bias| bias as f32).collect();
        Self { scale: 1.0 + changes[0] as f32, strength: changes[1] as f32, bias, loss }
    }

    /// For whole rows.
    pub fn apply(&self, outputs: &[f32], correction: Option<&[f32]>) -> Vec<f32> {
        let added = |at: usize| {
            correction.map_or(0.0, |all| self.strength * all[at]) + self.bias[at % self.bias.len()]
        };
        outputs.iter().enumerate().map(|(at, x)| self.scale * x + added(at)).collect()
    }
}

impl Problem<'_> {
    /// The loss and its gradient.
    fn at(&self, changes: &[f64]) -> (f64, Vec<f64>) {
        let calibration = Calibration::of(changes, 0.0);
        let pieces = self.nodes.par_chunks(PIECE).enumerate();
        let sums: Vec<_> =
            pieces.map(|(piece, nodes)| self.sums(&calibration, piece * PIECE, nodes)).collect();
        // The strength has a scale of its own, which no prior knows.
        let prior = |at: usize| if at == 1 { 0.01 * PRIOR } else { PRIOR };
        let mut loss = changes
            .iter()
            .enumerate()
            .map(|(at, change)| prior(at) * change * change / 2.0)
            .sum::<f64>();
        let mut gradient =
            Vec::from_iter(changes.iter().enumerate().map(|(at, change)| prior(at) * change));
        for (of_loss, of_gradient) in sums {
            loss += of_loss;
            gradient.iter_mut().zip(of_gradient).for_each(|(sum, term)| *sum += term);
        }
        let count = self.nodes.len().max(1) as f64;
        (loss / count, gradient.into_iter().map(|sum| sum / count).collect())
    }

    /// Of some `nodes`, whose rows start at `first`.
    fn sums(&self, calibration: &Calibration, first: usize, nodes: &[u32]) -> (f64, Vec<f64>) {
        let width = self.labels.classes;
        let mut loss = 0.0;
        let mut gradient = vec![0.0; 2 + width];
        for (row, &node) in (first..).zip(nodes) {
            let outputs = &self.outputs[row * width..][..width];
            let correction = self.correction.map(|all| &all[row * width..][..width]);
            let calibrated = calibration.apply(outputs, correction);
            loss += self.task.node_loss(&calibrated, self.labels, node as usize);
            for (column, residual) in
                residuals(self.task, &calibrated, self.labels, node).into_iter().enumerate()
            {
                let slope = -f64::from(residual) * self.task.steepness();
                gradient[0] += slope * f64::from(outputs[column]);
                gradient[1] += slope * correction.map_or(0.0, |row| f64::from(row[column]));
                gradient[2 + column] += slope;
            }
        }
        (loss, gradient)
    }
}
