//! An epoch of GNNAutoScale: each batch runs all layers, and its halo's rows come from the histories.
//!
//! `gas` drops the halo's gradients. `deferred` sums them in tables, and adds each node's sum to
//! its gradient when it is next an own node.

use std::collections::VecDeque;
use std::sync::Arc;

use halograph_graph::Stop;
use halograph_tensor::{Key, Matrix, NodeList, Pull, Tape, Var};

use super::edges::Batch;
use super::tables::{InputPulls, Tables};
use super::{Engine, Sketch, Update};
use crate::Result;
use crate::nn::{NormUse, Phase, Step};
use crate::settings::Mode;

/// The layers whose halo rows may be on their way at one time.
const PULLS_AHEAD: usize = 2;

/// A batch that is ready to run.
pub(super) struct Ready {
    pub batch: Batch,
    /// Its training nodes, and the number of terms that they add to the loss.
    pub labelled: Arc<NodeList>,
    pub terms: usize,
    inputs: InputPulls,
    /// The halo's rows in the first histories.
    pulls: VecDeque<Pull>,
}

impl Engine {
    /// Gives `update` the gradients of each batch, and returns the mean loss of the training nodes.
    pub(super) fn run_batches(
        &mut self,
        groups: &[Vec<u32>],
        key: Key,
        update: Update,
    ) -> Result<Option<f64>> {
        let (deferred, edge_dropout) =
            (self.config.mode == Mode::Deferred, self.config.edge_dropout);
        let phase = |number| Phase::Training { key: key.child(number), edge_dropout };
        let (mut total, mut counted) = (Matrix::blank(&self.device, 1, 1)?, 0.0);
        let mut batches = self.edges.batches(groups.to_vec(), true)?;
        let mut next = batches.next().map(|batch| self.prepare(batch?, phase(0))).transpose()?;
        for number in 0..groups.len() as u64 {
            // A rank whose batches have run out still serves rows, and takes part in the sums.
            let ready = next.take();
            let sizes =
                ready.as_ref().map_or([0; 2], |it| [it.terms, it.batch.subgraph.nodes.own()]);
            let [terms, rows] = self.ranks().totals(sizes.map(|size| size as f64))?;
            let learns = deferred || terms > 0.0;
            // With the mean step's number of terms, an epoch's mean gradient is the whole graph's.
            let (divisor, rows) = match self.share.steps as f64 {
                steps if deferred => {
                    (self.labelled()?.terms as f64 / steps, self.nodes() as f64 / steps)
                }
                _ => (terms, rows),
            };
            let (mut gradients, mut norms, mut nodes) = (Vec::new(), Vec::new(), None);
            if let Some(ready) = ready {
                nodes = Some(ready.batch.subgraph.nodes.clone());
                let mut step = Step::new(
                    &ready.batch.subgraph,
                    &self.weights,
                    phase(number),
                    Tape::new(learns),
                );
                step.share = (sizes[1] as f64 / rows) as f32;
                let narrows = self.sketch.ends_row_by_row();
                let logits = forward(&self.sketch, &mut step, &mut self.tables, ready, narrows)?;
                // All of this batch's pushes are queued, so the next one's pulls can overlap the rest.
                next = batches.next().map(|batch| self.prepare(batch?, phase(0))).transpose()?;
                let tape;
                (tape, norms) = step.finish();
                if learns {
                    gradients =
                        self.labelled()?.backward(tape, logits, divisor as f32, &mut total)?;
                }
            }
            if learns {
                self.defer(gradients.split_off(self.sketch.tensors.min(gradients.len())), nodes)?;
                self.learn(gradients, update)?;
                counted += terms;
            }
            self.track(norms)?;
        }
        let total = self.summed(&total)?;
        Ok((counted > 0.0).then(|| total / counted))
    }

    /// Adds the gradients of a halo to their tables, once every rank has taken out its own nodes'.
    fn defer(&mut self, of_halos: Vec<Option<Matrix>>, nodes: Option<Arc<NodeList>>) -> Result<()> {
        if !self.tables.gradients.is_empty() {
            self.ranks().wait()?;
        }
        for (table, grad) in self.tables.gradients.values_mut().zip(of_halos) {
            if let Some((grad, nodes)) = grad.zip(nodes.as_ref()) {
                table.add(nodes, nodes.count() - grad.rows(), grad)?;
            }
        }
        Ok(())
    }

    /// Moves the running moments toward those of the rows of all ranks.
    fn track(&mut self, norms: Vec<NormUse>) -> Result<()> {
        let mut own = norms.into_iter().filter(|used| used.tracked);
        if self.ranks().count() == 1 {
            return own.try_for_each(|used| used.track(&mut self.weights));
        }
        for used in
            self.sketch.stages.iter().flat_map(|stage| &stage.norms).filter(|used| used.tracked)
        {
            used.pooled(own.next().as_slice(), &self.homes.ranks, &self.device)?
                .track(&mut self.weights)?;
        }
        Ok(())
    }

    pub(super) fn prepare(&self, batch: Batch, phase: Phase) -> Result<Ready> {
        Stop::check()?;
        let (labelled, terms) = self.labelled()?.in_batch(&batch, &self.device)?;
        let inputs =
            self.tables.pull_inputs(&batch, &self.sketch, 0..=self.sketch.last(), phase)?;
        let histories = self.tables.histories.iter().take(PULLS_AHEAD);
        let pulls = histories.map(|history| history.pull_halo(&batch.subgraph.nodes));
        Ok(Ready { pulls: pulls.collect::<Result<_, _>>()?, batch, labelled, terms, inputs })
    }
}

/// Gives the logits of the own nodes, or if it `narrows` of the training nodes, and pushes every
/// layer's output on the way. Where there are tables of gradients, the tape lists those of each
/// layer's halo after the weights'.
pub(super) fn forward(
    sketch: &Sketch,
    step: &mut Step,
    tables: &mut Tables,
    ready: Ready,
    narrows: bool,
) -> Result<Var> {
    let (Ready { batch, labelled, inputs, mut pulls, .. }, last) = (ready, sketch.last());
    let (model, widths, nodes) = (&sketch.model, &sketch.widths, &batch.subgraph.nodes);
    let (mut inputs, mut before) = (tables.deliver_inputs(&batch, inputs)?, None);
    let Tables { histories, gradients, .. } = tables;
    for layer in 0..last {
        let pending = gradients.get_mut(&layer).filter(|_| step.tape.is_recording());
        let late = pending.as_ref().map(|table| table.pull_own(nodes)).transpose()?;
        let own = model.run(step, (layer, widths[layer]), &mut inputs, before, None)?;
        let own = histories[layer].push_and_keep(own)?;
        let halo = pulls.pop_front().expect("every layer's pull is started ahead of it");
        if let Some(later) = histories.get(layer + PULLS_AHEAD) {
            pulls.push_back(later.pull_halo(nodes)?);
        }
        let mut x = histories[layer].deliver(halo, Some(own))?;
        if let Some((table, late)) = pending.zip(late) {
            step.tape.seed(&x.clone().own(), table.deliver(late, None)?.into_matrix()?)?;
            let zeros = Matrix::blank(table.device(), nodes.own(), widths[layer])?;
            table.push(&Var::new(zeros.into(), nodes)?)?;
            x = step.tape.watch(x, sketch.tensors + layer);
        }
        before = Some(x);
    }
    let x =
        model.run(step, (last, widths[last]), &mut inputs, before, narrows.then_some(labelled))?;
    step.run_readout(&*model.model, widths[last + 1], x)
}
