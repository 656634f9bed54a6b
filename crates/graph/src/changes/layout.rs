//! The tables that rows can be sent for.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::schema::{ColumnSpec, Description, OwnEnd, Role, Which};
use crate::source::{Cell, content_code, joint_code};
use crate::text::names;

/// The two forms of a graph that is no database.
pub(crate) const NODES: usize = 0;
pub(crate) const EDGES: usize = 1;

/// What the rows of a graph look like. No model is needed to tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    /// Those of the nodes and the edges, or one for each table of a database.
    pub forms: Vec<Form>,
    /// Whether they are a database's.
    pub is_database: bool,
    /// What comes before the ids of sources and of targets, to keep a second type of node apart.
    pub(crate) prefixes: [String; 2],
}

/// The columns that one kind of row may have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Form {
    /// `nodes`, `edges`, or the table's.
    pub name: String,
    /// As the user's tables call them.
    pub columns: Vec<String>,
    /// Those that every row must have: an id, the source and the target, or a table's key.
    pub key: Vec<usize>,
    pub(crate) identity: Identity,
    /// Other names of columns, as `source` is for `payer`.
    aliases: Vec<(String, usize)>,
    #[serde(skip)]
    by_name: OnceLock<HashMap<String, usize>>,
}

/// When a row that is sent is one that the table has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Identity {
    /// When it has its key. It then changes the cells that it gives.
    Key,
    /// When it has its key and these columns. It then replaces that row.
    Columns(Vec<usize>),
    /// When it has its key and these columns, which are all. A table may have several copies of it.
    Whole(Vec<usize>),
}

/// Stands for an id with its prefix.
fn id_code(prefix: &str, id: &Cell) -> u64 {
    XxHash3_64::oneshot([prefix, &id.key()].concat().as_bytes())
}

impl Layout {
    /// Of tables that have the columns which are `described`.
    pub(crate) fn of_tables(described: &Description) -> Layout {
        let tables = [Which::Nodes, Which::Features, Which::Labels].map(|it| described.table(it));
        let ids = Vec::from_iter(tables.iter().flat_map(|table| table.with_role(Role::Id)));
        let others = tables.iter().flat_map(|table| &table.columns);
        let others = Vec::from_iter(others.filter(|it| it.1.role != Some(Role::Id)).map(|it| it.0));
        let id = ids.first().map_or_else(|| free_name("id", &others), |id| id.to_string());
        let mut nodes =
            Form::new("nodes", [&id].into_iter().chain(others), std::slice::from_ref(&id));
        nodes.aliases.extend(ids.into_iter().cloned().chain(["id".into()]).map(|name| (name, 0)));

        let named = |role| described.edges.with_role(role).next().cloned();
        let ends = [Role::Source, Role::Target].map(|role| named(role).unwrap_or_default());
        let mut edges =
            Form::new("edges", ends.iter().chain(described.edges.columns.keys()), &ends);
        let weight = named(Role::Weight).and_then(|name| edges.find(&name));
        edges.aliases = vec![("source".into(), 0), ("target".into(), 1)];
        edges.aliases.extend(weight.map(|at| ("weight".into(), at)));
        edges.by_name = OnceLock::new();
        edges.identity = Identity::Whole(edges.contents());

        let prefix = |own, end: usize| match described.own_end == Some(own) {
            true => format!("{}:", ends[end]),
            false => String::new(),
        };
        let prefixes = [prefix(OwnEnd::Target, 0), prefix(OwnEnd::Source, 1)];
        Layout { forms: vec![nodes, edges], is_database: false, prefixes }
    }

    /// Of the tables of a database, each with its name, its columns and its key.
    pub(crate) fn of_database<'a>(
        tables: impl Iterator<Item = (&'a str, Vec<&'a String>, Vec<String>)>,
    ) -> Layout {
        let forms = tables.map(|(name, columns, key)| Form::new(name, columns, &key)).collect();
        Layout { forms, is_database: true, prefixes: Default::default() }
    }

    /// Whether its lists agree, as those of a damaged file may not.
    pub(crate) fn is_sound(&self) -> bool {
        let fits = |form: &Form| {
            form.identifying_columns().all(|at| at < form.columns.len())
                && form.aliases.iter().all(|alias| alias.1 < form.columns.len())
        };
        let keys = Vec::from_iter(self.forms.iter().map(|form| &form.key[..]));
        self.forms.iter().all(fits) && (self.is_database || keys == [&[0][..], &[0, 1]])
    }

    /// The form of this `name`, whatever its letter case and punctuation.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        let alike = || self.forms.iter().position(|it| names::key(&it.name) == names::key(name));
        self.forms.iter().position(|form| form.name == name).or_else(alike)
    }

    /// What tells a row of `form` from all others. `cell` gives its cell in a column.
    pub(crate) fn identity<'a>(&self, form: usize, cell: impl Fn(usize) -> Cell<'a>) -> u64 {
        let own = &self.forms[form];
        let key = match (self.is_database, form) {
            (true, _) => joint_code(own.key.iter().map(|&at| cell(at)), true),
            (false, NODES) => id_code("", &cell(0)),
            (false, _) => Self::pair_code(self.ends(&cell)),
        };
        match &own.identity {
            Identity::Key => key,
            Identity::Columns(columns) | Identity::Whole(columns) => {
                let content = content_code(columns.iter().map(|&at| cell(at)));
                Self::pair_code([key, content])
            }
        }
    }

    /// The [`id_code`] of an edge's source and of its target.
    pub(crate) fn ends<'a>(&self, cell: impl Fn(usize) -> Cell<'a>) -> [u64; 2] {
        [0, 1].map(|end| id_code(&self.prefixes[end], &cell(end)))
    }

    fn pair_code(codes: [u64; 2]) -> u64 {
        XxHash3_64::oneshot(codes.map(u64::to_le_bytes).as_flattened())
    }

    /// Of arrays, where the edges have these `edge_columns` beside `edge_index`.
    pub(crate) fn of_arrays(edge_columns: &[&str]) -> Layout {
        let spec =
            |name: &str, role| (name.into(), ColumnSpec { role: Some(role), ..Default::default() });
        let mut described = Description::default();
        described.nodes.columns = ["x", "x_seq", "y"].map(|name| spec(name, Role::Feature)).into();
        described.edges.columns =
            [spec("source", Role::Source), spec("target", Role::Target)].into();
        let role = |name| if name == "edge_weight" { Role::Weight } else { Role::Feature };
        described.edges.columns.extend(edge_columns.iter().map(|&name| spec(name, role(name))));
        Layout::of_tables(&described)
    }
}

impl Form {
    /// Of `columns` that share a name, one is kept.
    pub(crate) fn new<'a>(
        name: &str,
        columns: impl IntoIterator<Item = &'a String>,
        key: &[String],
    ) -> Form {
        let mut places = HashMap::new();
        let mut all = Vec::new();
        for column in columns {
            places.entry(column).or_insert_with(|| {
                all.push(column.clone());
                all.len() - 1
            });
        }
        let key = Vec::from_iter(key.iter().filter_map(|name| places.get(name).copied()));
        let (identity, aliases, by_name) = (Identity::Key, Vec::new(), OnceLock::new());
        let mut form = Form { name: name.into(), columns: all, key, identity, aliases, by_name };
        if form.key.is_empty() {
            form.identity = Identity::Whole(form.contents());
        }
        form
    }

    /// The same, where `name` also means a `column`.
    pub(crate) fn with_alias(mut self, name: &str, column: usize) -> Form {
        self.aliases.push((name.into(), column));
        Form { by_name: OnceLock::new(), ..self }
    }

    pub(crate) fn aliases_of(&self, column: usize) -> impl Iterator<Item = &str> {
        self.aliases.iter().filter(move |alias| alias.1 == column).map(|alias| &*alias.0)
    }

    /// The columns that say something, beside the key.
    pub(crate) fn contents(&self) -> Vec<usize> {
        let says = |&at: &usize| !self.key.contains(&at) && !names::is_index(0, &self.columns[at]);
        (0..self.columns.len()).filter(says).collect()
    }

    /// A column by its name or an alias, whatever the letter case and punctuation.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        let by_name = self.by_name.get_or_init(|| {
            let own = || self.columns.iter().cloned().zip(0..);
            let keys =
                own().map(|(name, at)| (names::key(&name), at)).filter(|it| !it.0.is_empty());
            self.aliases.iter().cloned().chain(keys).chain(own()).collect()
        });
        by_name.get(name).or_else(|| by_name.get(&names::key(name))).copied()
    }

    /// The column of ids that tells edges apart, if there is one.
    pub(crate) fn edge_id(&self) -> Option<usize> {
        let Identity::Columns(columns) = &self.identity else { return None };
        columns
            .first()
            .copied()
            .filter(|&at| columns.len() == 1 && names::is_of_ids(&self.columns[at]))
    }

    /// The columns that tell its rows apart.
    pub fn identifying_columns(&self) -> impl Iterator<Item = usize> {
        let more = match &self.identity {
            Identity::Key => &[][..],
            Identity::Columns(columns) | Identity::Whole(columns) => columns,
        };
        self.key.iter().chain(more).copied()
    }
}

/// `name`, or something like it if that is `taken`.
fn free_name(name: &str, taken: &[&String]) -> String {
    let mut all = (0..).map(|count| format!("{}{name}", "node_".repeat(count)));
    all.find(|name| taken.iter().all(|it| names::key(it) != names::key(name))).unwrap_or_default()
}
