//! From a model's outputs to answers, in the user's names and units.

use halograph_graph::LabelEncoding;

use super::Task;

/// With more classes, none gets a column of its own.
const MOST_CLASS_COLUMNS: usize = 100;

/// What an objective answers for some nodes.
pub(crate) enum Predictions {
    /// One for each node.
    Classes(Vec<usize>),
    /// One for each output.
    Flags(Vec<bool>),
    Amounts(Vec<f32>),
}

/// Values of one type.
#[allow(missing_docs)]
pub enum Cells {
    Text(Vec<String>),
    Whole(Vec<i64>),
    Real(Vec<f32>),
    /// Each of so many values.
    Vectors(usize, Vec<f32>),
}

/// Named columns of equal length.
pub(crate) type Sheet = Vec<(String, Cells)>;

/// What a model's outputs stand for.
pub(crate) struct Decoder<'a> {
    pub task: Task,
    /// The outputs for one node.
    pub width: usize,
    /// Without it, they are known by their numbers.
    pub encoding: Option<&'a LabelEncoding>,
    pub threshold: Option<f32>,
}

impl Decoder<'_> {
    /// Takes outputs to the units of the user's labels. All other methods expect those.
    pub fn unscale(&self, outputs: &mut [f32]) {
        let scales = self.encoding.map_or(&[][..], |encoding| &encoding.scales);
        for (output, &scale) in outputs.iter_mut().zip(scales.iter().cycle()) {
            *output = self.task.unscale(*output, scale);
        }
    }

    /// Classes by their numbers.
    pub fn numbered(&self, outputs: &[f32]) -> Predictions {
        let shifted =
            self.threshold.map(|threshold| self.task.shifted(outputs, self.width, threshold));
        self.task.predictions(shifted.as_deref().unwrap_or(outputs), self.width)
    }

    /// Whether it predicts one class for each node, and not something for each output.
    fn picks_one(&self) -> bool {
        matches!(self.numbered(&[]), Predictions::Classes(_))
    }

    /// The predictions for one node.
    pub fn columns(&self) -> usize {
        if self.picks_one() { 1 } else { self.width }
    }

    /// Classes by their names, if they have any.
    pub fn predictions(&self, outputs: &[f32]) -> Cells {
        match (self.numbered(outputs), self.encoding) {
            (Predictions::Classes(all), Some(LabelEncoding { names, .. })) => {
                Cells::Text(all.into_iter().map(|class| names[class].clone()).collect())
            }
            (Predictions::Classes(all), None) => {
                Cells::Whole(all.into_iter().map(|class| class as i64).collect())
            }
            (Predictions::Flags(all), _) => Cells::Whole(all.into_iter().map(i64::from).collect()),
            (Predictions::Amounts(all), _) => Cells::Real(all),
        }
    }

    /// That of each predicted class, or of each label.
    pub fn probabilities(&self, outputs: &[f32]) -> Option<Cells> {
        let all = self.task.probabilities(outputs, self.width)?;
        let Predictions::Classes(classes) = self.numbered(outputs) else {
            return Some(Cells::Real(all));
        };
        Some(Cells::Real(
            all.chunks(self.width).zip(classes).map(|(row, class)| row[class]).collect(),
        ))
    }

    /// Of one node: its predicted class, its likeliest label, or else its first amount.
    pub fn main_output(&self, outputs: &[f32]) -> usize {
        match self.numbered(outputs) {
            Predictions::Classes(classes) => classes[0],
            Predictions::Flags(_) => {
                (0..self.width).max_by(|&a, &b| outputs[a].total_cmp(&outputs[b])).unwrap_or(0)
            }
            Predictions::Amounts(_) => 0,
        }
    }

    /// The probability or the amount that one `output` of a node stands for.
    pub fn answer(&self, outputs: &[f32], output: usize) -> f32 {
        self.task.expected(outputs)[output]
    }

    /// The table for nodes of these `ids`.
    pub fn sheet(&self, ids: Cells, outputs: &[f32]) -> Sheet {
        let mut sheet = vec![("id".into(), ids)];
        let columns = self.columns();
        let predictions = Some(("prediction", self.predictions(outputs)));
        let probabilities = self.probabilities(outputs).map(|cells| ("probability", cells));
        for (kind, cells) in predictions.into_iter().chain(probabilities) {
            sheet.extend((0..columns).map(|column| {
                let name = if columns == 1 { kind.into() } else { self.name(kind, column) };
                (name, cells.column(column, columns))
            }));
        }
        if self.picks_one()
            && self.width <= MOST_CLASS_COLUMNS
            && let Some(all) = self.task.probabilities(outputs, self.width).map(Cells::Real)
        {
            let of_class = |class| (self.name("probability", class), all.column(class, self.width));
            sheet.extend((0..self.width).map(of_class));
        }
        sheet
    }

    pub fn name(&self, kind: &str, output: usize) -> String {
        match self.encoding {
            Some(encoding) => format!("{kind}_{}", encoding.names[output]),
            None => format!("{kind}_{output}"),
        }
    }
}

impl Cells {
    pub(crate) fn len(&self) -> usize {
        match self {
            Cells::Text(all) => all.len(),
            Cells::Whole(all) => all.len(),
            Cells::Real(all) => all.len(),
            Cells::Vectors(width, all) => all.len() / width,
        }
    }

    pub(crate) fn append(&mut self, more: Cells) {
        match (self, more) {
            (Cells::Text(all), Cells::Text(more)) => all.extend(more),
            (Cells::Whole(all), Cells::Whole(more)) => all.extend(more),
            (Cells::Real(all), Cells::Real(more))
            | (Cells::Vectors(_, all), Cells::Vectors(_, more)) => all.extend(more),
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
            Cells::Real(all) | Cells::Vectors(_, all) => Cells::Real(pick(all, column, columns)),
        }
    }
}
