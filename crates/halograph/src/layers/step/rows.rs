//! What a model does without neighbours.

use halograph_tensor::{KernelSet, Norm, Over, Sequences, Take, Var};

use super::Step;
use crate::base::{Error, Result};
use crate::layers::{
    BatchNorm, Linear, NormUse, Phase, Projection, RecurrentLayer, Rows, Watched, WeightId,
};

impl Step<'_> {
    /// In training, zeroes values with probability `p` and scales the others by 1 / (1 − `p`).
    pub fn dropout(&mut self, x: Rows, p: f32) -> Result<Rows> {
        if !(0.0..=1.0).contains(&p) {
            return Err(Error::failure(format!(
                "the model asks for dropout of {p}; it must be from 0 to 1"
            )));
        }
        match self.noise(p) {
            Some(noise) => Ok(Rows(self.tape.dropout(x.0, noise)?)),
            None => Ok(x),
        }
    }

    /// max(0, x).
    pub fn relu(&mut self, x: Rows) -> Result<Rows> {
        self.norm_relu(x, None, None)
    }

    /// x where it is positive, and eˣ − 1 elsewhere.
    pub fn elu(&mut self, x: Rows) -> Result<Rows> {
        Ok(Rows(self.tape.elu(x.0)?))
    }

    /// `a x + b y`.
    pub fn add(&mut self, a: f32, x: Rows, b: f32, y: Rows) -> Result<Rows> {
        Ok(Rows(self.tape.add(a, x.0, b, y.0)?))
    }

    /// The columns of all `parts`, side by side.
    pub fn concat(&mut self, parts: &[Rows]) -> Result<Rows> {
        let parts: Vec<Var> = parts.iter().map(|part| part.0.clone()).collect();
        Ok(Rows(self.tape.concat(&parts)?))
    }

    /// Some of the `columns` of `x`.
    pub fn columns(&mut self, x: Rows, columns: std::ops::Range<usize>) -> Result<Rows> {
        Ok(Rows(self.tape.columns(x.0, columns)?))
    }

    /// The rows of `x` for the nodes that this step computes.
    pub fn own(&mut self, x: Rows) -> Result<Rows> {
        Ok(Rows(self.tape.select(x.0, &self.block.targets)?))
    }

    /// Adds the own rows of `x` to the carry, where later steps find them with [`Step::kept`].
    pub fn keep(&mut self, x: &Rows) {
        self.carry.push(Some(x.0.clone().own()));
    }

    /// What call number `index` of [`Step::keep`] kept, for the nodes that this step computes.
    pub fn kept(&mut self, index: usize) -> Result<Rows> {
        let count = self.carry.len();
        let missing =
            || Error::failure(format!("the model asks for entry {index} of a carry of {count}"));
        let rows = self.carry.get(index).cloned().flatten().ok_or_else(missing)?;
        self.read.push(index);
        self.own(Rows(rows))
    }

    /// The same rows, gathered into one matrix. That saves time where several ops read them.
    pub fn gathered(&mut self, x: Rows) -> Result<Rows> {
        // The halo's given rows may never be read, and the own ones are read where they lie.
        let is_given = self.given.as_ref().is_some_and(|given| x.0.is(given));
        Ok(if is_given { x } else { Rows(x.0.fetched()?) })
    }

    /// All that has been kept.
    pub fn all_kept(&mut self) -> Result<Vec<Rows>> {
        (0..self.carry.len()).map(|index| self.kept(index)).collect()
    }

    /// ReLU(norm(z) + skip), in one pass.
    pub fn norm_relu(
        &mut self,
        z: Rows,
        norm: Option<&BatchNorm>,
        skip: Option<Rows>,
    ) -> Result<Rows> {
        let norm = norm.map(|norm| self.apply(norm, &z.0)).transpose()?;
        Ok(Rows(self.tape.relu(z.0, norm, skip.map(|skip| skip.0))?))
    }

    /// Chooses the moments for this use of `norm`.
    fn apply(&mut self, norm: &BatchNorm, z: &Var) -> Result<Norm> {
        let site = self.norms.len();
        let whole =
            self.whole.and_then(|whole| Some((whole.nodes, whole.norms.get(site)?.clone())));
        let known = whole.map(|(nodes, (moments, sums))| {
            let [index, _] = [0, 1].map(|which| self.list(Watched::NormSum { site, which }));
            (moments, Over::Graph { nodes, sums, index })
        });
        let mut moments = None;
        if known.is_none() && !matches!(self.phase, Phase::Evaluation) {
            // Over the whole graph each node counts once, where it is an own node.
            let z = if self.whole.is_some() { z.clone().own() } else { z.clone() };
            moments = Some((z.moments()?, z.shape().0));
        }
        let taken = moments.clone().map(|(moments, _)| (moments, Over::TheseRows));
        self.norms.push(NormUse { norm: *norm, moments, tracked: true });
        Ok(norm.with(self.weights, known.or(taken)))
    }

    /// x Wᵀ + b, for a `weight` of [outputs, inputs].
    pub fn linear(&mut self, x: Rows, weight: WeightId, bias: Option<WeightId>) -> Result<Rows> {
        let projection = Projection { weight, bias };
        self.projected(&x, projection).map_or_else(|| self.project(x.0, projection).map(Rows), Ok)
    }

    /// `sum` + linear(x), in one pass.
    pub fn add_linear(&mut self, sum: Rows, x: Rows, linear: &Linear) -> Result<Rows> {
        let [weight, bias] = [linear.weight, linear.bias].map(|id| self.weights.get(id));
        Ok(Rows(self.tape.linear_onto(Some(sum.0), x.0, &weight, Some(&bias))?))
    }

    /// GCNII's identity mapping: (1 − β) x + β x W, for a square W.
    pub fn identity_mapping(&mut self, x: Rows, weight: WeightId, beta: f32) -> Result<Rows> {
        Ok(Rows(self.tape.near_identity(x.0, &self.weights.get(weight), beta)?))
    }

    /// x Wₗ, where `weights` has a square W for each l.
    pub fn linear_from_stack(&mut self, x: Rows, weights: WeightId, l: usize) -> Result<Rows> {
        Ok(Rows(self.tape.linear_from_stack(x.0, &self.weights.get(weights), l)?))
    }

    /// The output of a recurrent `layer` at every step. A row of `x` has its steps side by side, and
    /// so has a row of the result.
    pub fn recurrent_steps(&mut self, layer: &RecurrentLayer, x: Rows) -> Result<Rows> {
        self.recur(layer, Sequences { steps: x.0, lengths: None, first: None }, Take::Steps)
    }

    /// The next state of a recurrent `cell`, from one step's `input` and its `state`.
    pub fn recurrent_cell(
        &mut self,
        cell: &RecurrentLayer,
        input: Rows,
        state: Rows,
    ) -> Result<Rows> {
        let one_step = Sequences { steps: input.0, lengths: None, first: Some(state.0) };
        self.recur(cell, one_step, Take::Last)
    }

    pub(in crate::layers) fn recur(
        &mut self,
        layers: &RecurrentLayer,
        x: Sequences,
        take: Take,
    ) -> Result<Rows> {
        let steps = x.lengths.is_none().then(|| x.steps.cols() / layers.shape.inputs);
        self.recurrences.push((layers.shape, steps));
        self.kernels.insert(KernelSet::Cells);
        let weights = Vec::from_iter(layers.weights.iter().map(|&id| self.weights.get(id)));
        Ok(Rows(self.tape.recur(layers.shape, &weights, x, take)?))
    }

    /// Σₗ αₗ `parts`ₗ, where α is the softmax of the `score` of each part's share of `keys`.
    pub fn attention_pool(&mut self, parts: &[Rows], keys: Rows, score: &Linear) -> Result<Rows> {
        let parts = Vec::from_iter(parts.iter().map(|part| part.0.clone()));
        let [weight, bias] = [score.weight, score.bias].map(|id| self.weights.get(id));
        Ok(Rows(self.tape.blend(&parts, keys.0, &weight, &bias)?))
    }

    /// (1 + ε) x, for a tensor `epsilon` of one value.
    pub fn scale_by_one_plus(&mut self, x: Rows, epsilon: WeightId) -> Result<Rows> {
        Ok(Rows(self.tape.gain(x.0, &self.weights.get(epsilon))?))
    }

    /// The mean of the `heads` equal parts of each row, plus b.
    pub fn mean_of_heads(&mut self, x: Rows, heads: usize, bias: WeightId) -> Result<Rows> {
        let mean = self.tape.head_mean(x.0, heads)?;
        Ok(Rows(self.tape.add_bias(mean, &self.weights.get(bias))?))
    }

    /// Gives `f(x)`. In training, it adds to the loss `weight` times the mean distance from that to
    /// `f(x + noise)`. The noisy pass leaves batch norm's running moments alone.
    pub fn with_lipschitz_penalty(
        &mut self,
        x: Rows,
        weight: f32,
        deviation: f32,
        f: impl Fn(&mut Self, Rows) -> Result<Rows>,
    ) -> Result<Rows> {
        let counts = weight > 0.0 && (self.tape.is_recording() || self.whole.is_some());
        let Some(noise) = self.draw(0.0).filter(|_| counts) else { return f(self, x) };
        let out = f(self, x.clone())?;
        self.penalises_halo |= out.0.shape().0 > self.block.sources.own();
        let tracked = self.norms.len();
        let noisy = Rows(self.tape.add_noise(x.0, &noise, deviation)?);
        let moved = f(self, noisy)?;
        self.norms[tracked..].iter_mut().for_each(|used| used.tracked = false);
        let difference = self.add(1.0, moved, -1.0, out.clone())?;
        self.tape.penalize(difference.0, weight * self.share)?;
        Ok(out)
    }
}
