//! Which features came from which of the user's columns.

use std::ops::Range;

use super::content::Dataset;
use super::edge_summary::statistics_of;
use crate::schema::{DatabaseSchema, Fitted};

/// The columns of a wider matrix mean little one by one.
const MOST_NUMBERED: usize = 64;

/// Features that belong together, as those of a category do.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedColumn {
    /// What people call it.
    pub name: String,
    /// Its features. A column of the edges has some for each direction.
    pub features: Vec<Range<usize>>,
}

impl NamedColumn {
    fn new(name: impl Into<String>, features: Range<usize>) -> Self {
        Self { name: name.into(), features: vec![features] }
    }

    /// The number of its features.
    pub fn width(&self) -> usize {
        self.features.iter().map(Range::len).sum()
    }

    /// Whether it is neither text nor a large vocabulary.
    pub fn is_narrow(&self) -> bool {
        self.width() <= 64
    }

    /// Whether this is one of its features.
    pub fn has(&self, feature: u32) -> bool {
        self.features.iter().any(|range| range.contains(&(feature as usize)))
    }
}

impl Dataset {
    /// Whether its nodes have columns of their own, so that no features were made from the neighbours.
    pub fn has_own_features(&self) -> bool {
        !self.made_features && self.schema.neighbours == 0
    }

    /// All its features: the nodes' own columns, and then what the edges gave.
    pub fn named_columns(&self) -> Vec<NamedColumn> {
        if let Some(database) = &self.schema.database {
            return database.named_columns();
        }
        let own = self.features.width() - self.edge_features;
        let mut all = Vec::new();
        let mut first = 0;
        for column in self.schema.columns.iter().chain(self.schema.file_columns()) {
            all.push(NamedColumn::new(&column.name, first..first + column.fitted.width()));
            first += column.fitted.width();
        }
        match own - first {
            0 => {}
            _ if !self.has_own_features() => {
                all.push(NamedColumn::new("(neighbours)", first..own));
            }
            1..=MOST_NUMBERED => {
                all.extend(
                    (first..own)
                        .map(|at| NamedColumn::new(format!("x[{}]", at - first), at..at + 1)),
                );
            }
            _ => all.push(NamedColumn::new("x", first..own)),
        }
        if self.edge_features > 0 {
            all.push(NamedColumn::new("(number of neighbours)", own..own + 1));
        }
        let half = self.edge_features / 2;
        let mut first = own + 1;
        for (name, width) in self.edge_column_widths(half) {
            let features = vec![first..first + width, first + half..first + half + width];
            all.push(NamedColumn { name, features });
            first += width;
        }
        all
    }

    /// The parts of one direction's summary, which has so many values in `all`.
    fn edge_column_widths(&self, all: usize) -> Vec<(String, usize)> {
        if all == 0 {
            return Vec::new();
        }
        let mut parts = vec![("(direction of edges)".to_owned(), 1)];
        parts.extend(
            self.schema.weight().map(|name| (format!("edges.{name}"), statistics_of(true))),
        );
        for column in &self.schema.edge_columns {
            let width = column.fitted.edge_amounts().map(statistics_of).sum();
            parts.push((format!("edges.{}", column.name), width));
        }
        let rest = all.saturating_sub(parts.iter().map(|part| part.1).sum());
        parts.extend((rest > 0).then(|| ("(values of edges)".to_owned(), rest)));
        parts
    }
}

impl DatabaseSchema {
    fn named_columns(&self) -> Vec<NamedColumn> {
        let mut all = Vec::new();
        let mut first = 0;
        for (name, features) in self.types.names.iter().zip(&self.features) {
            first += 1;
            for (name, width) in features.groups(name) {
                all.push(NamedColumn::new(name, first..first + width));
                first += width;
            }
        }
        all
    }
}

impl Fitted {
    /// For each of its features, whether that is an amount.
    pub(crate) fn edge_amounts(&self) -> impl Iterator<Item = bool> {
        (0..self.width()).map(move |at| at == 0 && matches!(self, Fitted::Number { .. }))
    }
}
