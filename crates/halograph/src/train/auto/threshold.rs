//! From which probability on one of several labels is predicted.
//!
//! For calibrated probabilities, F1 is largest at a threshold of half its own value (Lipton et al.
//! 2014). So nothing has to be searched, which on few validation nodes would find only chance.

use halograph_graph::{LabelKind, Split};

use super::evaluation::Inferred;
use crate::base::figure;
use crate::objectives::{Metric, Scoring};
use crate::train::Summary;

const ROUNDS: usize = 3;

/// That `scoring` at such a threshold, if it is by micro-F1 and the user has set none.
pub(super) fn tuned(scoring: &Scoring, inferred: &Inferred, split: &Split) -> Option<Scoring> {
    let is_of_labels = scoring.task.label_kind() == LabelKind::Multilabel;
    let applies = is_of_labels && scoring.metric == Metric::MicroF1 && scoring.threshold.is_none();
    let mut tuned = applies.then(|| scoring.clone())?;
    for _ in 0..ROUNDS {
        let percent = (50.0 * inferred.score(&tuned, split, 1)?).round().max(1.0);
        tuned.threshold = Some(percent as f32 / 100.0);
    }
    Some(tuned)
}

/// `plain` has the scores without it.
pub(super) fn note(tuned: &Scoring, plain: &Summary) -> String {
    format!(
        "threshold={} suits its F1; at 0.5, as the candidates and baselines have it, it scores Val: {}, Test: {}",
        tuned.threshold.unwrap_or(0.5),
        figure(plain.val),
        figure(plain.test)
    )
}
