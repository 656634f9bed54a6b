//! The schema as a model stores it, so that later tables become the same numbers.

use serde::{Deserialize, Serialize};
use serde_json::json;
use twox_hash::XxHash3_64;

use super::database::{DatabaseSchema, GraphTypes};
use super::description::{
    ColumnKind, ColumnSpec, Description, NodesBy, Role, RowOrder, TableSpec, Which,
};
use super::migrate;
use super::task::{LabelKind, MAX_CLASSES};
use crate::matrix::{DEGREE_BUCKETS, MAX_WIDTH};

/// What a row calls the features that came from a file that is no table.
pub(crate) const FILE_COLUMN: &str = "features";

/// All that a model knows of its data. Its features are those of `columns`, then of `file`, and
/// then of `neighbours`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// Of the table of nodes.
    pub(crate) columns: Vec<Column>,
    pub(crate) file: Option<FeatureFile>,
    /// Without other features, the buckets into which each node's neighbours are hashed. One-hot
    /// degrees come before them.
    pub(crate) neighbours: usize,
    /// Those of the table of edges that are summarised for each node. They are no part of [`Schema::width`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) edge_columns: Vec<Column>,
    /// In place of all the above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) database: Option<DatabaseSchema>,
    /// If it was read for links.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends: Option<Ends>,
    /// What the outputs mean, if the data names them.
    pub labels: Option<LabelEncoding>,
    /// How the tables are read.
    pub(crate) tables: Description,
    /// Version 0.1.0 fitted it, and did not store all of its choices. So these stand in:
    ///
    /// - Of two plausible readings, the one that it took counts.
    /// - Nodes are numbered by their rows, and each run draws the split that is not given.
    /// - A date is a number: the time on its own zone's clock, in whole minutes.
    /// - Parquet has only its own types, so that a duration is a count of its unit.
    /// - Every word is a class.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) first_release: bool,
}

/// The sources and the targets of links.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ends {
    /// What the data calls each.
    pub names: [String; 2],
    /// What is put before the user's ids of each, to keep two types of node apart.
    pub prefixes: [String; 2],
    /// Whether they are two types of node.
    pub two_types: bool,
}

/// The meaning of a model's outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelEncoding {
    /// The task that the labels were read for.
    pub task: LabelKind,
    /// Of each class, label or target.
    pub names: Vec<String>,
    /// In regression, each target's mean and deviation: a model learns (y − mean) / deviation.
    pub scales: Vec<[f64; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum FeatureFile {
    /// An `.npy` matrix, as it is.
    Array {
        width: usize,
    },
    /// JSON lists of the features that are 1.
    Indices {
        width: usize,
    },
    Table {
        columns: Vec<Column>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(flatten)]
    pub fitted: Fitted,
}

/// How a column's cells become features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Fitted {
    /// (x − mean) / scale, or 0 for a blank. With `marks_blanks`, a second feature is 1 for a blank.
    /// A date is its days since 1970.
    Number { mean: f64, scale: f64, marks_blanks: bool },
    /// One-hot. Any other value is all zeros.
    Category { values: Vec<String> },
    /// 1 for each of these items that the cell lists.
    List { values: Vec<String> },
    /// A list of so many numbers, as they are.
    Vector { width: usize },
    /// 1 in the bucket of each word.
    Text { buckets: usize },
}

/// Which of so many buckets a word or an id falls in. A model counts on it for ever.
pub(crate) fn bucket(text: &str, buckets: usize) -> u32 {
    (XxHash3_64::oneshot(text.as_bytes()) % buckets as u64) as u32
}

impl Fitted {
    /// Whether a cell gives at most one feature.
    pub fn is_single(&self) -> bool {
        matches!(self, Self::Number { .. } | Self::Category { .. })
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Number { marks_blanks, .. } => 1 + usize::from(*marks_blanks),
            Self::Category { values } | Self::List { values } => values.len(),
            Self::Vector { width } | Self::Text { buckets: width } => *width,
        }
    }
}

impl Schema {
    /// The columns of the table that a `setting` names.
    fn columns_of(&self, setting: &str) -> impl Iterator<Item = (&String, &ColumnSpec)> {
        let which = Which::ALL.into_iter().find(|which| which.name().starts_with(setting));
        let of_graph = which.into_iter().flat_map(|which| &self.tables.table(which).columns);
        of_graph.chain(self.tables.tables.get(setting).into_iter().flat_map(|table| &table.columns))
    }

    fn ignores_table(&self, name: &str) -> bool {
        self.tables.tables.get(name).is_some_and(|table| table.ignore && table.columns.is_empty())
    }

    /// Whether the table that a `setting` names has a column that is not read.
    pub fn ignores_any(&self, setting: &str) -> bool {
        self.ignores_table(setting)
            || self.columns_of(setting).any(|(_, spec)| spec.role == Some(Role::Ignore))
    }

    /// Whether nothing is read of a `column`, or of its fields, in the table that a `setting` names.
    pub fn ignores(&self, setting: &str, column: &str) -> bool {
        let is_part = |name: &str| {
            name.strip_prefix(column).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let mut parts = self.columns_of(setting).filter(|(name, _)| is_part(name)).peekable();
        self.ignores_table(setting)
            || parts.peek().is_some() && parts.all(|(_, spec)| spec.role == Some(Role::Ignore))
    }

    /// The settings whose files go by the order of the rows in a table of nodes that has ids.
    pub fn bound_to_rows(&self) -> Vec<&'static str> {
        let Description { edges, nodes, features, .. } = &self.tables;
        let has_ids = |table: &TableSpec| table.with_role(Role::Id).next().is_some();
        let counts_rows = |table: &TableSpec| table.nodes_by.is_some_and(|by| by != NodesBy::Id);
        let is_in_order = match self.file {
            Some(FeatureFile::Array { .. }) => true,
            Some(FeatureFile::Table { .. }) => !has_ids(features),
            _ => false,
        };
        let is_in_order = is_in_order && features.row_order != Some(RowOrder::Ids);
        let all =
            [("edges", counts_rows(edges)), ("features", is_in_order || counts_rows(features))];
        let bound = all.into_iter().filter(|it| it.1 && has_ids(nodes) && !self.first_release);
        bound.map(|it| it.0).collect()
    }

    /// Whether it says how tables become features.
    pub fn is_of_tables(&self) -> bool {
        self.width() > 0 || self.ends.is_some()
    }

    /// Whether those are the tables of a database.
    pub fn is_of_database(&self) -> bool {
        self.database.is_some()
    }

    /// The types of node and their relations, if it is of a database and not for links.
    pub fn types(&self) -> Option<&GraphTypes> {
        self.database.as_ref().filter(|_| self.ends.is_none()).map(|database| &database.types)
    }

    /// Whether its answers are for a time, and may depend on no later row.
    pub fn is_timed(&self) -> bool {
        self.database.as_ref().is_some_and(|database| database.is_timed)
    }

    /// The table that its questions are about. Their ids then hold a time; see [`Ids::of_question`](crate::Ids::of_question).
    pub fn entity(&self) -> Option<&str> {
        self.database.as_ref()?.entity.as_deref()
    }

    /// Whether both give the same features.
    pub fn has_features_of(&self, other: &Schema) -> bool {
        (&self.columns, &self.file, self.neighbours, &self.database)
            == (&other.columns, &other.file, other.neighbours, &other.database)
    }

    /// Whether both summarise the edges in the same way.
    pub fn has_edge_columns_of(&self, other: &Schema) -> bool {
        self.edge_columns == other.edge_columns
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        let of_neighbours = self.neighbours.saturating_add(DEGREE_BUCKETS) * self.neighbours.min(1);
        self.widths().fold(of_neighbours, usize::saturating_add)
    }

    /// The column of the edges' weights.
    pub fn weight(&self) -> Option<&str> {
        self.tables.edges.with_role(Role::Weight).next().map(String::as_str)
    }

    /// Whether its edges are links that have a time.
    pub(crate) fn has_timed_edges(&self) -> bool {
        self.ends.is_some() && self.tables.edges.with_role(Role::Time).next().is_some()
    }

    /// The same features, where those of an `.npy` or JSON file are the one column [`FILE_COLUMN`] of a table.
    pub(crate) fn with_file_as_table(&self) -> Schema {
        let (fitted, kind) = match self.file {
            Some(FeatureFile::Array { width }) => (Fitted::Vector { width }, ColumnKind::Vector),
            Some(FeatureFile::Indices { width }) => (
                Fitted::List { values: (0..width).map(|at| at.to_string()).collect() },
                ColumnKind::List,
            ),
            _ => return self.clone(),
        };
        let columns = vec![Column { name: FILE_COLUMN.into(), fitted }];
        let mut schema = Schema { file: Some(FeatureFile::Table { columns }), ..self.clone() };
        let spec =
            ColumnSpec { role: Some(Role::Feature), kind: Some(kind), ..ColumnSpec::default() };
        schema.tables.features.columns = [(FILE_COLUMN.into(), spec)].into();
        schema
    }

    /// As JSON, which parses back exactly.
    pub fn to_json(&self) -> String {
        let mut all = json!(self);
        all["version"] = migrate::VERSION.into();
        // The server's clients find the key columns under these names.
        let Description { nodes, edges, .. } = &self.tables;
        all["id"] = json!(nodes.with_role(Role::Id).next());
        let ends = [Role::Source, Role::Target, Role::Weight];
        all["edges"] = json!(ends.map(|role| edges.with_role(role).next()));
        all.to_string()
    }

    /// From the JSON of any release, if that is a schema that can be used.
    pub fn from_json(json: &str) -> Option<Schema> {
        let schema: Schema = serde_json::from_value(migrate::current(json)?).ok()?;
        let has_labels =
            schema.labels.as_ref().is_none_or(|LabelEncoding { task, names, scales }| {
                names.len() <= MAX_CLASSES
                    && scales.len() == if *task == LabelKind::Regression { names.len() } else { 0 }
            });
        let has_features = schema.neighbours <= 1 << 16
            && schema.width() <= MAX_WIDTH
            && schema.database.as_ref().is_none_or(DatabaseSchema::is_sound)
            && schema.widths().all(|width| width > 0)
            && schema.edge_columns.iter().all(|it| (1..=MAX_WIDTH).contains(&it.fitted.width()));
        (has_labels && has_features).then_some(schema)
    }

    /// Of the table of features.
    pub(crate) fn file_columns(&self) -> &[Column] {
        if let Some(FeatureFile::Table { columns }) = &self.file { columns } else { &[] }
    }

    fn widths(&self) -> impl Iterator<Item = usize> {
        let whole = match &self.file {
            Some(FeatureFile::Array { width } | FeatureFile::Indices { width }) => Some(*width),
            _ => None,
        };
        let columns = self.columns.iter().chain(self.file_columns());
        let database = self.database.iter().map(DatabaseSchema::width);
        columns.map(|column| column.fitted.width()).chain(whole).chain(database)
    }
}
