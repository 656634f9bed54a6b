//! A database with changes on top of it. No edge is stored: each follows from the rows when it is asked for.

mod ask;
mod change;
mod clock;
mod features;
mod links;
mod reach;
mod rows;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Value, json};

use self::clock::LastTime;
use super::effect::Work;
use super::layers::{Layers, Patch};
use super::{Neighbourhoods, properties};
use crate::base::Result;
use crate::batch::Adjacency;
use crate::changes::{Form, Layout};
use crate::database::{ServedDatabase, ServedTable};
use crate::matrix::{Csr, Entry};
use crate::source::BLANK;

/// About what a changed row takes beside its words and features, and what each of its words does.
const ROW_BYTES: [usize; 2] = [128, 48];
/// What stands for the number of a row's edges, which only finding them tells.
const USUAL_DEGREE: usize = 32;

/// A row is a node, and keeps its number. So has one of a table that is only edges, though no edge has it.
#[derive(Clone)]
pub(super) struct DatabaseGraph {
    base: Arc<Base>,
    changes: Layers<Changes>,
    count: usize,
    /// The rows, and their references that are not blank.
    size: [u64; 2],
    last_times: Vec<LastTime>,
}

struct Base {
    database: ServedDatabase,
    /// The number of each table's first row, and that after the last table's last.
    starts: Vec<u32>,
    /// Of each type, among all features.
    first_features: Vec<u32>,
    /// For each table and word: its rows in the order of that word, if rows are sought by it.
    indexes: Vec<Vec<Vec<u32>>>,
    /// The rows of the first table by their ids, where those are not their keys' codes.
    ids: HashMap<String, u32>,
    adjacency: Adjacency,
    /// Whether an edge's value tells its relations.
    is_typed: bool,
    /// Whether a change must list the nodes whose edges it changes.
    tracks_edges: bool,
}

#[derive(Clone, Default)]
struct Changes {
    rows: HashMap<u32, Arc<Row>>,
    /// A table, a word, its value, and a row that has or had it.
    index: BTreeSet<(usize, usize, u64, u32)>,
    bytes: usize,
}

struct Row {
    table: usize,
    is_present: bool,
    words: Vec<u64>,
    features: Vec<Entry>,
}

impl Row {
    fn bytes(&self) -> usize {
        ROW_BYTES[0] + ROW_BYTES[1] * self.words.len() + size_of_val(&self.features[..])
    }

    fn index_entries(&self, node: u32) -> impl Iterator<Item = (usize, usize, u64, u32)> {
        let words =
            self.words.iter().enumerate().filter(|(_, value)| self.is_present && **value != BLANK);
        words.map(move |(word, &value)| (self.table, word, value, node))
    }
}

impl Changes {
    fn set(&mut self, node: u32, row: Arc<Row>) {
        if let Some(before) = self.rows.insert(node, row.clone()) {
            self.bytes -= before.bytes();
            before.index_entries(node).for_each(|entry| _ = self.index.remove(&entry));
        }
        self.bytes += row.bytes();
        self.index.extend(row.index_entries(node));
    }
}

impl Patch for Changes {
    fn absorb(&mut self, later: Self) {
        later.rows.into_iter().for_each(|(node, row)| self.set(node, row));
    }

    fn entries(&self) -> usize {
        self.index.len()
    }
}

impl DatabaseGraph {
    pub fn new(
        mut database: ServedDatabase,
        adjacency: Adjacency,
        is_typed: bool,
        tracks_edges: bool,
    ) -> Result<Self> {
        let tables = &database.tables;
        let mut starts = vec![0];
        tables
            .iter()
            .for_each(|table| starts.push(starts[starts.len() - 1] + table.is_kept.len() as u32));
        let mut size = [0; 2];
        let mut indexes = Vec::new();
        for (at, table) in tables.iter().enumerate() {
            let kept =
                || (0..table.is_kept.len() as u32).filter(|&row| table.is_kept[row as usize]);
            let value =
                |row: u32, word: usize| table.values[row as usize * table.words.len() + word];
            let referring = tables
                .iter()
                .flat_map(|it| &it.references)
                .filter(|it| it.table == at)
                .map(|it| it.to);
            let sought = Vec::from_iter(
                table
                    .references
                    .iter()
                    .map(|it| it.word)
                    .chain(referring)
                    .chain([table.identity, table.rank]),
            );
            let index = |word: usize| {
                let mut rows = Vec::from_iter(kept().filter(|_| sought.contains(&word)));
                rows.sort_by_cached_key(|&row| value(row, word));
                rows
            };
            indexes.push((0..table.words.len()).map(index).collect());
            size[0] += kept().count() as u64;
            size[1] += table
                .references
                .iter()
                .flat_map(|it| kept().filter(|&row| value(row, it.word) != BLANK))
                .count() as u64;
        }

        let first = &database.tables[0];
        let has_one_column =
            first.has_key && first.words[first.rank].columns(&database.layout).count() == 1;
        let mut ids = HashMap::default();
        if let Some(listed) = database.ids.take().filter(|_| !has_one_column) {
            for (place, id) in listed.iter().enumerate() {
                ids.insert(id?, listed.node(place));
            }
        }
        let count = starts[starts.len() - 1] as usize;
        let last_times = vec![LastTime::Unknown; database.tables.len()];
        let widths = database.schema.features.iter().map(|it| it.width() as u32);
        let first_features =
            widths.scan(0, |next, width| Some(std::mem::replace(next, *next + width))).collect();
        let base = Base {
            database,
            starts,
            first_features,
            indexes,
            ids,
            adjacency,
            is_typed,
            tracks_edges,
        };
        let mut this =
            Self { base: base.into(), changes: Layers::default(), count, size, last_times };
        if this.base.database.question.is_some() {
            this.find_last_times(&Work::unlimited())?;
        }
        Ok(this)
    }

    pub fn layout(&self) -> &Layout {
        &self.base.database.layout
    }

    fn tables(&self) -> &[ServedTable] {
        &self.base.database.tables
    }

    pub fn size(&self) -> [u64; 2] {
        self.size
    }

    pub fn bytes(&self) -> [usize; 2] {
        let of_table = |table: &ServedTable| {
            12 * table.values.len()
                + table
                    .part
                    .as_ref()
                    .map_or(0, |it| it.rows.resident_bytes() + 4 * it.row_of_node.len())
        };
        [self.tables().iter().map(of_table).sum(), self.changes.settled.bytes]
    }

    pub fn settle(&mut self) {
        self.changes.settle();
    }

    pub fn row_schemas(&self) -> Vec<(String, Value)> {
        let layout = self.layout();
        let of_form = |form: &Form, table: Option<&ServedTable>| {
            properties::of_row(form, |column| {
                let table = table?;
                let has = |word: usize| table.words[word].columns(layout).any(|own| own == column);
                let reference = table.references.iter().find(|it| has(it.word)).map(|it| {
                    json!({ "type": ["string", "integer", "null"], "description": format!("Refers to {}", self.tables()[it.table].name) })
                });
                let time =
                    table.time.filter(|&word| has(word)).map(|_| properties::of_time("The time"));
                let date =
                    table.dates.iter().find(|it| has(it.1)).map(|_| properties::of_time("A date"));
                reference
                    .or(time)
                    .or(date)
                    .or_else(|| table.encoder.of(column).map(properties::of_feature))
            })
        };
        let forms = layout.forms.iter().enumerate();
        let tables =
            forms.map(|(at, form)| of_form(form, self.tables().iter().find(|it| it.form == at)));
        tables
            .chain(
                self.base.database.question.iter().map(|form| of_form(form, self.tables().first())),
            )
            .collect()
    }
}

impl Neighbourhoods for DatabaseGraph {
    fn count(&self) -> usize {
        self.count
    }

    fn degree(&self, _: u32) -> usize {
        USUAL_DEGREE
    }

    fn incoming(&self, nodes: &[u32], work: &Work) -> Result<Csr> {
        let mut finder = self.finder(work);
        let mut rows = Csr::reserved(0, self.base.is_typed);
        nodes.iter().try_for_each(|&node| finder.incoming(node).map(|row| rows.push_row(row)))?;
        Ok(rows)
    }

    fn outgoing(&self, nodes: &[u32], work: &Work) -> Result<Csr> {
        let finder = self.finder(work);
        let mut rows = Csr::reserved(0, false);
        nodes.iter().try_for_each(|&node| {
            finder.outgoing(node).map(|row| rows.push_row(row.into_iter().map(|it| (it, 1.0))))
        })?;
        Ok(rows)
    }

    fn scales(&self, nodes: &[u32], work: &Work) -> Result<Vec<f32>> {
        let all = Vec::from_iter(BTreeSet::from_iter(nodes.iter().copied()));
        let rows = self.incoming(&all, work)?;
        let scale = |(at, &node): (usize, &u32)| {
            (node, self.base.adjacency.scale_of_row(node, rows.entries_of(at)) as f32)
        };
        let scales = HashMap::from_iter(all.iter().enumerate().map(scale));
        Ok(nodes.iter().map(|node| scales[node]).collect())
    }

    fn features(&self, nodes: &[u32], work: &Work) -> Result<Vec<Vec<Entry>>> {
        let mut finder = self.finder(work);
        nodes.iter().map(|&node| finder.features(node)).collect()
    }

    fn type_of(&self, node: u32) -> u32 {
        self.table_of(node) as u32
    }
}
