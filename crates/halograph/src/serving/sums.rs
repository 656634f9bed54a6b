//! The first layer of a GCN, without reading the edges of the hubs that a change passes.
//!
//! A new edge changes a node's degree, and so what it sends to each of its neighbours. Those are often
//! hubs. Their sum of features is stored, and only the terms that have changed are replaced:
//!
//! ```text
//! sum′(v) = sum(v) + s(v) Σ over the senders u of w(u, v) (s′(u) x′(u) − s(u) x(u))
//! ```

use foldhash::{HashMap, HashSet};
use halograph_graph::{Effect, InputKind, LiveGraph};

use super::job::{Job, batches, senders};
use crate::base::Result;
use crate::engine::{HostRows, Item};

/// The nodes of one batch.
const PIECE: usize = 1024;

pub(super) struct Correcting<'a> {
    /// The graph that the sums are of.
    before: &'a LiveGraph,
    senders: Vec<u32>,
    /// Those whose own rows or edges have changed.
    changed: HashSet<u32>,
}

impl<'a> Correcting<'a> {
    pub fn new(before: &'a LiveGraph, effect: &Effect) -> Self {
        let changed = effect.inputs.iter().chain(&effect.rewired).copied().collect();
        let mut senders = senders(before, effect);
        // Each target of a new node has a new edge.
        senders.retain(|&node| (node as usize) < before.count());
        Self { before, senders, changed }
    }

    /// Whether the sum of `node` can be corrected.
    pub fn suits(&self, node: u32) -> bool {
        !self.changed.contains(&node)
    }

    /// Runs the first layer for these `nodes`.
    pub fn run(&self, mut nodes: Vec<u32>, job: &mut Job) -> Result<()> {
        if nodes.is_empty() {
            return Ok(());
        }
        let Job { served, graph, work, .. } = *job;
        served.shape.sort(&mut nodes);
        nodes.dedup();
        let read = |item, nodes: &[u32], rows: &HostRows| {
            served.on_device(|tables| tables.frozen.read(item, nodes, rows))
        };
        let mut sums = read(Item::Aggregated, &nodes, &HostRows::default())?;
        let width = sums.len() / nodes.len();
        let places = HashMap::from_iter(nodes.iter().copied().zip(0..));
        let own_scales = graph.scales(&nodes, work)?;

        for senders in batches(graph, &self.senders) {
            let features = Item::Input(InputKind::Dense);
            let (before, after) = (
                read(features, senders, &HostRows::default())?,
                read(features, senders, &job.rows)?,
            );
            let scales =
                self.before.scales(senders, work)?.into_iter().zip(graph.scales(senders, work)?);
            let targets = graph.outgoing(senders, work)?;
            for (at, ((before, after), (then, now))) in
                before.chunks(width).zip(after.chunks(width)).zip(scales).enumerate()
            {
                let change = Vec::from_iter(
                    before.iter().zip(after).map(|(before, after)| now * after - then * before),
                );
                for (place, weight) in targets
                    .entries_of(at)
                    .filter_map(|(target, weight)| Some((*places.get(&target)?, weight)))
                {
                    let factor = weight * own_scales[place];
                    sums[place * width..]
                        .iter_mut()
                        .zip(&change)
                        .for_each(|(sum, change)| *sum += factor * change);
                }
            }
        }
        for (nodes, sums) in nodes.chunks(PIECE).zip(sums.chunks(PIECE * width)) {
            let rows = served
                .on_device(|tables| tables.frozen.run_on_sums(nodes.into(), sums, &job.rows))?;
            job.rows.extend(rows);
        }
        Ok(())
    }
}
