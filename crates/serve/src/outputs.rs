//! The outputs that a model has, and those that a request wants.

use halograph::serving::{Answers, Cells, ModelMetadata};
use serde_json::json;

use crate::protocol::{Output, Request, datatype};
use crate::refusal::{Refusal, Result};

/// The memory for one number of an answer: its copies, and its text.
const VALUE_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Logits,
    Prediction,
    Probability,
    Embedding,
}

impl Kind {
    const ALL: [Kind; 4] = [Kind::Logits, Kind::Prediction, Kind::Probability, Kind::Embedding];

    fn name(self) -> &'static str {
        ["logits", "prediction", "probability", "embedding"][self as usize]
    }

    /// `None` if the model has no such output.
    fn cells(self, answers: &Answers, metadata: &ModelMetadata) -> Option<Cells> {
        match self {
            Kind::Logits => Some(Cells::Real(answers.logits.clone())),
            Kind::Prediction => Some(metadata.predictions(&answers.logits)),
            Kind::Probability => metadata.probabilities(&answers.logits),
            Kind::Embedding => {
                metadata.embedding_width.map(|_| Cells::Real(answers.embeddings.clone()))
            }
        }
    }

    /// The axis after that of the nodes.
    fn width(self, metadata: &ModelMetadata) -> Option<usize> {
        match self {
            Kind::Logits => Some(metadata.outputs()),
            Kind::Prediction | Kind::Probability => {
                Some(metadata.prediction_width()).filter(|&width| width > 1)
            }
            Kind::Embedding => metadata.embedding_width,
        }
    }
}

/// Those that the model has, with their datatypes.
fn offered(metadata: &ModelMetadata) -> impl Iterator<Item = (Kind, &'static str)> {
    Kind::ALL
        .into_iter()
        .filter_map(|kind| Some((kind, datatype(&kind.cells(&Answers::default(), metadata)?))))
}

pub fn describe(metadata: &ModelMetadata) -> serde_json::Value {
    let describe = |(kind, datatype): (Kind, _)| {
        let shape =
            Vec::from_iter([-1].into_iter().chain(kind.width(metadata).map(|width| width as i64)));
        json!({ "name": kind.name(), "datatype": datatype, "shape": shape })
    };
    offered(metadata).map(describe).collect()
}

/// Each output, and whether it is to be binary.
pub struct Wanted(Vec<(Kind, bool)>);

impl Wanted {
    pub fn new(request: &Request, metadata: &ModelMetadata) -> Result<Self> {
        if request.outputs.is_empty() {
            return Ok(Self(
                [Kind::Logits, Kind::Prediction].map(|kind| (kind, request.binary)).into(),
            ));
        }
        let mut wanted: Vec<(Kind, bool)> = Vec::new();
        for (name, binary) in &request.outputs {
            let Some((kind, _)) = offered(metadata).find(|(kind, _)| kind.name() == name) else {
                let names =
                    Vec::from_iter(offered(metadata).map(|(kind, _)| kind.name())).join(", ");
                return Err(Refusal::bad(format_args!(
                    "this model has no output `{name}`; it gives {names}"
                )));
            };
            if wanted.iter().any(|earlier| earlier.0 == kind) {
                return Err(Refusal::bad(format_args!("the output {name} is asked for twice")));
            }
            wanted.push((kind, *binary));
        }
        Ok(Self(wanted))
    }

    pub fn embeddings(&self) -> bool {
        self.0.iter().any(|wanted| wanted.0 == Kind::Embedding)
    }

    /// The memory that the answer for so many nodes takes. Logits are computed in any case.
    pub fn bytes(&self, nodes: usize, metadata: &ModelMetadata) -> usize {
        let values: usize = self.0.iter().map(|(kind, _)| kind.width(metadata).unwrap_or(1)).sum();
        nodes * (VALUE_BYTES * values + 8 * metadata.outputs() + 3 * metadata.longest_name)
    }

    pub fn outputs(&self, answers: Answers, metadata: &ModelMetadata) -> Result<Vec<Output>> {
        let width = metadata.outputs();
        let logits = &answers.logits;
        let first_bad = |values: &[f32], width| {
            Some(values.iter().position(|value| !value.is_finite())? / width)
        };
        let embeddings =
            metadata.embedding_width.and_then(|width| first_bad(&answers.embeddings, width));
        if let Some(node) = first_bad(logits, width).or(embeddings) {
            return Err(Refusal::bad(format_args!(
                "the model's output for node {node} of this request is NaN or infinite; check that the features have the scale of those it was trained on"
            )));
        }
        let output = |&(kind, binary): &(Kind, bool)| {
            let shape = [logits.len() / width].into_iter().chain(kind.width(metadata)).collect();
            Some(Output {
                name: kind.name(),
                shape,
                cells: kind.cells(&answers, metadata)?,
                binary,
            })
        };
        Ok(self.0.iter().filter_map(output).collect())
    }
}
