//! What all steps share that turn the columns of tables into features and labels.

use std::collections::HashSet;

use super::annotated::Annotated;
use super::node_table::NodeTable;
use super::report::Report;
use super::settings::{Request, Tables};
use crate::base::{Error, MemoryBudget, Result, listed, quoted};
use crate::schema::{ColumnSpec, Description, NodesBy, Role, Schema, TableSpec, Which};
use crate::source::{Options, Table};

pub(crate) struct ColumnReader<'a> {
    pub settings: &'a Tables,
    pub request: &'a Request<'a>,
    /// A model's schema, whose features are all that there are.
    pub trained: Option<&'a Schema>,
    /// That schema's description, or the user's file, under the settings. Decisions are added to it.
    pub description: Description,
    /// Whether the settings list all features, so that no other column is one.
    pub lists_features: bool,
    pub options: Options,
    pub budget: &'a MemoryBudget,
    /// What others hold of the budget while labels are read.
    pub held_bytes: usize,
    pub report: Report,
}

impl<'a> ColumnReader<'a> {
    pub fn new(
        settings: &'a Tables,
        request: &'a Request<'a>,
        budget: &'a MemoryBudget,
    ) -> Result<Self> {
        let trained = request.schema;
        let mut description = match (trained, &settings.schema) {
            (Some(trained), _) => trained.tables.clone(),
            (None, Some(file)) => Description::read(file)?,
            (None, None) => settings.stored.0.as_deref().cloned().unwrap_or_default(),
        };
        overlay(&mut description, settings, request);
        let charset = description.charset.as_deref().map(str::parse).transpose();
        let options = Options {
            charset: charset.map_err(|cause| Error::invalid("charset", cause))?,
            plain_parquet: trained.is_some_and(|trained| trained.first_release),
            budget: budget.clone(),
        };
        Ok(Self {
            settings,
            request,
            trained,
            description,
            lists_features: false,
            options,
            budget,
            held_bytes: 0,
            report: Report::default(),
        })
    }

    pub fn is_first_release(&self) -> bool {
        self.trained.is_some_and(|trained| trained.first_release)
    }

    /// Whether the tables are those of a live graph.
    pub fn is_checked(&self) -> bool {
        self.settings.stored.0.is_some()
    }

    /// Stops where two readings are plausible. A model of the first release gets the one it had `then`.
    pub fn ambiguous<T>(&self, then: T, error: impl FnOnce() -> Error) -> Result<T> {
        if self.is_first_release() || self.is_checked() && self.trained.is_some() {
            Ok(then)
        } else {
            Err(error())
        }
    }

    /// Checks that so many more `bytes` for each node stay within the budget.
    pub fn check_budget(&self, from: &NodeTable, bytes: usize) -> Result<()> {
        self.budget.check_nodes(
            from.nodes,
            self.held_bytes + from.nodes * bytes,
            &from.file.table.path,
        )
    }

    /// Gives the columns of a `table` what is `described` of them, and then what the settings say.
    pub fn annotate(&self, table: Table, which: Which, described: &TableSpec) -> Result<Annotated> {
        let spec = &self.applicable(described, which, &table);
        let mut file = Annotated::new(table, which, spec);
        if self.trained.is_none() {
            self.check_described(&file, spec)?;
        }

        let is_kept = |file: &Annotated, at: usize| {
            self.trained.is_some() && file.specs[at].role.is_some_and(|role| role != Role::Label)
        };
        for at in
            Vec::from_iter(self.settings.ignore.iter().flat_map(|name| file.table.find_named(name)))
        {
            if !is_kept(&file, at) {
                file.specs[at].role = Some(Role::Ignore);
            }
        }
        for (name, kind) in &self.settings.kinds {
            for at in file.table.find_named(name) {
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

/// The names in `ignore` and `kinds` that no table so far has.
pub(crate) struct Unmatched<'a> {
    /// Each with its setting.
    names: Vec<(&'static str, &'a String)>,
    /// The columns of each table so far, for the error that such a name gives.
    met: Vec<String>,
}

impl<'a> Unmatched<'a> {
    pub fn new(&ColumnReader { settings, trained, .. }: &ColumnReader<'a>) -> Self {
        let ignored = settings.ignore.iter().map(|name| ("ignore", name));
        let names = ignored.chain(settings.kinds.iter().map(|(name, _)| ("kinds", name)));
        Self { names: names.filter(|_| trained.is_none()).collect(), met: Vec::new() }
    }

    pub fn meet(&mut self, table: &Table) {
        self.names.retain(|&(_, name)| table.find_named(name).is_empty());
        self.met.push(format!("{} has {}", table.name(), listed(&table.columns)));
    }

    /// Takes a name that proved to be no column's.
    pub fn excuse(&mut self, name: &str) {
        self.names.retain(|it| it.1 != name);
    }

    /// Refuses a setting that names a column of no table.
    pub fn check(&self) -> Result<()> {
        self.names.first().map_or(Ok(()), |&(setting, name)| {
            let cause =
                format!("no table has the column {}; {}", quoted(name), self.met.join("; "));
            Err(Error::invalid(setting, cause))
        })
    }
}
