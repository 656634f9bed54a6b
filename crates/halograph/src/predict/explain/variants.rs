//! What the model would answer for a node with other columns or other neighbours.

use std::sync::Arc;

use halograph_graph::{Dataset, FeatureRows, InputKind, NamedColumn, NewNodeBuilder, Sequences};

use crate::base::Result;
use crate::checkpoint::Correction;
use crate::engine::{Frozen, NewRows};
use crate::trees::Forest;

/// The most values of a batch's own rows, and about the most of its edges.
pub(super) const VALUES: usize = 1 << 20;
const EDGES: usize = 1 << 15;
const ROWS: usize = 2048;

/// It runs as a new node, so its neighbours' embeddings stay as they are.
pub(super) struct Variant<'a> {
    pub node: u32,
    /// The column that has its usual value in place of the node's.
    pub hidden: Option<&'a NamedColumn>,
    pub neighbours: Vec<u32>,
}

/// What new nodes are made of.
pub(super) struct Variants {
    builder: NewNodeBuilder,
    features: Option<FeatureRows>,
    sequences: Option<Sequences>,
    forest: Option<Arc<Forest>>,
    /// The mean of each feature.
    usual: Vec<f32>,
}

impl Variants {
    pub fn new(
        data: &Dataset,
        builder: NewNodeBuilder,
        forest: Option<Arc<Forest>>,
    ) -> Result<Self> {
        let shapes = data.input_shapes();
        let features = (shapes.columns() > 0).then(|| data.features.clone());
        let sequences = shapes.get(InputKind::Sequence).and(data.sequences.clone());
        let mut usual = vec![0.0; shapes.columns()];
        if let Some(features) = &features {
            let sample = features.sample()?;
            let narrow = data
                .named_columns()
                .into_iter()
                .filter(|it| it.is_narrow() || !features.is_sparse());
            for feature in narrow.flat_map(|column| column.features).flatten() {
                usual[feature] =
                    sample.sorted(feature as u32).iter().sum::<f32>() / sample.rows as f32;
            }
        }
        Ok(Self { builder, features, sequences, forest, usual })
    }

    /// The outputs of each of `all`, one after the other.
    pub fn outputs<'a>(
        &self,
        frozen: &Frozen,
        correction: Option<&Correction>,
        all: impl Iterator<Item = Variant<'a>>,
    ) -> Result<Vec<f32>> {
        let width = self.usual.len() + self.sequences.as_ref().map_or(0, |it| it.steps.width());
        let most_rows = (VALUES / width).clamp(1, ROWS);
        let mut outputs = Vec::new();
        let mut all = all.peekable();
        while all.peek().is_some() {
            let mut batch = Vec::new();
            let mut edges = 0;
            while let Some(variant) = all.next_if(|_| batch.len() < most_rows && edges < EDGES) {
                edges += variant.neighbours.len();
                batch.push(variant);
            }
            outputs.extend(self.run(frozen, correction, batch)?);
        }
        Ok(outputs)
    }

    fn run(
        &self,
        frozen: &Frozen,
        correction: Option<&Correction>,
        batch: Vec<Variant>,
    ) -> Result<Vec<f32>> {
        let nodes = Vec::from_iter(batch.iter().map(|variant| variant.node));
        let gather = |rows: Option<&FeatureRows>| {
            let mut values = vec![0.0; nodes.len() * rows.map_or(0, FeatureRows::width)];
            rows.iter().try_for_each(|rows| rows.gather_dense(&nodes, &mut values)).map(|()| values)
        };
        let mut features = gather(self.features.as_ref())?;
        for (row, variant) in batch.iter().enumerate() {
            for range in variant.hidden.iter().flat_map(|column| &column.features) {
                features[row * self.usual.len()..][range.clone()]
                    .copy_from_slice(&self.usual[range.clone()]);
            }
        }
        if let Some(forest) = &self.forest {
            features = forest.extend_rows(&features, self.usual.len());
        }
        let steps = gather(self.sequences.as_ref().map(|it| &it.steps))?;
        let lengths = self
            .sequences
            .iter()
            .flat_map(|it| nodes.iter().map(|&node| it.lengths[node as usize]));
        let rows = NewRows { features, steps, lengths: lengths.collect() };

        let neighbours = Vec::from_iter(batch.into_iter().map(|variant| variant.neighbours));
        let edges = |new: &[u32]| self.builder.rows(new, &neighbours);
        let mut outputs = frozen.new_nodes(nodes.len(), edges, rows, false)?.logits;
        let width = outputs.len() / nodes.len();
        for ((&node, neighbours), outputs) in
            nodes.iter().zip(&neighbours).zip(outputs.chunks_mut(width))
        {
            correction
                .filter(|it| !it.is_known(node))
                .iter()
                .for_each(|it| it.add_for_neighbours(neighbours, outputs));
        }
        Ok(outputs)
    }
}
