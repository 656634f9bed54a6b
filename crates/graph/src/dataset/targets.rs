//! How an array of numbers becomes labels.

use super::labels::{Labels, Split, UNLABELLED};
use crate::base::{Error, Result};
use crate::schema::{LabelKind, MAX_CLASSES};

/// Labels and splits as the data gives them, before a task is chosen.
pub(crate) struct GivenLabels {
    /// A row of `width` values for each node. Without labels, `width` is 0.
    pub values: Vec<f32>,
    pub width: usize,
    pub splits: Vec<Split>,
    /// The files to name in errors.
    pub labels_file: String,
    pub split_file: String,
}

impl GivenLabels {
    pub fn read_for(self, task: Option<LabelKind>, nodes: usize) -> Result<Labels> {
        let GivenLabels { values, width, splits: given, labels_file, split_file } = self;
        let labels = match width {
            0 => Labels::new(vec![UNLABELLED; nodes], None),
            _ => Labels::from_values(values, width, task)
                .map_err(|cause| Error::invalid(&labels_file, cause))?,
        };
        Ok(Labels { given, labels_file, split_file, ..labels })
    }
}

/// Classes, as an array of their indices would give them.
impl From<Labels> for GivenLabels {
    fn from(Labels { of_node, given, labels_file, split_file, .. }: Labels) -> Self {
        let value = |class| if class == UNLABELLED { f32::NAN } else { class as f32 };
        let values = of_node.into_iter().map(value).collect();
        GivenLabels { values, width: 1, splits: given, labels_file, split_file }
    }
}

impl Labels {
    /// Reads rows of `width` values as the labels of `task`, or of the task that they look like.
    pub fn from_values(
        values: Vec<f32>,
        width: usize,
        task: Option<LabelKind>,
    ) -> Result<Labels, String> {
        let task = Labels::task_of(&values, width, task)?;
        let rows = values.chunks(width);
        if task == LabelKind::Classes {
            let mut of_node = Vec::with_capacity(rows.len());
            rows.enumerate().try_for_each(|row| class(row).map(|class| of_node.push(class)))?;
            return Ok(Labels::new(of_node, None));
        }
        let group =
            |row: &[f32]| if row.iter().all(|value| value.is_nan()) { UNLABELLED } else { 0 };
        let labels = Labels::new(rows.map(group).collect(), None);
        Ok(Labels { task, classes: width, values, ..labels })
    }

    /// The task that `values` are read for, if they suit it.
    pub(crate) fn task_of(
        values: &[f32],
        width: usize,
        task: Option<LabelKind>,
    ) -> Result<LabelKind, String> {
        if !(1..=MAX_CLASSES).contains(&width) {
            return Err(format!("has {width} columns, but must have from 1 to {MAX_CLASSES}"));
        }
        let task = task.unwrap_or_else(|| recognise(values, width));
        let (fits, rule): (fn(f32) -> bool, _) = match (task, width) {
            (LabelKind::Regression, _) => {
                (f32::is_finite, "give finite 32-bit numbers, with NaN for no label".into())
            }
            (LabelKind::Classes, 1) => (
                |value| value.fract() == 0.0 && (-1.0..MAX_CLASSES as f32).contains(&value),
                format!(
                    "number the classes from 0 to at most {}, with -1 for no label, or set task=regression",
                    MAX_CLASSES - 1
                ),
            ),
            _ => (
                |value| value == 0.0 || value == 1.0,
                format!(
                    "for task={task} give zeros and ones, with NaN for no label, or set task=regression"
                ),
            ),
        };
        if let Some(at) = values.iter().position(|&value| !value.is_nan() && !fits(value)) {
            return Err(format!("node {} has the label {}; {rule}", at / width, values[at]));
        }
        Ok(task)
    }

    /// Whether these are several labels, of which each labelled node has exactly one.
    pub(crate) fn are_one_hot(&self) -> bool {
        let rows = self.values.chunks(self.classes.max(1)).zip(&self.of_node);
        let mut labelled = rows.filter(|(_, group)| **group != UNLABELLED);
        self.task == LabelKind::Multilabel
            && self.any()
            && labelled.all(|(row, _)| row.iter().sum::<f32>() == 1.0)
    }
}

/// The class that a checked row names, by its index or one-hot.
fn class((node, row): (usize, &[f32])) -> Result<u32, String> {
    if let &[index] = row {
        return Ok(if index >= 0.0 { index as u32 } else { UNLABELLED });
    }
    let mut ones = (0..).zip(row).filter(|(_, value)| **value == 1.0).map(|(class, _)| class);
    match (ones.next(), ones.next()) {
        (class, None) => Ok(class.unwrap_or(UNLABELLED)),
        _ => Err(format!("node {node} is in several classes; set task=multilabel")),
    }
}

/// The task that rows of `width` values look like.
fn recognise(values: &[f32], width: usize) -> LabelKind {
    match width {
        _ if values.iter().any(|value| value.fract().abs() > 0.0) => LabelKind::Regression,
        1 => LabelKind::Classes,
        _ => LabelKind::Multilabel,
    }
}
