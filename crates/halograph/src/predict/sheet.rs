//! Predictions as the columns `id`, `prediction` and, except in regression, the probabilities.

use halograph_graph::LabelEncoding;

use crate::checkpoint::Checkpoint;
use crate::task::Task;

/// With more classes, none gets a column of its own.
const MOST_CLASS_COLUMNS: usize = 100;

/// What a model's outputs stand for.
pub(crate) struct Meaning<'a> {
    pub task: Task,
    /// Without it, they are known by their numbers.
    pub encoding: Option<&'a LabelEncoding>,
}

/// Values of one type.
#[allow(missing_docs)]
pub enum Cells {
    Text(Vec<String>),
    Whole(Vec<i64>),
    Real(Vec<f32>),
}

/// Named columns of equal length.
pub(super) type Sheet = Vec<(String, Cells)>;

impl<'a> Meaning<'a> {
    pub fn of(model: &'a Checkpoint) -> Self {
        Self { task: model.task, encoding: model.schema.labels.as_ref() }
    }

    /// Takes a regression's outputs to the units of the user's labels.
    pub fn unscale(&self, values: &mut [f32]) {
        let scales = self.encoding.map_or(&[][..], |encoding| &encoding.scales);
        for (value, [mean, deviation]) in values.iter_mut().zip(scales.iter().cycle()) {
            *value = (f64::from(*value) * deviation + mean) as f32;
        }
    }

    /// From rows of `width` outputs: each one's class, or else a value for each output.
    pub fn predictions(&self, values: &[f32], width: usize) -> Cells {
        let classes = values.chunks(width).map(argmax);
        match (self.task, self.encoding) {
            (Task::Classes, Some(LabelEncoding { names, .. })) => {
                Cells::Text(classes.map(|class| names[class].clone()).collect())
            }
            (Task::Classes, None) => Cells::Whole(classes.map(|class| class as i64).collect()),
            (Task::Multilabel, _) => {
                Cells::Whole(values.iter().map(|&logit| (logit > 0.0).into()).collect())
            }
            (Task::Regression, _) => Cells::Real(values.to_vec()),
        }
    }

    /// That of each predicted class, or of each label. A regression has none.
    pub fn probabilities(&self, values: &[f32], width: usize) -> Option<Cells> {
        let of_class = |row: &[f32]| softmax(row).fold(0.0, f32::max);
        Some(Cells::Real(match self.task {
            Task::Classes => values.chunks(width).map(of_class).collect(),
            Task::Multilabel => values.iter().map(|logit| (1.0 + (-logit).exp()).recip()).collect(),
            Task::Regression => return None,
        }))
    }

    /// The predictions for one node.
    pub fn columns(&self, width: usize) -> usize {
        if self.task == Task::Classes { 1 } else { width }
    }

    /// From a row of `width` values for each of these `ids`.
    pub(super) fn sheet(&self, ids: Cells, values: &[f32], width: usize) -> Sheet {
        let (columns, mut sheet) = (self.columns(width), vec![("id".into(), ids)]);
        let predictions = Some(("prediction", self.predictions(values, width)));
        let probabilities = self.probabilities(values, width).map(|cells| ("probability", cells));
        for (kind, cells) in predictions.into_iter().chain(probabilities) {
            sheet.extend((0..columns).map(|column| {
                let name = if columns == 1 { kind.into() } else { self.name(kind, column) };
                (name, cells.column(column, columns))
            }));
        }
        if self.task == Task::Classes && width <= MOST_CLASS_COLUMNS {
            let all = Cells::Real(values.chunks(width).flat_map(softmax).collect());
            sheet
                .extend((0..width).map(|at| (self.name("probability", at), all.column(at, width))));
        }
        sheet
    }

    fn name(&self, kind: &str, output: usize) -> String {
        match self.encoding {
            Some(encoding) => format!("{kind}_{}", encoding.names[output]),
            None => format!("{kind}_{output}"),
        }
    }
}

impl Cells {
    pub(super) fn len(&self) -> usize {
        match self {
            Cells::Text(all) => all.len(),
            Cells::Whole(all) => all.len(),
            Cells::Real(all) => all.len(),
        }
    }

    pub(super) fn append(&mut self, more: Cells) {
        match (self, more) {
            (Cells::Text(all), Cells::Text(more)) => all.extend(more),
            (Cells::Whole(all), Cells::Whole(more)) => all.extend(more),
            (Cells::Real(all), Cells::Real(more)) => all.extend(more),
            _ => unreachable!("a column has one type"),
        }
    }

    /// Of rows that have so many `columns`.
    fn column(&self, column: usize, columns: usize) -> Cells {
        fn pick<T: Clone>(all: &[T], column: usize, columns: usize) -> Vec<T> {
            all.iter().skip(column).step_by(columns).cloned().collect()
        }
        match self {
            Cells::Text(all) => Cells::Text(pick(all, column, columns)),
            Cells::Whole(all) => Cells::Whole(pick(all, column, columns)),
            Cells::Real(all) => Cells::Real(pick(all, column, columns)),
        }
    }
}

fn softmax(row: &[f32]) -> impl Iterator<Item = f32> {
    let largest = row[argmax(row)];
    let powers = row.iter().map(move |logit| (logit - largest).exp());
    let sum: f32 = powers.clone().sum();
    powers.map(move |power| power / sum)
}

/// The first of the largest.
pub(crate) fn argmax(row: &[f32]) -> usize {
    (1..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
}
