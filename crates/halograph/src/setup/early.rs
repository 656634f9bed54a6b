//! Refuses a job that cannot fit from the sizes in its files' headers, before any of it is read.

use std::sync::Arc;

use halograph_graph::{Outline, Partition, Room};

use super::Setup;
use crate::Result;
use crate::engine::Sketch;
use crate::models::{self, Ends};
use crate::plan::{Size, Spot};

/// The outputs to reckon with while the labels are unread.
const GUESSED_OUTPUTS: usize = 64;
/// Less data than this is read in a moment, and is then judged by what it holds.
const QUICKLY_READ: u64 = 128 << 20;
/// A model of so many weights may run on two nodes, even in a job that is to be refused.
const QUICKLY_RUN: usize = 1 << 22;

impl Setup<'_> {
    /// Gives the room for reading.
    pub(super) fn check_early(&self, outlines: &[Outline]) -> Result<Room> {
        let (config, budget, first) = (self.config, &self.budget, &outlines[0]);
        let classes = if first.label_values > 1 { first.label_values } else { GUESSED_OUTPUTS };
        let features = Ends::features_taken(first.features.max(1), first.made_features, config);
        let ends = Ends {
            features,
            step_features: config.encoder.map_or(0, |_| first.sequence_shape[1]),
            classes,
            mean_log_degree: 1.0,
        };
        let (model, layout) = models::build(config, ends)?;
        let sizes = Vec::from_iter(outlines.iter().map(|outline| Size::expected(outline, config)));

        // Three graphs are read into one half of the room, and share the rest.
        let halves = outlines.len().min(2) as u64;
        let cutting = outlines
            .iter()
            .map(|outline| Partition::least_bytes(outline.nodes) as u64)
            .sum::<u64>();
        let reading = outlines.iter().map(|outline| outline.least_bytes() as u64).sum::<u64>();
        let fixed = |size: &Size| size.fixed_bytes(&layout, classes, self.purpose, config);
        let running = sizes
            .iter()
            .map(|size| fixed(size) + size.least_batch_bytes(&model.widths()))
            .sum::<u64>();
        // What was read keeps at most half of the room that reading it needed.
        let least = halves * running.max(reading).max(reading / 2 + cutting);
        let (size, fixed, is_short) = (sizes[0], fixed(&sizes[0]), least > budget.usable());
        // The figure must do for the user's own batches too, which takes running the model.
        if is_short && !(self.num_parts.is_firm && layout.size() <= QUICKLY_RUN) {
            return Err(budget.refuse("this graph and model", least, ""));
        }
        let room = budget.room(reading.max((budget.usable() / halves).saturating_sub(cutting)));
        let importing = outlines.iter().map(|outline| outline.disk_bytes(&room)).sum::<u64>();
        if !is_short && (outlines.len() > 1 || size.data_bytes() < QUICKLY_READ) {
            return budget.check_disk(importing).map(|()| room);
        }

        let (sketch, host) = (
            Arc::new(Sketch::new(model, layout, ends, config)?),
            budget.usable().saturating_sub(fixed),
        );
        let planner = self.planner(size, &sketch, host, self.device_room()?)?;
        // Batches that are too large without any halo are refused, with a figure for the largest.
        let (parts, batch_size) = planner.expect(Some(0.0));
        if is_short || self.num_parts.is_firm && !planner.fits_host(&parts, batch_size) {
            let (parts, _) = planner.expect(Some(size.entries as f64 / size.nodes as f64));
            let each = planner.least_host(&parts, batch_size) + fixed;
            return Err(self.refuse_batches(least.max(each * outlines.len() as u64)));
        }
        // What was imported stays beside the tables, but what was sorted for it is gone by then.
        let (parts, batch_size) = planner.expect(None);
        let training = importing.min(size.data_bytes())
            + planner.plan(&parts, batch_size).placement.bytes_at(Spot::File);
        budget.check_disk(importing.max(training)).map(|()| room)
    }
}
