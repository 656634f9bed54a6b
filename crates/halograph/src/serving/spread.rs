//! Spreading known labels again, from where the edges have changed and as far as that makes a difference.

use foldhash::{HashMap, HashSet};
use halograph_graph::{LiveGraph, Work};

use super::job::batches;
use super::served::Served;
use crate::base::Result;
use crate::checkpoint::{Correction, NodeKeys};

/// The rows of a [`Correction`] that differ from it, each with whether its node is a training node.
#[derive(Default)]
pub(super) struct Spread(HashMap<u32, (Vec<f32>, bool)>);

impl Spread {
    /// For the nodes that were `added`, each with its id.
    pub fn of_new(served: &Served, added: &[(u32, String)]) -> Spread {
        let Some(known) = &served.known else { return Spread::default() };
        let row = |(node, id): &(u32, String)| {
            let row = known.row_of(NodeKeys::of_id(id));
            (
                *node,
                (
                    row.map_or_else(|| vec![0.0; served.metadata.outputs()], Vec::from),
                    row.is_some(),
                ),
            )
        };
        Spread(added.iter().map(row).collect())
    }

    fn get<'a>(&'a self, correction: &'a Correction, node: u32) -> (&'a [f32], bool) {
        match self.0.get(&node) {
            Some((row, is_known)) => (row, *is_known),
            None => (correction.row(node), correction.is_known(node)),
        }
    }

    /// Makes each row the mean of its neighbours' again, beginning with these `nodes`.
    pub fn settle(
        &mut self,
        served: &Served,
        graph: &LiveGraph,
        mut nodes: Vec<u32>,
        work: &Work,
    ) -> Result<()> {
        for _ in 0..Correction::MOST_ROUNDS {
            let mut next = HashSet::default();
            nodes.sort_unstable();
            for nodes in batches(graph, &nodes) {
                let tables = served.tables();
                let Some(correction) = &tables.correction else { return Ok(()) };
                let nodes = Vec::from_iter(
                    nodes.iter().copied().filter(|&node| !self.get(correction, node).1),
                );
                let edges = graph.incoming(&nodes, work)?;
                let mut moved = Vec::new();
                for (at, &node) in nodes.iter().enumerate() {
                    let mut row = vec![0.0; correction.width];
                    let share = correction.reach / edges.row(at).len() as f32;
                    for &source in edges.row(at) {
                        row.iter_mut()
                            .zip(self.get(correction, source).0)
                            .for_each(|(sum, value)| *sum += share * value);
                    }
                    if row
                        .iter()
                        .zip(self.get(correction, node).0)
                        .any(|(new, old)| (new - old).abs() > Correction::SETTLED)
                    {
                        self.0.insert(node, (row, false));
                        moved.push(node);
                    }
                }
                drop(tables);
                next.extend(graph.outgoing(&moved, work)?.columns);
            }
            nodes = next.into_iter().collect();
        }
        Ok(())
    }

    /// Corrects the `outputs` of these `nodes`.
    pub fn add(&self, correction: &Correction, nodes: &[u32], outputs: &mut [f32]) {
        for (&node, outputs) in nodes.iter().zip(outputs.chunks_mut(correction.width)) {
            if let (row, false) = self.get(correction, node) {
                outputs.iter_mut().zip(row).for_each(|(output, value)| *output += value);
            }
        }
    }

    pub fn store(self, correction: &mut Correction) {
        self.0.into_iter().for_each(|(node, (row, is_known))| correction.set(node, &row, is_known));
    }
}
