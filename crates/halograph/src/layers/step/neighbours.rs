//! What a model does with neighbours: from own and halo rows to own rows.

use std::sync::Arc;

use halograph_tensor::{Block, Factors, KernelSet, Matrix, Onto, Summation};

use super::Step;
use crate::base::Result;
use crate::layers::{Linear, Projection, Rows, WeightId};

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
#[non_exhaustive]
pub enum Added {
    /// This tensor, to every row.
    Bias(WeightId),
    /// A row for each node that the layer computes.
    Rows(Rows),
}

/// PNA's factors of a node's in-degree d. Each holds δ, the mean of ln(d + 1) in the training graph.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum DegreeScaler {
    /// ln(d + 1) / δ.
    Amplification(f32),
    /// δ / (ln(d + 1) + 1e-5).
    Attenuation(f32),
}

impl Step<'_> {
    /// Combines each node's neighbours. `x` must have rows for the own nodes and the halo.
    pub fn aggregate(&mut self, x: Rows, aggregator: Aggregator) -> Result<Rows> {
        self.reads_all_edges = true;
        let largest = match aggregator {
            Aggregator::Sum | Aggregator::Mean => return self.sum_or_mean(x, aggregator, None),
            Aggregator::Min => false,
            Aggregator::Max => true,
        };
        self.kernels.insert(KernelSet::Attention);
        Ok(Rows(self.tape.extremes(&self.block, x.0, largest)?))
    }

    /// The sum or the mean, added `onto` something.
    fn sum_or_mean(&mut self, x: Rows, aggregator: Aggregator, onto: Option<Onto>) -> Result<Rows> {
        self.reads_all_edges = true;
        let degrees = (aggregator == Aggregator::Mean).then(|| self.degrees()).transpose()?;
        let factors = degrees.as_deref().map(|degrees| (Factors::Mean, degrees));
        Ok(Rows(self.tape.aggregate(&self.block, x.0, Summation { onto, gain: 1.0, factors })?))
    }

    /// A step of personalised PageRank: (1 − α) A x + α `start`.
    pub fn teleport(&mut self, x: Rows, alpha: f32, start: Rows) -> Result<Rows> {
        self.reads_all_edges = true;
        let how =
            Summation { onto: Some(Onto::Rows(alpha, start.0)), gain: 1.0 - alpha, factors: None };
        Ok(Rows(self.tape.aggregate(&self.block, x.0, how)?))
    }

    /// `x + y`, with each row of `y` scaled by its node's in-degree.
    pub fn add_scaled_by_degree(&mut self, x: Rows, y: Rows, scaler: DegreeScaler) -> Result<Rows> {
        let factors = match scaler {
            DegreeScaler::Amplification(delta) => Factors::Amplify(delta),
            DegreeScaler::Attenuation(delta) => Factors::Attenuate(delta),
        };
        let degrees = self.degrees()?;
        Ok(Rows(self.tape.add_scaled(x.0, y.0, &degrees, factors)?))
    }

    fn degrees(&mut self) -> Result<Arc<Matrix>> {
        self.reads_all_edges = true;
        let degrees = self.degrees.take().map_or_else(|| self.block.degrees().map(Arc::new), Ok)?;
        Ok(self.degrees.insert(degrees).clone())
    }

    /// The aggregate of the neighbours' x Wᵀ, plus `added`. A sum or a mean runs in the cheaper order.
    /// A minimum or a maximum is that of the products, not the product of the extremes.
    pub fn convolve(
        &mut self,
        x: Rows,
        weight: WeightId,
        aggregator: Aggregator,
        added: Added,
    ) -> Result<Rows> {
        if matches!(aggregator, Aggregator::Min | Aggregator::Max) {
            let messages = self.linear(x, weight, None)?;
            let extremes = self.aggregate(messages, aggregator)?;
            return match added {
                Added::Bias(bias) => self.mean_of_heads(extremes, 1, bias),
                Added::Rows(rows) => self.add(1.0, extremes, 1.0, rows),
            };
        }
        let projected = self.projected(&x, Projection { weight, bias: None });
        let weight = self.weights.get(weight);
        let (sum, bias) = match added {
            Added::Bias(bias) => (None, Some(self.weights.get(bias))),
            Added::Rows(rows) => (Some(rows.0), None),
        };
        let inputs = x.width();
        let outputs = weight.value.rows();
        let Block { sources, targets, dropout, .. } = &self.block;
        if let Some((_, aggregated)) = self.inputs.as_ref().filter(|given| x.0.is(&given.0))
            && inputs <= WIDEST_AGGREGATED * outputs
            && dropout.is_none()
        {
            self.aggregates_features = true;
            self.reads_all_edges = true;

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
        let is_cheaper = cost(targets.own(), inputs) <= cost(sources.count(), outputs);
        if is_cheaper && projected.is_none() && !x.0.is_sparse() {
            let x = self.sum_or_mean(x, aggregator, None)?.0;
            return Ok(Rows(self.tape.linear_onto(sum, x, &weight, bias.as_ref())?));
        }
        let x = projected.map_or_else(|| self.tape.linear(x.0, &weight, None).map(Rows), Ok)?;
        let onto = sum.map(|rows| Onto::Rows(1.0, rows)).or(bias.as_ref().map(Onto::Bias));
        self.sum_or_mean(x, aggregator, onto)
    }

    /// For each node, the one of `linears` that belongs to its type. That reads the node's own row and
    /// then the mean of each relation into it, side by side. Nodes of any further types get zeros.
    pub fn convolve_by_relation(&mut self, x: Rows, linears: &[Linear]) -> Result<Rows> {
        let weights = Vec::from_iter(
            linears.iter().map(|it| [it.weight, it.bias].map(|id| self.weights.get(id))),
        );
        self.terms.resize(self.terms.len().max(weights.len()), 0);
        self.terms
            .iter_mut()
            .zip(&weights)
            .for_each(|(terms, [weight, _])| *terms += weight.value.cols());
        let relations = self.relations.as_ref().expect("the engine has traced the model");
        let out = self.tape.relate(relations, x.0, weights)?;
        self.own(Rows(out))
    }

    /// GAT's attention in `heads` heads, with the vectors for sources and for targets, and with
    /// dropout of `p` on the attention.
    pub fn attention(
        &mut self,
        x: Rows,
        vectors: [WeightId; 2],
        heads: usize,
        p: f32,
    ) -> Result<Rows> {
        let [source, target] = vectors.map(|vector| self.weights.get(vector));
        let sources = self.tape.head_scores(x.0.clone(), &source, heads)?;
        let own = self.own(x.clone())?;
        let targets = self.tape.head_scores(own.0, &target, heads)?;
        self.reads_all_edges = true;
        let noise = self.noise(p);
        self.kernels.insert(KernelSet::Attention);
        Ok(Rows(self.tape.attend(&self.block, x.0, [sources, targets], noise)?))
    }
}
