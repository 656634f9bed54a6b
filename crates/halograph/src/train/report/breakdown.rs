//! How a model did on each class, label or target, and which classes it confuses.

use std::cmp::Reverse;

use halograph_graph::{LabelEncoding, Labels, Split};

use super::html::{Text, section, table};
use super::quality;
use crate::base::figure;
use crate::objectives::{Breakdown, Outputs, Sampled, Scoring, Tally};

/// The most that are shown, of which the most frequent come first.
const LISTED: usize = 200;
const IN_MATRIX: usize = 16;

pub(crate) struct ScoredSet {
    /// Which nodes were scored, and how many.
    name: &'static str,
    nodes: usize,
    breakdown: Breakdown,
    sample: Option<Sampled>,
}

impl ScoredSet {
    /// On the test nodes, or else on the next best. One graph serves all three sets, or each has its own.
    pub fn new(scoring: &Scoring, outputs: &[Outputs], labels: &[Labels], split: &Split) -> Self {
        let sets = [("training", &split.train), ("validation", &split.val), ("test", &split.test)];
        let set = sets.iter().rposition(|(_, nodes)| !nodes.is_empty()).unwrap_or(0);
        let (name, nodes) = sets[set];
        let outputs = &outputs[set % outputs.len()];
        let labels = &labels[set % labels.len()];
        let breakdown = scoring.breakdown(outputs, labels, nodes);
        ScoredSet {
            name,
            nodes: nodes.len(),
            breakdown,
            sample: scoring.sample(outputs, labels, nodes),
        }
    }

    pub(super) fn sections(&self, encoding: Option<&LabelEncoding>) -> String {
        let curves =
            self.sample.iter().map(|sample| quality::sections(sample, self.name, encoding));
        String::from_iter(curves) + &self.tables(encoding)
    }

    fn tables(&self, encoding: Option<&LabelEncoding>) -> String {
        let name = |at: usize| {
            encoding.and_then(|it| it.names.get(at)).map_or(at.to_string(), String::clone)
        };
        let lead =
            format!("On the {} {} nodes, with the best epoch's weights.", self.nodes, self.name);
        if !self.breakdown.errors.is_empty() {
            let rows = self.breakdown.errors.iter().enumerate().map(|(at, &(nodes, r2, error))| {
                vec![name(at), nodes.to_string(), figure(r2), figure(Some(error))]
            });
            return section(
                "Scores for each target",
                &lead,
                &table(&["Target", "Nodes", "R²", "Mean absolute error"], rows),
            );
        }
        let mut order = Vec::from_iter((0..self.breakdown.tallies.len()).filter(|&at| {
            self.breakdown.tallies[at].actual + self.breakdown.tallies[at].predicted > 0
        }));
        order.sort_by_key(|&at| Reverse(self.breakdown.tallies[at].actual));
        let rows = order.iter().take(LISTED).map(|&at| {
            let Tally { predicted, actual, both } = self.breakdown.tallies[at];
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
        let (what, title) = if self.breakdown.confusion.is_empty() {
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
        if self.breakdown.confusion.is_empty() {
            return String::new();
        }
        let shown = &order[..order.len().min(IN_MATRIX)];
        let others =
            (order.len() > shown.len()).then(|| format!("{} others", order.len() - shown.len()));
        let names = Vec::from_iter(shown.iter().map(|&at| name(at)).chain(others));
        let place = |class: usize| shown.iter().position(|&at| at == class).unwrap_or(shown.len());
        let mut counts = vec![vec![0; names.len()]; names.len()];
        self.breakdown
            .confusion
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
