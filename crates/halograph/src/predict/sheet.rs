//! Predictions as the columns `id`, `prediction` and, except in regression, `probability`.

use halograph_graph::LabelEncoding;

use crate::task::Task;

/// What a model's outputs stand for.
pub(super) struct Meaning<'a> {
    pub task: Task,
    /// Without it, they are known by their numbers.
    pub encoding: Option<&'a LabelEncoding>,
}

/// One column of some rows.
pub(super) enum Cells {
    Text(Vec<String>),
    Whole(Vec<i64>),
    Real(Vec<f32>),
}

/// Named columns of equal length.
pub(super) type Sheet = Vec<(String, Cells)>;

impl Meaning<'_> {
    /// Takes a regression's outputs to the units of the user's labels.
    pub fn unscale(&self, values: &mut [f32]) {
        let scales = self.encoding.map_or(&[][..], |encoding| &encoding.scales);
        for (value, [mean, deviation]) in values.iter_mut().zip(scales.iter().cycle()) {
            *value = (f64::from(*value) * deviation + mean) as f32;
        }
    }

    /// From a row of `width` values for each of these `ids`.
    pub fn sheet(&self, ids: Cells, values: &[f32], width: usize) -> Sheet {
        let (rows, names) = (values.chunks(width), self.encoding.map(|encoding| &encoding.names));
        let each = |kind: &'static str, cells: fn(&mut dyn Iterator<Item = f32>) -> Cells| {
            let rows = rows.clone();
            (0..width).map(move |column| {
                let name = names.map_or(column.to_string(), |names| names[column].clone());
                let name = if width == 1 { kind.into() } else { format!("{kind}_{name}") };
                (name, cells(&mut rows.clone().map(|row| row[column])))
            })
        };
        let mut sheet = vec![("id".into(), ids)];
        match self.task {
            Task::Classes => {
                let classes = rows.clone().map(argmax);
                let classes = match names {
                    Some(names) => Cells::Text(classes.map(|class| names[class].clone()).collect()),
                    None => Cells::Whole(classes.map(|class| class as i64).collect()),
                };
                let probability = |row: &[f32]| {
                    let largest = row[argmax(row)];
                    row.iter().map(|logit| (logit - largest).exp()).sum::<f32>().recip()
                };
                sheet.push(("prediction".into(), classes));
                sheet.push((
                    "probability".into(),
                    Cells::Real(rows.clone().map(probability).collect()),
                ));
            }
            Task::Multilabel => {
                sheet.extend(each("prediction", |logits| {
                    Cells::Whole(logits.map(|logit| (logit > 0.0).into()).collect())
                }));
                sheet.extend(each("probability", |logits| {
                    Cells::Real(logits.map(|logit| (1.0 + (-logit).exp()).recip()).collect())
                }));
            }
            Task::Regression => {
                sheet.extend(each("prediction", |values| Cells::Real(values.collect())))
            }
        }
        sheet
    }
}

impl Cells {
    pub fn len(&self) -> usize {
        match self {
            Cells::Text(all) => all.len(),
            Cells::Whole(all) => all.len(),
            Cells::Real(all) => all.len(),
        }
    }
}

/// The first of the largest.
pub(crate) fn argmax(row: &[f32]) -> usize {
    (1..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
}
