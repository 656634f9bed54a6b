//! What inference passes to a halo in place of a history.
//!
//! A layer that narrows its rows, as the last one does, reads its neighbours only through linear
//! maps. In inference these are the same in every batch. So each node's are computed once, with its
//! history, and a halo is read from their much smaller tables.

use halograph_tensor::{Device, Matrix, Tape, Var};

use super::TracedModel;
use crate::base::Result;
use crate::layers::{Inputs, Phase, Projection, Step, Subgraph, Weights};

/// A linear map of the history before a `stage`.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    pub stage: usize,
    pub width: usize,
    pub(super) projection: Projection,
    /// Whether that stage also reads the own rows of the history.
    pub(super) reads_own: bool,
}

/// The messages of a `stage` that `step` has just run on `subgraph`, in evaluation. There are none
/// unless the stage can do without the halo's history, and they are at most half as wide as that.
pub(super) fn trace(
    model: &TracedModel,
    stage: usize,
    (step, kept): (&Step, usize),
    (subgraph, weights): (&Subgraph, &Weights),
) -> Result<Vec<Message>> {
    let nodes = &subgraph.nodes;
    let width = |projection: &Projection| weights.get(projection.weight).value.rows();
    let blank = |rows, width| Var::new(Matrix::blank(&Device::cpu(), rows, width)?.into(), nodes);
    let total: usize = step.projections.iter().map(width).sum();
    if total == 0 || 2 * total > model.widths[stage - 1] || !step.terms.is_empty() {
        return Ok(Vec::new());
    }
    let given = model.widths[stage - 1];
    for (reads_own, before) in
        [(false, Var::absent(nodes, given)), (true, blank(nodes.own(), given)?)]
    {
        let mut trial = Step::new(subgraph, weights, Phase::Evaluation, Tape::new(false));
        trial.follows_projections = true;
        trial.carry = step.carry[..kept].to_vec();
        for projection in &step.projections {
            trial.received.push((*projection, blank(nodes.count(), width(projection))?));
        }
        let rows = model.run(&mut trial, stage, &mut Inputs::default(), Some(before), None);
        if rows.is_ok_and(|rows| trial.has_at_hand(&rows)) {
            let message =
                |&projection| Message { stage, width: width(&projection), projection, reads_own };
            return Ok(step.projections.iter().map(message).collect());
        }
    }
    Ok(Vec::new())
}
