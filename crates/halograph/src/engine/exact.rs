//! The loss and the gradients of the whole graph, in the memory of one batch of one layer.
//!
//! Forwards it is layer-wise inference, with training's dropout. Backwards, each stage is computed
//! again on each batch, and the gradients of its input, halo and all, are summed in a table for the
//! stage before. A batch norm needs sums over all nodes, so it takes one more pass each way.

use std::sync::Arc;

use halograph_tensor::{Key, Matrix, accumulate};

use super::pass::{Gradients, Pass, Ran};
use super::{Engine, Update};
use crate::Result;
use crate::nn::{NormUse, Phase, WholeGraph};

impl Engine {
    /// Gives `update` the gradients, and returns the mean loss of the training nodes.
    pub(super) fn run_exactly(&mut self, key: Key, update: Update) -> Result<Option<f64>> {
        // These are the random numbers of `full`, whose one batch is number 0.
        let phase = Phase::Training { key: key.child(0), edge_dropout: self.config.edge_dropout };
        let (mut wholes, mut norms) = (Vec::new(), Vec::new());
        for layer in 0..=self.sketch.last() {
            wholes.push(self.stage_forwards(layer, phase, &mut norms)?);
        }
        self.tables.carry_gradients.iter_mut().try_for_each(|table| table.reset())?;
        let (mut total, mut gradients) = (Matrix::blank(&self.device, 1, 1)?, Vec::new());
        for (layer, whole) in wholes.into_iter().enumerate().rev() {
            self.stage_backwards(layer, phase, whole, &mut total, &mut gradients)?;
        }
        self.learn(gradients, update)?;
        norms.iter().try_for_each(|used| used.track(&mut self.weights))?;
        Ok(Some(self.summed(&total)? / self.labelled()?.terms as f64))
    }

    /// Each stage and each norm takes one each way, but the last stage none forwards.
    pub(super) fn exact_passes(&self) -> usize {
        let stages = &self.sketch.stages[..=self.sketch.last()];
        2 * stages.iter().map(|stage| 1 + stage.norms.len()).sum::<usize>() - 1
    }

    fn stage_forwards(
        &mut self,
        layer: usize,
        phase: Phase,
        norms: &mut Vec<NormUse>,
    ) -> Result<WholeGraph> {
        let first_share = self.sketch.tensors + 1 + self.sketch.carry.len();
        let mut whole = WholeGraph { nodes: self.nodes(), norms: Vec::new(), first_share };
        for (site, used) in self.sketch.clone().stages[layer].norms.iter().enumerate() {
            let mut uses = Vec::new();
            self.pass(Pass { whole: Some(&whole), ..Pass::plain(layer, phase) }, |mut ran| {
                uses.push(ran.step.norms.swap_remove(site));
                Ok(())
            })?;
            let pooled = used.pooled(&uses, self.ranks(), &self.device)?;
            whole.norms.extend(pooled.moments.iter().map(|(moments, _)| (moments.clone(), None)));
            norms.push(pooled);
        }
        if layer < self.sketch.last() {
            self.pass(Pass { whole: Some(&whole), ..Pass::plain(layer, phase) }, |mut ran| {
                ran.store(layer)
            })?;
        }
        Ok(whole)
    }

    /// Adds the stage's share of the loss to `total`, and of the weights' gradients to `sums`.
    fn stage_backwards(
        &mut self,
        layer: usize,
        phase: Phase,
        mut whole: WholeGraph,
        total: &mut Matrix,
        sums: &mut Vec<Option<Matrix>>,
    ) -> Result<()> {
        for site in (0..whole.norms.len()).rev() {
            let (mut shares, mut unused) = ([None, None], Matrix::blank(&self.device, 1, 1)?);
            let pass = Pass { layer, phase, whole: Some(&whole), gradients: Gradients::Weights };
            self.pass(pass, |ran| {
                let listed =
                    backward(ran, &mut unused)?.0.into_iter().skip(whole.first_share + 2 * site);
                add_all(&mut shares, listed)
            })?;
            self.ranks().sum_matrices(&self.device, &mut shares)?;
            // No gradient reaches a norm that the loss does not depend on.
            if let [Some(first), Some(second)] = shares {
                whole.norms[site].1 = Some([first, second].map(Arc::new));
            }
        }

        let (weights, before) =
            (self.sketch.tensors, layer.checked_sub(1).map(|before| self.gradient_tables[before]));
        before
            .and_then(|before| self.tables.gradients.get_mut(&before))
            .map_or(Ok(()), |table| table.reset())?;
        sums.resize_with(weights, || None);
        self.pass(Pass { layer, phase, whole: Some(&whole), gradients: Gradients::Inputs }, |ran| {
            let nodes = ran.batch.subgraph.nodes.clone();
            let (gradients, tables) = backward(ran, total)?;
            let mut gradients = gradients.into_iter();
            add_all(sums, gradients.by_ref())?;
            let of_input = before.and_then(|before| tables.gradients.get_mut(&before));
            for (table, grad) in [of_input]
                .into_iter()
                .chain(tables.carry_gradients.iter_mut().map(Some))
                .zip(gradients)
            {
                table.zip(grad).map_or(Ok(()), |(table, grad)| table.add(&nodes, 0, grad))?;
            }
            Ok(())
        })
    }
}

/// Takes one batch back through its stage, and adds its share of the loss to `total`.
fn backward<'a>(
    ran: Ran<'a>,
    total: &mut Matrix,
) -> Result<(Vec<Option<Matrix>>, &'a mut super::Tables)> {
    let Ran { step, layer, logits, grad, tables, labelled, .. } = ran;
    let (labelled, (tape, _)) = (labelled.expect("training has checked for labels"), step.finish());
    let divisor = labelled.terms as f32;
    let gradients = match (logits, grad) {
        (None, Some(grad)) => {
            tape.penalty().map_or(Ok(()), |penalty| total.mix(divisor, penalty, 1.0))?;
            tape.backward(layer, grad.into_matrix()?)?
        }
        (logits, _) => {
            drop(layer);
            labelled.backward(tape, logits.expect("the last stage has logits"), divisor, total)?
        }
    };
    Ok((gradients, tables))
}

/// Takes no more `terms` than there are `sums`.
fn add_all(sums: &mut [Option<Matrix>], terms: impl Iterator<Item = Option<Matrix>>) -> Result<()> {
    Ok(sums
        .iter_mut()
        .zip(terms)
        .try_for_each(|(sum, term)| term.map_or(Ok(()), |term| accumulate(sum, term)))?)
}
