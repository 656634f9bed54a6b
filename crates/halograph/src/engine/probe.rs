//! The memory that a model takes for each row of a batch, measured on a tiny graph.
//!
//! A batch's peak is the largest of several sums of an amount for each own node and one for each
//! halo node. So the peaks of a batch of only own nodes and of one of only halo bound any other.

use std::sync::Arc;

use halograph_graph::{Csr, Dataset, Features, Labels, Partition, Room, Sequences};
use halograph_tensor::{Device, Key, Ranks};

use super::{Engine, Site, Sketch};
use crate::Result;
use crate::plan::{Batches, Item, Placement};
use crate::settings::Config;

/// The sizes of two parts, each the other's halo. A weight's shape is seldom near their sum.
const MANY: u32 = 53;
const FEW: u32 = 2;

/// The bytes of an own node and of a halo node, when all of `items` are on the device.
pub(crate) fn row_bytes(
    sketch: &Arc<Sketch>,
    items: impl Iterator<Item = Item>,
    sparse: bool,
    config: &Config,
) -> Result<[u64; 2]> {
    let (nodes, width) = ((MANY + FEW) as usize, sketch.ends.features.max(1));
    let features = match sparse {
        true => Features::Sparse(Csr {
            offsets: vec![0; nodes + 1],
            columns: Vec::new(),
            values: None,
            width,
        }),
        false => Features::Dense { width, values: vec![0.0; nodes * width] },
    };
    let edges = Vec::from_iter((0..MANY).map(|node| (node, MANY + node % FEW)));
    let mut data =
        Dataset::new(nodes, &edges, None, false, features, Labels::new(vec![0; nodes], None))?;
    if let width @ 1.. = sketch.ends.step_features {
        let steps = Features::Dense { width, values: vec![0.0; nodes * width] }.into();
        data = data.with_sequences(Sequences { steps, width, lengths: vec![1; nodes] })?;
    }
    let all = Vec::from_iter(0..MANY + FEW);
    let partition =
        Partition { original: all.clone(), bounds: vec![0, MANY, MANY + FEW], notes: Vec::new() };
    let (cpu, batches) = (&Device::cpu(), Batches { partition, batch_size: 1 });
    let site = Site {
        device: cpu,
        host: cpu,
        room: &Room::unlimited(),
        placement: Placement::resident(items),
        ranks: Ranks::default(),
    };
    let (mut engine, labels) = Engine::new(data, batches, sketch, site, config)?;
    engine.set_labels(&labels.of_node, &all)?;

    let mut peak = |part: u32| {
        engine.in_order = vec![vec![part]];
        cpu.peak_row_bytes(MANY as usize..=nodes, || {
            engine.train_on(&[vec![part]], Key::new(0), &mut |_, _| Ok(()))?;
            // Without labels, inference measures no staleness.
            let labelled = engine.labelled.take();
            engine.predict().map(|_| engine.labelled = labelled)
        })
    };
    Ok([peak(0)? as u64, peak(1)? as u64])
}
