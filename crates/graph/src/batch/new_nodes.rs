//! New nodes, which receive messages from nodes of the graph and change nothing in it.

use super::layout::Adjacency;
use crate::base::Result;
use crate::dataset::{Dataset, neighbour_value};
use crate::matrix::{Csr, DEGREE_BUCKETS, Entry, degree_bucket};
use crate::schema::bucket;

/// What the edges and the features of a new node depend on. Its ids are the user's.
pub struct NewNodeBuilder {
    pub(crate) adjacency: Adjacency,
    /// Each node's D^-1/2, if the rows are normalised.
    pub(crate) scales: Vec<f32>,
    /// Each node's bucket, if its neighbours are a node's features.
    pub(crate) buckets: Vec<u16>,
}

impl NewNodeBuilder {
    /// For a model that multiplies by this `adjacency` of `data`.
    pub fn new(data: &Dataset, adjacency: Adjacency) -> Result<Self> {
        let mut scales = Vec::new();
        if adjacency.is_scaled() {
            data.edges.scan(|band| {
                scales.extend(band.rows().map(|row| adjacency.scale(band, row) as f32));
                Ok(())
            })?;
        }
        let mut buckets = Vec::new();
        if let count @ 1.. = data.schema.neighbours {
            let of = |id: String| bucket(&id, count) as u16;
            buckets.extend((0..data.nodes()).map(|node| of(node.to_string())));
            if let Some(ids) = &data.ids {
                for (place, id) in ids.iter().enumerate().take(data.nodes()) {
                    buckets[ids.node(place) as usize] = of(id?);
                }
            }
        }
        Ok(Self { adjacency, scales, buckets })
    }

    /// The rows of the adjacency for the `new` nodes, which have these `neighbours`, each once.
    pub fn rows(&self, new: &[u32], neighbours: &[Vec<u32>]) -> Csr {
        self.rows_with(new, neighbours, |node| self.scales[node as usize])
    }

    /// The same, where each node of the graph has this `scale`.
    pub(crate) fn rows_with(
        &self,
        new: &[u32],
        neighbours: &[Vec<u32>],
        scale: impl Fn(u32) -> f32,
    ) -> Csr {
        let mut given = Csr::reserved(0, false);
        neighbours
            .iter()
            .for_each(|sources| given.push_row(sources.iter().map(|&source| (source, 1.0))));
        let scaled = |all: &[u32]| {
            all.iter().copied().filter(|_| self.adjacency.is_scaled()).map(&scale).collect()
        };
        let scales: Vec<_> = scaled(&given.columns);
        self.adjacency.finish(new, given, &scales)
    }
}

/// The features of a node that has no columns: its `degree`, and any `buckets` of its other neighbours.
pub(crate) fn made_features(degree: usize, buckets: impl Iterator<Item = u16>) -> Vec<Entry> {
    let mut row = vec![(degree_bucket(degree as u64), 1.0)];
    row.extend(
        buckets.map(|bucket| (DEGREE_BUCKETS as u32 + u32::from(bucket), neighbour_value(degree))),
    );
    row.sort_unstable_by_key(|entry| entry.0);
    row.dedup_by_key(|entry| entry.0);
    row
}
