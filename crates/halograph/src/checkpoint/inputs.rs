//! What a model file says of the inputs that its model takes.

use std::fmt::{self, Display};

use halograph_graph::{Dataset, InputKind, InputShape, InputShapes};

use super::WIDTHS;
use crate::base::Result;
use crate::formats::Metadata;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct InputSignature {
    /// With those that the edges give, which are last.
    pub features: usize,
    pub edge_features: usize,
    /// Whether the data had no features, so that they were made from the edges.
    made_features: bool,
    /// The values in a step of a sequence, with an encoder.
    pub step_features: Option<usize>,
    /// Whether each id has a learned row.
    pub learns_ids: bool,
}

impl InputSignature {
    pub fn columns(features: usize) -> Self {
        Self {
            features,
            edge_features: 0,
            made_features: false,
            step_features: None,
            learns_ids: false,
        }
    }

    pub fn of(data: &Dataset) -> Self {
        Self {
            features: data.features.width(),
            edge_features: data.edge_features,
            made_features: data.made_features,
            learns_ids: data.learns_ids,
            step_features: data.input_shapes().get(InputKind::Sequence).map(|shape| shape.width),
        }
    }

    pub fn own_features(&self) -> usize {
        self.features - self.edge_features
    }

    /// As [`Dataset::input_shapes`] gave them, as far as a model's tensors depend on them, with so many `more` features.
    pub fn shapes(&self, more: usize) -> InputShapes {
        let sequences = self.step_features.map(|width| InputShape::new(InputKind::Sequence, width));
        let has_columns = !self.made_features || sequences.is_none() && !self.learns_ids;
        let columns = has_columns.then(|| InputShape::new(InputKind::Dense, self.features + more));
        columns.into_iter().chain(sequences).collect()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&'static str, String)> {
        let steps = self.step_features.map(|width| ("step_features", width.to_string()));
        let of_edges =
            (self.edge_features > 0).then(|| ("edge_features", self.edge_features.to_string()));
        let made = ("made_features", self.made_features.to_string());
        [("features", self.features.to_string()), made]
            .into_iter()
            .chain(steps)
            .chain(of_edges)
            .chain(self.learns_ids.then(|| ("learns_ids", "true".into())))
    }

    pub(super) fn read(metadata: &Metadata, has_encoder: bool) -> Result<Self> {
        let width = |key| metadata.field_if(key, |width| WIDTHS.contains(width));
        let features = width("features")?;
        let of_edges = || metadata.field_if("edge_features", |&count| count < features);
        Ok(Self {
            features,
            edge_features: metadata.has("edge_features").then(of_edges).transpose()?.unwrap_or(0),
            made_features: metadata.field("made_features")?,
            learns_ids: metadata.has("learns_ids"),
            step_features: has_encoder.then(|| width("step_features")).transpose()?,
        })
    }
}

impl Display for InputSignature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.made_features {
            true => write!(f, "no features"),
            false => write!(f, "{} features", self.own_features()),
        }?;
        if self.edge_features > 0 {
            write!(f, ", and {} from its edges", self.edge_features)?;
        }
        self.step_features
            .map_or(Ok(()), |width| write!(f, ", and {width} values in a step of x_seq"))
    }
}
