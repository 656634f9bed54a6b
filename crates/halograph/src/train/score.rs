//! An epoch's scores, and which of two epochs is better.

use crate::checkpoint::sealed::fields;
use crate::settings::Config;

/// The scores after `epoch` epochs. One that cannot be computed is missing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scores {
    pub epoch: usize,
    pub train: Option<f64>,
    pub val: Option<f64>,
    pub test: Option<f64>,
}

impl Scores {
    /// Whether these scores replace `earlier` ones as the best.
    ///
    /// Trained weights beat starting weights. Then the validation score decides, and a tie goes to
    /// the earlier epoch. Without a validation score, the later epoch wins.
    pub fn beats(&self, earlier: &Scores) -> bool {
        let rank = |scores: &Scores| (scores.epoch > 0, scores.val);
        rank(self) > rank(earlier) || (rank(self) == rank(earlier) && self.val.is_none())
    }
}

/// How far one run has come.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    /// The epochs that are done.
    pub epoch: usize,
    pub best: Scores,
}

impl Standing {
    pub fn is_out_of_patience(&self, config: &Config) -> bool {
        config.patience == Some(self.epoch.saturating_sub(self.best.epoch))
    }

    pub fn is_over(&self, config: &Config) -> bool {
        self.epoch >= config.epochs || self.is_out_of_patience(config)
    }
}

fields!(Scores: epoch, train, val, test);
fields!(Standing: epoch, best);
