//! Known labels help their neighbours, as in Correct and Smooth (Huang et al. 2021).
//!
//! Each training node holds a row: its labels minus what was expected of them. Every other node takes
//! `reach` times the mean of its neighbours' rows, again and again, and adds the result to its
//! outputs. A training node adds nothing, so no node sees its own label, and no history holds one.

use halograph_graph::SparseRows;
use rayon::prelude::*;
use serde_json::json;

use super::NodeKeys;
use crate::base::{Error, NamedTensor, Result};
use crate::formats::{Metadata, keys_of, keys_tensor, take_tensor};

const ENTRY: &str = "known_labels";
const TENSORS: [&str; 2] = ["known_labels.keys", "known_labels.rows"];

pub(crate) struct KnownLabels {
    /// [`NodeKeys::graph`].
    graph: Option<u64>,
    /// Ascending, each with a row of `width` values.
    keys: Vec<u64>,
    rows: Vec<f32>,
    width: usize,
    reach: f32,
}

/// A row for each node of one graph.
pub(crate) struct Correction {
    rows: Vec<f32>,
    is_known: Vec<bool>,
    pub width: usize,
    pub reach: f32,
}

impl KnownLabels {
    /// The training nodes of a `correction`, whose rows count `strength` times.
    pub fn new(correction: &Correction, strength: f32, nodes: &NodeKeys) -> Result<Self> {
        let mut known = Vec::new();
        nodes.each(|node, key| {
            known.extend(correction.is_known[node as usize].then_some((key, node)))
        })?;
        known.sort_unstable();
        let rows =
            known.iter().flat_map(|&(_, node)| correction.row(node)).map(|value| strength * value);
        let Correction { width, reach, .. } = *correction;
        Ok(Self {
            graph: nodes.graph(),
            rows: rows.collect(),
            keys: known.iter().map(|it| it.0).collect(),
            width,
            reach,
        })
    }

    /// The memory that [`KnownLabels::spread`] takes for so many `nodes`.
    pub fn bytes(&self, nodes: usize) -> u64 {
        nodes as u64 * (8 * self.width as u64 + 1)
    }

    /// `None` on a graph whose nodes are others than the model's.
    pub fn spread(&self, edges: &SparseRows, nodes: &NodeKeys) -> Result<Option<Correction>> {
        if self.graph != nodes.graph() {
            return Ok(None);
        }
        let mut known = Vec::new();
        nodes.each(|node, key| {
            known.extend(self.keys.binary_search(&key).ok().map(|at| (node, at)))
        })?;
        let rows =
            known.into_iter().map(|(node, at)| (node, &self.rows[at * self.width..][..self.width]));
        Correction::new(edges, rows, self.width, self.reach).map(Some)
    }

    /// That of the training node with this `key`.
    pub fn row_of(&self, key: u64) -> Option<&[f32]> {
        Some(&self.rows[self.keys.binary_search(&key).ok()? * self.width..][..self.width])
    }

    pub(super) fn entry(&self) -> (&'static str, String) {
        (ENTRY, json!({ "graph": self.graph, "reach": self.reach }).to_string())
    }

    pub(super) fn tensors(&self) -> [NamedTensor; 2] {
        let shape = vec![self.keys.len(), self.width];
        [
            keys_tensor(TENSORS[0], &self.keys),
            NamedTensor { name: TENSORS[1].into(), shape, values: self.rows.clone() },
        ]
    }

    /// Takes them out of a file's `tensors`, if it has any.
    pub(super) fn take(
        metadata: &Metadata,
        tensors: &mut Vec<NamedTensor>,
        width: usize,
    ) -> Result<Option<Self>> {
        if !metadata.has(ENTRY) {
            return Ok(None);
        }
        let (graph, reach) = metadata.parsed(ENTRY, |json| {
            let entry: serde_json::Value = serde_json::from_str(json).ok()?;
            Some((
                entry["graph"].as_u64(),
                entry["reach"].as_f64().filter(|it| (0.0..=1.0).contains(it))? as f32,
            ))
        })?;
        let keys = take_tensor(tensors, TENSORS[0]).map_or(Vec::new(), |it| keys_of(&it));
        let rows = take_tensor(tensors, TENSORS[1]).map_or(Vec::new(), |it| it.values);
        if keys.is_empty() || rows.len() != keys.len() * width || !keys.is_sorted() {
            return Err(Error::bad_input("its known labels are damaged; copy the file again"));
        }
        Ok(Some(Self { graph, keys, rows, width, reach }))
    }
}

impl Correction {
    /// Spreading ends once no value moves by more. So its result is a fixed point, which a server can go on from.
    pub const SETTLED: f32 = 1e-4;
    /// Each shrinks what is left by at least `reach`.
    pub const MOST_ROUNDS: usize = 100;

    /// Spreads the rows of the `known` nodes along the `edges`.
    pub fn new<'a>(
        edges: &SparseRows,
        known: impl Iterator<Item = (u32, &'a [f32])>,
        width: usize,
        reach: f32,
    ) -> Result<Self> {
        let nodes = edges.rows();
        let mut this =
            Self { rows: vec![0.0; nodes * width], is_known: vec![false; nodes], width, reach };
        for (node, row) in known {
            this.is_known[node as usize] = true;
            this.rows[node as usize * width..][..width].copy_from_slice(row);
        }
        let mut next = this.rows.clone();
        for _ in 0..Self::MOST_ROUNDS {
            edges.scan(|band| {
                let rows =
                    next[band.rows().start * width..band.rows().end * width].par_chunks_mut(width);
                let others = rows
                    .zip(band.rows())
                    .with_min_len(256)
                    .filter(|(_, node)| !this.is_known[*node]);
                others.for_each(|(row, node)| {
                    row.fill(0.0);
                    this.add_for_neighbours(band.row(node), row);
                });
                Ok(())
            })?;
            std::mem::swap(&mut this.rows, &mut next);
            if this.rows.iter().zip(&next).all(|(new, old)| (new - old).abs() <= Self::SETTLED) {
                break;
            }
        }
        Ok(this)
    }

    pub fn row(&self, node: u32) -> &[f32] {
        &self.rows[node as usize * self.width..][..self.width]
    }

    /// Replaces the `row` of a `node`, which may be a new one.
    pub fn set(&mut self, node: u32, row: &[f32], is_known: bool) {
        let nodes = self.is_known.len().max(node as usize + 1);
        self.is_known.resize(nodes, false);
        self.rows.resize(nodes * self.width, 0.0);
        self.is_known[node as usize] = is_known;
        self.rows[node as usize * self.width..][..self.width].copy_from_slice(row);
    }

    /// Whether it is a training node, whose outputs stay as they are.
    pub fn is_known(&self, node: u32) -> bool {
        self.is_known[node as usize]
    }

    /// Corrects the `outputs` of these `nodes` of the graph.
    pub fn add(&self, nodes: impl Iterator<Item = u32>, outputs: &mut [f32]) {
        for (node, outputs) in
            nodes.zip(outputs.chunks_mut(self.width)).filter(|it| !self.is_known[it.0 as usize])
        {
            outputs.iter_mut().zip(self.row(node)).for_each(|(output, value)| *output += value);
        }
    }

    /// Corrects the `outputs` of a node that has these `neighbours`.
    pub fn add_for_neighbours(&self, neighbours: &[u32], outputs: &mut [f32]) {
        let share = self.reach / neighbours.len() as f32;
        for &node in neighbours {
            outputs
                .iter_mut()
                .zip(self.row(node))
                .for_each(|(output, value)| *output += share * value);
        }
    }
}

#[cfg(test)]
mod tests {
    use halograph_graph::Csr;

    use super::*;

    #[test]
    fn a_label_spreads_along_a_chain_until_it_has_settled() {
        let beside = |node: u32| [node.wrapping_sub(1), node + 1].into_iter().filter(|&it| it < 60);
        let chain = Csr::from_rows((0..60).map(|node| beside(node).map(|it| (it, 1.0))), 60);
        let correction =
            Correction::new(&chain.into(), [(0, &[1.0][..])].into_iter(), 1, 0.9).unwrap();
        // Each row is λ times the one before, where 0.9 (λ + 1/λ) / 2 = 1.
        let factor = (1.0 - 0.19f32.sqrt()) / 0.9;
        for node in 0..20 {
            assert!((correction.row(node)[0] - factor.powi(node as i32)).abs() < 5e-4, "{node}");
        }
    }
}
