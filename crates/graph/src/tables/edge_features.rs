//! The other columns of the table of edges, as numbers for each edge.

use std::collections::BTreeMap;

use super::edges::Edges;
use super::reading::Reading;
use crate::base::{Destination, Result, Values, listed, quoted};
use crate::columns::{Annotated, Encoder};
use crate::dataset::{EdgeColumns, newest_day};
use crate::schema::{
    Column, ColumnKind, Fitted, Inferred, Profile, Reads, Role, SHARED, Unfitted, fit, infer_kinds,
    name_order,
};
use crate::source::Row;
use crate::text::names;

/// The most features of one column, and of all. Each becomes several for every node.
const WIDEST: usize = 32;
const MOST_FEATURES: usize = 128;
/// The values that are gathered for one write.
const PIECE: usize = 1 << 15;

impl Reading<'_> {
    /// Gives each other column its role, and encodes the features among them. A column that is named
    /// after one of the `labels` may be a copy of it.
    pub fn edge_features(
        &mut self,
        edges: &mut Edges,
        labels: &[String],
    ) -> Result<(Vec<Column>, Option<EdgeColumns>)> {
        let file = &mut edges.file;
        if !self.reader.request.summarises_edges {
            self.ignore_edge_columns(file);
            return Ok((Vec::new(), None));
        }
        let columns = match self.reader.trained {
            Some(trained) => self.find_edge_columns(file, &trained.edge_columns)?,
            None => self.fit_edge_columns(file, &edges.skipped, labels)?,
        };
        let encoded =
            (!columns.is_empty()).then(|| self.encode_edges(edges, &columns)).transpose()?;
        Ok((columns.into_iter().map(|(_, column)| column).collect(), encoded))
    }

    fn ignore_edge_columns(&mut self, file: &mut Annotated) {
        file.with_role(Role::Feature).into_iter().for_each(|at| file.specs[at].role = None);
        let mut unused = file.ignore_rest("only a model with edge_features=true reads it");
        unused.retain(|&at| Some(at) != file.table.index);
        if !unused.is_empty() && self.reader.trained.is_none() {
            let list = file.table.list(unused);
            let advice = match self.reader.request.for_links {
                true => "every row counts as an edge, and weight= or time= can name one",
                false => "edge_features=true reads them, and weight= can name one",
            };
            self.reader.report.warn(file.table.name(), format!("ignored {list}; {advice}"));
        }
    }

    /// Where the columns of a trained model are.
    pub fn find_edge_columns(
        &mut self,
        file: &mut Annotated,
        columns: &[Column],
    ) -> Result<Vec<(usize, Column)>> {
        file.ignore_rest("the model was trained without it");
        let find = |column: &Column| {
            let lacking = || {
                let name = quoted(&column.name);
                let all = listed(&file.table.columns);
                file.table.error(format!(
                    "has no column {name}, which the model was trained on; its columns are {all}"
                ))
            };
            Ok((file.place(&column.name).ok_or_else(lacking)?, column.clone()))
        };
        let found = columns.iter().map(find).collect::<Result<Vec<_>>>()?;
        let mut places = Vec::from_iter(found.iter().map(|it| it.0));
        places.sort_unstable();
        let profiles = profiles(file, &places)?;
        self.reader.settle_conventions(file, &profiles).map(|()| found)
    }

    fn fit_edge_columns(
        &mut self,
        file: &mut Annotated,
        skipped: &[u64],
        labels: &[String],
    ) -> Result<Vec<(usize, Column)>> {
        let open = file.undecided();
        let usual_labels = file.named(names::LABELS);
        for &at in &open {
            let name = &file.table.columns[at];
            let has_label = |label: &String| {
                let nouns = names::nouns(label);
                names::key(name) == names::key(label)
                    || !nouns.is_empty()
                        && nouns.iter().all(|noun| names::nouns(name).contains(noun))
            };
            if usual_labels.contains(&at) || labels.iter().any(has_label) {
                file.decide(at, Role::Ignore, "it is named like the label");
            } else if names::is_of_ids(name) || Some(at) == file.table.index {
                file.decide(at, Role::Ignore, "it is named as ids are");
            } else if file.table.declared[at].refusal.is_some() {
                file.decide(at, Role::Ignore, "its type cannot be read");
            } else {
                file.specs[at].role = Some(Role::Feature);
            }
        }
        let profiles = profiles(file, &file.with_role(Role::Feature))?;
        self.infer_edge_kinds(file, &profiles)?;
        self.reader.settle_conventions(file, &profiles)?;

        let mut features = file.with_role(Role::Feature);
        features.sort_by_cached_key(|&at| name_order(&file.names[at]));
        let unfitted = |&column: &usize| {
            let spec = &file.specs[column];
            Unfitted {
                column,
                kind: spec.kind.unwrap_or(ColumnKind::Category),
                parser: self.reader.parser(spec),
                width: 0,
                least: SHARED,
            }
        };
        let rows = |columns: &[usize], visit: &mut dyn FnMut(&Row, bool) -> Result<()>| {
            each_edge(file, skipped, columns, |row| visit(row, true))
        };
        let fitted =
            fit(&rows, &Vec::from_iter(features.iter().map(unfitted)), self.reader.budget)?;
        let mut columns = Vec::new();
        let mut left = MOST_FEATURES;
        for (at, fitted) in features.into_iter().zip(fitted) {
            if (1..=WIDEST.min(left)).contains(&fitted.width()) {
                left -= fitted.width();
                columns.push((at, Column { name: file.names[at].clone(), fitted }));
            } else {
                file.decide(at, Role::Ignore, "it has too many values to summarise");
            }
        }

        let name = file.table.name().to_string();
        if !columns.is_empty() {
            let list = file.table.list(columns.iter().map(|it| it.0));
            self.reader.report.note(&name, format!("summarised for each node: {list}"));
        }
        let is_unused =
            |&at: &usize| file.specs[at].role == Some(Role::Ignore) && Some(at) != file.table.index;
        let unused = Vec::from_iter(open.into_iter().filter(is_unused));
        if !unused.is_empty() {
            self.reader.report.warn(
                name,
                format!("ignored {}; `info --schema` says why", file.table.list(unused)),
            );
        }
        Ok(columns)
    }

    fn infer_edge_kinds(&self, file: &mut Annotated, profiles: &[(usize, Profile)]) -> Result<()> {
        let open = profiles.iter().filter(|(at, _)| file.specs[*at].kind.is_none());
        let open = Vec::from_iter(open.map(|(at, profile)| (*at, profile)));
        let inferred = infer_kinds(&file.table, &file.filled_rows(), &open, self.reader.budget)?;
        for ((at, _), Inferred { kind, reason }) in open.into_iter().zip(inferred) {
            file.specs[at].kind = kind;
            file.decide(at, kind.map_or(Role::Ignore, |_| Role::Feature), reason);
        }
        Ok(())
    }

    /// Every later export has later dates, so those count from the table's own newest day.
    fn anchored(
        &self,
        Edges { file, skipped, .. }: &Edges,
        column: usize,
        fitted: &Fitted,
    ) -> Result<Fitted> {
        let parser = self.reader.parser(&file.specs[column]);
        let (&Fitted::Number { scale, marks_blanks, .. }, Reads::Dates) = (fitted, parser.reads)
        else {
            return Ok(fitted.clone());
        };
        let mut counts = BTreeMap::<i64, u64>::new();
        each_edge(file, skipped, &[column], |row| {
            row.cells()
                .filter_map(|cell| parser.quantity(&cell))
                .for_each(|day| *counts.entry(day as i64).or_default() += 1);
            Ok(())
        })?;
        let all = counts.values().sum();
        Ok(Fitted::Number { mean: newest_day(counts.into_iter().rev(), all), scale, marks_blanks })
    }

    fn encode_edges(
        &mut self,
        edges @ Edges { file, skipped, .. }: &Edges,
        columns: &[(usize, Column)],
    ) -> Result<EdgeColumns> {
        let mut are_amounts = Vec::new();
        let mut encoders = Vec::new();
        let anchored = columns.iter().map(|(at, column)| self.anchored(edges, *at, &column.fitted));
        let anchored = anchored.collect::<Result<Vec<_>>>()?;
        for ((at, _), fitted) in columns.iter().zip(&anchored) {
            encoders.push(Encoder::new(
                fitted,
                self.reader.parser(&file.specs[*at]),
                are_amounts.len() as u32,
            ));
            are_amounts.extend(fitted.edge_amounts());
        }
        let places = Vec::from_iter(columns.iter().map(|it| it.0));
        let mut values = Values::new(Destination::Scratch, "", 0, self.reader.budget)?;
        let mut piece = Vec::new();
        let mut entries = Vec::new();
        each_edge(file, skipped, &places, |row| {
            encoders
                .iter_mut()
                .zip(row.cells())
                .for_each(|(it, cell)| it.encode(&cell, row.line, &mut entries));
            let first = piece.len();
            piece.resize(first + are_amounts.len(), 0.0);
            entries.drain(..).for_each(|(column, value)| piece[first + column as usize] = value);
            if piece.len() >= PIECE {
                values.push(&piece)?;
                piece.clear();
            }
            Ok(())
        })?;
        values.push(&piece)?;
        self.reader.report_strange_cells(file, encoders, &places)?;
        Ok(EdgeColumns { values, column_major: false, are_amounts })
    }
}

/// Visits the rows that are not `skipped`, as a total or a row of units is.
pub(super) fn each_edge(
    file: &Annotated,
    skipped: &[u64],
    columns: &[usize],
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let mut skipped = skipped.iter().copied().peekable();
    let mut numbers = 0..;
    file.table.each(columns, |row| {
        let number = numbers.next();
        if skipped.next_if(|&skipped| Some(skipped) == number).is_some() {
            Ok(())
        } else {
            visit(row)
        }
    })
}

pub(super) fn profiles(file: &Annotated, columns: &[usize]) -> Result<Vec<(usize, Profile)>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    Ok(columns.iter().copied().zip(Profile::of(&file.filled_rows(), columns)?).collect())
}
