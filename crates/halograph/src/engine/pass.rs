//! One stage of the model on every batch. When each stage's pass ends before the next one's starts,
//! every halo row is fresh. Inference and `exact` are made of such passes.

use halograph_graph::Stop;
use halograph_tensor::{Pull, Tape, Var};

use super::edges::Batch;
use super::tables::{InputPulls, Tables};
use super::targets::Labelled;
use super::{Engine, Sketch};
use crate::Result;
use crate::nn::{Phase, Step, WholeGraph};

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub layer: usize,
    pub phase: Phase,
    pub whole: Option<&'a WholeGraph>,
    pub gradients: Gradients,
}

/// What a pass will take gradients of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gradients {
    Nothing,
    Weights,
    /// Also of the stage's input, and of each entry of the carry. The tape lists them in that
    /// order, after the weights'.
    Inputs,
}

/// What a stage gave for one batch.
pub(super) struct Ran<'a> {
    pub batch: Batch,
    pub step: Step<'a>,
    pub layer: Var,
    /// After the last layer.
    pub logits: Option<Var>,
    /// With gradients and before the last layer: that of `layer`. The carry's are on the tape.
    pub grad: Option<Var>,
    pub tables: &'a mut Tables,
    pub sketch: &'a Sketch,
    pub labelled: Option<&'a Labelled>,
}

/// What a stage reads for one batch, on its way to the device.
struct Loaded {
    batch: Batch,
    inputs: InputPulls,
    /// The output of the stage before.
    before: Option<Pull>,
    carry: Vec<Pull>,
    /// The gradients of the layer's output, and of the entries that it adds to the carry.
    gradients: Option<(Pull, Vec<Pull>)>,
}

impl Pass<'_> {
    pub fn plain(layer: usize, phase: Phase) -> Self {
        Self { layer, phase, whole: None, gradients: Gradients::Nothing }
    }
}

impl Engine {
    /// Shows `visit` each batch's results, in the order of the nodes.
    pub(super) fn pass(
        &mut self,
        pass: Pass,
        mut visit: impl FnMut(Ran) -> Result<()>,
    ) -> Result<()> {
        let (Pass { layer, phase, whole, gradients }, sketch) = (pass, &*self.sketch.clone());
        let (model, stage, weights) = (&sketch.model, &sketch.stages[layer], sketch.tensors);
        let (records, is_last) = (gradients != Gradients::Nothing, layer == sketch.last());
        let mut batches = self.edges.batches(self.in_order.clone(), records)?;
        let mut next = batches.next().map(|batch| self.load(pass, batch?)).transpose()?;
        while let Some(Loaded { batch, inputs, before, carry, gradients: seeds }) = next {
            // The next batch's rows travel while this one is computed.
            next = batches.next().map(|batch| self.load(pass, batch?)).transpose()?;

            let mut step = Step::new(&batch.subgraph, &self.weights, phase, Tape::new(records));
            (step.whole, step.share) =
                (whole, batch.subgraph.nodes.own() as f32 / self.nodes() as f32);
            let watched = |step: &mut Step, x, index| match gradients {
                Gradients::Inputs => step.tape.watch(x, weights + index),
                _ => x,
            };
            step.carry.resize(stage.keeps.start, None);
            for (&entry, pull) in stage.reads.iter().zip(carry) {
                let rows = self.tables.carry[entry].deliver(pull, None)?;
                step.carry[entry] = Some(watched(&mut step, rows, 1 + entry));
            }
            let inputs = &mut self.tables.deliver_inputs(&batch, inputs)?;
            let before = before.map(|pull| self.tables.histories[layer - 1].deliver(pull, None));
            let before = before.transpose()?.map(|x| watched(&mut step, x, 0));
            let narrows = records && is_last && sketch.ends_row_by_row();
            let targets =
                narrows.then(|| self.labelled()?.in_batch(&batch, &self.device)).transpose()?;
            let targets = targets.map(|(labelled, _)| labelled);
            let out =
                model.run(&mut step, (layer, sketch.widths[layer]), inputs, before, targets)?;
            let logits =
                is_last.then(|| step.run_readout(&*model.model, sketch.ends.classes, out.clone()));

            let (grad, of_carry) = seeds.unzip();
            for (entry, pull) in stage.keeps.clone().zip(of_carry.into_iter().flatten()) {
                let grad = self.tables.carry_gradients[entry].deliver(pull, None)?.into_matrix()?;
                let kept = step.carry[entry].as_ref().expect("this stage has kept it");
                step.tape.seed(kept, grad)?;
            }
            let grad = grad.map(|pull| {
                self.tables.gradients[&self.gradient_tables[layer]].deliver(pull, None)
            });
            let (logits, grad) = (logits.transpose()?, grad.transpose()?);
            let (tables, labelled) = (&mut self.tables, self.labelled.as_ref());
            visit(Ran { batch, step, layer: out, logits, grad, tables, sketch, labelled })?;
        }
        Ok(self.ranks().wait()?)
    }

    fn load(&self, pass: Pass, batch: Batch) -> Result<Loaded> {
        Stop::check()?;
        let (nodes, tables, stage) =
            (&batch.subgraph.nodes, &self.tables, &self.sketch.stages[pass.layer]);
        let inputs =
            tables.pull_inputs(&batch, &self.sketch, pass.layer..=pass.layer, pass.phase)?;
        let before = pass
            .layer
            .checked_sub(1)
            .map(|before| tables.histories[before].pull(nodes))
            .transpose()?;
        let carry = stage.reads.iter().map(|&entry| tables.carry[entry].pull_own(nodes));
        let mut gradients = None;
        if pass.gradients != Gradients::Nothing && pass.layer < self.sketch.last() {
            let of_carry = tables.carry_gradients[stage.keeps.clone()]
                .iter()
                .map(|table| table.pull_own(nodes));
            let of_layer = tables.gradients[&self.gradient_tables[pass.layer]].pull_own(nodes)?;
            gradients = Some((of_layer, of_carry.collect::<Result<_, _>>()?));
        }
        Ok(Loaded { carry: carry.collect::<Result<_, _>>()?, batch, inputs, before, gradients })
    }
}

impl Ran<'_> {
    /// Stores what later stages read of this one, which ran layer `layer`.
    pub fn store(&mut self, layer: usize) -> Result<()> {
        let Some(history) = self.tables.histories.get_mut(layer) else { return Ok(()) };
        history.push(&self.layer)?;
        for entry in self.sketch.stages[layer].keeps.clone() {
            self.step.carry[entry]
                .iter()
                .try_for_each(|rows| self.tables.carry[entry].push(rows))?;
        }
        Ok(())
    }
}
