//! What all steps of one reading share, and how each opens a table.

use std::collections::HashSet;
use std::path::Path;

use super::annotated::Annotated;
use super::files::Files;
use super::nodes::Nodes;
use super::report::Report;
use super::settings::{Request, Tables};
use crate::base::{Error, MemoryBudget, Result, listed, printable, quoted};
use crate::schema::{ColumnSpec, Description, NodesBy, Role, Schema, TableSpec, Which};
use crate::source::{Hints, Options, Table};

pub(super) struct Reading<'a> {
    pub files: &'a Files,
    pub settings: &'a Tables,
    pub request: &'a Request<'a>,
    /// A model's schema, whose features are all that there are.
    pub trained: Option<&'a Schema>,
    /// That schema's description, or the user's file, under the settings. Decisions are added to it.
    pub description: Description,
    pub options: Options,
    pub budget: &'a MemoryBudget,
    pub nodes: Nodes,
    pub report: Report,
    /// The names in `ignore` and `kinds` that no table so far has, each with its setting.
    unmatched: Vec<(&'static str, &'a String)>,
    /// The columns of each table so far, for the error that such a name gives.
    met: Vec<String>,
}

impl<'a> Reading<'a> {
    pub fn new(
        files: &'a Files,
        request: &'a Request<'a>,
        budget: &'a MemoryBudget,
    ) -> Result<Self> {
        let settings = &files.settings;
        let trained = request.schema;
        let mut description = match (trained, &settings.schema) {
            (Some(trained), _) => trained.tables.clone(),
            (None, Some(file)) => Description::read(file)?,
            (None, None) => Description::default(),
        };
        overlay(&mut description, settings, request);
        let charset = description.charset.as_deref().map(str::parse).transpose();
        let options = Options {
            charset: charset.map_err(|cause| Error::invalid("charset", cause))?,
            plain_parquet: trained.is_some_and(|trained| trained.first_release),
            budget: budget.clone(),
        };
        let ignored = settings.ignore.iter().map(|name| ("ignore", name));
        let unmatched = ignored.chain(settings.kinds.iter().map(|(name, _)| ("kinds", name)));
        Ok(Self {
            files,
            settings,
            request,
            trained,
            description,
            options,
            budget,
            nodes: Nodes::new(budget),
            report: Report { notes: files.notes.clone(), ..Report::default() },
            unmatched: unmatched.filter(|_| trained.is_none()).collect(),
            met: Vec::new(),
        })
    }

    pub fn is_first_release(&self) -> bool {
        self.trained.is_some_and(|trained| trained.first_release)
    }

    /// Stops where two readings are plausible. A model of the first release gets the one it had `then`.
    pub fn ambiguous<T>(&self, then: T, error: impl FnOnce() -> Error) -> Result<T> {
        if self.is_first_release() { Ok(then) } else { Err(error()) }
    }

    /// The names that a header of this table may hold.
    pub fn known_names(&self, which: Which) -> Vec<&str> {
        let Tables { source, target, weight, id, label, features, ignore, split_column, .. } =
            self.settings;
        let given: Vec<_> = match which {
            Which::Edges => [source, target, weight].into_iter().flatten().collect(),
            _ => label.iter().chain(features).chain(ignore).chain(id).chain(split_column).collect(),
        };
        let described = self.description.table(which).columns.keys();
        given.into_iter().chain(described).map(String::as_str).collect()
    }

    /// `is_id` tells a node's id, where a row of this table should have one.
    pub fn open(
        &self,
        path: &Path,
        which: Which,
        is_id: Option<&dyn Fn(&str) -> bool>,
    ) -> Result<Annotated> {
        let described = self.description.table(which);
        // A later export may be laid out otherwise.
        let header = described.header.filter(|_| self.trained.is_none());
        let hints = Hints {
            names: self.known_names(which),
            is_of_edges: which == Which::Edges,
            is_id,
            header,
        };
        let table = Table::open(path, &hints, &self.options)?;
        let spec = &self.applicable(described, which, &table);
        let mut file = Annotated::new(table, which, spec);
        if self.trained.is_none() {
            self.check_described(&file, spec)?;
        }

        let is_kept = |file: &Annotated, at: usize| {
            self.trained.is_some() && file.specs[at].role.is_some_and(|role| role != Role::Label)
        };
        for at in self
            .settings
            .ignore
            .iter()
            .flat_map(|name| file.table.find_all(name))
            .collect::<Vec<_>>()
        {
            if !is_kept(&file, at) {
                file.specs[at].role = Some(Role::Ignore);
            }
        }
        for (name, kind) in &self.settings.kinds {
            for at in file.table.find_all(name) {
                if !is_kept(&file, at) {
                    file.specs[at].kind = Some(*kind);
                }
            }
        }
        Ok(file)
    }

    /// What holds for this `table` of what was `described`.
    fn applicable(&self, described: &TableSpec, which: Which, table: &Table) -> TableSpec {
        let (mut spec, Some(trained)) = (described.clone(), self.trained) else {
            return described.clone();
        };
        let fitted = match which {
            Which::Edges => &trained.edge_columns,
            Which::Nodes => &trained.columns,
            _ => trained.file_columns(),
        };
        let fitted: HashSet<_> = fitted.iter().map(|column| &column.name).collect();
        // Numbers are no names of columns that have names.
        let has_gained_header = spec.header == Some(false) && table.has_header();
        spec.columns.retain(|name, column| match column.role {
            Some(Role::Feature) if !fitted.contains(name) => {
                column.role = Some(Role::Ignore);
                true
            }
            Some(Role::Source | Role::Target | Role::Ignore) => !has_gained_header,
            _ => true,
        });
        spec
    }

    /// Refuses a schema that has a use for a column which is not there.
    fn check_described(&self, file: &Annotated, spec: &TableSpec) -> Result<()> {
        let is_lacking = |(name, spec): &(&String, &ColumnSpec)| {
            spec.role != Some(Role::Ignore) && file.place(name).is_none()
        };
        spec.columns.iter().find(is_lacking).map_or(Ok(()), |(name, _)| {
            let name = quoted(name);
            let all = listed(&file.table.columns);
            let cause =
                format!("has no column {name}, which the schema names; its columns are {all}");
            Err(file.table.error(cause))
        })
    }

    /// Says how `file` was read, and notes its columns.
    pub fn meet(&mut self, Annotated { table, .. }: &Annotated) {
        self.report.notes.extend(table.note().map(|note| printable(&note).into()));
        self.unmatched.retain(|&(_, name)| table.find_all(name).is_empty());
        self.met.push(format!("{} has {}", table.name(), listed(&table.columns)));
    }

    /// Refuses a setting that names a column of no table.
    pub fn check_matched(&self) -> Result<()> {
        self.unmatched.first().map_or(Ok(()), |&(setting, name)| {
            let cause =
                format!("no table has the column {}; {}", quoted(name), self.met.join("; "));
            Err(Error::invalid(setting, cause))
        })
    }

    /// Adds what was decided of `file` to the description.
    pub fn record(&mut self, file: &Annotated) {
        *self.description.table_mut(file.which) = file.describe(&mut self.report.remarks.reasons);
    }
}

/// Puts the settings that name no column over the description.
fn overlay(description: &mut Description, settings: &Tables, request: &Request) {
    description.task = request.task.or(description.task);
    description.repeats = request.cleaning.repeats.or(description.repeats);
    description.charset = settings.charset.map(|it| it.name()).or(description.charset.take());
    description.decimal = settings.decimal.or(description.decimal);
    description.dates = settings.dates.or(description.dates);
    description.blank_source = settings.blank_source.or(description.blank_source);
    if !settings.unlabelled.is_empty() {
        description.unlabelled = settings.unlabelled.clone();
    }
    let by_row = settings.first_row.map(|first| NodesBy::ROWS[first]);
    description.lists_by = by_row.or(description.lists_by);
    for which in [Which::Edges, Which::Features, Which::Labels] {
        let table = description.table_mut(which);
        table.nodes_by = by_row.or(table.nodes_by);
        table.row_order = settings.row_order.filter(|_| which != Which::Edges).or(table.row_order);
    }
}
