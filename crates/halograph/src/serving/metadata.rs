//! What a served model takes and gives.

use halograph_graph::{Lookup, NewNodeBuilder, Scaling, degree_feature};
use serde_json::{Map, Value};

use super::Cells;
use crate::checkpoint::Checkpoint;

/// All that it takes to check a request and to word its answer.
pub struct ModelMetadata {
    /// Finds nodes by the user's ids.
    pub lookup: Lookup,
    pub(super) new_nodes: NewNodeBuilder,
    pub(super) scaling: Scaling,
    pub(super) model: Checkpoint,
    /// Their width, which is 0 if the model reads only sequences.
    pub features: usize,
    /// A request says nothing of a new node's edges but their number, so these stand in for the rest.
    pub(super) usual_edge_features: Vec<f32>,
    /// With an encoder, the most steps and the values in each.
    pub sequence_shape: Option<[usize; 2]>,
    /// If the model has a hidden layer.
    pub embedding_width: Option<usize>,
    /// The bytes of the longest name of a class.
    pub longest_name: usize,
}

impl ModelMetadata {
    /// Whether a new node's features can be made from its neighbours.
    pub fn makes_features(&self) -> bool {
        self.new_nodes.makes_features()
    }

    /// The features, with those that the edges give.
    pub(super) fn columns(&self) -> usize {
        self.features + self.usual_edge_features.len()
    }

    /// The values that a new node takes in a batch.
    pub fn slot_width(&self) -> usize {
        self.columns() + self.sequence_shape.map_or(0, |[steps, width]| steps * width)
    }

    /// Puts a new node's scaled features and its `steps` in `slot`. Without `features`, they are
    /// made from the `neighbours`.
    pub fn fill_slot(
        &self,
        features: Option<&[f32]>,
        steps: &[f32],
        neighbours: &[u32],
        slot: &mut [f32],
    ) {
        slot.fill(0.0);
        let (row, sequence) = slot.split_at_mut(self.columns());
        match features {
            Some(features) => row[..self.features].copy_from_slice(features),
            None if row.is_empty() => {}
            None => self.new_nodes.make_features(neighbours, row),
        }
        if let Some(degree) = row.get_mut(self.features) {
            *degree = degree_feature(neighbours.len());
        }
        self.scaling.apply(row);
        row.iter_mut()
            .skip(self.features)
            .zip(&self.usual_edge_features)
            .skip(1)
            .for_each(|(value, usual)| *value = *usual);
        sequence[..steps.len()].copy_from_slice(steps);
    }

    /// The logits for one node.
    pub fn outputs(&self) -> usize {
        self.model.classes
    }

    /// The predictions for one node.
    pub fn prediction_width(&self) -> usize {
        self.model.decoder().columns()
    }

    /// What `halograph predict` would write for these logits.
    pub fn predictions(&self, logits: &[f32]) -> Cells {
        self.model.decoder().predictions(logits)
    }

    /// The same. A regression has none.
    pub fn probabilities(&self, logits: &[f32]) -> Option<Cells> {
        self.model.decoder().probabilities(logits)
    }

    /// The model's name and task, and for tables their schema. Each is a string, as in its file.
    pub fn facts(&self) -> Map<String, Value> {
        let Checkpoint { config, goal, schema, .. } = &self.model;
        let encoding = (*schema != Default::default()).then(|| ("encoding", schema.to_json()));
        let facts = [("model", config.architecture.model.clone()), ("task", goal.to_string())];
        facts.into_iter().chain(encoding).map(|(key, text)| (key.into(), text.into())).collect()
    }
}
