//! How good an epoch's predictions are, and which of two epochs is better.

use halograph_graph::Split;

/// With one class for each node, micro-F1 is the share of nodes that are predicted right.
pub(super) const METRIC: &str = "micro_f1";

/// The scores after `epoch` epochs. A set without nodes has none.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scores {
    pub epoch: usize,
    pub train: Option<f64>,
    pub val: Option<f64>,
    pub test: Option<f64>,
}

impl Scores {
    pub fn new(epoch: usize, predicted: &[u32], labels: &[u32], split: &Split) -> Scores {
        let score = |nodes: &[u32]| {
            let right = nodes.iter().filter(|&&n| predicted[n as usize] == labels[n as usize]);
            (!nodes.is_empty()).then(|| right.count() as f64 / nodes.len() as f64)
        };
        Scores {
            epoch,
            train: score(&split.train),
            val: score(&split.val),
            test: score(&split.test),
        }
    }

    /// Whether these scores replace `earlier` ones as the best.
    ///
    /// Trained weights beat starting weights. Then the validation score decides, and a tie goes to
    /// the earlier epoch. Without validation nodes, the later epoch wins.
    pub fn beats(&self, earlier: &Scores) -> bool {
        let rank = |scores: &Scores| (scores.epoch > 0, scores.val);
        rank(self) > rank(earlier) || (rank(self) == rank(earlier) && self.val.is_none())
    }
}
