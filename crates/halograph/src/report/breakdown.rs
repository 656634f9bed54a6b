//! How a model did on each class, label or target, and which classes it confuses.

use std::cmp::Reverse;
use std::collections::HashMap;

use halograph_graph::{LabelEncoding, Labels};

use super::html::{Text, section, table};
use crate::event::figure;
use crate::predict::argmax;
use crate::task::Task;
use crate::train::metric::{Outputs, Tally, r2};

/// The most that are shown, of which the most frequent come first.
const LISTED: usize = 200;
const IN_MATRIX: usize = 16;

pub(crate) struct Breakdown {
    /// Which nodes were scored, and how many.
    set: (&'static str, usize),
    tallies: Vec<Tally>,
    /// The nodes of each actual and predicted class.
    confusion: HashMap<(usize, usize), u64>,
    /// Each target's nodes, R² and mean absolute error.
    errors: Vec<(usize, Option<f64>, f64)>,
}

impl Breakdown {
    /// `set` names these `nodes`.
    pub fn of(outputs: &Outputs, labels: &Labels, set: &'static str, nodes: &[u32]) -> Self {
        let (width, mut confusion, mut errors) = (labels.classes, HashMap::new(), Vec::new());
        let mut tallies = vec![Tally::default(); width];
        match (outputs, labels.task) {
            (Outputs::Rows(_), Task::Multilabel) => tallies = outputs.tallies(labels, nodes),
            (Outputs::Rows(rows), Task::Regression) => {
                errors.extend((0..width.min(LISTED)).map(|column| {
                    let pairs = nodes
                        .iter()
                        .map(|&node| node as usize * width + column)
                        .map(|at| (rows[at].into(), labels.values[at].into()));
                    let pairs: Vec<(f64, f64)> =
                        pairs.filter(|(_, label): &(f64, f64)| !label.is_nan()).collect();
                    (
                        pairs.len(),
                        r2(&pairs),
                        pairs.iter().map(|(x, y)| (x - y).abs()).sum::<f64>()
                            / pairs.len().max(1) as f64,
                    )
                }))
            }
            _ => {
                for node in nodes.iter().map(|&node| node as usize) {
                    let (is, said) = match outputs {
                        Outputs::Classes(all) => {
                            (labels.of_node[node] as usize, all.classes[node] as usize)
                        }
                        Outputs::Rows(rows) => {
                            (labels.of_node[node] as usize, argmax(&rows[node * width..][..width]))
                        }
                    };
                    Tally::count(&mut tallies, is, said);
                    *confusion.entry((is, said)).or_default() += 1;
                }
            }
        }
        Self { set: (set, nodes.len()), tallies, confusion, errors }
    }

    pub(super) fn sections(&self, encoding: Option<&LabelEncoding>) -> String {
        let name = |at: usize| {
            encoding.and_then(|it| it.names.get(at)).map_or(at.to_string(), String::clone)
        };
        let lead =
            format!("On the {} {} nodes, with the best epoch's weights.", self.set.1, self.set.0);
        if !self.errors.is_empty() {
            let rows = self.errors.iter().enumerate().map(|(at, &(nodes, r2, error))| {
                let deviation =
                    encoding.and_then(|it| it.scales.get(at)).map_or(1.0, |scale| scale[1]);
                vec![name(at), nodes.to_string(), figure(r2), figure(Some(error * deviation))]
            });
            return section(
                "Scores for each target",
                &lead,
                &table(&["Target", "Nodes", "R²", "Mean absolute error"], rows),
            );
        }
        let mut order = Vec::from_iter(
            (0..self.tallies.len())
                .filter(|&at| self.tallies[at].actual + self.tallies[at].predicted > 0),
        );
        order.sort_by_key(|&at| Reverse(self.tallies[at].actual));
        let rows = order.iter().take(LISTED).map(|&at| {
            let Tally { predicted, actual, both } = self.tallies[at];
            let share =
                |part: u64, whole: u64| figure((whole > 0).then(|| part as f64 / whole as f64));
            vec![
                name(at),
                actual.to_string(),
                share(both, predicted),
                share(both, actual),
                share(2 * both, predicted + actual),
            ]
        });
        let (what, title) = if self.confusion.is_empty() {
            ("Label", "Scores for each label")
        } else {
            ("Class", "Scores for each class")
        };
        let lead = if order.len() > LISTED {
            format!("{lead} These are the {LISTED} most frequent of {}.", order.len())
        } else {
            lead
        };
        section(title, &lead, &table(&[what, "Nodes", "Precision", "Recall", "F1"], rows))
            + &section(
                "Confusion matrix",
                "A row is what nodes are, and a column what the model said. Darker is a larger share of the row.",
                &self.matrix(&order, name),
            )
    }

    fn matrix(&self, order: &[usize], name: impl Fn(usize) -> String) -> String {
        if self.confusion.is_empty() {
            return String::new();
        }
        let shown = &order[..order.len().min(IN_MATRIX)];
        let others =
            (order.len() > shown.len()).then(|| format!("{} others", order.len() - shown.len()));
        let names = Vec::from_iter(shown.iter().map(|&at| name(at)).chain(others));
        let place = |class: usize| shown.iter().position(|&at| at == class).unwrap_or(shown.len());
        let mut counts = vec![vec![0; names.len()]; names.len()];
        self.confusion
            .iter()
            .for_each(|(&(is, said), count)| counts[place(is)][place(said)] += count);

        let header = String::from_iter(
            names.iter().map(|name| format!("<th scope=col><span>{}</span></th>", Text(name))),
        );
        let rows = names.iter().zip(&counts).map(|(name, row)| {
            let cell = |&count: &u64| match count as f64 / row.iter().sum::<u64>() as f64 {
                _ if count == 0 => "<td></td>".into(),
                share => format!(
                    "<td style='--share:{share:.2}'{}>{count}</td>",
                    if share > 0.55 { " class=dark" } else { "" }
                ),
            };
            format!(
                "<tr><th scope=row>{}</th>{}</tr>\n",
                Text(name),
                String::from_iter(row.iter().map(cell))
            )
        });
        format!(
            "<div class=wide><table class=matrix><tr><td></td>{header}</tr>\n{}</table></div>",
            String::from_iter(rows)
        )
    }
}
