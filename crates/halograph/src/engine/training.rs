//! An epoch of GNNAutoScale: the halo's rows come from the histories, and its gradients are dropped.

use std::collections::VecDeque;
use std::sync::Arc;

use halograph_tensor::{Key, Matrix, NodeList, Pull, Table, Tape, Var};

use super::Engine;
use crate::Result;
use crate::nn::{DROPOUT, Group, Model, Phase, Step};

/// The layers whose halo rows may be on their way at one time.
const PULLS_AHEAD: usize = 2;

/// A batch that is ready to run.
pub(super) struct Batch {
    pub nodes: Arc<NodeList>,
    /// Its training nodes.
    labelled: Arc<NodeList>,
    /// The number of terms that its loss is the mean of.
    pub terms: usize,
    /// The halo's rows in the next histories.
    pulls: VecDeque<Pull>,
}

impl Engine {
    /// Gives the mean loss of the training nodes that ran, if any did.
    pub fn train_epoch(&mut self, epoch: u64) -> Result<Option<f64>> {
        let mut batches =
            halograph_graph::shuffled(self.batcher.parts(), self.batch_size, self.seed, epoch);
        batches.truncate(self.config.max_steps.unwrap_or(usize::MAX));
        self.train_on(&batches, Key::new(self.seed).child(DROPOUT).child(epoch))
    }

    pub(super) fn train_on(&mut self, batches: &[Vec<u32>], key: Key) -> Result<Option<f64>> {
        let (mut total, mut counted) = (Matrix::new(&self.device, &[0.0], 1)?, 0);
        let mut upcoming = batches.iter();
        let mut next = upcoming.next().map(|parts| self.prepare(parts)).transpose()?;
        for number in 0.. {
            let Some(mut batch) = next else { break };
            let phase =
                Phase::Training { key: key.child(number), edge_dropout: self.config.edge_dropout };
            let count = batch.terms;
            let mut step =
                Step::new(&self.graph, &self.weights, &batch.nodes, phase, Tape::new(count > 0));

            let targets = self.ends_row_by_row.then(|| batch.labelled.clone());
            let logits = forward(
                &*self.model,
                &self.widths,
                &mut step,
                &mut self.histories,
                &mut batch,
                targets,
            )?;
            // All of this batch's pushes are queued, so the next one's pulls can overlap the rest.
            next = upcoming.next().map(|parts| self.prepare(parts)).transpose()?;

            let Step { tape, norms, .. } = step;
            if count > 0 {
                let (loss, grad) = self.labelled()?.1.loss(&logits, 1.0 / count as f32)?;
                tape.penalty().map_or(Ok(()), |penalty| total.mix(count as f32, penalty, 1.0))?;
                self.descend(&tape.backward(logits, grad)?)?;
                total.mix(1.0, &loss, 1.0)?;
                counted += count;
            }
            for (norm, moments, rows) in norms {
                moments.map_or(Ok(()), |moments| norm.track(&mut self.weights, &moments, rows))?;
            }
        }
        let total = f64::from(total.to_vec()?[0]);
        Ok((counted > 0).then(|| total / counted as f64))
    }

    pub(super) fn prepare(&self, parts: &[u32]) -> Result<Batch> {
        let (batch, train) = (self.batcher.batch(parts), &self.labelled()?.0);
        let from = |id: u32| train.partition_point(|&node| node < id);
        let labelled: Vec<_> =
            batch.runs.iter().map(|run| &train[from(run.start)..from(run.end)]).collect();
        let labelled = labelled.concat();
        let terms = self.labelled()?.1.terms(&labelled);
        let list = |ids: &[u32], own| NodeList::new(&self.device, ids, own, self.renumbered.len());
        let nodes = Arc::new(list(&batch.nodes, batch.own)?);
        let labelled = Arc::new(list(&labelled, labelled.len())?);
        let pulls =
            self.histories.iter().take(PULLS_AHEAD).map(|history| history.pull_halo(&nodes));
        Ok(Batch { pulls: pulls.collect::<Result<_, _>>()?, nodes, labelled, terms })
    }

    fn descend(&mut self, gradients: &[Option<Matrix>]) -> Result<()> {
        self.weights.step(&mut self.adam, gradients, |group| match group {
            Group::Reg => self.config.reg_weight_decay,
            Group::Nonreg => self.config.nonreg_weight_decay,
        })
    }
}

/// Gives the logits of the batch's own nodes, or of `targets` alone, and pushes every layer's
/// output on the way.
pub(super) fn forward(
    model: &dyn Model,
    widths: &[usize],
    step: &mut Step,
    histories: &mut [Table],
    batch: &mut Batch,
    targets: Option<Arc<NodeList>>,
) -> Result<Var> {
    let last = histories.len();
    let mut x = step.run_encode(model)?;
    for layer in 0..last {
        let own = step.run_layer(model, layer, widths[layer], x)?;
        histories[layer].push(&own)?;
        let halo = batch.pulls.pop_front().expect("every layer's pull is started ahead of it");
        if let Some(later) = histories.get(layer + PULLS_AHEAD) {
            batch.pulls.push_back(later.pull_halo(&batch.nodes)?);
        }
        x = histories[layer].deliver(halo, Some(own))?;
    }
    if let Some(targets) = targets {
        step.narrow(targets);
    }
    let x = step.run_layer(model, last, widths[last], x)?;
    step.run_readout(model, widths[last + 1], x)
}
