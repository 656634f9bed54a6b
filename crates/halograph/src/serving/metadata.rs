//! What a served model takes and gives.

use halograph_graph::{Dataset, InputKind, Scaling};
use serde_json::{Map, Value};

use super::Cells;
use crate::base::Result;
use crate::checkpoint::Checkpoint;

/// All that it takes to check a request and to word its answer.
pub struct ModelMetadata {
    pub(super) scaling: Scaling,
    pub(super) model: Checkpoint,
    /// Their width, which is 0 if the model reads only sequences.
    pub features: usize,
    /// Whether a new node's can be made from its neighbours.
    pub makes_features: bool,
    /// A request says nothing of a new node's edges but their number, so the medians of the rest stand in.
    pub(super) usual_edge_features: Vec<f32>,
    /// With an encoder, the most steps and the values in each.
    pub sequence_shape: Option<[usize; 2]>,
    /// If the model has a hidden layer.
    pub embedding_width: Option<usize>,
    /// The bytes of the longest name of a class.
    pub longest_name: usize,
}

impl ModelMetadata {
    /// Its inputs are yet to be described.
    pub(super) fn new(model: &Checkpoint) -> Self {
        let names = model.schema.labels.iter().flat_map(|labels| &labels.names);
        Self {
            scaling: Scaling::None,
            model: Checkpoint { tensors: Vec::new(), known: None, ..model.clone() },
            features: 0,
            makes_features: false,
            usual_edge_features: Vec::new(),
            sequence_shape: None,
            embedding_width: None,
            longest_name: names.map(String::len).max().unwrap_or(0),
        }
    }

    pub(super) fn describe_inputs(&mut self, data: &Dataset) -> Result<()> {
        let inputs = data.input_shapes();
        self.scaling = data.features.scaling().clone();
        self.features = inputs.columns().saturating_sub(data.edge_features);
        self.makes_features = !data.has_own_features();
        self.sequence_shape = inputs.get(InputKind::Sequence).map(|it| [it.steps, it.width]);
        if data.edge_features > 0 && inputs.columns() > 0 {
            let sample = data.features.sample()?;
            let median = |at: usize| sample.sorted(at as u32)[sample.rows / 2];
            self.usual_edge_features = (self.features..inputs.columns()).map(median).collect();
        }
        Ok(())
    }

    /// The features, with those that the edges give.
    pub(super) fn columns(&self) -> usize {
        self.features + self.usual_edge_features.len()
    }

    /// The values that a new node takes in a batch.
    pub fn slot_width(&self) -> usize {
        self.columns() + self.sequence_shape.map_or(0, |[steps, width]| steps * width)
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
