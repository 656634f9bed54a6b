//! What a schema says before anything is fitted. It is what users read and correct as TOML.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::database::TableDescription;
use super::task::LabelKind;
use crate::base::{Error, Result};
use crate::matrix::Repeats;
use crate::text::{DateOrder, Mark};

/// Of the TOML that is printed.
pub(super) const VERSION: u32 = 1;

/// What is `None` is inferred.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Description {
    #[serde(skip_serializing)]
    version: Option<u32>,
    pub task: Option<LabelKind>,
    /// Cells that mean no label, beside the usual ones.
    pub unlabelled: Vec<String>,
    /// The order of the columns of a label that has several.
    pub outputs: Vec<String>,
    pub charset: Option<String>,
    /// For the columns that have none of their own.
    pub decimal: Option<Mark>,
    pub dates: Option<DateOrder>,
    pub repeats: Option<Repeats>,
    pub own_end: Option<OwnEnd>,
    pub blank_source: Option<BlankSource>,
    /// Of the files of training, validation and test nodes.
    pub lists_by: Option<NodesBy>,
    pub edges: TableSpec,
    pub nodes: TableSpec,
    pub features: TableSpec,
    pub labels: TableSpec,
    /// Those of a database, which has none of the four above.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, TableDescription>,
}

/// One of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Which {
    Edges,
    Nodes,
    Features,
    Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TableSpec {
    /// Only text and workbooks leave it open.
    pub header: Option<bool>,
    pub nodes_by: Option<NodesBy>,
    /// Of a file that has no ids.
    pub row_order: Option<RowOrder>,
    pub columns: BTreeMap<String, ColumnSpec>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ColumnSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<ColumnKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Mark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dates: Option<DateOrder>,
    /// In a database: it has its final value as soon as its row exists.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Id,
    Source,
    Target,
    Weight,
    Time,
    Label,
    Split,
    Feature,
    Ignore,
}

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnKind {
    /// Amounts, or flags as 0 and 1.
    Number,
    /// One of some values.
    Category,
    /// A day, perhaps with a time.
    Date,
    /// Words.
    Text,
    /// Any of some values.
    List,
    /// Numbers, of which each has its place.
    Vector,
}

impl ColumnKind {
    /// Each kind, by its name.
    pub const NAMED: &[(&str, ColumnKind)] = &[
        ("number", Self::Number),
        ("category", Self::Category),
        ("date", Self::Date),
        ("text", Self::Text),
        ("list", Self::List),
        ("vector", Self::Vector),
    ];
}

/// How a file names nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum NodesBy {
    #[serde(rename = "id")]
    Id,
    /// By their places in the table that lists them.
    #[serde(rename = "row_from_0")]
    RowFrom0,
    #[serde(rename = "row_from_1")]
    RowFrom1,
}

impl NodesBy {
    pub const ROWS: [NodesBy; 2] = [NodesBy::RowFrom0, NodesBy::RowFrom1];

    /// The number of the first row, if it goes by rows.
    pub fn first_row(self) -> Option<usize> {
        Self::ROWS.iter().position(|&rows| rows == self)
    }
}

/// Which node each row of a file without ids is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowOrder {
    /// The one in the same row of the table of nodes.
    Nodes,
    /// The one with the next larger id.
    Ids,
}

/// Which ends of the edges have the nodes' own ids. Any other is of a second type of node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OwnEnd {
    Both,
    Source,
    Target,
}

/// What an edge without a source means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlankSource {
    /// It is no edge.
    Skip,
    /// It has the source of the row above, as in a grouped report.
    Above,
}

impl Which {
    pub const ALL: [Which; 4] = [Which::Edges, Which::Nodes, Which::Features, Which::Labels];

    /// Its section of the TOML.
    pub fn name(self) -> &'static str {
        ["edges", "nodes", "features", "labels"][self as usize]
    }

    /// The roles that its columns can have.
    fn roles(self) -> &'static [Role] {
        use Role::*;
        match self {
            Which::Edges => &[Source, Target, Weight, Role::Time, Feature, Ignore],
            Which::Nodes => &[Id, Label, Split, Feature, Ignore],
            Which::Features => &[Id, Feature, Ignore],
            Which::Labels => &[Id, Label, Ignore],
        }
    }
}

/// A word of the TOML.
pub(crate) fn word(value: impl Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    value.as_str().unwrap_or_default().into()
}

impl Description {
    pub fn table(&self, which: Which) -> &TableSpec {
        [&self.edges, &self.nodes, &self.features, &self.labels][which as usize]
    }

    pub fn table_mut(&mut self, which: Which) -> &mut TableSpec {
        match which {
            Which::Edges => &mut self.edges,
            Which::Nodes => &mut self.nodes,
            Which::Features => &mut self.features,
            Which::Labels => &mut self.labels,
        }
    }

    /// Reads a file of TOML.
    pub fn read(path: &Path) -> Result<Description> {
        let bytes = fs::read(path).map_err(|error| Error::io(path.display(), error))?;
        // Windows' PowerShell writes what is redirected as UTF-16.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mut read: Description = toml::from_str(&text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            let cause = format!("{}; `halograph info DATA --schema` prints one", error.message());
            Error::invalid(format!("{} line {line}", path.display()), cause)
        })?;
        read.check().map_err(|cause| Error::invalid(path.display(), cause))?;
        read.version = None;
        Ok(read)
    }

    fn check(&self) -> Result<(), String> {
        if let Some(version) = self.version.filter(|&version| version > VERSION) {
            return Err(format!(
                "has the newer format {version}, and this halograph reads up to {VERSION}; update it"
            ));
        }
        for (section, table) in &self.tables {
            let is_foreign =
                |role| ![Role::Label, Role::Split, Role::Feature, Role::Ignore].contains(&role);
            if let Some((name, _)) =
                table.columns.iter().find(|it| it.1.role.is_some_and(is_foreign))
            {
                return Err(format!(
                    "the role of {name:?} in [tables.{section}] must be one of label, split, feature, ignore"
                ));
            }
        }
        for which in Which::ALL {
            let table = self.table(which);
            let section = which.name();
            for (name, role) in table.columns.iter().filter_map(|(name, it)| Some((name, it.role?)))
            {
                if !which.roles().contains(&role) {
                    let roles = Vec::from_iter(which.roles().iter().map(word)).join(", ");
                    return Err(format!(
                        "the role of {name:?} in [{section}] must be one of {roles}"
                    ));
                }
            }
            for role in [Role::Id, Role::Source, Role::Target, Role::Weight, Role::Time] {
                if let [first, second, ..] = Vec::from_iter(table.with_role(role))[..] {
                    let role = word(role);
                    return Err(format!(
                        "{first:?} and {second:?} in [{section}] are both the {role}"
                    ));
                }
            }
        }
        Ok(())
    }
}

impl TableSpec {
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &String> {
        self.columns.iter().filter(move |(_, spec)| spec.role == Some(role)).map(|(name, _)| name)
    }
}
