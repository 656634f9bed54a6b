//! The tables of a database while it is read.

use std::ops::{Index, IndexMut};
use std::path::Path;

use crate::base::{Error, Result, listed, quoted};
use crate::columns::{Annotated, ColumnReader, NodeTable, Profiles};
use crate::dataset::NONE;
use crate::schema::{Hop, Profile, TableDescription};
use crate::source::Table;
use crate::text::names;

/// The time of a row that has none, or whose time is not known. Any row may hear from it.
pub(crate) const UNDATED: i64 = i64::MIN;
/// In microseconds, which all times here count in.
pub(crate) const DAY: i64 = 86_400_000_000;

pub(super) fn days(micros: i64) -> f64 {
    micros as f64 / DAY as f64
}

/// Its arrays go by the numbers of its rows until `order.rs` has run, and then by those of its nodes.
pub(super) struct DbTable {
    pub name: String,
    pub rows: NodeTable,
    /// Of all readable columns, in all rows.
    pub profiles: Profiles,
    /// What is stated of it.
    pub description: TableDescription,
    /// Whether a path of references joins it to what is predicted.
    pub is_used: bool,
    pub key: Vec<usize>,
    /// Each row's key as a number.
    pub codes: Vec<u64>,
    pub references: Vec<Foreign>,
    /// Its column of dates, and any of clock times.
    pub time: Vec<usize>,
    /// The table that it has its times from, without such a column.
    pub time_from: Option<usize>,
    /// The references that it has them along.
    pub time_references: Vec<usize>,
    /// Whether several columns may be its time, in a job that needs none.
    pub is_time_unclear: bool,
    /// Empty if it has no time.
    pub times: Vec<i64>,
    /// So many first nodes are of the training period.
    pub fitted_nodes: usize,
}

/// One reference.
pub(super) struct Foreign {
    pub columns: Vec<usize>,
    pub table: usize,
    pub to: Vec<usize>,
    /// What each row refers to, or [`NONE`], or [`Foreign::DANGLING`].
    pub rows: Vec<u32>,
}

impl Foreign {
    pub const DANGLING: u32 = NONE - 1;

    pub fn get(&self, row: usize) -> Option<usize> {
        Some(self.rows[row]).filter(|&found| found < Self::DANGLING).map(|found| found as usize)
    }
}

impl DbTable {
    pub fn new(name: String, file: Annotated, description: TableDescription) -> Result<Self> {
        let readable = Vec::from_iter(
            (0..file.specs.len()).filter(|&at| file.table.declared[at].refusal.is_none()),
        );
        let profiles = Profile::of(&file.filled_rows(), &readable)?;
        let nodes = profiles.first().map_or(0, |profile| profile.rows as usize);
        let node_of_row = (0..nodes as u32).collect();
        let (key, codes, references, time, time_from, times) = Default::default();
        Ok(Self {
            name,
            rows: NodeTable { file, nodes, node_of_row, repeats: Vec::new(), counts_blanks: false },
            profiles: readable.into_iter().zip(profiles).collect(),
            description,
            is_used: true,
            is_time_unclear: false,
            key,
            codes,
            references,
            time,
            time_from,
            time_references: Vec::new(),
            times,
            fitted_nodes: nodes,
        })
    }

    pub fn len(&self) -> usize {
        self.rows.nodes
    }

    pub fn table(&self) -> &Table {
        &self.rows.file.table
    }

    pub fn column(&self, at: usize) -> &str {
        &self.rows.file.names[at]
    }

    /// As in `orders.shop+number`.
    pub fn qualified(&self, columns: &[usize]) -> String {
        format!("{}.{}", self.name, self.joined(columns))
    }

    pub fn joined(&self, columns: &[usize]) -> String {
        Vec::from_iter(columns.iter().map(|&at| self.column(at))).join("+")
    }

    /// The columns that `what` names.
    pub fn require(&self, names: &[String], what: &str) -> Result<Vec<usize>> {
        let find = |name: &String| {
            let all = listed(&self.table().columns);
            let lacking = || {
                self.table().error(format!(
                    "has no column {}, which {what} names; its columns are {all}",
                    quoted(name)
                ))
            };
            self.table().find(name).ok_or_else(lacking)
        };
        let columns = names.iter().map(find).collect::<Result<Vec<_>>>()?;
        self.table().check_readable(&columns).map(|()| columns)
    }

    /// Of a readable column.
    pub fn profile(&self, column: usize) -> &Profile {
        &self.profiles[self.profiles.partition_point(|it| it.0 < column)].1
    }

    pub fn is_timed(&self) -> bool {
        !self.times.is_empty()
    }

    /// Whether its own times are small numbers, such as years or steps.
    pub fn counts_time(&self) -> bool {
        let profile = self.time.first().map(|&column| self.profile(column));
        profile.is_some_and(|it| it.is_mostly(it.numbers) && !it.is_mostly(it.large))
    }

    pub fn time_of(&self, row: usize) -> i64 {
        self.times.get(row).copied().unwrap_or(UNDATED)
    }

    /// Whether it belongs to a time, and yet this row's is not known.
    pub fn lacks_time(&self, row: usize) -> bool {
        self.times.get(row) == Some(&UNDATED)
    }
}

/// In the order of their names, and then any questions.
pub(super) struct DbTables(pub Vec<DbTable>);

impl Index<usize> for DbTables {
    type Output = DbTable;

    fn index(&self, at: usize) -> &DbTable {
        &self.0[at]
    }
}

impl IndexMut<usize> for DbTables {
    fn index_mut(&mut self, at: usize) -> &mut DbTable {
        &mut self.0[at]
    }
}

impl DbTables {
    /// The places of those that are used.
    pub fn used(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&at| self[at].is_used).collect()
    }

    /// By its name, whatever the letter case and punctuation.
    pub fn find(&self, name: &str) -> Option<usize> {
        let alike = || self.0.iter().position(|table| names::key(&table.name) == names::key(name));
        self.0.iter().position(|table| table.name == name).or_else(alike)
    }

    /// The table that `what` names.
    pub fn require(&self, name: &str, what: &str) -> Result<usize> {
        let all = listed(self.0.iter().map(|table| &table.name));
        self.find(name).ok_or_else(|| {
            Error::invalid(
                what,
                format!("there is no table {}; the tables are {all}", quoted(name)),
            )
        })
    }

    /// The table in `TABLE.REST`, and the rest. Either may have dots of its own.
    pub fn split<'a>(&self, name: &'a str) -> Option<(usize, &'a str)> {
        name.rmatch_indices('.')
            .find_map(|(dot, _)| Some((self.find(&name[..dot])?, &name[dot + 1..])))
    }

    /// The same for a `setting`, which must have that form.
    pub fn require_split<'a>(&self, name: &'a str, setting: &str) -> Result<(usize, &'a str)> {
        self.split(name).ok_or_else(|| {
            let all = listed(self.0.iter().map(|table| &table.name));
            Error::invalid(
                setting,
                format!("{} must be TABLE.COLUMN, with one of the tables {all}", quoted(name)),
            )
        })
    }

    /// The used tables' references to one table, each with its own table.
    pub fn referring_to(&self, table: usize) -> impl Iterator<Item = (Hop, &DbTable, &Foreign)> {
        self.0.iter().filter(|child| child.is_used).flat_map(move |child| {
            let all = child.references.iter().enumerate().filter(move |(_, it)| it.table == table);
            all.map(move |(reference, it)| {
                (Hop { table: child.name.clone(), reference }, child, it)
            })
        })
    }

    /// The table of a `hop` that has been checked, and its reference.
    pub fn follow(&self, hop: &Hop) -> (&DbTable, &Foreign) {
        let table = &self[self.place(hop)];
        (table, &table.references[hop.reference])
    }

    pub fn place(&self, hop: &Hop) -> usize {
        self.find(&hop.table).expect("a hop starts at a table that was read")
    }

    /// The paths of at most so many `hops` that end in a table, from the shortest.
    pub fn paths_to(&self, table: usize, hops: usize) -> Vec<Vec<Hop>> {
        const MOST: usize = 1024;
        let mut paths = Vec::from_iter(self.referring_to(table).map(|(hop, ..)| vec![hop]));
        let mut next = 0;
        while let Some(path) =
            paths.get(next).filter(|path| path.len() < hops && paths.len() < MOST).cloned()
        {
            let is_new = |hop: &Hop| {
                hop.table != self[table].name && path.iter().all(|it| it.table != hop.table)
            };
            let before = self.referring_to(self.place(&path[0])).map(|it| it.0).filter(is_new);
            paths.extend(before.map(|hop| [&[hop], &path[..]].concat()));
            next += 1;
        }
        paths
    }

    /// For a row of the first table of a `path`: the row at its end, and the latest time on the way there.
    pub fn walker(&self, path: &[Hop]) -> impl Fn(usize) -> Option<(usize, i64)> + use<'_> {
        let hops = Vec::from_iter(path.iter().map(|hop| self.follow(hop)));
        move |row| {
            let step = |(row, time): (usize, i64), (table, reference): &(&DbTable, &Foreign)| {
                Some((reference.get(row)?, time.max(table.time_of(row))))
            };
            hops.iter().try_fold((row, UNDATED), step).filter(|_| !hops[0].0.lacks_time(row))
        }
    }

    /// For each row of a table, the time of the first row of another that refers to it, or `i64::MAX`.
    pub fn first_referred(&self, table: usize) -> Vec<i64> {
        let mut first = vec![i64::MAX; self[table].len()];
        for (_, child, reference) in
            self.referring_to(table).filter(|it| it.1.name != self[table].name)
        {
            for (row, &time) in child.times.iter().enumerate().filter(|it| *it.1 != UNDATED) {
                reference.get(row).into_iter().for_each(|at| first[at] = first[at].min(time));
            }
        }
        first
    }
}

/// What all steps share.
pub(super) struct Reading<'a> {
    pub source: &'a Path,
    pub reader: ColumnReader<'a>,
    pub tables: DbTables,
}

impl Reading<'_> {
    pub fn note(&mut self, table: usize, note: impl std::fmt::Display) {
        self.reader.report.note(&self.tables[table].name, note);
    }

    pub fn warn(&mut self, table: usize, warning: impl std::fmt::Display) {
        self.reader.report.warn(&self.tables[table].name, warning);
    }

    /// Gives a line of the printed schema its comment.
    pub fn explain(&mut self, table: usize, field: &str, reason: impl Into<String>) {
        self.reader
            .report
            .remarks
            .reasons
            .add(format!("tables.{}.{field}", self.tables[table].name), reason);
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::invalid(self.source.display(), cause)
    }
}
