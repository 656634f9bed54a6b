//! The setting `weights`: starting from a model file, or from a state dict of PyTorch's.

use std::collections::HashSet;

use super::{Checkpoint, Part, StateDict, check};
use crate::nn::{Layout, NamedTensor};
use crate::{Event, Result};

/// Where PyGAS keeps tensors that a model may not use: a batch norm for each layer whatever
/// `batch_norm` is, and second names for the two groups of weight decay.
const SPARE: [&str; 3] = ["bns.", "reg_modules.", "nonreg_modules."];

impl Checkpoint {
    /// The tensors that `weights` names, checked against this model. Those of `gin` may lack the
    /// running moments, which PyGAS does not keep and the engine computes.
    pub fn starting_weights(
        &self,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Option<Vec<NamedTensor>>> {
        let Some(path) = self.config.weights.as_deref().map(Checkpoint::path) else {
            return Ok(None);
        };
        let (state, layout) = (StateDict::load(&path)?, self.layout()?);
        fit(&state, &layout, tell).map(Some).map_err(|error| error.in_file(&path))
    }
}

pub(super) fn fit(
    state: &StateDict,
    layout: &Layout,
    tell: &mut dyn FnMut(Event),
) -> Result<Vec<NamedTensor>> {
    let whole = Part { state, prefix: "" };
    let mut tensors = if whole.is_model() {
        Checkpoint::load_from(state, "")?.tensors
    } else {
        without_spares(whole.tensors()?, layout, tell)
    };
    // Blanks stand in for the moments that the engine will measure, during the check alone.
    let found = tensors.len();
    tensors.extend(layout.unmeasured(&tensors).into_iter().map(|(_, blank)| blank));
    check(layout, &tensors)?;
    tensors.truncate(found);
    Ok(tensors)
}

fn without_spares(
    tensors: Vec<NamedTensor>,
    layout: &Layout,
    tell: &mut dyn FnMut(Event),
) -> Vec<NamedTensor> {
    let used: HashSet<_> = layout.shapes().map(|(name, _)| name).collect();
    let (spare, kept): (Vec<_>, _) =
        tensors.into_iter().partition(|NamedTensor { name, .. }| {
            !used.contains(name.as_str()) && SPARE.iter().any(|start| name.starts_with(start))
        });
    // A batch norm that never ran still has a running mean of 0.
    let has_run = |NamedTensor { name, values, .. }: &&NamedTensor| {
        name.starts_with("bns.") && name.ends_with("mean") && values.iter().any(|&x| x != 0.0)
    };
    if let Some(NamedTensor { name, .. }) = spare.iter().find(has_run) {
        let advice = "if these weights were trained with batch norm, set batch_norm=true";
        tell(Event::Warning(&format!("{name} has been trained, but is ignored; {advice}")));
    }
    kept
}
