//! The loss and the gradients of the whole graph, in the memory of one batch of one layer.
//!
//! Forwards it is layer-wise inference, with training's dropout. Backwards, each stage is computed
//! again on each batch, and the gradients of its input, halo and all, are summed in a table for the
//! stage before. A batch norm needs sums over all nodes, so it takes one more pass each way.

use std::sync::Arc;

use halograph_graph::Progress;
use halograph_tensor::{Key, Matrix, Table, accumulate};

use crate::base::Result;
use crate::engine::histories::Histories;
use crate::engine::learner::Update;
use crate::engine::pass::{Backward, Pass, StageOutput};
use crate::engine::{Engine, TracedModel, pairs};
use crate::layers::{Gradients, NormUse, Phase, Watched, WholeGraph};

/// Takes one step on the whole graph, and gives the mean loss of the training nodes.
pub(in crate::engine) fn train_epoch(
    engine: &mut Engine,
    key: Key,
    update: Update,
) -> Result<Option<f64>> {
    let _progress = Progress::step("training", passes(&engine.model) as u64);
    // These are the random numbers of `full`, whose one batch is number 0.
    let phase = engine.settings.training(key.child(0));

    let mut norms = Vec::new();
    let mut wholes = Vec::new();
    for stage in 0..=engine.model.last() {
        let whole = measure_norms(engine, stage, phase, &mut norms)?;
        if stage < engine.model.last() || engine.model.shape.pairs.is_some() {
            Pass::over(&whole, stage, phase, Backward::None).run(engine, |mut it| it.store())?;
        }
        wholes.push(whole);
    }

    let of_pairs = pairs::differentiate(engine, key)?;
    engine.histories.carry_gradients.iter_mut().try_for_each(Table::reset)?;
    let mut loss = Matrix::blank(engine.graph.device(), 1, 1)?;
    let mut gradients = Vec::from_iter((0..engine.learner.weights.count()).map(|_| None));
    for (stage, mut whole) in wholes.into_iter().enumerate().rev() {
        sum_for_norms(engine, stage, phase, &mut whole)?;
        stage_backward(
            engine,
            Pass::over(&whole, stage, phase, Backward::ToInputs),
            &mut loss,
            &mut gradients,
        )?;
    }

    engine.learner.learn(gradients, update)?;
    norms.iter().try_for_each(|used| used.track(&mut engine.learner.weights))?;
    let terms = engine.learner.training()?.terms();
    Ok(Some(engine.graph.sum_over_ranks(&loss)? / terms as f64 + of_pairs.unwrap_or(0.0)))
}

/// Each stage and each norm takes one each way, but the last stage none forwards. Links take that one, and
/// one for their loss.
pub(in crate::engine) fn passes(model: &TracedModel) -> usize {
    2 * model.traces.iter().map(|stage| 1 + stage.norms.len()).sum::<usize>() - 1
        + 2 * model.shape.pairs.iter().len()
}

/// The whole graph's moments at each batch norm of a stage, which are added to `norms` too.
fn measure_norms(
    engine: &mut Engine,
    stage: usize,
    phase: Phase,
    norms: &mut Vec<NormUse>,
) -> Result<WholeGraph> {
    let model = engine.model.clone();
    let mut whole = WholeGraph { nodes: engine.graph.nodes(), norms: Vec::new() };
    for (site, used) in model.traces[stage].norms.iter().enumerate() {
        let mut uses = Vec::new();
        Pass::over(&whole, stage, phase, Backward::None).run(engine, |mut output| {
            uses.push(output.step.norms.swap_remove(site));
            Ok(())
        })?;
        let pooled = used.pooled(&uses, engine.ranks(), engine.graph.device())?;
        whole.norms.extend(pooled.moments.iter().map(|(moments, _)| (moments.clone(), None)));
        norms.push(pooled);
    }
    Ok(whole)
}

/// Gives each batch norm of a stage the two sums over the whole graph that its backward pass needs.
fn sum_for_norms(
    engine: &mut Engine,
    stage: usize,
    phase: Phase,
    whole: &mut WholeGraph,
) -> Result<()> {
    for site in (0..whole.norms.len()).rev() {
        let mut sums = [None, None];
        let mut unused_loss = Matrix::blank(engine.graph.device(), 1, 1)?;
        Pass::over(whole, stage, phase, Backward::ToWeights).run(engine, |output| {
            let (mut gradients, _) = backward(output, &mut unused_loss)?;
            add_all(&mut sums, [0, 1].map(|which| gradients.take(Watched::NormSum { site, which })))
        })?;
        engine.ranks().sum_matrices(engine.graph.device(), &mut sums)?;
        // No gradient reaches a norm that the loss does not depend on.
        if let [Some(first), Some(second)] = sums {
            whole.norms[site].1 = Some([first, second].map(Arc::new));
        }
    }
    Ok(())
}

/// Adds a stage's share of the loss to `loss`, and of the weights' gradients to `sums`. The gradients
/// of what it has read go to their tables.
fn stage_backward(
    engine: &mut Engine,
    pass: Pass,
    loss: &mut Matrix,
    sums: &mut [Option<Matrix>],
) -> Result<()> {
    let before = pass.stage.checked_sub(1);
    if let Some(table) = before.and_then(|before| engine.histories.gradients.get_mut(before)) {
        table.reset()?;
    }
    pass.run(engine, |output| {
        let nodes = output.batch.subgraph.nodes.clone();
        let (mut gradients, histories) = backward(output, loss)?;
        add_all(sums, gradients.weights.drain(..))?;
        histories.add_id_gradient(&nodes, &mut gradients)?;
        if let Some(before) = before
            && let Some(table) = histories.gradients.get_mut(before)
            && let Some(grad) = gradients.take(Watched::History(before))
        {
            table.add(&nodes, 0, grad)?;
        }
        for (entry, table) in histories.carry_gradients.iter_mut().enumerate() {
            if let Some(grad) = gradients.take(Watched::Carry(entry)) {
                table.add(&nodes, 0, grad)?;
            }
        }
        Ok(())
    })
}

/// Takes one batch back through its stage, and adds its share of the loss to `loss`.
fn backward<'a>(
    output: StageOutput<'a>,
    loss: &mut Matrix,
) -> Result<(Gradients, &'a mut Histories)> {
    let StageOutput { step, rows, logits, grad, histories, learner, .. } = output;
    let training = learner.training()?;
    let last = logits.unwrap_or(rows);
    let gradients =
        training.backward(step.finish(), (last, grad), training.terms() as f32, loss)?;
    Ok((gradients, histories))
}

fn add_all(
    sums: &mut [Option<Matrix>],
    terms: impl IntoIterator<Item = Option<Matrix>>,
) -> Result<()> {
    for (sum, term) in sums.iter_mut().zip(terms) {
        term.map_or(Ok(()), |term| accumulate(sum, term))?;
    }
    Ok(())
}
