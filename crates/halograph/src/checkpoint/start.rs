//! The setting `weights`: starting from a model file, or from a state dict of PyTorch's.

use std::collections::HashSet;
use std::sync::Arc;

use halograph_graph::{Scaling, Schema};

use super::{Checkpoint, FORMAT};
use crate::base::{Error, Event, NamedTensor, Result, text};
use crate::formats::Part;
use crate::layers::Layout;
use crate::trees::Forest;

/// Where PyGAS keeps tensors that a model may not use: a batch norm for each layer whatever
/// `batch_norm` is, and second names for the two groups of weight decay.
const SPARE: [&str; 3] = ["bns.", "reg_modules.", "nonreg_modules."];

/// The settings that change what a model computes, but none of its tensors' shapes.
const SHAPELESS: [&str; 10] = [
    "encoder",
    "residual",
    "alpha",
    "theta",
    "aggregators",
    "scalers",
    "directed",
    "loop",
    "norm",
    "normalize_features",
];

/// What turns data into a model's features. A job fits each part that it is not given.
#[derive(Default)]
pub(crate) struct Encoding {
    pub schema: Option<Schema>,
    pub scaling: Option<Scaling>,
    pub forest: Option<Arc<Forest>>,
}

impl Checkpoint {
    /// The tensors that `weights` names, checked against this model. Those of `gin` may lack the
    /// running moments, which PyGAS does not keep and the engine measures. A model file also gives
    /// the mean log degree that its weights were trained with, and any learned rows.
    pub fn starting_weights(
        &mut self,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Option<Vec<NamedTensor>>> {
        let Some(path) = self.config.training.weights.as_deref().map(Checkpoint::path) else {
            return Ok(None);
        };
        let (state, rows) = super::open(&path)?;
        let layout = self.layout()?;
        let whole = Part { state: &state, prefix: "" };
        let tensors = match whole.is_of(FORMAT) {
            true => Checkpoint::load_from(&state, "", rows)
                .and_then(|earlier| self.adopt(earlier, emit)),
            false => whole.tensors().map(|tensors| without_spares(tensors, &layout, emit)),
        };
        tensors
            .and_then(|tensors| fit(tensors, &layout))
            .map(Some)
            .map_err(|error| error.in_file(&path))
    }

    fn adopt(
        &mut self,
        earlier: Checkpoint,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Vec<NamedTensor>> {
        let ours = self.config.stored();
        let theirs = earlier.config.stored();
        for key in SHAPELESS {
            if let (Some(now), Some(then)) = (ours.get(key), theirs.get(key))
                && now != then
            {
                let [now, then] = [now, then].map(text);
                emit(Event::Warning(&format!(
                    "the weights were trained with {key}={then}, and this run has {now}"
                )));
            }
        }
        let is_alike = earlier.schema.has_features_of(&self.schema)
            && (earlier.shares_outputs(self) || earlier.ids.is_some());
        if earlier.schema.is_of_tables() && !is_alike {
            emit(Event::Warning(
                "the weights were trained on tables that were encoded in another way, so they may not suit these",
            ));
        }
        // A new `Network` has seen no graph, and has 0.
        if earlier.mean_log_degree > 0.0 {
            self.mean_log_degree = earlier.mean_log_degree;
        }
        let tensors = earlier.with_outputs_of(self)?;
        let widths = [&earlier, self].map(|model| model.inputs.learns_ids.then_some(model.classes));
        if widths[0] != widths[1] {
            return Err(Error::bad_input(
                "its learned rows do not suit this model; leave task, learn_ids and hidden_channels as they were",
            ));
        }
        self.ids = earlier.ids;
        Ok(tensors)
    }
}

pub(super) fn fit(mut tensors: Vec<NamedTensor>, layout: &Layout) -> Result<Vec<NamedTensor>> {
    // Blanks stand in for the moments that the engine will measure, during the check alone.
    let found = tensors.len();
    tensors.extend(layout.unmeasured(&tensors).into_iter().map(|(_, blank)| blank));
    layout.check_values(&tensors)?;
    tensors.truncate(found);
    Ok(tensors)
}

fn without_spares(
    tensors: Vec<NamedTensor>,
    layout: &Layout,
    emit: &mut dyn FnMut(Event),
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
        emit(Event::Warning(&format!("{name} has been trained, but is ignored; {advice}")));
    }
    kept
}
