//! A table, with what is known so far of each of its columns.

use std::collections::HashMap;

use crate::base::{Result, quoted};
use crate::schema::{ColumnSpec, NodesBy, Reasons, Role, RowOrder, TableSpec, Which};
use crate::source::{Row, Table};

/// The value of `id`, `label` or `weight` that says there is none.
const NOTHING: &str = "none";

pub(crate) struct Annotated {
    pub table: Table,
    pub which: Which,
    pub specs: Vec<ColumnSpec>,
    pub nodes_by: Option<NodesBy>,
    pub row_order: Option<RowOrder>,
    /// What the schema calls each column, which may be spelled otherwise in this table.
    pub names: Vec<String>,
    /// The columns that a schema names.
    places: HashMap<String, usize>,
    /// Why each guess was made.
    reasons: Vec<Vec<String>>,
    /// The roles that the settings give to no column.
    vacant: Vec<Role>,
}

type Visit<'a> = &'a mut dyn FnMut(&Row) -> Result<()>;

impl Annotated {
    pub fn new(table: Table, which: Which, spec: &TableSpec) -> Self {
        let count = table.columns.len();
        let mut this = Self {
            which,
            specs: vec![ColumnSpec::default(); count],
            nodes_by: spec.nodes_by,
            row_order: spec.row_order,
            names: table.columns.clone(),
            places: HashMap::new(),
            reasons: vec![Vec::new(); count],
            vacant: Vec::new(),
            table,
        };
        // A name that is spelled otherwise takes no column from one that is spelled the same.
        let mut found = Vec::from_iter(
            spec.columns.iter().filter_map(|(name, it)| Some((this.table.find(name)?, name, it))),
        );
        found.sort_by_key(|&(at, name, it)| {
            (at, this.names[at] != *name, it.role == Some(Role::Ignore))
        });
        found.dedup_by_key(|&mut (at, ..)| at);
        for (at, name, spec) in found {
            this.specs[at] = *spec;
            this.names[at] = name.clone();
            this.places.insert(name.clone(), at);
        }
        this
    }

    /// The column that a schema calls so.
    pub fn place(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }

    pub fn with_role(&self, role: Role) -> Vec<usize> {
        (0..self.specs.len()).filter(|&at| self.specs[at].role == Some(role)).collect()
    }

    /// The first column of a role.
    pub fn only(&self, role: Role) -> Option<usize> {
        self.specs.iter().position(|spec| spec.role == Some(role))
    }

    /// The columns that have no role yet.
    pub fn undecided(&self) -> Vec<usize> {
        (0..self.specs.len()).filter(|&at| self.is_undecided(at)).collect()
    }

    pub fn is_undecided(&self, column: usize) -> bool {
        self.specs[column].role.is_none()
    }

    /// The undecided columns that have one of these usual names.
    pub fn named(&self, keys: &[&str]) -> Vec<usize> {
        self.table.named(keys).into_iter().filter(|&at| self.is_undecided(at)).collect()
    }

    /// Whether it is settled which columns have this role, or that none has.
    pub fn is_settled(&self, role: Role) -> bool {
        self.vacant.contains(&role) || self.only(role).is_some()
    }

    pub fn decide(&mut self, column: usize, role: Role, reason: impl Into<String>) {
        self.specs[column].role = Some(role);
        self.explain(column, reason);
    }

    pub fn explain(&mut self, column: usize, reason: impl Into<String>) {
        let reason = reason.into();
        if !self.reasons[column].contains(&reason) {
            self.reasons[column].push(reason);
        }
    }

    /// Gives a role to the columns that a `setting` names, and to no others.
    pub fn assign(&mut self, role: Role, setting: &str, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        self.with_role(role).into_iter().for_each(|at| self.specs[at].role = None);
        if let [name] = names
            && name.eq_ignore_ascii_case(NOTHING)
            && self.table.find(name).is_none()
        {
            self.vacant.push(role);
            return Ok(());
        }
        names.iter().try_for_each(|name| {
            let column = self.table.require(setting, name)?;
            self.specs[column].role = Some(role);
            Ok(())
        })
    }

    /// Visits the rows that are not blank, with the cells of some columns.
    pub fn filled_rows(&self) -> impl Fn(&[usize], Visit) -> Result<()> {
        |columns, visit| {
            self.table.each(columns, |row| if row.is_blank { Ok(()) } else { visit(row) })
        }
    }

    /// The columns whose type can be read, by the schema's names.
    pub fn readable(&self) -> Vec<(usize, &String)> {
        self.names
            .iter()
            .enumerate()
            .filter(|it| self.table.declared[it.0].refusal.is_none())
            .collect()
    }

    /// The name of a column, for a message.
    pub fn quoted(&self, column: usize) -> String {
        quoted(&self.table.columns[column])
    }

    /// Gives every other column the role `ignore`.
    pub fn ignore_rest(&mut self, reason: &str) -> Vec<usize> {
        let rest = self.undecided();
        rest.iter().for_each(|&at| self.decide(at, Role::Ignore, reason));
        rest
    }

    /// What was decided, and why.
    pub fn describe(&self, reasons: &mut Reasons) -> TableSpec {
        let section =
            self.table.title.as_ref().map_or(self.which.name().into(), |it| format!("tables.{it}"));
        let mut columns = std::collections::BTreeMap::new();
        for ((name, spec), why) in self.names.iter().zip(&self.specs).zip(&self.reasons) {
            let is_ignored = spec.role.is_none_or(|role| role == Role::Ignore);
            let ignored = ColumnSpec { role: Some(Role::Ignore), ..ColumnSpec::default() };
            columns.insert(name.clone(), if is_ignored { ignored } else { *spec });
            if !why.is_empty() {
                reasons.add(format!("{section}.columns.{name}"), why.join("; "));
            }
        }
        let &Self { nodes_by, row_order, .. } = self;
        TableSpec { header: self.table.guessed_header(), nodes_by, row_order, columns }
    }
}
