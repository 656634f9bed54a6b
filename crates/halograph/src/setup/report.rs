//! A plan, in lines for people.

use halograph_graph::PartSize;

use super::Setup;
use super::planning::Planned;
use crate::base::Bytes;
use crate::config::Mode;
use crate::engine::{Batches, Item};
use crate::plan::Plan;

impl Setup<'_> {
    /// Of one graph, whose parts `cut` this share of its edges.
    pub(super) fn lines(&self, batches: &Batches, plan: &Plan, cut: f64) -> Vec<String> {
        let parts = batches.partition.parts();
        let batch_size = batches.batch_size;
        let on_gpu = self.device().gpu().is_some();
        let PartSize { own, halo, .. } = plan.batch;
        let mut lines = vec![
            format!(
                "parts: num_parts={parts} batch_size={batch_size}, with {:.1}% of the edges cut",
                100.0 * cut
            ),
            format!(
                "batches: {}, of up to about {own} own and {halo} halo nodes",
                parts.div_ceil(batch_size)
            ),
        ];
        lines.extend(plan.storage.lines(on_gpu));
        if plan.paged > 0 {
            lines.push(format!(
                "largest batch: up to {} paged through files, which is slow",
                Bytes(plan.paged)
            ));
        }
        lines
    }

    /// Of `all` graphs, which take so many `usable` bytes.
    pub(super) fn totals(&self, usable: u64, all: &[Planned]) -> Vec<String> {
        let budget = &self.budget;
        let plans = all.iter().map(|planned| &planned.plan);
        let memory = Bytes(budget.total_for(usable));
        let disk = Bytes(plans.map(Plan::disk).sum());
        let mut lines = vec![
            format!("memory: about {memory} of {}", Bytes(budget.total)),
            format!("disk: {disk} of scratch files in {}", budget.scratch.display()),
        ];
        if self.config.training.mode == Mode::Deferred {
            // The last state stays until the next is whole.
            let tables =
                all[0].plan.storage.0.iter().filter(|placed| matches!(placed.0, Item::Gradient(_)));
            let bytes = Bytes(tables.map(|placed| 2 * placed.1).sum());
            lines.push(format!(
                "run: up to {bytes} of pending gradients in its folder, for --resume"
            ));
        }
        lines
    }
}
