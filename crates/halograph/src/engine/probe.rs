//! The memory that a model takes for each row of a batch, measured on a tiny graph.
//!
//! A batch's peak is the largest of several sums of an amount for each own node and one for each
//! halo node. So the peaks of a batch of only own nodes and of one of only halo bound any other.

use std::sync::Arc;

use halograph_graph::{Dataset, InputShapes, MemoryBudget, Partition};
use halograph_tensor::{Device, Key, Ranks};

use super::learner::Training;
use super::pairs::TrainingPairs;
use super::{Batches, Engine, EngineSettings, Item, Resources, StoragePlan, TracedModel};
use crate::base::Result;
use crate::objectives::Task;

/// The sizes of two parts, each the other's halo. A weight's shape is seldom near their sum.
const MANY: u32 = 53;
const FEW: u32 = 2;

/// The bytes of an own node and of a halo node, when all of `items` are on the device.
pub(crate) fn row_bytes(
    model: &Arc<TracedModel>,
    items: impl Iterator<Item = Item>,
    inputs: InputShapes,
    settings: &EngineSettings,
) -> Result<[u64; 2]> {
    let nodes = Vec::from_iter(0..MANY + FEW);
    let edges = Vec::from_iter((0..MANY).map(|node| (node, MANY + node % FEW)));
    let data = Dataset::blank(nodes.len(), &edges, inputs)?;
    let bounds = vec![0, MANY, MANY + FEW];
    let partition = Partition { original: nodes.clone(), bounds, notes: Vec::new() };
    let cpu = &Device::cpu();
    let resources = Resources {
        device: cpu,
        host: cpu,
        budget: &MemoryBudget::unlimited(),
        storage: StoragePlan::resident(items),
        ranks: Ranks::default(),
    };
    let batches = Batches { partition, batch_size: 1 };
    let (mut engine, labels) = Engine::new(data, batches, model, resources, settings)?;
    match model.shape.pairs {
        Some(_) => engine.learner.training = Some(Training::Pairs(TrainingPairs::for_probe())),
        None => engine.set_targets(Task::default_for(labels.task), &labels, &nodes)?,
    }

    // A model of links that only predicts has no table to take its loss from.
    let trains = model.shape.pairs.is_none() || engine.histories.output_gradient.is_some();
    let mut peak = |part: u32| {
        engine.graph.in_order = vec![vec![part]];
        cpu.peak_row_bytes(MANY as usize..=nodes.len(), || {
            if trains {
                engine.train_on(&[vec![part]], Key::new(0), &mut |_, _| Ok(()))?;
            }
            // Without labels, inference measures no staleness.
            let training = engine.learner.training.take();
            engine.predict().map(|_| engine.learner.training = training)
        })
    };
    Ok([peak(0)? as u64, peak(1)? as u64])
}
