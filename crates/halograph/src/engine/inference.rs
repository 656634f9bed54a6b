//! Layer-wise inference. Its result is that of a full forward pass, and it refreshes every history.

use std::sync::Arc;

use halograph_graph::Progress;
use halograph_tensor::{Dtype, Matrix, NodeList, Table, Var};

use super::output::{Held, Output};
use super::pass::Pass;
use super::{Engine, Item};
use crate::base::{Error, Result};
use crate::layers::{NormUse, Phase, WeightId};
use crate::objectives::Predicted;

/// Staleness is measured on this many nodes, so that no history is read a second time.
const SAMPLE: usize = 2048;

/// Shows `visit` each stage's number and output, batch by batch in the order of the nodes. The
/// readout counts as one more stage.
pub(super) fn infer(
    engine: &mut Engine,
    visit: impl FnMut(usize, &Var) -> halograph_tensor::Result<()>,
) -> Result<()> {
    let outcome = stage_by_stage(engine, visit);
    engine.histories.stages.iter_mut().for_each(Table::end_mirror);
    outcome
}

fn stage_by_stage(
    engine: &mut Engine,
    mut visit: impl FnMut(usize, &Var) -> halograph_tensor::Result<()>,
) -> Result<()> {
    let has_trained = engine.learner.training.is_some();
    let is_stale = has_trained && engine.reads_histories();
    let sample = evenly_spaced(engine)?;
    let sampled = |history: &Table| history.deliver(history.pull(&sample)?, None)?.into_matrix();
    engine.histories.drifts.clear();
    let _progress = Progress::step("inference", engine.model.last() as u64 + 1);
    let mut in_flight = 0;
    for stage in 0..=engine.model.last() {
        let old =
            engine.histories.stages.get(stage).filter(|_| is_stale).map(sampled).transpose()?;
        in_flight = keep_in_flight(engine, stage, in_flight)?;
        Pass::forward(stage, Phase::Evaluation).run(engine, |mut output| {
            visit(stage, &output.rows)?;
            output.logits.iter().try_for_each(|logits| visit(stage + 1, logits))?;
            output.store()
        })?;
        engine.histories.stages[..stage].iter_mut().for_each(Table::end_mirror);
        if let Some(mut difference) = old {
            let fresh = sampled(&engine.histories.stages[stage])?;
            difference.mix(-1.0, &fresh, 1.0)?;
            engine.histories.drifts.push([difference.squared_norm()?, fresh.squared_norm()?]);
        }
    }
    Ok(())
}

/// Lets the next stage read this one's history on the device, if the plan has room for that beside
/// the bytes that are `in_flight`. Gives the bytes that it takes.
fn keep_in_flight(engine: &mut Engine, stage: usize, in_flight: u64) -> Result<u64> {
    let Engine { model, graph, histories, .. } = engine;
    let room = graph.tables.storage.bytes_of(Item::InFlight);
    let is_read = model.reads_again(stage, !histories.messages.is_empty());
    match histories.stages.get_mut(stage) {
        Some(history)
            if is_read && !history.is_on_device() && in_flight + history.bytes() <= room =>
        {
            history.mirror()?;
            Ok(history.bytes())
        }
        _ => Ok(0),
    }
}

fn evenly_spaced(engine: &Engine) -> Result<Arc<NodeList>> {
    let nodes = engine.graph.nodes();
    let count = nodes.min(SAMPLE);
    let ids = Vec::from_iter((0..count).map(|i| (i * nodes / count) as u32));
    Ok(NodeList::new(engine.graph.device(), &ids, 0, nodes)?.into())
}

pub(super) fn classes(engine: &mut Engine) -> Result<Predicted> {
    let last = engine.model.last();
    let validation = engine.learner.validation.clone();
    let mut loss = Matrix::blank(engine.graph.device(), 1, 1)?;
    let mut batches = Vec::new();
    infer(engine, |stage, rows| {
        if stage > last {
            batches.push(rows.argmax()?);
            if let Some(targets) = &validation {
                loss.mix(1.0, &rows.cross_entropy(targets.classes(), 0.0)?.0, 1.0)?;
            }
        }
        Ok(())
    })?;

    // They are fetched last, since a fetch waits for the device.
    let graph = &engine.graph;
    let mut classes = vec![0.0; graph.nodes()];
    let mut users = graph.original[graph.tables.own().start as usize..].iter();
    for batch in batches {
        for (class, &user) in batch.to_vec()?.into_iter().zip(&mut users) {
            classes[user as usize] = class as f32;
        }
    }
    // Every class is exact as a float, and the way back saturates at `u32::MAX`.
    graph.ranks().sum(&mut classes)?;
    let classes = classes.into_iter().map(|class| class as u32).collect();
    Ok(Predicted { classes, val_loss: graph.sum_over_ranks(&loss)? })
}

pub(super) fn output(engine: &mut Engine, embeddings: bool) -> Result<Output<'_>> {
    let none = || Error::bad_input("this model has no hidden layer, and so no embeddings");
    let wanted = match embeddings {
        true => engine.model.stages.last_hidden().ok_or_else(none)?,
        false => engine.model.last() + 1,
    };
    let table = if engine.histories.output.is_some() && !embeddings {
        infer(engine, |_, _| Ok(()))?;
        Held::History(engine.histories.output.as_ref().expect("it was there before"))
    } else {
        let mut table =
            engine.graph.tables.table(Item::Output, Dtype::F32, engine.model.widths[wanted])?;
        infer(engine, |stage, rows| if stage == wanted { table.push(rows) } else { Ok(()) })?;
        Held::Own(table.into())
    };
    Ok(Output { table, renumbered: &engine.graph.renumbered[..engine.graph.predicted] })
}

/// Gives each norm that owns one of the `lacking` tensors the moments of the whole graph, so
/// that inference does not depend on the partition.
pub(super) fn measure_norms(engine: &mut Engine, lacking: &[WeightId]) -> Result<()> {
    let lacks = |used: &NormUse| used.norm.running().iter().any(|id| lacking.contains(id));
    let _progress =
        Progress::step("measuring the batch norms", 2 * (engine.model.last() as u64 + 1));
    for stage in 0..=engine.model.last() {
        let mut uses = Vec::new();
        Pass::forward(stage, Phase::Measuring).run(engine, |output| {
            uses.extend(output.step.finish().norms.into_iter().filter(lacks));
            Ok(())
        })?;
        if let Some(used) = engine.model.traces[stage].norms.iter().find(|used| lacks(used)) {
            let pooled = used.pooled(&uses, engine.ranks(), engine.graph.device())?;
            pooled.replace_running(&mut engine.learner.weights)?;
        }
        Pass::forward(stage, Phase::Evaluation).run(engine, |mut output| output.store())?;
    }
    Ok(())
}
