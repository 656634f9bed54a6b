//! What a run learns from and is scored by: the labels of nodes, or the edges.

mod labels;
mod links;

pub(super) use self::labels::{LabelSupervisor, outputs};
pub(super) use self::links::{LinkSupervisor, epoch_cost};
use super::Summary;
use super::folder::RunFolder;
use super::report::Report;
use super::score::Scores;
use crate::base::{DIVERGED, Error, Event, Result};
use crate::checkpoint::{Checkpoint, LearnedIds};
use crate::engine::Engine;
use crate::objectives::Metric;

/// All ranks make the same calls.
pub(super) trait Supervisor {
    fn metric(&self) -> Metric;

    /// Gives an engine that has just started what this `run` learns from.
    fn begin(&mut self, run: usize, engine: &mut Engine, emit: &mut dyn FnMut(Event))
    -> Result<()>;

    /// Only the last epoch, and those whose number is a multiple of this, are scored.
    fn interval(&self) -> usize {
        1
    }

    /// Fills the histories for the next epoch, as scoring does.
    fn refresh(&mut self, engine: &mut Engine, epoch: usize) -> Result<(), Halt>;

    /// Scores the engine's weights by layer-wise inference.
    fn score(&mut self, engine: &mut Engine, epoch: usize) -> Result<Scores, Halt>;

    /// Follows that. Gets the `report` if those weights are the best so far.
    fn settle(&mut self, _report: Option<&mut Report>) {}

    /// Why there is no validation score, unless that was asked for.
    fn lack_of_validation(&self) -> Option<String>;

    /// What the model file has beside the engine's weights.
    fn learned_ids(&self, _engine: &Engine) -> Result<Option<LearnedIds>> {
        Ok(None)
    }

    /// Stores which nodes a `run` has for what.
    fn save_split(&self, _run: usize, _folder: &RunFolder) -> Result<()> {
        Ok(())
    }

    /// Adds the baselines to `summary`, and to `report` how the best `model` does. The engine may get its weights.
    fn conclude(
        &mut self,
        engine: &mut Engine,
        model: &Checkpoint,
        summary: &mut Summary,
        report: &mut Report,
    ) -> Result<(), Halt>;
}

/// Why training cannot go on.
pub(super) enum Halt {
    /// This turned NaN or infinite in this epoch, and would again.
    Diverged(&'static str, usize),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Halt {
        Halt::Failed(error.into())
    }
}

pub(super) fn is_divergence(error: &Error) -> bool {
    error.to_string().contains(DIVERGED)
}
