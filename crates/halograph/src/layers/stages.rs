//! A model as the engine runs it: a list of stages, with a history between each two.

use std::sync::Arc;

use halograph_graph::InputKind;
use halograph_tensor::{NodeList, Take, Var};

use super::{Embedder, Inputs, Model, RecurrentLayer, Step};
use crate::base::Result;

/// The encoder, if there is one, and then each layer. The first layer's stage starts with `encode`.
///
/// The encoder is a stage so that it has a history, and the halo's sequences need not be run.
pub(crate) struct Stages {
    pub encoder: Option<RecurrentLayer>,
    /// Of a model of links, whose outputs also get the length 1.
    pub embedder: Option<Embedder>,
    pub model: Box<dyn Model>,
}

impl Stages {
    /// The stage of the first layer, which reads the features.
    pub fn first_layer(&self) -> usize {
        self.encoder.iter().len()
    }

    /// The stage that reads an input of this `kind`.
    pub fn reader_of(&self, kind: InputKind) -> usize {
        if kind == InputKind::Sequence { 0 } else { self.first_layer() }
    }

    /// The model's output, which must be `width` wide, from that of the last stage.
    pub fn read_out(&self, step: &mut Step, width: usize, x: Var) -> Result<Var> {
        let out = step.run_readout(&*self.model, width, x)?;
        if self.embedder.is_some() { step.normalize(out) } else { Ok(out) }
    }

    /// The width of each stage's output.
    pub fn widths(&self) -> Vec<usize> {
        self.encoder
            .iter()
            .map(|encoder| encoder.shape.outputs())
            .chain(self.model.widths())
            .collect()
    }

    /// The stage whose output serves as the nodes' embeddings.
    pub fn last_hidden(&self) -> Option<usize> {
        self.model.last_hidden().map(|layer| layer + self.first_layer())
    }

    /// The own rows of `stage`, which must be `width` wide, or those of `targets` alone. It takes
    /// what it needs out of `inputs`. After the first stage, `before` has the output of the one
    /// before, for own and halo nodes.
    pub fn run(
        &self,
        step: &mut Step,
        (stage, width): (usize, usize),
        inputs: &mut Inputs,
        before: Option<Var>,
        targets: Option<Arc<NodeList>>,
    ) -> Result<Var> {
        if let Some(encoder) = self.encoder.as_ref().filter(|_| stage == 0) {
            let sequences = inputs.sequences.take().expect("data without sequences is refused");
            return Ok(step.recur(encoder, sequences, Take::Last)?.0);
        }
        let x = match (stage - self.first_layer(), before) {
            (1.., Some(before)) => before,
            (_, encoded) => step.run_encode(self, std::mem::take(inputs), encoded)?,
        };
        targets.into_iter().for_each(|targets| step.narrow(targets));
        step.run_layer(&*self.model, stage - self.first_layer(), width, x)
    }
}
