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

/// The bytes of an own node and of a halo node.
pub(crate) struct RowBytes {
    /// In any phase.
    pub most: [u64; 2],
    pub in_inference: [u64; 2],
}

/// When all of `items` are on the device.
pub(crate) fn row_bytes(
    model: &Arc<TracedModel>,
    items: impl Iterator<Item = Item>,
    inputs: InputShapes,
    settings: &EngineSettings,
) -> Result<RowBytes> {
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
    let mut peaks = |part: u32| {
        engine.graph.in_order = vec![vec![part]];
        let rows = MANY as usize..=nodes.len();
        let mut in_training = 0;
        if trains {
            in_training = cpu.peak_row_bytes(rows.clone(), || {
                engine.train_on(&[vec![part]], Key::new(0), &mut |_, _| Ok(())).map(drop)
            })?;
        }
        // Without labels, inference measures no staleness.
        let training = engine.learner.training.take();
        let in_inference = cpu.peak_row_bytes(rows, || engine.predict().map(drop))?;
        engine.learner.training = training;
        Result::<_>::Ok((in_training.max(in_inference) as u64, in_inference as u64))
    };
    let [own, halo] = [peaks(0)?, peaks(1)?];
    Ok(RowBytes { most: [own.0, halo.0], in_inference: [own.1, halo.1] })
}
