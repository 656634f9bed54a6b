//! Layer-wise inference: every batch finishes a layer before the next layer starts, so each halo
//! row is fresh and the result is that of a full forward pass. It refreshes every history.

use std::sync::Arc;

use halograph_tensor::{NodeList, Pull, Table, Tape, Var};
use rayon::prelude::*;

use super::Engine;
use crate::nn::{Phase, Step};
use crate::{Error, Result};

impl Engine {
    /// Each node's class, or `u32::MAX` where its logits are not finite.
    pub fn predict(&mut self) -> Result<Vec<u32>> {
        // They are fetched last, since a fetch waits for the device.
        let mut batches = Vec::new();
        self.infer(self.model.widths().len(), |logits| {
            logits.argmax().map(|ids| batches.push(ids))
        })?;
        let classes =
            batches.iter().map(|batch| batch.to_vec()).collect::<Result<Vec<_>, _>>()?.concat();
        Ok(self.renumbered.iter().map(|&id| classes[id as usize]).collect())
    }

    /// N × classes.
    pub fn logits(&mut self) -> Result<Vec<f32>> {
        self.output(self.model.widths().len())
    }

    /// The last hidden embeddings, and their width.
    pub fn embeddings(&mut self) -> Result<(Vec<f32>, usize)> {
        let none = || Error::bad_input("this model has no hidden layer, and so no embeddings");
        let layer = self.model.last_hidden().ok_or_else(none)?;
        Ok((self.output(layer)?, self.model.widths()[layer]))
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
        let (last, mut carried) = (self.histories.len(), 0);
        for layer in 0..=last {
            let (known, mut next) = (carried, Some(self.inputs(layer, carried, 0)?));
            for number in 1.. {
                let Some(Inputs { nodes, rows, carry }) = next else { break };
                // The next batch's rows travel while this one is computed.
                let more = number < self.graph.batches.len();
                next = more.then(|| self.inputs(layer, known, number)).transpose()?;

                let mut step = Step::new(
                    &self.graph,
                    &self.weights,
                    &nodes,
                    Phase::Evaluation,
                    Tape::new(false),
                );
                for (table, pull) in self.carries.iter().zip(carry) {
                    step.carry.push(table.deliver(pull, None)?.own());
                }
                let x = match rows {
                    Some(pull) => self.histories[layer - 1].deliver(pull, None)?,
                    None => step.features().and_then(|x| self.model.encode(step.begin(0), x))?,
                };
                step.norms.clear();
                let own = self.model.layer(step.begin(1 + layer), layer, x)?;
                if layer == wanted {
                    visit(&own)?;
                }
                if layer < last {
                    self.histories[layer].push(&own)?;
                    carried = step.carry.len();
                    store_carry(&mut self.carries, &step.carry, known, &self.histories[layer])?;
                } else {
                    let logits = self.model.readout(step.begin(2 + last), own)?;
                    self.ends_row_by_row = step.norms.is_empty();
                    if wanted > last {
                        visit(&logits)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn inputs(&self, layer: usize, carried: usize, batch: usize) -> Result<Inputs> {
        let nodes = self.graph.batches[batch].lend();
        let rows = layer.checked_sub(1).map(|before| self.histories[before].pull(&nodes));
        let carry = self.carries[..carried].iter().map(|table| table.pull(&nodes));
        Ok(Inputs { rows: rows.transpose()?, carry: carry.collect::<Result<_, _>>()?, nodes })
    }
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
