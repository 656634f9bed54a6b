//! Giving a model's weights the outputs of another, by the names of the classes, labels or targets.

use std::collections::{HashMap, HashSet};

use super::Checkpoint;
use crate::base::{NamedTensor, Result};

impl Checkpoint {
    fn output_names(&self) -> Option<&[String]> {
        self.schema.labels.as_ref()?.names.get(..self.classes)
    }

    pub(super) fn shares_outputs(&self, other: &Checkpoint) -> bool {
        let names =
            self.output_names().zip(other.output_names()).filter(|_| self.goal == other.goal);
        names.is_some_and(|(ours, theirs)| {
            !HashSet::<&String>::from_iter(ours).is_disjoint(&HashSet::from_iter(theirs))
        })
    }

    /// Its tensors, with the outputs of a `later` model if both name theirs, and share any.
    ///
    /// A new output starts as the mean of the earlier ones. So it is not yet the likeliest anywhere.
    pub(super) fn with_outputs_of(&self, later: &Checkpoint) -> Result<Vec<NamedTensor>> {
        let names = self.output_names().zip(later.output_names());
        let Some((then, now)) =
            names.filter(|(then, now)| then != now && self.shares_outputs(later))
        else {
            return Ok(self.tensors.clone());
        };
        let places = HashMap::<_, _>::from_iter(then.iter().zip(0..));
        let sources = Vec::from_iter(now.iter().map(|name| places.get(name).copied()));

        // The axes of the outputs are those that grow with their number.
        let wider = Checkpoint { classes: self.classes + 1, tensors: Vec::new(), ..self.clone() };
        let wider = wider.layout()?;
        let shapes = HashMap::<_, _>::from_iter(wider.shapes());
        let mut tensors = self.tensors.clone();
        for tensor in &mut tensors {
            let grown = shapes[tensor.name.as_str()];
            for (axis, &size) in grown.iter().enumerate() {
                if (size - tensor.shape[axis]) * then.len() == tensor.shape[axis] {
                    rearrange(tensor, axis, then.len(), &sources);
                }
            }
        }
        Ok(tensors)
    }
}

/// Along `axis`, which has a run of so many `outputs` for each head, takes those of the `sources`.
fn rearrange(tensor: &mut NamedTensor, axis: usize, outputs: usize, sources: &[Option<usize>]) {
    let inner: usize = tensor.shape[axis + 1..].iter().product();
    let mut values = Vec::new();
    for run in tensor.values.chunks(outputs * inner) {
        let mean = |at: usize| run[at..].iter().step_by(inner).sum::<f32>() / outputs as f32;
        let means = Vec::from_iter((0..inner).map(mean));
        for source in sources {
            values.extend(source.map_or(&means[..], |output| &run[output * inner..][..inner]));
        }
    }
    tensor.values = values;
    tensor.shape[axis] = tensor.shape[axis] / outputs * sources.len();
}
