//! From a user's tables to a graph: who the nodes are, and their features, labels, edges and split.

mod batches;
mod columns;
mod edges;
mod encode;
mod features;
mod files;
mod key;
mod labels;
mod nodes;
mod profile;
mod splits;

use std::collections::HashSet;
use std::path::PathBuf;

use self::columns::Roles;
pub(crate) use self::files::Files;
use self::nodes::{NodeTable, Nodes};
use crate::base::{Error, Home, Result, Room};
use crate::dataset::{Content, GivenLabels, Imported, clean, from_neighbours};
use crate::import::Request;
use crate::schema::Encoding;
use crate::source::{Hints, Table, quoted};

/// The settings that say which tables to read, and how. What is `None` or empty is recognised.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each is the setting of its name")]
pub struct Tables {
    pub edges: Option<PathBuf>,
    pub nodes: Option<PathBuf>,
    pub source: Option<String>,
    pub target: Option<String>,
    pub weight: Option<String>,
    pub id: Option<String>,
    pub label: Vec<String>,
    pub features: Vec<String>,
    pub ignore: Vec<String>,
    pub split_column: Option<String>,
    /// `train_ids`, `val_ids` and `test_ids`.
    pub sets: [Option<PathBuf>; 3],
}

impl Tables {
    /// What a table's header may hold.
    fn hints(&self) -> Hints<'_> {
        let lists = self.label.iter().chain(&self.features).chain(&self.ignore);
        let names = lists.chain(&self.id).chain(&self.split_column);
        Hints { names: names.map(String::as_str).collect(), ..Hints::default() }
    }
}

/// One reading of tables.
struct Reading<'a> {
    settings: &'a Tables,
    nodes: Nodes,
    /// The keys of the labels' names.
    forbidden: HashSet<String>,
    /// The names in `ignore` that no table so far has.
    unmatched: Vec<&'a String>,
    /// The columns of each table so far, for the error that such a name gives.
    met: Vec<String>,
    /// Each decision, for people.
    notes: Vec<String>,
    room: &'a Room,
}

impl Reading<'_> {
    /// Says how `table` was read, and notes its columns.
    fn meet(&mut self, table: &Table) {
        self.notes.extend(table.note());
        self.unmatched.retain(|name| table.find(name).is_none());
        self.met.push(format!("{} has {}", table.name(), table.list(0..table.columns.len())));
    }
}

/// With the request's encoding, only what a prediction needs is read.
pub(crate) fn read(files: &Files, request: &Request, home: Home, room: &Room) -> Result<Imported> {
    let (settings, trained) = (&files.settings, request.encoding);
    let (forbidden, unmatched) = (HashSet::new(), settings.ignore.iter().collect());
    let mut reading = Reading {
        settings,
        nodes: Nodes::new(room),
        forbidden,
        unmatched,
        met: Vec::new(),
        notes: files.notes.clone(),
        room,
    };
    let table = files.nodes.as_ref().map(|path| {
        let table = Table::open(path, &settings.hints())?;
        columns::check_not_swapped(&table, files, trained)?;
        let id = key::of_nodes(&table, files, trained.and_then(|trained| trained.id.as_ref()))?;
        NodeTable::new(table, id, true, &mut reading)
    });
    let table = table.transpose()?;
    let roles = match trained {
        Some(_) => Roles::default(),
        None => Roles::of(table.as_ref(), files, &mut reading)?,
    };

    let (mut encoding, parts) =
        reading.features(table.as_ref(), &roles.features, files, trained)?;
    // Where nothing but the edges is known of any node, an edge may bring new ones.
    reading.nodes.is_open &= parts.is_empty();
    let labels = match trained {
        Some(_) => None,
        None => reading.labels(table.as_ref(), &roles.labels, files, request.task)?,
    };
    let list = reading.edges(&files.edges, &mut encoding, trained.is_some(), home)?;
    if trained.is_none() {
        encoding.id = reading.nodes.column.clone();
        if let Some(name) = reading.unmatched.first() {
            return Err(Error::invalid(
                "ignore",
                format!("no table has the column {}; {}", quoted(name), reading.met.join("; ")),
            ));
        }
    }
    let splits = match trained {
        Some(_) => None,
        None => reading.split(table.as_ref(), &roles.split, files)?,
    };
    let mut cleaned = clean(reading.nodes.len(), list, request.directed, home, room)?;
    let features = match parts.is_empty() {
        true => from_neighbours(
            &mut cleaned,
            |node| reading.nodes.ids.id(node),
            &mut encoding,
            home,
            room,
        )?,
        false => features::join(&parts, reading.nodes.len(), home, room)?,
    };

    let Reading { nodes, mut notes, .. } = reading;
    let labels_file = files
        .labels
        .as_ref()
        .or(files.nodes.as_ref())
        .unwrap_or(&files.edges)
        .display()
        .to_string();
    let (mut values, named) = labels.unzip();
    let width = named.as_ref().map_or(0, labels::width);
    values.get_or_insert_default().resize(nodes.len() * width, f32::NAN);
    let (splits, split_file) =
        splits.map_or((Vec::new(), labels_file.clone()), |(split, file)| (vec![split], file));
    notes.append(&mut cleaned.notes);
    cleaned.notes = notes;
    let encoding = Encoding { labels: named.or(encoding.labels.take()), ..encoding };
    let content = Content::new(cleaned, Some(features))?
        .with_names(Some(nodes.ids.stored(home, room)?), encoding)?;
    Ok((
        content,
        GivenLabels { values: values.unwrap_or_default(), width, splits, labels_file, split_file },
    ))
}
