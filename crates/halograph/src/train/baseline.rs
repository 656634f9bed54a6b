//! What a simpler model scores, to set a run's own score against.

use std::fmt::{self, Display};

use halograph_graph::{Labels, Split};

use crate::base::{Result, figure};
use crate::objectives::{Outputs, Scoring, constant_outputs, mean};

pub(super) const CONSTANT: &str = "constant";
pub(super) const WITHOUT_EDGES: &str = "without_edges";
pub(super) const POPULARITY: &str = "popularity";
pub(super) const COMMON_NEIGHBOURS: &str = "common_neighbours";

#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    /// Its key in the last line of `--json`, and its name for people.
    pub key: &'static str,
    pub name: &'static str,
    pub val: Option<f64>,
    pub test: Option<f64>,
}

impl Baseline {
    /// The mean over the runs' `splits` of what the training labels score without any feature.
    /// `labels` are of one graph, or of one for each set.
    pub(super) fn constant(
        scoring: &Scoring,
        labels: &[Labels],
        splits: impl Iterator<Item = Result<Split>>,
    ) -> Result<Self> {
        let mut vals = Vec::new();
        let mut tests = Vec::new();
        for split in splits {
            let Split { train, val, test, .. } = split?;
            let outputs = Outputs::Constant(constant_outputs(scoring.task, &labels[0], &train));
            vals.extend(scoring.score(&outputs, &labels[1 % labels.len()], &val));
            tests.extend(scoring.score(&outputs, &labels[2 % labels.len()], &test));
        }
        Ok(Self {
            key: CONSTANT,
            name: scoring.constant_name(),
            val: mean(&vals),
            test: mean(&tests),
        })
    }
}

impl Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} scores Val: {}, Test: {}", self.name, figure(self.val), figure(self.test))
    }
}
