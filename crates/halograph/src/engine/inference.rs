//! Layer-wise inference: every batch finishes a layer before the next layer starts, so each halo
//! row is fresh and the result is that of a full forward pass. It refreshes every history.

use std::sync::Arc;

use halograph_tensor::{Moments, NodeList, Pull, Table, Tape, Var};
use rayon::prelude::*;

use super::Engine;
use crate::nn::{BatchNorm, Phase, Step, WeightId};
use crate::{Error, Result};

impl Engine {
    /// Each node's class, or `u32::MAX` where its logits are not finite.
    pub fn predict(&mut self) -> Result<Vec<u32>> {
        // They are fetched last, since a fetch waits for the device.
        let mut batches = Vec::new();
        self.infer(self.widths.len() - 1, |logits| logits.argmax().map(|ids| batches.push(ids)))?;
        let classes =
            batches.iter().map(|batch| batch.to_vec()).collect::<Result<Vec<_>, _>>()?.concat();
        Ok(self.renumbered.iter().map(|&id| classes[id as usize]).collect())
    }

    /// N × classes.
    pub fn logits(&mut self) -> Result<Vec<f32>> {
        self.output(self.widths.len() - 1)
    }

    /// The last hidden embeddings, and their width.
    pub fn embeddings(&mut self) -> Result<(Vec<f32>, usize)> {
        let none = || Error::bad_input("this model has no hidden layer, and so no embeddings");
        let layer = self.model.last_hidden().ok_or_else(none)?;
        Ok((self.output(layer)?, self.widths[layer]))
    }

    fn output(&mut self, layer: usize) -> Result<Vec<f32>> {
        let mut rows = Vec::new();
        self.infer(layer, |batch| batch.to_vec().map(|values| rows.extend(values)))?;
        let (width, mut ordered) = (rows.len() / self.renumbered.len(), vec![0.0; rows.len()]);
        ordered.par_chunks_mut(width).zip(&self.renumbered).for_each(|(out, &id)| {
            out.copy_from_slice(&rows[id as usize * width..][..width]);
        });
        Ok(ordered)
    }

    /// Shows `visit` the output of layer `wanted`, batch by batch in the order of the nodes. The
    /// readout counts as one more layer.
    fn infer(
        &mut self,
        wanted: usize,
        mut visit: impl FnMut(&Var) -> halograph_tensor::Result<()>,
    ) -> Result<()> {
        let mut carried = 0;
        for layer in 0..=self.histories.len() {
            let mut visit = |at, rows: &Var| if at == wanted { visit(rows) } else { Ok(()) };
            let pass = self.pass(layer, carried, Phase::Evaluation, &mut visit)?;
            (carried, self.ends_row_by_row) = (pass.carried, pass.norms.is_empty());
        }
        Ok(())
    }

    /// Gives each norm that owns one of the `lacking` tensors the moments of the whole graph, so
    /// that inference does not depend on the partition.
    pub(super) fn measure(&mut self, lacking: &[WeightId]) -> Result<()> {
        let mut carried = 0;
        for layer in 0..=self.histories.len() {
            let norms = self.pass(layer, carried, Phase::Measuring, &mut |_, _| Ok(()))?.norms;
            let norms =
                norms.into_iter().filter(|n| n.0.running().iter().any(|id| lacking.contains(id)));
            let (norms, batches): (Vec<_>, Vec<_>) =
                norms.filter_map(|(norm, moments, rows)| Some((norm, (moments?, rows)))).unzip();
            norms.first().map_or(Ok(()), |norm| norm.measure(&mut self.weights, &batches))?;
            carried = self.pass(layer, carried, Phase::Evaluation, &mut |_, _| Ok(()))?.carried;
        }
        Ok(())
    }

    /// Runs one layer on every batch, and after the last layer the readout. The layers before have
    /// stored `known` entries of the carry. `visit` sees each output, with its layer's number.
    fn pass(
        &mut self,
        layer: usize,
        known: usize,
        phase: Phase,
        visit: &mut dyn FnMut(usize, &Var) -> halograph_tensor::Result<()>,
    ) -> Result<Pass> {
        let (model, mut pass) = (&*self.model, Pass::default());
        let mut next = Some(self.inputs(layer, known, 0)?);
        for number in 1.. {
            let Some(Inputs { nodes, rows, carry }) = next else { break };
            // The next batch's rows travel while this one is computed.
            let more = number < self.graph.batches.len();
            next = more.then(|| self.inputs(layer, known, number)).transpose()?;

            let mut step = Step::new(&self.graph, &self.weights, &nodes, phase, Tape::new(false));
            for (table, pull) in self.carries.iter().zip(carry) {
                step.carry.push(table.deliver(pull, None)?.own());
            }
            let x = match rows {
                Some(pull) => self.histories[layer - 1].deliver(pull, None)?,
                None => step.run_encode(model)?,
            };
            step.norms.clear();
            let own = step.run_layer(model, layer, self.widths[layer], x)?;
            visit(layer, &own)?;
            match self.histories.get_mut(layer) {
                Some(history) => {
                    history.push(&own)?;
                    store_carry(&mut self.carries, &step.carry, known, history)?;
                }
                None => visit(layer + 1, &step.run_readout(model, self.widths[layer + 1], own)?)?,
            }
            pass.carried = step.carry.len();
            pass.norms.append(&mut step.norms);
        }
        Ok(pass)
    }

    fn inputs(&self, layer: usize, carried: usize, batch: usize) -> Result<Inputs> {
        let nodes = self.graph.batches[batch].lend();
        let rows = layer.checked_sub(1).map(|before| self.histories[before].pull(&nodes));
        let carry = self.carries[..carried].iter().map(|table| table.pull(&nodes));
        Ok(Inputs { rows: rows.transpose()?, carry: carry.collect::<Result<_, _>>()?, nodes })
    }
}

/// What a pass over one layer found.
#[derive(Default)]
struct Pass {
    /// The entries of the carry after it.
    carried: usize,
    /// The batch norms of every batch.
    norms: Vec<(BatchNorm, Option<Moments>, usize)>,
}

/// What one layer reads for one batch, on its way to the device.
struct Inputs {
    nodes: Arc<NodeList>,
    /// Absent in the first layer, which starts from the features.
    rows: Option<Pull>,
    carry: Vec<Pull>,
}

/// Stores the entries of `carry` past the first `known`, in tables beside `history`.
fn store_carry(
    tables: &mut Vec<Table>,
    carry: &[Var],
    known: usize,
    history: &Table,
) -> Result<()> {
    for (index, rows) in carry.iter().enumerate().skip(known) {
        if index == tables.len() {
            tables.push(Table::new(
                history.device(),
                history.place(),
                history.shape().0,
                rows.cols(),
            )?);
        }
        tables[index].push(rows)?;
    }
    Ok(())
}
