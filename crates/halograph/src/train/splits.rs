//! Which seed and which split each run has.

use halograph_graph::{Labels, Split, split_graphs};

use crate::base::Result;
use crate::config::Config;

#[derive(Clone, Copy)]
pub(super) struct SplitChoice {
    /// That of the first run.
    seed: u64,
    /// The one of the data's splits that every run uses, if it is set.
    index: Option<usize>,
}

impl SplitChoice {
    pub fn of(config: &Config) -> Self {
        Self { seed: config.training.seed, index: config.data.split }
    }

    pub fn seed(self, run: usize) -> u64 {
        self.seed.wrapping_add(run as u64)
    }

    /// `labels` are of one graph, or of one for each set.
    pub fn split(self, labels: &[&Labels], run: usize) -> Result<Split> {
        let index = self.index.unwrap_or(run % labels[0].splits());
        Ok(split_graphs(labels, index, self.seed(run))?)
    }
}
