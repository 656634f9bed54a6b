//! Who the nodes are, and which node each row of a file is about.

use std::fmt::Display;
use std::path::Path;

use twox_hash::XxHash3_64;

use super::{Reading, key};
use crate::base::{Error, Result, Room};
use crate::dataset::{IdIndex, MAX_NODES, NONE, whole_number};
use crate::source::cell::canonical;
use crate::source::{Hints, Row, Table, quoted};

/// What reading keeps for a node beside its id: its rows in other files, its label, and the sort's counts.
const NODE_BYTES: usize = 64;

pub(super) struct Nodes {
    pub ids: IdIndex,
    /// Whether an unknown id is a new node.
    pub is_open: bool,
    /// The file that listed them, and how, for errors.
    pub origin: String,
    /// The name of its column of ids, if it has a header.
    pub column: Option<String>,
    room_bytes: usize,
}

impl Nodes {
    pub fn new(room: &Room) -> Self {
        Self {
            ids: IdIndex::new(room),
            is_open: true,
            origin: String::new(),
            column: None,
            room_bytes: room.bytes,
        }
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// The node of an id, which is added if it is new and `adds`.
    #[inline]
    pub fn of(&mut self, cell: &str, adds: bool, file: &Path) -> Result<Option<u32>> {
        let id = canonical(cell);
        match self.ids.find(id) {
            None if adds => self.add(id, file).map(Some),
            found => Ok(found),
        }
    }

    /// The node that has this row of the table of nodes, from 0.
    pub fn of_row_number(&self, cell: &str) -> Option<u32> {
        whole_number(canonical(cell)).filter(|&row| row < self.len()).map(|row| row as u32)
    }

    pub fn is_id(&self, cell: &str) -> bool {
        self.ids.find(canonical(cell)).is_some()
    }

    /// Whether these cells of another file are no ids at all, but numbers of rows.
    pub fn are_row_numbers<'a>(&self, mut cells: impl Iterator<Item = &'a str>) -> bool {
        let is_row = |cell| !self.is_id(cell) && self.of_row_number(cell).is_some();
        // Beside the id `007`, a 7 has more likely lost its zeros in a spreadsheet.
        let is_padded = |id: &str| {
            id.len() > 1 && id.starts_with('0') && id.bytes().all(|byte| byte.is_ascii_digit())
        };
        cells.next().is_some_and(is_row)
            && cells.all(is_row)
            && !(0..self.len() as u32).any(|node| is_padded(self.ids.id(node)))
    }

    /// Makes the nodes 0 to `count` − 1, for a file that has a row for each but no ids.
    pub fn number(&mut self, count: usize, file: &Path) -> Result<()> {
        (self.origin, self.is_open) =
            (format!("{}, whose rows count from 0", file.display()), false);
        (0..count).try_for_each(|node| self.add(&node.to_string(), file).map(drop))
    }

    /// Checks that so many more bytes for each node stay within the budget.
    pub fn check_room(&self, more: usize, file: &Path) -> Result<()> {
        let bytes = self.ids.bytes() + self.len() * (NODE_BYTES + more);
        let cause = match self.len() {
            MAX_NODES => format!("has more than {MAX_NODES} nodes, the limit"),
            nodes if bytes > self.room_bytes => format!(
                "{nodes} nodes take {} MiB while they are read, which is more than the budget leaves; raise memory",
                bytes >> 20
            ),
            _ => return Ok(()),
        };
        Err(Error::invalid(file.display(), cause))
    }

    pub fn add(&mut self, id: &str, file: &Path) -> Result<u32> {
        self.check_room(0, file).map(|()| self.ids.add(id))
    }
}

/// A table with at most one row for each node.
pub(super) struct NodeTable {
    pub table: Table,
    /// The column of ids. Without one, rows are in the order of the nodes.
    pub id: Option<usize>,
    /// For each row that counts, its node or [`NONE`].
    node_of_row: Vec<u32>,
    /// Whether a blank row counts. Without ids, it may be a node of which nothing is known.
    counts_blanks: bool,
}

impl NodeTable {
    /// A file of features or labels. It lists the nodes if nothing else has.
    pub fn beside(path: &Path, reading: &mut Reading) -> Result<Self> {
        let is_id =
            |cell: &str| whole_number(canonical(cell)).is_none() && reading.nodes.is_id(cell);
        let table = Table::open(path, &Hints { is_id: Some(&is_id), ..reading.settings.hints() })?;
        let id = key::beside(&table, reading.settings, &reading.nodes);
        Self::new(table, id, reading.nodes.len() == 0, reading)
    }

    pub fn new(
        table: Table,
        id: Option<usize>,
        lists_nodes: bool,
        reading: &mut Reading,
    ) -> Result<Self> {
        reading.meet(&table);
        if table.sample.is_empty() {
            return Err(table.error("has no rows"));
        }
        let mut this = Self { table, id, node_of_row: Vec::new(), counts_blanks: false };
        match id {
            Some(id) => this.match_by_id(id, lists_nodes, reading)?,
            None => this.match_by_order(lists_nodes, reading)?,
        }
        Ok(this)
    }

    fn match_by_id(&mut self, id: usize, lists_nodes: bool, reading: &mut Reading) -> Result<()> {
        let (Self { table, node_of_row, .. }, Reading { nodes, notes, .. }) = (self, reading);
        let (name, column) = (table.name(), quoted(&table.columns[id]));
        let by_row = nodes.are_row_numbers(table.sampled(id));
        let has_coded_ids = table
            .sampled(id)
            .all(|cell| is_total(cell) || cell.contains(|c: char| c.is_ascii_digit()));
        // Each node's first line and the hash of its cells.
        let mut seen = Vec::<(u64, u64)>::new();
        let [mut blank, mut unknown, mut repeated] = [const { Count::new() }; 3];
        table.each(|row| {
            let cell = row.cell(id);
            let node = match cell {
                _ if row.is_blank() => return Ok(()),
                "" => None,
                _ if has_coded_ids && is_total(cell) => None,
                _ if by_row => nodes.of_row_number(cell),
                _ => nodes.of(cell, nodes.is_open, &table.path)?,
            };
            node_of_row.push(NONE);
            let Some(node) = node else {
                if cell.is_empty() { &mut blank } else { &mut unknown }.add(cell, row.line);
                return Ok(());
            };
            let cells = row.cells().enumerate().filter(|(at, cell)| !cell.is_empty() && Some(*at) != table.index);
            let hash = cells.fold(0, |hash, (at, cell)| XxHash3_64::oneshot_with_seed(hash ^ at as u64, canonical(cell).as_bytes()));
            seen.resize(nodes.len(), (0, 0));
            match seen[node as usize] {
                (0, _) => (seen[node as usize], *node_of_row.last_mut().unwrap()) = ((row.line, hash), node),
                (_, first) if first == hash => repeated.add(cell, row.line),
                (line, _) => {
                    let cause = format!(
                        "{} has other values than at {}; keep one row for each node, set id= if {column} is not the id, or give this file as edges= if its rows are edges",
                        quoted(cell), table.place(line)
                    );
                    return Err(table.error_in(&row, cause));
                }
            }
            Ok(())
        })?;
        if node_of_row.iter().all(|&node| node == NONE) {
            return Err(
                table.error(format!("its column {column} names no node of {}", nodes.origin))
            );
        }
        if lists_nodes {
            nodes.column = table.has_header.then(|| table.columns[id].clone());
            nodes.origin = format!("{}, whose ids are the column {column}", table.path.display());
        }
        notes.push(format!(
            "{name}: {column} is the {}",
            if by_row { "number of the node's row" } else { "id" }
        ));
        notes.extend(repeated.note(&name, "merged", "rows that repeat an earlier one"));
        notes.extend(blank.note(&name, "left out", "rows without an id"));
        notes.extend(unknown.note(&name, "left out", "rows whose id is no node's"));
        Ok(())
    }

    fn match_by_order(
        &mut self,
        lists_nodes: bool,
        Reading { nodes, notes, .. }: &mut Reading,
    ) -> Result<()> {
        // The rows that are not blank, those up to the last of them, and all.
        let [mut filled, mut until_last, mut all] = [0; 3];
        self.table.each(|row| {
            all += 1;
            if !row.is_blank() {
                (filled, until_last) = (filled + 1, all);
            }
            Ok(())
        })?;
        if lists_nodes {
            nodes.number(
                if self.table.columns.len() == 1 { until_last } else { filled },
                &self.table.path,
            )?;
        }
        self.counts_blanks = filled != nodes.len();
        if self.counts_blanks && !(until_last..=all).contains(&nodes.len()) {
            let (count, origin) = (nodes.len(), &nodes.origin);
            let cause = format!(
                "has {until_last} rows and no column of ids, but there are {count} nodes in {origin}"
            );
            return Err(self.table.choose(cause, "id"));
        }
        self.node_of_row = (0..nodes.len() as u32).collect();
        notes
            .push(format!("{}: has no ids, so its rows are the nodes in order", self.table.name()));
        Ok(())
    }

    /// Visits each node that has a row, once.
    pub fn each(&self, mut visit: impl FnMut(u32, &Row) -> Result<()>) -> Result<()> {
        let mut nodes = self.node_of_row.iter();
        self.table.each(|row| {
            match (self.counts_blanks || !row.is_blank()).then(|| nodes.next()).flatten() {
                Some(&node) if node != NONE => visit(node, &row),
                _ => Ok(()),
            }
        })
    }

    /// The columns that hold neither ids nor the labels of rows.
    pub fn others(&self) -> Vec<usize> {
        (0..self.table.columns.len())
            .filter(|&at| Some(at) != self.id && Some(at) != self.table.index)
            .collect()
    }
}

/// Whether it heads a spreadsheet's row of sums. Among names, it may be one.
fn is_total(cell: &str) -> bool {
    ["total", "totals", "grand total", "sum"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

/// How often something was met, and the first case.
pub(super) struct Count {
    pub count: u64,
    pub cell: String,
    pub line: u64,
}

impl Count {
    pub const fn new() -> Self {
        Self { count: 0, cell: String::new(), line: 0 }
    }

    pub fn add(&mut self, cell: &str, line: u64) {
        if self.count == 0 {
            (self.cell, self.line) = (cell.into(), line);
        }
        self.count += 1;
    }

    /// As in `nodes.csv: left out 3 rows without an id, the first in line 7`.
    pub fn note(&self, file: impl Display, done: &str, what: &str) -> Option<String> {
        let Self { count, cell, line } = self;
        let case =
            if cell.is_empty() { "the first".into() } else { format!("such as {}", quoted(cell)) };
        (*count > 0).then(|| format!("{file}: {done} {count} {what}, {case} in line {line}"))
    }
}
