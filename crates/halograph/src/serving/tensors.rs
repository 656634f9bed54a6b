//! What the Open Inference Protocol asks: for nodes as they are stored, and for new ones that change no other.

use halograph_graph::{PlainGraph, degree_feature};

use super::served::Served;
use crate::base::Result;
use crate::engine::{Answers, NewRows};

/// New nodes, each with an entry in each list.
#[derive(Default)]
pub struct NewNodes {
    /// From [`Served::fill_slot`], one after the other.
    pub slots: Vec<f32>,
    /// Ascending, each once.
    pub neighbours: Vec<Vec<u32>>,
    /// Of the sequences.
    pub lengths: Vec<u32>,
}

impl Served {
    /// Whether it is of labels on a graph of one type. Only then may the methods below be called.
    pub fn takes_tensors(&self) -> bool {
        self.shape.has_histories && self.links.is_none()
    }

    /// Shows `visit` the graph, to find nodes by the user's ids.
    pub fn with_graph<T>(&self, visit: impl FnOnce(&PlainGraph) -> T) -> T {
        visit(self.graph().plain().expect("it takes tensors"))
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
        let metadata = &self.metadata;
        slot.fill(0.0);
        let (row, sequence) = slot.split_at_mut(metadata.columns());
        match features {
            Some(features) => row[..metadata.features].copy_from_slice(features),
            None => {
                let made = self.with_graph(|graph| graph.made_features(u32::MAX, neighbours));
                made.into_iter().flatten().for_each(|(at, value)| row[at as usize] = value);
            }
        }
        if let Some(degree) = row.get_mut(metadata.features) {
            *degree = degree_feature(neighbours.len());
        }
        metadata.scaling.apply(row);
        let of_edges = row.iter_mut().skip(metadata.features).zip(&metadata.usual_edge_features);
        of_edges.skip(1).for_each(|(value, usual)| *value = *usual);
        sequence[..steps.len()].copy_from_slice(steps);
    }

    /// For nodes of the graph.
    pub fn known(&self, nodes: &[u32], embeddings: bool) -> Result<Answers> {
        self.on_device(|tables| {
            let mut answers = tables.frozen.known(nodes, embeddings)?;
            tables
                .correction
                .iter()
                .for_each(|it| it.add(nodes.iter().copied(), &mut answers.logits));
            Ok(self.unscaled(answers))
        })
    }

    /// For at least one new node.
    pub fn new_nodes(&self, nodes: NewNodes, embeddings: bool) -> Result<Answers> {
        let NewNodes { slots, neighbours, lengths } = nodes;
        let metadata = &self.metadata;
        let mut rows = NewRows { features: Vec::new(), steps: Vec::new(), lengths };
        for slot in slots.chunks(metadata.slot_width()) {
            rows.features.extend(&slot[..metadata.columns()]);
            rows.steps.extend(&slot[metadata.columns()..]);
        }
        drop(slots);
        if let Some(forest) = &metadata.model.forest {
            rows.features = forest.extend_rows(&rows.features, metadata.columns());
        }
        self.with_graph(|graph| {
            self.on_device(|tables| {
                let edges = |new: &[u32]| graph.one_way_rows(new, &neighbours);
                let mut answers =
                    tables.frozen.new_nodes(neighbours.len(), edges, rows, embeddings)?;
                for (neighbours, logits) in
                    neighbours.iter().zip(answers.logits.chunks_mut(metadata.outputs()))
                {
                    tables
                        .correction
                        .iter()
                        .for_each(|it| it.add_for_neighbours(neighbours, logits));
                }
                Ok(self.unscaled(answers))
            })
        })
    }

    fn unscaled(&self, mut answers: Answers) -> Answers {
        self.metadata.model.decoder().unscale(&mut answers.logits);
        answers
    }
}
