//! Layer-wise inference. Its result is that of a full forward pass, and it refreshes every history.

use std::sync::Arc;

use halograph_graph::Progress;
use halograph_tensor::{Dtype, Matrix, NodeList, Table, Var};

use super::Engine;
use super::pass::Pass;
use super::tables::bands;
use crate::nn::{NormUse, Phase, WeightId};
use crate::plan::Item;
use crate::settings::Mode;
use crate::{Error, Result};

/// Staleness is measured on this many nodes, so that no history is read a second time.
const SAMPLE: usize = 2048;

/// What accuracy and F1 need, which is far less than the logits.
#[derive(Debug, Default)]
pub(crate) struct Predicted {
    /// Each node's, or `u32::MAX` where its logits are not finite.
    pub classes: Vec<u32>,
    /// The sum of the cross-entropies of the nodes of [`Engine::set_validation`].
    pub val_loss: f64,
}

/// One row for each node. Ranks wait for each other before they drop it.
pub(crate) struct Output<'a> {
    table: Table,
    renumbered: &'a [u32],
}

impl Output<'_> {
    pub fn shape(&self) -> (usize, usize) {
        self.table.shape()
    }

    /// A few rows at a time, where row r is that of the data's node `node(r)`.
    pub fn bands_in(&self, node: impl Fn(usize) -> u32) -> impl Iterator<Item = Result<Vec<f32>>> {
        bands(self.shape().0, self.shape().1).map(move |band| {
            let ids = Vec::from_iter(band.map(|row| self.renumbered[node(row) as usize]));
            Ok(self.table.read(&ids)?)
        })
    }

    pub fn to_vec(&self) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(self.shape().0 * self.shape().1);
        self.bands_in(|row| row as u32)
            .try_for_each(|band| band.map(|band| values.extend(band)))?;
        Ok(values)
    }
}

impl Engine {
    pub fn predict(&mut self) -> Result<Predicted> {
        // They are fetched last, since a fetch waits for the device.
        let (mut batches, mut classes) = (Vec::new(), vec![0.0; self.nodes()]);
        let (last, validation) = (self.sketch.last(), self.validation.clone());
        let mut loss = Matrix::blank(&self.device, 1, 1)?;
        self.infer(|stage, rows| {
            if stage > last {
                batches.push(rows.argmax()?);
                if let Some(labels) = &validation {
                    loss.mix(1.0, &rows.cross_entropy(labels, 0.0)?.0, 1.0)?;
                }
            }
            Ok(())
        })?;
        let mut users = self.original[self.homes.own().start as usize..].iter();
        for batch in batches {
            batch
                .to_vec()?
                .into_iter()
                .zip(&mut users)
                .for_each(|(class, &user)| classes[user as usize] = class as f32);
        }
        // Every class is exact as a float, and the way back saturates at `u32::MAX`.
        self.ranks().sum(&mut classes)?;
        let classes = classes.into_iter().map(|class| class as u32).collect();
        Ok(Predicted { classes, val_loss: self.summed(&loss)? })
    }

    /// N × classes.
    pub fn logits(&mut self) -> Result<Vec<f32>> {
        let (ranks, output) = (self.ranks().clone(), self.output(false)?);
        let values = output.to_vec()?;
        ranks.wait()?;
        Ok(values)
    }

    /// The logits, or the last hidden `embeddings`.
    pub fn output(&mut self, embeddings: bool) -> Result<Output<'_>> {
        let none = || Error::bad_input("this model has no hidden layer, and so no embeddings");
        let layer = if embeddings {
            self.sketch.model.last_hidden().ok_or_else(none)?
        } else {
            self.sketch.last() + 1
        };
        let mut table = self.homes.table(Item::Output, Dtype::F32, self.sketch.widths[layer])?;
        self.infer(|stage, rows| if stage == layer { table.push(rows) } else { Ok(()) })?;
        Ok(Output { table, renumbered: &self.renumbered })
    }

    /// For each history, ‖old − fresh‖ / ‖fresh‖ in the latest inference, over evenly spaced nodes.
    /// Only `gas` and `deferred` train on old values.
    pub fn staleness(&self) -> Result<Vec<f64>> {
        let ratio = |[distance, size]: &[Matrix; 2]| {
            let (distance, size) = (f64::from(distance.to_vec()?[0]), f64::from(size.to_vec()?[0]));
            Ok((distance / if size > 0.0 { size } else { distance.max(f64::MIN_POSITIVE) }).sqrt())
        };
        self.drifts.iter().map(ratio).collect()
    }

    /// Shows `visit` each stage's number and output, batch by batch in the order of the nodes. The
    /// readout counts as one more stage.
    pub(super) fn infer(
        &mut self,
        mut visit: impl FnMut(usize, &Var) -> halograph_tensor::Result<()>,
    ) -> Result<()> {
        let is_stale =
            matches!(self.config.mode, Mode::Gas | Mode::Deferred) && self.labelled.is_some();
        let (nodes, count) = (self.nodes(), self.nodes().min(SAMPLE));
        let sample = Vec::from_iter((0..count).map(|i| (i * nodes / count) as u32));
        let sample = Arc::new(NodeList::new(&self.device, &sample, 0, nodes)?);
        let sampled =
            |history: &Table| history.deliver(history.pull(&sample)?, None)?.into_matrix();
        self.drifts.clear();
        let _step = Progress::step("inference", self.sketch.last() as u64 + 1);
        for layer in 0..=self.sketch.last() {
            let old =
                self.tables.histories.get(layer).filter(|_| is_stale).map(sampled).transpose()?;
            self.pass(Pass::plain(layer, Phase::Evaluation), |mut ran| {
                visit(layer, &ran.layer)?;
                ran.logits.iter().try_for_each(|logits| visit(layer + 1, logits))?;
                ran.store(layer)
            })?;
            if let Some(mut difference) = old {
                let fresh = sampled(&self.tables.histories[layer])?;
                difference.mix(-1.0, &fresh, 1.0)?;
                self.drifts.push([difference.squared_norm()?, fresh.squared_norm()?]);
            }
        }
        Ok(())
    }

    /// Gives each norm that owns one of the `lacking` tensors the moments of the whole graph, so
    /// that inference does not depend on the partition.
    pub(super) fn measure(&mut self, lacking: &[WeightId]) -> Result<()> {
        let lacks = |used: &NormUse| used.norm.running().iter().any(|id| lacking.contains(id));
        let _step =
            Progress::step("measuring the batch norms", 2 * (self.sketch.last() as u64 + 1));
        for layer in 0..=self.sketch.last() {
            let mut uses = Vec::new();
            self.pass(Pass::plain(layer, Phase::Measuring), |ran| {
                uses.extend(ran.step.finish().1.into_iter().filter(lacks));
                Ok(())
            })?;
            if let Some(used) = self.sketch.stages[layer].norms.iter().find(|used| lacks(used)) {
                used.pooled(&uses, self.ranks(), &self.device)?
                    .replace_running(&mut self.weights)?;
            }
            self.pass(Pass::plain(layer, Phase::Evaluation), |mut ran| ran.store(layer))?;
        }
        Ok(())
    }
}
