//! New nodes, which receive messages from nodes of the graph and change nothing in it.

use super::batcher::Batch;
use super::file_graph::Block;
use super::layout::Adjacency;
use crate::base::Result;
use crate::dataset::{Dataset, neighbour_value};
use crate::matrix::{Csr, DEGREE_BUCKETS, degree_bucket};
use crate::schema::bucket;

/// What the edges and the features of a new node depend on. Its ids are the user's.
///
/// A new node's neighbours are given ascending, each once.
pub struct NewNodeBuilder {
    adjacency: Adjacency,
    /// Each node's D^-1/2, if the rows are normalised.
    scales: Option<Vec<f32>>,
    made: Made,
}

/// The features that were made from the edges.
enum Made {
    None,
    Degree,
    /// With each node's bucket.
    DegreeAndNeighbours(Vec<u16>),
}

impl NewNodeBuilder {
    /// For a model that multiplies by this `adjacency` of `data`.
    pub fn new(data: &Dataset, adjacency: Adjacency) -> Result<Self> {
        let mut scales = adjacency.is_scaled().then(|| Vec::with_capacity(data.nodes()));
        if let Some(scales) = &mut scales {
            data.edges.scan(|band| {
                scales.extend(band.rows().map(|row| adjacency.scale(band, row) as f32));
                Ok(())
            })?;
        }
        let made = match data.schema.neighbours {
            0 if data.made_features => Made::Degree,
            0 => Made::None,
            buckets => {
                let of = |id: String| bucket(&id, buckets) as u16;
                let mut of_node =
                    Vec::from_iter((0..data.nodes()).map(|node| of(node.to_string())));
                if let Some(ids) = &data.ids {
                    for (place, id) in ids.iter().enumerate().take(data.nodes()) {
                        of_node[ids.node(place) as usize] = of(id?);
                    }
                }
                Made::DegreeAndNeighbours(of_node)
            }
        };
        Ok(Self { adjacency, scales, made })
    }

    /// Whether the graph's features were made from its edges.
    pub fn makes_features(&self) -> bool {
        !matches!(self.made, Made::None)
    }

    /// Makes a new node's in the same way, in a `row` of zeros.
    pub fn make_features(&self, neighbours: &[u32], row: &mut [f32]) {
        row[degree_bucket(neighbours.len() as u64) as usize] = 1.0;
        if let Made::DegreeAndNeighbours(buckets) = &self.made {
            for &node in neighbours {
                row[DEGREE_BUCKETS + usize::from(buckets[node as usize])] =
                    neighbour_value(neighbours.len());
            }
        }
    }

    /// The block of a batch whose own nodes are new. They have no ids, and are listed as 0.
    pub fn block(&self, neighbours: &[Vec<u32>]) -> Block {
        let own = neighbours.len();
        let mut halo = neighbours.concat();
        halo.sort_unstable();
        halo.dedup();
        let mut matrix = Csr::reserved(0, self.scales.is_some());
        let width = own + halo.len();
        for (row, sources) in neighbours.iter().enumerate() {
            let own_loop = self.adjacency.self_loops.then_some(row as u32);
            let places = sources.iter().map(|id| (own + halo.partition_point(|of| of < id)) as u32);
            matrix.columns.extend(own_loop.into_iter().chain(places));
            matrix.offsets.push(matrix.columns.len() as u64);
            if let Some((values, scales)) = matrix.values.as_mut().zip(self.scales.as_ref()) {
                let scale = (own_loop.iter().len() as f32 + sources.len() as f32).sqrt().recip();
                let others = sources.iter().map(|&id| scales[id as usize]);
                values
                    .extend(own_loop.map(|_| scale).into_iter().chain(others).map(|of| scale * of));
            }
        }
        matrix.offsets.resize(width + 1, matrix.columns.len() as u64);
        let batch = Batch { runs: Vec::new(), nodes: [vec![0; own], halo].concat(), own };
        Block { batch, matrix: Csr { width, ..matrix }, transposed: None }
    }
}
