//! Which columns of a table are features, of what kind, and what is fitted for each.

use std::collections::HashSet;

use super::annotated::Annotated;
use super::node_table::NodeTable;
use super::reader::ColumnReader;
use super::splits::Use;
use crate::base::{Result, listed, quoted};
use crate::schema::{
    Column, ColumnKind, Inferred, Profile, Role, Unfitted, Which, fit, infer_kinds, name_order,
};
use crate::source::{LONGEST_VECTOR, Row};
use crate::text::names;

/// The columns that may be used, ascending, each with what its cells show.
pub(crate) type Profiles = Vec<(usize, Profile)>;

fn profile_of(profiles: &Profiles, column: usize) -> &Profile {
    &profiles[profiles.partition_point(|(at, _)| *at < column)].1
}

/// The columns that are, or may become, features or labels.
pub(crate) fn usable(file: &Annotated, reads_labels: bool) -> Vec<usize> {
    let is_usable = |&at: &usize| match file.specs[at].role {
        None => file.table.declared[at].refusal.is_none(),
        Some(Role::Feature) => true,
        Some(Role::Label) => reads_labels,
        Some(_) => false,
    };
    (0..file.specs.len()).filter(is_usable).collect()
}

impl ColumnReader<'_> {
    /// Of each node's row.
    pub fn profiles(&self, from: &NodeTable, columns: &[usize]) -> Result<Profiles> {
        let rows = |columns: &[usize], visit: &mut dyn FnMut(&Row) -> Result<()>| {
            from.each(columns, |_, row| visit(row))
        };
        Ok(columns.iter().copied().zip(Profile::of(&rows, columns)?).collect())
    }

    /// Makes features of the columns that `features=` lists, but for one that may yet be the label.
    pub fn assign_features(&self, file: &mut Annotated) -> Result<()> {
        if self.trained.is_some() || !self.lists_features {
            return Ok(());
        }
        let usual =
            if file.is_settled(Role::Label) { Vec::new() } else { file.named(names::LABELS) };
        file.with_role(Role::Feature).into_iter().for_each(|at| file.specs[at].role = None);
        for name in &self.settings.features {
            let columns = Some(file.table.find_all(name)).filter(|all| !all.is_empty());
            for at in columns
                .map_or_else(|| file.table.require("features", name).map(|at| vec![at]), Ok)?
            {
                let is_ignored =
                    self.settings.ignore.iter().any(|it| file.table.find_all(it).contains(&at));
                match file.specs[at].role {
                    _ if is_ignored => {}
                    None | Some(Role::Ignore | Role::Feature) if !usual.contains(&at) => {
                        file.specs[at].role = Some(Role::Feature);
                    }
                    _ => {
                        let column = file.quoted(at);
                        let cause = format!(
                            "{column} is the id, the label or the split, so it cannot be a feature"
                        );
                        return Err(file.table.error(cause));
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes a feature of each column that is left and tells anything, unless its name is `forbidden`.
    pub fn choose_features(
        &mut self,
        from: &mut NodeTable,
        profiles: &Profiles,
        forbidden: &HashSet<String>,
        has_enough_text: bool,
    ) -> Result<()> {
        let file = &mut from.file;
        let name = file.table.name().to_string();
        if self.trained.is_some() {
            let new = file.ignore_rest("the model was trained without it");
            if self.request.reads_labels && !new.is_empty() && !self.is_first_release() {
                let warning = format!(
                    "ignored {}, which the model was trained without",
                    file.table.list(new)
                );
                self.report.warn(name, warning);
            }
            return Ok(());
        }
        for at in file.undecided() {
            let name = &file.table.columns[at];
            if [name, names::first_of_copies(name)]
                .iter()
                .any(|it| forbidden.contains(&names::key(it)))
            {
                file.decide(at, Role::Ignore, "it has the label's name");
            }
        }
        if self.lists_features && file.which == Which::Nodes {
            file.ignore_rest("features= does not list it");
        }
        let ignored =
            file.with_role(Role::Ignore).into_iter().filter(|&at| Some(at) != file.table.index);
        let ignored = Vec::from_iter(ignored);
        if !ignored.is_empty() {
            self.report.note(&name, format!("ignored {}", file.table.list(ignored)));
        }
        file.undecided().into_iter().for_each(|at| file.specs[at].role = Some(Role::Feature));

        // A type that cannot be read is refused here, before any more is done.
        let mut open = file.with_role(Role::Feature);
        file.table.check_readable(&open)?;
        open.retain(|&at| file.specs[at].kind.is_none());
        let open = Vec::from_iter(open.into_iter().map(|at| (at, profile_of(profiles, at))));
        let rows = |columns: &[usize], visit: &mut dyn FnMut(&Row) -> Result<()>| {
            from.each(columns, |_, row| visit(row))
        };
        let inferred = infer_kinds(&from.file.table, &rows, &open, self.budget)?;
        let mut useless = Vec::new();
        for ((at, _), Inferred { kind, reason }) in open.into_iter().zip(inferred) {
            let (kind, reason) = match kind {
                Some(ColumnKind::Text) if !has_enough_text => (None, "the text of too few rows"),
                _ => (kind, reason),
            };
            from.file.specs[at].kind = kind;
            from.file.decide(at, kind.map_or(Role::Ignore, |_| Role::Feature), reason);
            useless.extend(kind.is_none().then_some((reason, at)));
        }
        useless.sort_unstable();
        for alike in useless.chunk_by(|a, b| a.0 == b.0) {
            let list = from.file.table.list(alike.iter().map(|it| it.1));
            self.report.warn(&name, format!("ignored as {}: {list}", alike[0].0));
        }
        self.describe_kinds(&from.file);
        Ok(())
    }

    fn describe_kinds(&mut self, file: &Annotated) {
        let features = file.with_role(Role::Feature);
        for (kind, what) in [
            (ColumnKind::Number, "numbers"),
            (ColumnKind::Date, "dates"),
            (ColumnKind::Category, "categories"),
            (ColumnKind::List, "lists"),
            (ColumnKind::Vector, "lists of numbers"),
            (ColumnKind::Text, "free text, which ignore= leaves out"),
        ] {
            let columns = Vec::from_iter(
                features.iter().copied().filter(|&at| file.specs[at].kind == Some(kind)),
            );
            if !columns.is_empty() {
                self.report
                    .note(file.table.name(), format!("{what}: {}", file.table.list(columns)));
            }
        }
    }

    /// Settles the decimal marks and the orders of dates of the features, and of any labels that are read.
    pub fn settle_conventions(&mut self, file: &mut Annotated, profiles: &Profiles) -> Result<()> {
        let mut marks = Vec::new();
        let mut orders = Vec::new();
        for (at, profile) in profiles {
            let spec = file.specs[*at];
            let [has_numbers, has_dates] = match (spec.role, spec.kind) {
                (Some(Role::Feature), Some(ColumnKind::Number)) => [true, self.is_first_release()],
                (Some(Role::Feature | Role::Label), Some(ColumnKind::Date)) => [false, true],
                (Some(Role::Label), None | Some(ColumnKind::Number)) => {
                    [profile.is_mostly(profile.numbers), false]
                }
                _ => [false; 2],
            };
            marks.extend((has_numbers && profile.written > 0).then_some((*at, &profile.marks)));
            orders.extend(
                (has_dates && !profile.orders.is_empty()).then_some((*at, &profile.orders)),
            );
        }
        self.settle_marks(file, &marks)?;
        self.settle_orders(file, &orders)
    }

    /// The features of a table: a trained model's, or else fitted by these `uses` of the nodes.
    pub fn fitted(
        &mut self,
        from: &NodeTable,
        profiles: &Profiles,
        uses: &[Use],
        least: u64,
    ) -> Result<Vec<Column>> {
        let file = &from.file;
        match (self.trained, file.which) {
            (Some(trained), Which::Nodes) => return Ok(trained.columns.clone()),
            (Some(trained), _) => return Ok(trained.file_columns().into()),
            (None, _) => {}
        }
        let mut features = file.with_role(Role::Feature);
        features.sort_by_cached_key(|&at| name_order(&file.names[at]));
        let unfitted = |&column: &usize| {
            let spec = &file.specs[column];
            let lists = &profile_of(profiles, column).lists;
            let kind = spec.kind.unwrap_or(ColumnKind::Category);
            let width = lists.width().filter(|&width| width <= LONGEST_VECTOR);
            if kind == ColumnKind::Vector && width.is_none() {
                return Err(file.table.error(format!(
                    "its column {} is no vector, as those are lists of one length, of up to {LONGEST_VECTOR} numbers",
                    file.quoted(column)
                )));
            }
            Ok(Unfitted {
                column,
                kind,
                parser: self.parser(spec),
                width: width.unwrap_or(0),
                least,
            })
        };
        let unfitted = features.iter().map(unfitted).collect::<Result<Vec<_>>>()?;
        let rows = |columns: &[usize], visit: &mut dyn FnMut(&Row, bool) -> Result<()>| {
            from.each(columns, |node, row| match uses[node as usize] {
                Use::HeldOut => Ok(()),
                used => visit(row, used == Use::Training),
            })
        };
        let fitted = features.into_iter().zip(fit(&rows, &unfitted, self.budget)?);
        let columns = fitted.map(|(at, fitted)| Column { name: file.names[at].clone(), fitted });
        let (columns, empty): (Vec<_>, Vec<_>) = columns.partition(|it| it.fitted.width() > 0);
        if !empty.is_empty() {
            let list = listed(empty.iter().map(|column| &column.name));
            self.report.warn(
                file.table.name(),
                format!("left out {list}, as no value recurs often enough in the training rows"),
            );
        }
        Ok(columns)
    }

    /// Refuses a table that lacks a column of the trained model.
    pub fn check_trained(&self, file: &Annotated) -> Result<()> {
        let Some(trained) = self.trained else { return Ok(()) };
        let columns =
            if file.which == Which::Nodes { &trained.columns } else { trained.file_columns() };
        let is_lacking = |it: &&Column| {
            file.place(&it.name).is_none_or(|at| file.specs[at].role != Some(Role::Feature))
        };
        columns.iter().find(is_lacking).map_or(Ok(()), |Column { name, .. }| {
            let name = quoted(name);
            let all = listed(&file.table.columns);
            Err(file.table.error(format!(
                "has no column {name}, which the model was trained on; its columns are {all}"
            )))
        })
    }
}
