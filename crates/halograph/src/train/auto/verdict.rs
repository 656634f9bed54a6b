//! What a score says beside its baselines.

use halograph_graph::{LabelKind, Labels};

use super::{Tried, best};
use crate::train::Summary;
use crate::train::baseline::{Baseline, CONSTANT, WITHOUT_EDGES};

/// A model beats a baseline if it makes up this share of what that falls short of a perfect score.
const NOTICEABLE: f64 = 0.02;
/// With fewer validation nodes, or fewer of one of two classes, chance decides between candidates.
const LEAST_NODES: usize = 50;
const LEAST_OF_CLASS: usize = 10;

pub(super) fn without_edges(tried: &[Tried]) -> Option<Baseline> {
    let Summary { val, test, .. } =
        best(tried.iter().filter(|it| !it.recipe.reads_edges()))?.summary;
    Some(Baseline { key: WITHOUT_EDGES, name: "the model for tables without edges", val, test })
}

/// A line if the model is no better than guessing, or else if the graph does not help. Where that
/// `is_summarised` in the features, a model without edges has it too.
pub(super) fn about(summary: &Summary, is_summarised: bool) -> Option<String> {
    let is_matched = |ours: Option<f64>, theirs: Option<f64>| {
        ours.zip(theirs)
            .is_some_and(|(ours, theirs)| !summary.metric.gains(ours, theirs, NOTICEABLE))
    };
    summary.baselines.iter().find_map(|baseline| match baseline.key {
        CONSTANT if is_matched(summary.test, baseline.test) => {
            Some(format!("the model does not help: {} does about as well on the test nodes", baseline.name))
        }
        WITHOUT_EDGES if !is_summarised && is_matched(summary.val, baseline.val) => {
            Some("the graph does not help: a model without edges does about as well on the validation nodes".into())
        }
        _ => None,
    })
}

/// A warning if the `val` nodes cannot tell candidates apart.
pub(super) fn too_few(labels: &Labels, val: &[u32]) -> Option<String> {
    let firsts = || val.iter().filter(|&&node| labels.of_node[node as usize] == 0).count();
    let has_two_classes = labels.task == LabelKind::Classes && labels.classes == 2;
    let cause = match has_two_classes.then(|| firsts().min(val.len() - firsts())) {
        _ if val.len() < LEAST_NODES => format!("the validation nodes are only {}", val.len()),
        Some(rare) if rare < LEAST_OF_CLASS => {
            format!("the rarer class has only {rare} of the validation nodes")
        }
        _ => return None,
    };
    Some(format!(
        "{cause}, so the choice of a model and its scores are largely chance; label more nodes"
    ))
}
