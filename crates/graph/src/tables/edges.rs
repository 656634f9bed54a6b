//! Reading the edges, with their ends numbered as they come, and later finding those ends' nodes.

use std::sync::mpsc::sync_channel;
use std::{panic, thread};

use super::edge_columns::two_types;
use super::nodes::Nodes;
use super::reading::Reading;
use crate::base::{Cancellation, Destination, Error, Progress, Result, quoted};
use crate::columns::{Annotated, Cases, ColumnReader, unfit_id};
use crate::dataset::{EdgeList, EdgeWriter, IdList, Key, NONE, check_nodes};
use crate::schema::{BlankSource, Evidence, NodesBy, OwnEnd, Role};
use crate::source::{Batch, Cell, Cells, Table};
use crate::text::{self, Mark, is_missing};

/// The edges whose places in the index fit the nearest cache.
const PREFETCHED: usize = 128;
/// The batches that may wait.
const AHEAD: usize = 2;

/// The edges as they were read. An end is the place of its name among all names.
pub(super) struct Edges {
    pub file: Annotated,
    pub list: EdgeList,
    /// What comes before the ids of each end, to keep a second type of node apart.
    pub prefixes: [String; 2],
    /// The rows that are no edge, from 0 and ascending.
    pub skipped: Vec<u64>,
}

/// One pass over the edges.
struct Scan<'a> {
    table: &'a Table,
    prefixes: &'a [String; 2],
    blank_source: Option<BlankSource>,
    mark: Mark,
    names: Nodes,
    writer: EdgeWriter,
    /// For each name, a bit for each end that has it, if that is to be known.
    sides: Option<Vec<u8>>,
    last_source: Option<u32>,
    edges: u64,
    skipped: Vec<u64>,
    /// The rows that lack an end, those of them that lack the source, and those that lack a weight.
    incomplete: Cases,
    sourceless: Cases,
    unweighted: Cases,
    marks: Evidence,
}

impl Reading<'_> {
    /// Also gives the names of the ends.
    pub fn read_edges(
        &mut self,
        mut file: Annotated,
        own_end: Option<OwnEnd>,
        destination: Destination,
    ) -> Result<(Edges, Nodes)> {
        let columns = [Role::Source, Role::Target, Role::Weight].map(|role| file.only(role));
        let prefixes =
            [(OwnEnd::Target, columns[0]), (OwnEnd::Source, columns[1])].map(|(own, at)| {
                at.filter(|_| own_end == Some(own))
                    .map_or(String::new(), |at| format!("{}:", file.names[at]))
            });
        let mut mark = columns[2].and_then(|at| file.specs[at].decimal).unwrap_or(Mark::Point);
        loop {
            let mut scan = Scan {
                table: &file.table,
                prefixes: &prefixes,
                blank_source: self.reader.description.blank_source,
                mark,
                names: Nodes::new(self.reader.budget),
                writer: EdgeWriter::new(columns[2].is_some(), destination, self.reader.budget)?,
                sides: own_end.is_none().then(Vec::new),
                last_source: None,
                edges: 0,
                skipped: Vec::new(),
                incomplete: Cases::default(),
                sourceless: Cases::default(),
                unweighted: Cases::default(),
                marks: Evidence::default(),
            };
            scan.run(&Vec::from_iter(columns.into_iter().flatten()))?;
            scan.check(&file)?;
            let Scan { names, writer, skipped, incomplete, unweighted, marks, .. } = scan;

            // Only the whole column tells its mark, so a first pass may have had the wrong one.
            if let Some(at) = columns[2] {
                self.reader.settle_marks(&mut file, &[(at, &marks)])?;
                let settled = file.specs[at].decimal.unwrap_or(mark);
                if std::mem::replace(&mut mark, settled) != settled && marks.open > 0 {
                    self.reader.report.notes.pop_if(|note| note.ends_with("decimal commas"));
                    continue;
                }
            }
            self.reader.description.own_end = own_end.or(Some(OwnEnd::Both));
            self.reader.report.warn_of(
                &file.table,
                "left out",
                &incomplete,
                "rows without a source or a target",
            );
            self.reader.report.warn_of(
                &file.table,
                "gave the weight 1 to",
                &unweighted,
                "edges without one",
            );
            self.describe_edges(&file);
            return Ok((Edges { file, list: writer.finish()?, prefixes, skipped }, names));
        }
    }

    fn describe_edges(&mut self, file: &Annotated) {
        let named = |role| file.only(role).map(|at| file.quoted(at));
        let [source, target] =
            [Role::Source, Role::Target].map(|role| named(role).unwrap_or_default());
        let mut note = format!("{source} is the source and {target} the target");
        note.extend(named(Role::Weight).map(|name| format!("; {name} is the weight")));
        match self.reader.description.own_end {
            Some(OwnEnd::Source) => note += "; the targets are nodes of a second type",
            Some(OwnEnd::Target) => note += "; the sources are nodes of a second type",
            _ => {}
        }
        self.reader.report.note(file.table.name(), note);
    }

    /// Among ids that all have a digit, R's `NA` is a blank, and would become a hub.
    pub fn check_no_blank_end(&self, edges: &Edges, names: &Nodes) -> Result<()> {
        let mut words =
            names.ids.list().iter().filter(|id| !id.contains(|c: char| c.is_ascii_digit()));
        match (words.next(), words.next()) {
            (Some(word), None) if !self.reader.is_checked() && is_missing(word) && !self.nodes.is_id(word) => self.reader.ambiguous((), || {
                edges.file.table.error(format!(
                    "has {} as an end, where all other ids have digits; remove those rows, or leave the cells blank",
                    quoted(word)
                ))
            }),
            _ => Ok(()),
        }
    }

    /// The node of each of the `names` of the ends. Where nodes have no features, an edge may bring new ones.
    pub fn find_ends(&mut self, edges: &Edges, names: &IdList) -> Result<Vec<u32>> {
        let table = &edges.file.table;
        let nodes_by = edges.file.nodes_by.unwrap_or(NodesBy::Id);
        // A table without ids has its rows' numbers as ids.
        let listed = self.nodes.len();
        let adds = self.nodes.is_open && nodes_by == NodesBy::Id;
        let is_other =
            |name: &str| edges.prefixes.iter().any(|it| !it.is_empty() && name.starts_with(it));
        let mut ends = Vec::with_capacity(names.len());
        let mut has_edge = vec![false; listed];
        for name in names.iter() {
            let node = match nodes_by.node(name, &self.nodes) {
                None if adds || is_other(name) => self.nodes.add(name, &table.path)?,
                found => found.unwrap_or(NONE),
            };
            has_edge.get_mut(node as usize).into_iter().for_each(|has_edge| *has_edge = true);
            ends.push(node);
        }
        if ends.contains(&NONE) {
            return Err(self.unknown_end(edges, nodes_by)?);
        }

        let is_checked = self.reader.is_checked();
        let Self { nodes, reader: ColumnReader { report, .. }, .. } = self;
        if nodes.len() > listed {
            let count = nodes.len() - listed;
            let first = quoted(nodes.ids.id(listed as u32));
            if !has_edge.contains(&true) && !is_checked {
                let origin = &nodes.origin;
                return Err(table.error(format!(
                    "none of its nodes, such as {first}, is in {origin}; set id, source or target"
                )));
            }
            report.note(
                table.name(),
                format!("added {count} nodes that only the edges name, such as {first}"),
            );
        }
        let mut alone = (0..listed).filter(|&node| !has_edge[node]);
        if let Some(first) = alone.next() {
            let count = 1 + alone.count();
            let first = quoted(nodes.ids.id(first as u32));
            let advice =
                self.reader.trained.map_or("", |_| "; if they are new, give the newer edges= too");
            let warning =
                format!("has no edge for {count} of the {listed} nodes, such as {first}{advice}");
            report.warn(table.name(), warning);
        }
        check_nodes(nodes.len()).map_err(|cause| table.error(cause))?;
        Ok(ends)
    }

    /// Reads the edges again, for the line of the first that names no node.
    fn unknown_end(
        &self,
        Edges { file, prefixes, .. }: &Edges,
        nodes_by: NodesBy,
    ) -> Result<Error> {
        let columns =
            Vec::from_iter([Role::Source, Role::Target].into_iter().filter_map(|it| file.only(it)));
        let mut unknown = Cases::default();
        file.table.each(&columns, |row| {
            let mut own = row
                .cells()
                .zip(prefixes)
                .filter(|(cell, prefix)| prefix.is_empty() && !cell.is_null());
            let found = own.find(|(cell, _)| nodes_by.node(&cell.key(), &self.nodes).is_none());
            found.into_iter().for_each(|(cell, _)| unknown.add(&cell.shown(), row.line));
            Ok(())
        })?;
        let or = match self.reader.trained {
            Some(_) => "give edges= and nodes= from the same export",
            None => "set id, source or target",
        };
        let Cases { count, cell, line } = unknown;
        let origin = &self.nodes.origin;
        let cause = format!(
            "node {} is not in {origin} ({count} such edges); add it there, or {or}",
            quoted(&cell)
        );
        Ok(file.table.error_in(line, cause))
    }
}

impl Scan<'_> {
    /// Parses on one thread, while this one finds the names.
    fn run(&mut self, columns: &[usize]) -> Result<()> {
        let (sender, receiver) = sync_channel(AHEAD);
        let table = self.table;
        let progress = Progress::current();
        let cancellation = Cancellation::current();
        let parse = move || {
            progress.adopt();
            cancellation.adopt();
            // The receiver leaves only with an error of its own, which then counts.
            table.scan(columns, |batch| sender.send(batch).map_err(|_| Error::Stopped))
        };
        thread::scope(|scope| {
            let parser = scope.spawn(parse);
            let taken = receiver.into_iter().try_for_each(|batch| self.take(&batch, columns));
            taken.and(parser.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
        })
    }

    fn take(&mut self, batch: &Batch, columns: &[usize]) -> Result<()> {
        let cells = Vec::from_iter(batch.arrays.iter().map(|array| Cells::of(array)));
        let mut keys = [[None; PREFETCHED]; 2];
        let mut found = [[NONE; PREFETCHED]; 2];
        for first in (0..batch.lines.len()).step_by(PREFETCHED) {
            let rows = first..batch.lines.len().min(first + PREFETCHED);
            for (side, keys) in keys.iter_mut().enumerate() {
                keys.iter_mut()
                    .zip(rows.clone())
                    .for_each(|(key, row)| *key = self.key(&cells[side], row, side));
            }
            self.names.ids.get_all(keys.as_flattened(), found.as_flattened_mut());
            for (at, row) in rows.enumerate() {
                let ends = match [found[0][at], found[1][at]] {
                    [NONE, _] | [_, NONE] => {
                        self.new_ends(&cells, batch, row, [keys[0][at], keys[1][at]])?
                    }
                    known => Some(known),
                };
                let Some(ends) = ends else {
                    self.skipped.push(self.edges + self.skipped.len() as u64);
                    continue;
                };
                let weight = cells
                    .get(2)
                    .map(|all| self.weight(&all.get(row), batch.lines[row], columns[2]));
                self.push(ends, weight.transpose()?)?;
            }
        }
        Ok(())
    }

    /// `None` for a cell that holds no id.
    #[inline]
    fn key(&self, cells: &Cells, row: usize, side: usize) -> Option<Key> {
        let ids = &self.names.ids;
        let prefix = self.prefixes[side].as_str();
        // Nearly all ids are text that needs no change.
        if let (Cells::Text(texts), "") = (cells, prefix)
            && let id @ [b'0'..=b'9' | b'a'..=b'z', .., last] = texts.value(row).as_bytes()
            && last.is_ascii_graphic()
            && text::is_canonical(id)
        {
            return Some(ids.key(texts.value(row)));
        }
        match (cells.get(row), prefix) {
            (cell, _) if cell.is_null() => None,
            (Cell::Whole(number), "") if let Some(key) = ids.key_of_number(number) => Some(key),
            (cell, "") => Some(ids.key(&cell.key())),
            (cell, prefix) => Some(ids.key(&[prefix, &cell.key()].concat())),
        }
    }

    /// The ends of a row of which one is new or missing, if it is an edge.
    fn new_ends(
        &mut self,
        cells: &[Cells],
        batch: &Batch,
        row: usize,
        keys: [Option<Key>; 2],
    ) -> Result<Option<[u32; 2]>> {
        let fills_down = self.blank_source == Some(BlankSource::Above);
        let find = |scan: &mut Self, side: usize, key| match scan.names.ids.get(key) {
            Some(name) => Ok(name),
            None => scan.add(&cells[side].get(row), side, batch.lines[row]),
        };
        Ok(match (keys, self.last_source.filter(|_| fills_down)) {
            ([Some(source), Some(target)], _) => {
                Some([find(self, 0, source)?, find(self, 1, target)?])
            }
            ([None, Some(target)], Some(above)) => Some([above, find(self, 1, target)?]),
            ([source, _], _) => {
                self.skip(batch, row, source.is_some());
                if let Some(key) = source.filter(|_| fills_down) {
                    self.last_source = Some(find(self, 0, key)?);
                }
                None
            }
        })
    }

    fn add(&mut self, cell: &Cell, side: usize, line: u64) -> Result<u32> {
        match (unfit_id(cell), self.prefixes[side].as_str()) {
            (Some(cause), _) => Err(self.table.error_in(line, cause)),
            (None, "") => self.names.add(&cell.key(), &self.table.path),
            (None, prefix) => self.names.add(&[prefix, &cell.key()].concat(), &self.table.path),
        }
    }

    #[inline]
    fn push(&mut self, ends: [u32; 2], weight: Option<f32>) -> Result<()> {
        if let Some(sides) = &mut self.sides {
            sides.resize(self.names.len(), 0);
            sides[ends[0] as usize] |= 1;
            sides[ends[1] as usize] |= 2;
        }
        self.last_source = Some(ends[0]);
        self.edges += 1;
        self.writer.push(ends, weight)
    }

    /// Counts a row that lacks an end.
    fn skip(&mut self, batch: &Batch, row: usize, has_source: bool) {
        if batch.blanks.binary_search(&row).is_ok() {
            return;
        }
        self.incomplete.add("", batch.lines[row]);
        if !has_source {
            self.sourceless.add("", batch.lines[row]);
        }
    }

    #[inline]
    fn weight(&mut self, cell: &Cell, line: u64, column: usize) -> Result<f32> {
        let number = match cell {
            Cell::Text(text) => {
                let both = text::numbers(text);
                self.marks.add(text, line, &both);
                both[self.mark as usize].or(both[1 - self.mark as usize])
            }
            typed => typed.plain_number(),
        };
        match number.map(|weight| weight as f32) {
            Some(weight) if (0.0..f32::INFINITY).contains(&weight) => Ok(weight),
            None if cell.is_missing() && !cell.shown().to_lowercase().contains("inf") => {
                self.unweighted.add(&cell.shown(), line);
                Ok(1.0)
            }
            _ => {
                let cell = quoted(&cell.shown());
                let name = &self.table.columns[column];
                let cause = format!(
                    "the weight {cell} is not a number from 0 up; mend it, or set ignore={name}"
                );
                Err(self.table.error_in(line, cause))
            }
        }
    }

    /// Refuses edges that have a second plausible reading.
    fn check(&self, file: &Annotated) -> Result<()> {
        let shared = (0..).zip(self.sides.iter().flatten()).filter(|&(_, &sides)| sides == 3);
        let numbers =
            shared.map(|(name, _)| self.names.ids.id(name)).filter(|id| text::is_number(id));
        if let Some(id) = numbers.min_by_key(|id| (id.len(), *id)) {
            return Err(two_types(file, id));
        }
        let Cases { count, line, .. } = self.sourceless;
        if self.blank_source.is_none() && self.edges > 0 && count > self.edges {
            return Err(self.table.error_in(line, format!(
                "has no source in {}, as {count} rows have. If that is the source's column, set \
                 blank_source=above for the source of the row above, or blank_source=skip to leave \
                 such rows out; else set source= and target=",
                file.quoted(file.only(Role::Source).unwrap_or(0))
            )));
        }
        Ok(())
    }
}
