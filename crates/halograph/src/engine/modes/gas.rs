//! An epoch of GNNAutoScale: each batch runs all layers, and its halo's rows come from the histories.
//!
//! `gas` drops the halo's gradients. `deferred` sums them in tables, and adds each node's sum to
//! its gradient when it is next an own node.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use halograph_graph::{Cancellation, Progress};
use halograph_tensor::{Key, Matrix, NodeList, Pull, Tape, Var};

use crate::base::Result;
use crate::config::Mode;
use crate::engine::edges::Batch;
use crate::engine::inputs::InputPulls;
use crate::engine::learner::Update;
use crate::engine::{Engine, halos, pairs};
use crate::layers::{Gradients, Phase, Recording, Step, Watched};

/// The stages whose halo rows may be on their way at one time.
const PULLS_AHEAD: usize = 2;

/// Takes a step on the batch of each group of parts, and gives the mean loss of the training nodes.
pub(in crate::engine) fn train_epoch(
    engine: &mut Engine,
    groups: &[Vec<u32>],
    key: Key,
    update: Update,
) -> Result<Option<f64>> {
    let _progress = Progress::step("training", 1);
    let mut loss = Matrix::blank(engine.graph.device(), 1, 1)?;
    let mut terms = 0.0;
    let mut of_pairs = None;
    let sizes = StepSize::of_all(engine, groups)?;
    halos::announce(engine, groups, engine.model.last(), true);
    let mut batches = engine.graph.edges.batches(groups.to_vec(), true)?;
    let mut next = prepare_next(engine, &mut batches, engine.settings.training(key))?;
    for (number, size) in (0..).zip(sizes) {
        // A rank whose batches have run out still serves rows, and takes part in the sums.
        let batch = next.take();
        let phase = engine.settings.training(key.child(number));
        let mut output = batch.map(|batch| forward(engine, batch, phase, &size)).transpose()?;
        let norms = output.as_mut().map_or(Vec::new(), |it| mem::take(&mut it.recording.norms));

        // The loss of pairs is taken once, from the outputs of this batch and the history of all others.
        if number == 0 && engine.model.shape.pairs.is_some() {
            let fresh = engine.histories.output.as_mut().zip(output.as_ref());
            fresh.map_or(Ok(()), |(table, output)| table.push(&output.logits))?;
            of_pairs = pairs::differentiate(engine, key)?;
        }
        // All of this batch's pushes are queued, so the next one's pulls can overlap the rest.
        next = prepare_next(engine, &mut batches, phase)?;

        if size.learns {
            let gradients = backward(engine, output.take(), size.divisor, &mut loss)?;
            engine.learner.learn(gradients.weights, update)?;
            terms += size.terms;
        }
        drop(output);
        engine.learner.track_norms(norms)?;
    }
    let loss = engine.graph.sum_over_ranks(&loss)?;
    Ok((terms > 0.0).then(|| loss / terms + of_pairs.unwrap_or(0.0)))
}

/// A batch whose first rows are on their way to the device.
pub(in crate::engine) struct PreparedBatch {
    batch: Batch,
    /// The only nodes that the last stage computes, if those are not all the own ones.
    targets: Option<Arc<NodeList>>,
    /// For each history, the nodes whose rows in it are read.
    sources: Vec<Arc<NodeList>>,
    inputs: InputPulls,
    ids: Option<Pull>,
    /// The halo's rows in the first histories.
    halos: VecDeque<Pull>,
}

pub(in crate::engine) fn prepare_next(
    engine: &Engine,
    batches: &mut impl Iterator<Item = Result<Batch>>,
    phase: Phase,
) -> Result<Option<PreparedBatch>> {
    let Some(batch) = batches.next().transpose()? else { return Ok(None) };
    Cancellation::check()?;
    let Engine { model, graph, histories, learner, .. } = engine;
    let mut targets = None;
    if matches!(phase, Phase::Training { .. }) && model.ends_row_by_row() {
        targets = learner.training()?.in_batch(&batch, graph.device())?;
    }
    let mut sources = vec![batch.subgraph.nodes.clone(); model.last()];
    if let Some(last) = sources.last_mut() {
        *last = batch.last_sources(model, targets.as_ref())?;
    }
    let inputs = graph.inputs.pull(&batch, model, 0..=model.last(), phase)?;
    let ids = learner.pull_ids(&batch, 0..=model.last())?;
    let first = histories.stages.iter().zip(&sources).take(PULLS_AHEAD);
    let halos = first.map(|(history, nodes)| history.pull_halo(nodes)).collect::<Result<_, _>>()?;
    Ok(Some(PreparedBatch { batch, targets, sources, inputs, ids, halos }))
}

/// What the batches of all ranks come to in one step.
#[derive(Default)]
pub(in crate::engine) struct StepSize {
    /// The terms that they add to the loss, and what their sum is divided by.
    terms: f64,
    divisor: f32,
    /// The rows that a penalty is a mean over.
    rows: f64,
    learns: bool,
}

impl StepSize {
    /// All steps are summed at once, as a sum in between would wait for the rows that are on their way.
    fn of_all(engine: &Engine, groups: &[Vec<u32>]) -> Result<Vec<Self>> {
        let training = engine.learner.training()?;
        let mut counts = Vec::from_iter(groups.iter().map(|parts| {
            let parts = || engine.graph.nodes_of(parts);
            [training.terms_in(parts()), parts().map(|part| part.len()).sum()].map(|it| it as f64)
        }));
        engine.ranks().sum_wide(counts.as_flattened_mut())?;
        counts.into_iter().map(|counts| Self::of(engine, counts)).collect()
    }

    fn of(engine: &Engine, [terms, rows]: [f64; 2]) -> Result<Self> {
        if engine.settings.mode != Mode::Deferred {
            return Ok(Self { terms, divisor: terms as f32, rows, learns: terms > 0.0 });
        }
        // With the mean step's number of terms, an epoch's mean gradient is the whole graph's.
        let steps = engine.graph.share.steps as f64;
        let divisor = (engine.learner.training()?.terms() as f64 / steps) as f32;
        Ok(Self { terms, divisor, rows: engine.graph.nodes() as f64 / steps, learns: true })
    }
}

pub(in crate::engine) struct BatchOutput {
    /// Of the own nodes, or in training of those that the loss needs.
    pub logits: Var,
    recording: Recording,
    nodes: Arc<NodeList>,
    /// [`PreparedBatch::sources`].
    sources: Vec<Arc<NodeList>>,
}

/// Runs all stages. Each pushes its own rows to its history, and pulls the halo's for the next.
pub(in crate::engine) fn forward(
    engine: &mut Engine,
    prepared: PreparedBatch,
    phase: Phase,
    size: &StepSize,
) -> Result<BatchOutput> {
    let Engine { model, graph, histories, learner, .. } = engine;
    let PreparedBatch { batch, targets, sources, inputs, ids, mut halos } = prepared;
    let nodes = &batch.subgraph.nodes;
    let mut step = Step::new(&batch.subgraph, &learner.weights, phase, Tape::new(size.learns));
    step.share = (nodes.own() as f64 / size.rows) as f32;
    let mut inputs = graph.inputs.deliver(&batch, inputs)?;
    inputs.ids = learner.deliver_ids(ids, &mut step)?;
    let mut before = None;
    for stage in 0..model.last() {
        let pending = histories.gradients.get_mut(stage).filter(|_| step.is_recording());
        let late = pending.as_ref().map(|table| table.pull_own(nodes)).transpose()?;

        let own = model.run(&mut step, stage, &mut inputs, before, None)?;
        let own = histories.stages[stage].push_and_keep(own)?;
        let halo = halos.pop_front().expect("every stage's pull is started ahead of it");
        if let Some(later) = histories.stages.get(stage + PULLS_AHEAD) {
            halos.push_back(later.pull_halo(&sources[stage + PULLS_AHEAD])?);
        }
        let mut rows = histories.stages[stage].deliver(halo, Some(own))?;

        // In `deferred`, the own nodes now get the gradients that earlier batches have left for them.
        if let Some((table, late)) = pending.zip(late) {
            step.seed(&rows.clone().own(), table.deliver(late, None)?.into_matrix()?)?;
            let zeros = Matrix::blank(table.device(), nodes.own(), model.widths[stage])?;
            table.push(&Var::new(zeros.into(), nodes)?)?;
            rows = step.watch(rows, Watched::History(stage));
        }
        before = Some(rows);
    }
    sources.last().into_iter().for_each(|last| step.narrow_halo(last.clone()));
    let last = model.run(&mut step, model.last(), &mut inputs, before, targets)?;
    let logits = model.read_out(&mut step, last)?;
    Ok(BatchOutput { logits, recording: step.finish(), nodes: nodes.clone(), sources })
}

/// Takes any batch back through all stages, and adds its loss to `loss`. In `deferred`, the
/// gradients of its halo go to their tables.
fn backward(
    engine: &mut Engine,
    output: Option<BatchOutput>,
    divisor: f32,
    loss: &mut Matrix,
) -> Result<Gradients> {
    let mut gradients = Gradients::default();
    let mut read = Vec::new();
    if let Some(BatchOutput { logits, recording, nodes, sources }) = output {
        let given = engine.histories.output_gradient.as_ref();
        let given = given.map(|table| table.deliver(table.pull_own(&nodes)?, None)).transpose()?;
        gradients =
            engine.learner.training()?.backward(recording, (logits, given), divisor, loss)?;
        engine.histories.add_id_gradient(&nodes, &mut gradients)?;
        read = sources;
    }
    if engine.histories.gradients.is_empty() {
        return Ok(gradients);
    }
    // Every rank must first have taken out those of its own nodes.
    engine.ranks().wait()?;
    for stage in 0..engine.model.last() {
        let table = engine.histories.gradients.get_mut(stage);
        let of_halo = gradients.take(Watched::History(stage));
        if let (Some(table), Some(grad), Some(nodes)) = (table, of_halo, read.get(stage)) {
            table.add(nodes, nodes.count() - grad.rows(), grad)?;
        }
    }
    Ok(gradients)
}
