//! What a model does with neighbours: from own and halo rows to own rows.

use std::sync::Arc;

use halograph_tensor::{Block, Factors, Matrix, Onto, Summation};

use super::Step;
use crate::Result;
use crate::nn::{Rows, WeightId};

/// What one multiply-add costs in an aggregation, in those of a matrix product.
const SPARSE_COST: f64 = 5.0;
/// Features are kept a second time, aggregated, while they are at most this many times as wide as
/// the layer that reads them. Past that, the copy costs much memory and saves little time.
const WIDEST_AGGREGATED: usize = 4;

/// How the rows of a node's neighbours, each times its edge's weight, become one. Without
/// neighbours, that is zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aggregator {
    /// Their sum: A x.
    Sum,
    /// Their sum over their number.
    Mean,
    /// The smallest value in each column.
    Min,
    /// The largest value in each column.
    Max,
}

/// What a convolution adds to its product.
pub(crate) enum Added {
    Bias(WeightId),
    Rows(Rows),
}

impl Step<'_> {
    /// Combines each node's neighbours. `x` must have rows for the own nodes and the halo.
    pub fn aggregate(&mut self, x: Rows, aggregator: Aggregator) -> Result<Rows> {
        Ok(Rows(match aggregator {
            Aggregator::Sum | Aggregator::Mean => return self.spread(x, aggregator, None),
            Aggregator::Min => self.tape.extremes(&self.block, x.0, false),
            Aggregator::Max => self.tape.extremes(&self.block, x.0, true),
        }?))
    }

    /// The sum or the mean, added `onto` something.
    fn spread(&mut self, x: Rows, aggregator: Aggregator, onto: Option<Onto>) -> Result<Rows> {
        let degrees = (aggregator == Aggregator::Mean).then(|| self.degrees()).transpose()?;
        let factors = degrees.as_deref().map(|degrees| (Factors::Mean, degrees));
        Ok(Rows(self.tape.aggregate(&self.block, x.0, Summation { onto, gain: 1.0, factors })?))
    }

    /// (1 − α) A x + α `start`.
    pub(crate) fn teleport(&mut self, x: Rows, alpha: f32, start: Rows) -> Result<Rows> {
        let how =
            Summation { onto: Some(Onto::Rows(alpha, start.0)), gain: 1.0 - alpha, factors: None };
        Ok(Rows(self.tape.aggregate(&self.block, x.0, how)?))
    }

    /// `x + y`, with each row of `y` scaled by its node's in-degree.
    pub(crate) fn add_by_degree(&mut self, x: Rows, y: Rows, factors: Factors) -> Result<Rows> {
        let degrees = self.degrees()?;
        Ok(Rows(self.tape.add_scaled(x.0, y.0, &degrees, factors)?))
    }

    fn degrees(&mut self) -> Result<Arc<Matrix>> {
        let degrees = self.degrees.take().map_or_else(|| self.block.degrees().map(Arc::new), Ok)?;
        Ok(self.degrees.insert(degrees).clone())
    }

    /// The sum or the mean of the neighbours' x Wᵀ, plus `added`, in whichever order costs less.
    pub(crate) fn convolve(
        &mut self,
        x: Rows,
        weight: WeightId,
        aggregator: Aggregator,
        added: Added,
    ) -> Result<Rows> {
        let weight = self.weights.get(weight);
        let (sum, bias) = match added {
            Added::Bias(bias) => (None, Some(self.weights.get(bias))),
            Added::Rows(rows) => (Some(rows.0), None),
        };
        let (inputs, outputs) = (x.width(), weight.value.rows());
        let Block { sources, targets, dropout, .. } = &self.block;
        if let Some((_, aggregated)) = self.inputs.as_ref().filter(|given| x.0.is(&given.0))
            && inputs <= WIDEST_AGGREGATED * outputs
            && dropout.is_none()
        {
            self.aggregates_features = true;
            if let Some(aggregated) = aggregated.clone() {
                let mut x = self.own(Rows(aggregated))?.0;
                if aggregator == Aggregator::Mean {
                    let degrees = self.degrees()?;
                    x = self.tape.scale_rows(x, &degrees, Factors::Mean)?;
                }
                return Ok(Rows(self.tape.linear_onto(sum, x, &weight, bias.as_ref())?));
            }
        }
        let entries = targets.own() as f64 * self.mean_degree;
        let cost = |transformed: usize, aggregated: usize| {
            (transformed * inputs * outputs) as f64 + SPARSE_COST * entries * aggregated as f64
        };
        if !x.0.is_sparse() && cost(targets.own(), inputs) <= cost(sources.count(), outputs) {
            let x = self.spread(x, aggregator, None)?.0;
            return Ok(Rows(self.tape.linear_onto(sum, x, &weight, bias.as_ref())?));
        }
        let x = Rows(self.tape.linear(x.0, &weight, None)?);
        let onto = sum.map(|rows| Onto::Rows(1.0, rows)).or(bias.as_ref().map(Onto::Bias));
        self.spread(x, aggregator, onto)
    }

    /// GAT's attention in `heads` heads, with the vectors for sources and for targets, and with
    /// dropout of `p` on the attention.
    pub(crate) fn attend(
        &mut self,
        x: Rows,
        vectors: [WeightId; 2],
        heads: usize,
        p: f32,
    ) -> Result<Rows> {
        let [source, target] = vectors.map(|vector| self.weights.get(vector));
        let sources = self.tape.head_scores(x.0.clone(), &source, heads)?;
        let own = self.own(x.clone())?;
        let (targets, noise) = (self.tape.head_scores(own.0, &target, heads)?, self.noise(p));
        Ok(Rows(self.tape.attend(&self.block, x.0, [sources, targets], noise)?))
    }
}
