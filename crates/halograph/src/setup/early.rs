//! Refuses a job that cannot fit from the sizes in its files' headers, before any of it is read.

use std::sync::Arc;

use halograph_graph::{GraphSize, GraphTypes, InputShapes, MemoryBudget, Partition};

use super::Setup;
use crate::base::Result;
use crate::engine::{Tier, TracedModel};
use crate::models;
use crate::models::{ModelShape, PairShape};
use crate::plan::{DataSize, Planner};

/// The outputs to reckon with while the labels are unread.
const GUESSED_OUTPUTS: usize = 64;
const OUTPUTS_OF_DATABASE: usize = 2;
/// Less data than this is read in a moment, and is then judged by what it holds.
const QUICKLY_READ: u64 = 128 << 20;
/// A model of so many weights may run on two nodes, even in a job that is to be refused.
const QUICKLY_RUN: usize = 1 << 22;

impl Setup<'_> {
    /// Gives the budget for reading.
    pub(super) fn check_early(&self, graph_sizes: &[GraphSize]) -> Result<MemoryBudget> {
        let config = self.config;
        let budget = &self.budget;
        let first = &graph_sizes[0];
        let guessed =
            if first.predicted_nodes.is_some() { OUTPUTS_OF_DATABASE } else { GUESSED_OUTPUTS };
        let pairs = config
            .is_of_links()
            .then(|| PairShape { learns_ids: self.learns_ids(first.made_features) });
        let classes = pairs
            .map(|_| config.architecture.hidden_channels)
            .or(self.outputs)
            .unwrap_or(if first.label_values > 1 { first.label_values } else { guessed });
        let inputs = |graph: &GraphSize| match config.architecture.encoder {
            None if graph.made_features && self.learns_ids(true) => InputShapes::default(),
            encoder => graph.input_shapes(encoder.is_some()),
        };
        let shape = ModelShape {
            inputs: inputs(first),
            outputs: classes,
            mean_log_degree: 1.0,
            types: GraphTypes::plain().into(),
            pairs,
        };
        let (stages, layout) = models::build(&config.architecture, &shape)?;
        let expected =
            |graph| DataSize::expected(graph, inputs(graph), &config.data, self.workload);
        let sizes = Vec::from_iter(graph_sizes.iter().map(expected));

        // Three graphs are read into one half of the budget, and share the rest.
        let halves = graph_sizes.len().min(2) as u64;
        let cutting = graph_sizes
            .iter()
            .map(|graph_size| Partition::least_bytes(graph_size.nodes) as u64)
            .sum::<u64>();
        let reading =
            graph_sizes.iter().map(|graph_size| graph_size.least_bytes() as u64).sum::<u64>();
        let fixed = |size: &DataSize| size.fixed_bytes(&layout, classes, self.workload);
        let running = sizes
            .iter()
            .map(|size| fixed(size) + size.least_batch_bytes(&stages.widths()))
            .sum::<u64>();
        // What was read keeps at most half of the budget that reading it needed.
        let least = halves * running.max(reading).max(reading / 2 + cutting);
        let size = sizes[0];
        let fixed = fixed(&sizes[0]);
        let is_short = least > budget.usable();
        // The figure must do for the user's own batches too, which takes running the model.
        if is_short && !(self.num_parts.is_explicit && layout.size() <= QUICKLY_RUN) {
            return Err(budget.refuse("this graph and model", least, ""));
        }
        let allowance =
            budget.share(reading.max((budget.usable() / halves).saturating_sub(cutting)));
        let importing =
            graph_sizes.iter().map(|graph_size| graph_size.disk_bytes(&allowance)).sum::<u64>();
        if !is_short && (graph_sizes.len() > 1 || size.data_bytes() < QUICKLY_READ) {
            return budget.check_disk(importing).map(|()| allowance);
        }

        let model = Arc::new(TracedModel::new(stages, layout, shape, self.engine.edge_dropout)?);
        let host = budget.usable().saturating_sub(fixed);
        let planner = self.planner(size, &model, host, self.device_bytes()?)?;
        // Batches that are too large without any halo are refused, with a figure for the largest.
        let (parts, batch_size) = planner.expect(Some(0.0));
        if is_short || self.num_parts.is_explicit && !planner.fits_host(&parts, batch_size) {
            let (parts, _) = planner.expect(Some(size.entries as f64 / size.nodes as f64));
            let each = planner.least_host(&parts, batch_size) + fixed;
            return Err(self.refuse_batches(least.max(each * graph_sizes.len() as u64)));
        }
        // What was imported stays beside the tables, but what was sorted for it is gone by then.
        let on_disk = |planner: &Planner| {
            let (parts, batch_size) = planner.expect(None);
            let training = importing.min(planner.demand.size.data_bytes())
                + planner.plan(&parts, batch_size).storage.bytes_at(Tier::File);
            importing.max(training)
        };
        let mut fits = budget.check_disk(on_disk(&planner));
        // The headers do not tell whether the reverse edges are listed already. Then only half are
        // there, and the job may fit. Its plan is checked again.
        if fits.is_err() && importing > 0 && !config.data.directed {
            let mut halved = size;
            halved.entries /= 2;
            let planner = self.planner(halved, &model, host, self.device_bytes()?)?;
            fits =
                fits.or_else(|refusal| budget.check_disk(on_disk(&planner)).map_err(|_| refusal));
        }
        fits.map(|()| allowance)
    }
}
