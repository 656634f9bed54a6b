//! Learning the labels of nodes.

use halograph_graph::{Labels, Split};

use super::{Halt, Supervisor};
use crate::base::{Event, Result};
use crate::checkpoint::{Checkpoint, NodeKeys, StoredSplit};
use crate::engine::Engine;
use crate::objectives::{Metric, Outputs, Scoring};
use crate::train::Summary;
use crate::train::baseline::Baseline;
use crate::train::folder::RunFolder;
use crate::train::report::{Report, ScoredSet};
use crate::train::score::Scores;
use crate::train::splits::SplitChoice;

pub(in crate::train) struct LabelSupervisor {
    pub splits: SplitChoice,
    pub scoring: Scoring,
    /// Whether the validation loss decides between epochs of equal scores.
    pub breaks_ties: bool,
    /// The nodes that the starting weights have seen.
    pub start_split: Option<StoredSplit>,
    /// The validation and test graphs of inductive data.
    pub held_out: Vec<Engine>,
    /// Of each graph, the training graph first.
    pub labels: Vec<Labels>,
    /// Of the last graph, which is the one that `predict` takes.
    pub keys: NodeKeys,
    /// Of the current run.
    pub split: Split,
    /// On each graph, from scoring until that is settled.
    pub outputs: Vec<Outputs>,
}

impl LabelSupervisor {
    fn split_of(&self, run: usize) -> Result<Split> {
        self.splits.split(&Vec::from_iter(&self.labels), run)
    }

    /// The graphs that are held out need a copy of the engine's weights.
    fn infer_all(&mut self, engine: &mut Engine, epoch: usize) -> Result<(), Halt> {
        self.outputs = vec![infer(engine, &self.scoring, epoch)?];
        let weights = if self.held_out.is_empty() { Vec::new() } else { engine.weights()? };
        for engine in &mut self.held_out {
            engine.set_weights(&weights)?;
            self.outputs.push(infer(engine, &self.scoring, epoch)?);
        }
        Ok(())
    }
}

impl Supervisor for LabelSupervisor {
    fn metric(&self) -> Metric {
        self.scoring.metric
    }

    fn begin(
        &mut self,
        run: usize,
        engine: &mut Engine,
        emit: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let shown = std::mem::take(&mut self.split).notes;
        self.split = self.split_of(run)?;
        if self.split.notes != shown {
            self.split.notes.iter().for_each(|note| emit(Event::Note(note)));
        }
        engine.set_targets(self.scoring.task, &self.labels[0], &self.split.train)?;
        if self.breaks_ties && !self.scoring.needs_rows() {
            let (engine, labels) = match self.held_out.first_mut() {
                Some(engine) => (engine, &self.labels[1]),
                None => (engine, &self.labels[0]),
            };
            engine.set_validation(labels, &self.split.val)?;
        }
        Ok(())
    }

    fn refresh(&mut self, engine: &mut Engine, epoch: usize) -> Result<(), Halt> {
        infer(engine, &self.scoring, epoch).map(drop)
    }

    fn score(&mut self, engine: &mut Engine, epoch: usize) -> Result<Scores, Halt> {
        self.infer_all(engine, epoch)?;
        let Self { scoring, outputs, labels, split, .. } = self;
        // One graph serves all three sets, or each has its own.
        let score = |set: usize, nodes: &[u32]| {
            let graph = set % outputs.len();
            scoring.score(&outputs[graph], &labels[graph], nodes)
        };
        let train = score(0, &split.train);
        let val = score(1, &split.val);
        let test = score(2, &split.test);
        let graph = 1 % outputs.len();
        let val_loss = self
            .breaks_ties
            .then(|| scoring.task.validation_loss(&outputs[graph], &labels[graph], &split.val));
        Ok(Scores { epoch, train, val, test, val_loss })
    }

    fn settle(&mut self, report: Option<&mut Report>) {
        let outputs = std::mem::take(&mut self.outputs);
        if let Some(report) = report {
            report.breakdown =
                Some(ScoredSet::new(&self.scoring, &outputs, &self.labels, &self.split));
        }
    }

    fn lack_of_validation(&self) -> Option<String> {
        Some(format!("{} validation nodes give no {}", self.split.val.len(), self.scoring.metric))
    }

    fn save_split(&self, run: usize, folder: &RunFolder) -> Result<()> {
        let mut split = self.split_of(run)?;
        if !self.held_out.is_empty() {
            split = Split { test: split.test, ..Split::default() };
        }
        folder.save_split(|| StoredSplit::new(run, &split, &self.keys, self.start_split.as_ref()))
    }

    fn conclude(
        &mut self,
        engine: &mut Engine,
        model: &Checkpoint,
        summary: &mut Summary,
        report: &mut Report,
    ) -> Result<(), Halt> {
        self.split = Split::default();
        // A score says little by itself, as where one class is common.
        let splits = (0..summary.runs).map(|run| self.split_of(run));
        summary.baselines.push(Baseline::constant(&self.scoring, &self.labels, splits)?);
        // The best epoch was before the run was resumed.
        if report.breakdown.is_none() {
            engine.set_weights(&model.tensors)?;
            self.infer_all(engine, model.epoch)?;
            self.split = self.split_of(model.run)?;
            self.settle(Some(report));
        }
        Ok(())
    }
}

fn infer(engine: &mut Engine, scoring: &Scoring, epoch: usize) -> Result<Outputs, Halt> {
    let outputs = outputs(engine, scoring.needs_rows())?;
    outputs.are_finite().then_some(outputs).ok_or(Halt::Diverged("logits", epoch))
}

/// Runs inference, and fetches the `rows` or only the classes.
pub(in crate::train) fn outputs(engine: &mut Engine, rows: bool) -> Result<Outputs> {
    Ok(if rows { Outputs::Rows(engine.logits()?) } else { Outputs::Classes(engine.predict()?) })
}
