//! The gradients of a step: the weights', and those of the values that the engine has watched.

use halograph_tensor::{Matrix, Tape, Var};

use super::NormUse;
use crate::base::Result;

/// A value that is no weight, and whose gradient the engine asks for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Watched {
    /// The rows that were read from the history of this stage.
    History(usize),
    /// The learned rows of the ids.
    Ids,
    /// This entry of the carry.
    Carry(usize),
    /// A batch's share of one of the two sums that batch norm's backward pass needs.
    NormSum { site: usize, which: usize },
}

/// What is left of a [`Step`](super::Step) that has finished.
pub(crate) struct Recording {
    pub(super) tape: Tape,
    /// The tape lists the gradients of so many weights, and then those of `watched`.
    pub(super) weights: usize,
    pub(super) watched: Vec<Watched>,
    pub norms: Vec<NormUse>,
}

#[derive(Default)]
pub(crate) struct Gradients {
    /// In the order of the layout. A weight that the loss does not depend on has none.
    pub weights: Vec<Option<Matrix>>,
    watched: Vec<(Watched, Option<Matrix>)>,
}

impl Recording {
    /// What the model has added to the loss, 1 × 1. [`Recording::backward`] includes its gradient.
    pub fn penalty(&self) -> Option<&Matrix> {
        self.tape.penalty()
    }

    /// Goes back from the gradient of `output`.
    pub fn backward(self, output: Var, grad: Matrix) -> Result<Gradients> {
        let mut weights = self.tape.backward(output, grad)?;
        let rest = weights.split_off(self.weights.min(weights.len()));
        Ok(Gradients { weights, watched: self.watched.into_iter().zip(rest).collect() })
    }
}

impl Gradients {
    pub fn take(&mut self, value: Watched) -> Option<Matrix> {
        self.watched.iter_mut().find(|(watched, _)| *watched == value)?.1.take()
    }
}
