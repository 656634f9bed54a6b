//! The labels of arrays and benchmarks, made ready for training. The schema does this for tables.

use halograph_graph::{Dataset, LabelEncoding, Labels, Split, UNLABELLED};

use crate::settings::Config;
use crate::task::Task;
use crate::{Error, Result};

/// Whole numbers of up to so many values are classes, whatever they are.
const FEW_CLASSES: usize = 32;
/// Targets whose mean is within this of 0, and whose deviation is within this factor of 1, stay as they are.
const NEAR: f64 = 4.0;

/// Refuses classes that a model could score well on, and mean nothing.
pub(super) fn check_classes(config: &Config, data: &Dataset) -> Result<()> {
    let labels = &data.labels;
    if labels.task != Task::Classes {
        return Ok(());
    }
    let mut counts = vec![0usize; labels.classes];
    let classes = labels.of_node.iter().filter(|&&class| class != UNLABELLED);
    classes.for_each(|&class| counts[class as usize] += 1);
    let (labelled, present) =
        (counts.iter().sum::<usize>(), counts.iter().filter(|&&count| count > 0).count());
    let is_guessed = config.task.is_none() && data.schema.labels.is_none();
    let are_spread = labels.classes > 4 * present || present > labelled / 2;
    match present {
        1 if config.epochs > 0 => Err(Error::bad_input(
            "all labelled nodes have one class, so there is nothing to learn. A blank, and -1 in an \
             array, is no label: give the other nodes a class of their own",
        )),
        _ if is_guessed && present > FEW_CLASSES && are_spread => Err(Error::bad_input(format!(
            "y has {present} different whole numbers, which are far apart or seldom recur; set \
             task=regression if they are amounts, or task=classes"
        ))),
        _ => Ok(()),
    }
}

/// The mean and deviation of each target over the `train` nodes, if any is far from 0 and 1. From
/// weights of about 1, Adam would take thousands of epochs to reach a price.
pub(super) fn fit_scales(labels: &Labels, train: &[u32]) -> Option<LabelEncoding> {
    let width = labels.classes;
    let scales = Vec::from_iter((0..width).map(|column| {
        let values = train.iter().map(|&node| labels.values[node as usize * width + column]);
        let known = values.filter(|value| !value.is_nan()).map(f64::from);
        let count = known.clone().count().max(1) as f64;
        let mean = known.clone().sum::<f64>() / count;
        let deviation = (known.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        [mean, if deviation > 0.0 { deviation } else { 1.0 }]
    }));
    let is_near = |&[mean, deviation]: &[f64; 2]| {
        mean.abs() <= NEAR * deviation && (1.0 / NEAR..=NEAR).contains(&deviation)
    };
    let names = (0..width).map(|column| column.to_string()).collect();
    (!scales.iter().all(is_near)).then_some(LabelEncoding { task: Task::Regression, names, scales })
}

pub(super) fn standardise(data: &mut Dataset, encoding: &LabelEncoding) {
    for (value, [mean, deviation]) in
        data.labels.values.iter_mut().zip(encoding.scales.iter().cycle())
    {
        *value = ((f64::from(*value) - mean) / deviation) as f32;
    }
    data.schema.labels = Some(encoding.clone());
}

/// A `drawn` split, in which each node that had a set in an `earlier` run keeps it.
pub(super) fn keeping_sets(drawn: Split, earlier: impl Fn(u32) -> Option<usize>) -> Split {
    let mut sets = [const { Vec::new() }; 3];
    for (set, nodes) in [drawn.train, drawn.val, drawn.test].into_iter().enumerate() {
        nodes.into_iter().for_each(|node| sets[earlier(node).unwrap_or(set)].push(node));
    }
    let [train, val, test] = sets;
    let notes =
        vec!["found no split, so kept that of the weights, and drew one for new nodes".into()];
    Split { train, val, test, notes }
}
