//! The labels of arrays and benchmarks, made ready for training. The schema does this for tables.

use halograph_graph::{Dataset, LabelEncoding, Labels, Split, UNLABELLED};

use crate::settings::Config;
use crate::task::Task;
use crate::{Error, Result};

/// Whole numbers of up to so many values are classes, whatever they are.
const FEW_CLASSES: usize = 32;
/// Targets whose mean is within this of 0, and whose deviation is within this factor of 1, stay as they are.
const NEAR: f64 = 4.0;

/// Refuses labels whose scores would mean nothing.
pub(super) fn check(config: &Config, data: &Dataset) -> Result<()> {
    let labels = &data.labels;
    let mut amounts = labels.values.iter().filter(|value| !value.is_nan());
    if let (Task::Regression, 1.., Some(first)) = (labels.task, config.epochs, amounts.next())
        && amounts.all(|value| value == first)
    {
        return Err(Error::bad_input(
            "all targets are equal as 32-bit floats; if they differ in later digits, subtract their mean",
        ));
    } else if labels.task != Task::Classes {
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

/// The `preferred` scales, or those that change nothing, if they bring the targets of the `train` nodes
/// near to mean 0 and deviation 1. Otherwise their own: Adam would take thousands of epochs to reach a price.
pub(super) fn fit_scales(
    labels: &Labels,
    train: &[u32],
    preferred: Option<&LabelEncoding>,
) -> LabelEncoding {
    let width = labels.classes;
    let scales = Vec::from_iter((0..width).map(|column| {
        let values = train.iter().map(|&node| labels.values[node as usize * width + column]);
        let known = values.filter(|value| !value.is_nan()).map(f64::from);
        let count = known.clone().count().max(1) as f64;
        let mean = known.clone().sum::<f64>() / count;
        let deviation = (known.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        [mean, if deviation > 0.0 { deviation } else { 1.0 }]
    }));
    let preferred = preferred.map_or(vec![[0.0, 1.0]; width], |it| it.scales.clone());
    let is_near = scales.iter().zip(&preferred).all(|([mean, deviation], [centre, unit])| {
        (mean - centre).abs() <= NEAR * deviation
            && (1.0 / NEAR..=NEAR).contains(&(deviation / unit))
    });
    let names = (0..width).map(|column| column.to_string()).collect();
    LabelEncoding {
        task: Task::Regression,
        names,
        scales: if is_near { preferred } else { scales },
    }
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
