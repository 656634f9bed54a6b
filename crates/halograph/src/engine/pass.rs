//! One stage of the model on every batch. When each stage's pass ends before the next one's starts,
//! every halo row is fresh. Inference and `exact` are made of such passes.

use std::sync::Arc;

use halograph_graph::Cancellation;
use halograph_tensor::{NodeList, Pull, Tape, Var};

use super::edges::Batch;
use super::histories::Histories;
use super::inputs::InputPulls;
use super::learner::Learner;
use super::{Engine, TracedModel, halos};
use crate::base::Result;
use crate::layers::{Phase, Step, Watched, WholeGraph};

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub stage: usize,
    phase: Phase,
    whole: Option<&'a WholeGraph>,
    backward: Backward,
}

/// How far back a pass will take gradients.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backward {
    None,
    ToWeights,
    /// Also to the history of the stage before, and to the carry.
    ToInputs,
}

/// What a stage gave for one batch.
pub(super) struct StageOutput<'a> {
    pub batch: Batch,
    pub step: Step<'a>,
    pub rows: Var,
    /// After the last stage.
    pub logits: Option<Var>,
    /// With gradients, where a table has it: that of any `logits`, or else of `rows`. The carry's are on the tape.
    pub grad: Option<Var>,
    pub histories: &'a mut Histories,
    pub learner: &'a Learner,
    model: &'a TracedModel,
    stage: usize,
}

/// What a stage reads for one batch, on its way to the device.
struct PreparedBatch {
    batch: Batch,
    inputs: InputPulls,
    ids: Option<Pull>,
    /// The only nodes that the stage computes, if those are not all the own ones.
    targets: Option<Arc<NodeList>>,
    /// The output of the stage before, as far as it is read, and the messages made of it.
    before: Option<Pull>,
    messages: Vec<Pull>,
    carry: Vec<Pull>,
    /// The gradients of the stage's output, and of the entries that it adds to the carry.
    grad: Option<Pull>,
    carry_grads: Vec<Pull>,
}

impl<'a> Pass<'a> {
    pub fn forward(stage: usize, phase: Phase) -> Self {
        Self { stage, phase, whole: None, backward: Backward::None }
    }

    /// One that gives what the stage would give on the `whole` graph.
    pub fn over(whole: &'a WholeGraph, stage: usize, phase: Phase, backward: Backward) -> Self {
        Self { stage, phase, whole: Some(whole), backward }
    }

    /// Shows `visit` each batch's results, in the order of the nodes.
    pub fn run(
        self,
        engine: &mut Engine,
        mut visit: impl FnMut(StageOutput) -> Result<()>,
    ) -> Result<()> {
        let groups = engine.graph.in_order.clone();
        let messages = engine.histories.messages_to(self.stage, self.phase).count();
        halos::announce(engine, &groups, messages.max(1), self.records());
        let mut batches = engine.graph.edges.batches(groups, self.records())?;
        let mut next = batches.next().map(|batch| self.prepare(engine, batch?)).transpose()?;
        while let Some(batch) = next {
            // The next batch's rows travel while this one is computed.
            next = batches.next().map(|batch| self.prepare(engine, batch?)).transpose()?;
            visit(self.compute(engine, batch)?)?;
        }
        Ok(engine.ranks().wait()?)
    }

    fn records(&self) -> bool {
        self.backward != Backward::None
    }

    fn prepare(&self, engine: &Engine, mut batch: Batch) -> Result<PreparedBatch> {
        Cancellation::check()?;
        let Engine { model, graph, histories, learner, .. } = engine;
        let mut targets = None;
        if self.records() && self.stage == model.last() && model.ends_row_by_row() {
            targets = learner.training()?.in_batch(&batch, graph.device())?;
            batch.subgraph.nodes = batch.last_sources(model, targets.as_ref())?;
        }
        let nodes = &batch.subgraph.nodes;
        let trace = &model.traces[self.stage];
        let inputs = graph.inputs.pull(&batch, model, self.stage..=self.stage, self.phase)?;
        let ids = learner.pull_ids(&batch, self.stage..=self.stage)?;
        let received = || histories.messages_to(self.stage, self.phase);
        let messages = received().map(|(_, table)| table.pull(nodes)).collect::<Result<_, _>>()?;
        let history = self.stage.checked_sub(1).map(|before| &histories.stages[before]);
        let before = match received().next() {
            None => history.map(|history| history.pull(nodes)),
            Some((message, _)) => {
                history.filter(|_| message.reads_own).map(|it| it.pull_own(nodes))
            }
        };
        let before = before.transpose()?;

        let mut grad = None;
        let mut carry_grads = Vec::new();
        if let Some(table) = histories.gradient_of(self.stage).filter(|_| self.records()) {
            grad = Some(table.pull_own(nodes)?);
            for table in
                histories.carry_gradients.iter().take(trace.keeps.end).skip(trace.keeps.start)
            {
                carry_grads.push(table.pull_own(nodes)?);
            }
        }
        let carry = trace.reads.iter().map(|&entry| histories.carry[entry].pull_own(nodes));
        let carry = carry.collect::<Result<_, _>>()?;
        Ok(PreparedBatch {
            batch,
            inputs,
            ids,
            targets,
            before,
            messages,
            carry,
            grad,
            carry_grads,
        })
    }

    fn compute(&self, engine: &'a mut Engine, prepared: PreparedBatch) -> Result<StageOutput<'a>> {
        let Engine { model, graph, histories, learner, .. } = engine;
        let PreparedBatch {
            batch,
            inputs,
            ids,
            targets,
            before,
            messages,
            carry,
            grad,
            carry_grads,
        } = prepared;
        let stage = self.stage;
        let trace = &model.traces[stage];
        let mut step =
            Step::new(&batch.subgraph, &learner.weights, self.phase, Tape::new(self.records()));
        step.whole = self.whole;
        step.share = batch.subgraph.nodes.own() as f32 / graph.nodes() as f32;

        let watched = |step: &mut Step, rows, value| match self.backward {
            Backward::ToInputs => step.watch(rows, value),
            _ => rows,
        };
        step.carry.resize(trace.keeps.start, None);
        for (&entry, pull) in trace.reads.iter().zip(carry) {
            let rows = histories.carry[entry].deliver(pull, None)?;
            step.carry[entry] = Some(watched(&mut step, rows, Watched::Carry(entry)));
        }
        let mut inputs = graph.inputs.deliver(&batch, inputs)?;
        inputs.ids = learner.deliver_ids(ids, &mut step)?;
        let before =
            before.map(|pull| histories.stages[stage - 1].deliver(pull, None)).transpose()?;
        let mut before = before.map(|rows| watched(&mut step, rows, Watched::History(stage - 1)));

        for ((message, table), pull) in histories.messages_to(stage, self.phase).zip(messages) {
            step.received.push((message.projection, table.deliver(pull, None)?));
            step.follows_projections = true;
            before
                .get_or_insert_with(|| Var::absent(&batch.subgraph.nodes, model.widths[stage - 1]));
        }

        let is_last = stage == model.last();
        let rows = model.run(&mut step, stage, &mut inputs, before, targets)?;
        let logits = is_last.then(|| model.read_out(&mut step, rows.clone())).transpose()?;

        for (entry, pull) in trace.keeps.clone().zip(carry_grads) {
            let grad = histories.carry_gradients[entry].deliver(pull, None)?.into_matrix()?;
            let kept = step.carry[entry].clone().expect("this stage has kept it");
            step.seed(&kept, grad)?;
        }
        let grad = histories.gradient_of(stage).zip(grad);
        let grad = grad.map(|(table, pull)| table.deliver(pull, None)).transpose()?;
        step.received.clear();
        Ok(StageOutput { batch, step, rows, logits, grad, histories, learner, model, stage })
    }
}

impl StageOutput<'_> {
    /// Stores what later stages read of this one.
    pub fn store(&mut self) -> Result<()> {
        let Some(history) = self.histories.stages.get_mut(self.stage) else {
            let output = self.histories.output.as_mut().zip(self.logits.as_ref());
            return Ok(output.map_or(Ok(()), |(table, logits)| table.push(logits))?);
        };
        let rows = history.push_and_keep(self.rows.clone())?;
        let sends = matches!(self.step.phase, Phase::Evaluation);
        let messages = self.histories.messages.iter_mut();
        let mut sent = messages.filter(|it| sends && it.0.stage == self.stage + 1).peekable();
        if sent.peek().is_some() {
            let rows = history.rounded(rows)?;
            for (message, table) in sent {
                table.push(&self.step.project(rows.clone(), message.projection)?)?;
            }
        }
        for entry in self.model.traces[self.stage].keeps.clone() {
            if let Some(rows) = &self.step.carry[entry] {
                self.histories.carry[entry].push(rows)?;
            }
        }
        Ok(())
    }
}
