//! The setting `trees`: which forest a run's features come from.

use std::sync::Arc;

use halograph_graph::Dataset;

use super::splits::SplitChoice;
use crate::base::{Error, Result};
use crate::config::Config;
use crate::objectives::Task;
use crate::setup::Setup;
use crate::trees::{FITTING_BYTES, Forest};

/// One that is `given` by starting weights or an earlier job, or else a new one.
pub(super) fn forest(
    config: &Config,
    given: Option<Arc<Forest>>,
    graphs: &[Dataset],
    task: Task,
    setup: &Setup,
) -> Result<Option<Arc<Forest>>> {
    if !config.data.trees {
        return Ok(None);
    } else if config.architecture.encoder.is_some() {
        return Err(Error::bad_input("trees=true is for columns, and does not go with an encoder"));
    } else if given.is_some() {
        return Ok(given);
    }
    let labels = Vec::from_iter(graphs.iter().map(|graph| &graph.labels));
    let train = |run| SplitChoice::of(config).split(&labels, run).map(|split| split.train);
    let first = train(0)?;
    for run in 1..config.training.runs {
        if train(run)? != first {
            return Err(Error::bad_input(
                "trees=true fits once, and these runs have different splits; train each by itself",
            ));
        }
    }
    let held: usize = graphs.iter().map(Dataset::resident_bytes).sum();
    setup.budget.at_least("fitting the trees", held as u64 + FITTING_BYTES)?;
    Ok(Some(Forest::fit(&graphs[0], task, &first, config.training.seed)?.into()))
}
