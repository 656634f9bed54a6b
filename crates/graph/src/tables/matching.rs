//! Which node each row of a table is about.

use std::collections::HashMap;
use std::path::Path;

use twox_hash::XxHash3_64;

use super::reading::Reading;
use super::references::References;
use crate::base::{Error, Result, quoted};
use crate::columns::{Annotated, Cases, ColumnReader, NodeTable, unfit_id};
use crate::dataset::NONE;
use crate::schema::{NodesBy, Role, RowOrder};
use crate::source::Cell;
use crate::text::whole_number;

/// The rows that are not blank, those up to the last of them, and all.
pub(super) struct RowCounts {
    filled: usize,
    until_last: usize,
    all: usize,
}

impl RowCounts {
    pub fn of(file: &Annotated) -> Result<Self> {
        let mut counts = Self { filled: 0, until_last: 0, all: 0 };
        file.table.each(&[], |row| {
            counts.all += 1;
            if !row.is_blank {
                counts.filled += 1;
                counts.until_last = counts.all;
            }
            Ok(())
        })?;
        if counts.filled == 0 { Err(file.table.error("has no rows")) } else { Ok(counts) }
    }

    /// The nodes that it lists.
    pub fn nodes(&self, file: &Annotated) -> usize {
        if file.table.columns.len() == 1 { self.until_last } else { self.filled }
    }
}

impl Reading<'_> {
    /// Finds the node of each row by the column `id`. The first such table lists the nodes.
    pub fn match_by_id(&mut self, mut file: Annotated, id: usize) -> Result<NodeTable> {
        let lists_nodes = self.nodes.len() == 0;
        let (names, has_coded_ids) = self.survey_ids(&file, id)?;
        let nodes_by = match lists_nodes {
            true => NodesBy::Id,
            false => self.nodes_by(&file.table, names, file.nodes_by)?,
        };
        file.nodes_by = (!lists_nodes).then_some(nodes_by);

        let Self { nodes, reader: ColumnReader { report, .. }, .. } = self;
        let table = &file.table;
        let mut node_of_row = Vec::new();
        let mut repeats = Vec::new();
        let mut is_seen = Vec::new();
        let [mut blank, mut unknown] = [(); 2].map(|()| Cases::default());
        table.each(&[id], |row| {
            let cell = row.cell(0);
            let node = match nodes_by {
                _ if row.is_blank => return Ok(()),
                _ if cell.is_null() || has_coded_ids && is_total(&cell) => None,
                NodesBy::Id => nodes.of(&cell.key(), nodes.is_open, &table.path)?,
                by_row => by_row.node(&cell.key(), nodes),
            };
            is_seen.resize(nodes.len(), false);
            match node {
                Some(node) if std::mem::replace(&mut is_seen[node as usize], true) => {
                    repeats.push(node_of_row.len());
                }
                Some(_) => {}
                None if cell.is_null() => blank.add("", row.line),
                None => unknown.add(&cell.shown(), row.line),
            }
            node_of_row.push(node.unwrap_or(NONE));
            Ok(())
        })?;

        let column = file.quoted(id);
        if node_of_row.is_empty() {
            return Err(table.error("has no rows"));
        } else if !is_seen.contains(&true) {
            let origin = if lists_nodes { String::new() } else { format!(" of {}", nodes.origin) };
            return Err(table.error(format!("its column {column} names no node{origin}")));
        } else if lists_nodes {
            nodes.listed = nodes.len();
            nodes.column = table.has_header().then(|| table.columns[id].clone());
            nodes.origin = format!("{}, whose ids are the column {column}", table.path.display());
        }
        let what = nodes_by.phrase().unwrap_or("is the id".into());
        report.note(table.name(), format!("{column} {what}"));
        report.warn_of(table, "left out", &blank, "rows without an id");
        report.warn_of(table, "left out", &unknown, "rows whose id is no node's");
        Ok(NodeTable { file, nodes: nodes.len(), node_of_row, repeats, counts_blanks: false })
    }

    /// Also tells whether all ids have a digit, so that a `Total` among them is none.
    fn survey_ids(&self, file: &Annotated, id: usize) -> Result<(References, bool)> {
        let mut names = References::default();
        let mut are_coded = !self.reader.is_checked();
        file.table.each(&[id], |row| {
            let cell = row.cell(0);
            unfit_id(&cell).map_or(Ok(()), |cause| Err(file.table.error_in(row.line, cause)))?;
            if !cell.is_null() && !is_total(&cell) {
                let key = cell.key();
                are_coded &= key.contains(|c: char| c.is_ascii_digit());
                names.add(&key, &self.nodes);
            }
            Ok(())
        })?;
        Ok((names, are_coded))
    }

    /// For a table without ids, once the nodes are listed.
    pub fn match_by_order(&mut self, mut file: Annotated, counts: RowCounts) -> Result<NodeTable> {
        let count = self.nodes.len();
        let origin = &self.nodes.origin;
        let counts_blanks = counts.filled != count;
        if counts_blanks && !(counts.until_last..=counts.all).contains(&count) {
            let rows = counts.until_last;
            let cause = format!(
                "has {rows} rows and no column of ids, but there are {count} nodes in {origin}"
            );
            return Err(file.table.choose(cause, "id"));
        }
        let node_of_row = self.rows_in_order(&file.table.path, &mut file.row_order)?;
        let order = if file.row_order == Some(RowOrder::Ids) { " of their ids" } else { "" };
        self.reader.report.note(
            file.table.name(),
            format!("has no ids, so its rows are the nodes in order{order}"),
        );
        Ok(NodeTable { file, nodes: count, node_of_row, repeats: Vec::new(), counts_blanks })
    }

    /// The node of each row of a `file` that has no ids, by its `order`.
    pub fn rows_in_order(&self, file: &Path, order: &mut Option<RowOrder>) -> Result<Vec<u32>> {
        let ids = self.nodes.ids.list();
        let count = self.nodes.len();
        let numbers = || ids.iter().map(whole_number);
        let are_positions = |first: usize| {
            numbers().all(|id| id.is_some_and(|id| (first..first + count).contains(&id)))
        };
        if order.is_none() && (are_positions(0) || are_positions(1)) && !numbers().is_sorted() {
            *order = self.reader.ambiguous(Some(RowOrder::Nodes), || {
                Error::invalid(file.display(), format!(
                    "has no ids, and the nodes are not sorted in {}. Its rows may be in that order, for which \
                     set row_order=nodes, or in the order of the ids, for which set row_order=ids",
                    self.nodes.origin
                ))
            })?;
        }
        Ok(if *order == Some(RowOrder::Ids) { ids.sorted() } else { (0..count as u32).collect() })
    }

    /// Refuses two rows of one node that differ in any of these `columns`.
    pub fn check_repeats(&mut self, from: &NodeTable, columns: &[usize]) -> Result<()> {
        let table = &from.file.table;
        let mut merged = Cases::default();
        if from.repeats.is_empty() {
            return Ok(());
        }
        // Each repeated node's first line and the hash of its cells.
        let mut firsts: HashMap<u32, Option<(u64, u64)>> =
            from.repeats.iter().map(|&row| (from.node_of_row[row], None)).collect();
        from.each_with_repeats(columns, |node, row| {
            let Some(first) = firsts.get_mut(&node) else { return Ok(()) };
            let hash = row.cells().fold(0u64, |hash, cell| {
                XxHash3_64::oneshot_with_seed(hash.wrapping_add(1), cell.key().as_bytes())
            });
            let id = self.nodes.ids.id(node);
            match *first {
                None => *first = Some((row.line, hash)),
                Some((_, same)) if same == hash => merged.add(id, row.line),
                Some((line, _)) => return Err(differing_rows(&from.file, id, [line, row.line])),
            }
            Ok(())
        })?;
        if !columns.is_empty() {
            self.reader.report.warn_of(table, "merged", &merged, "rows that repeat an earlier one");
        }
        Ok(())
    }
}

fn differing_rows(file: &Annotated, id: &str, [first, second]: [u64; 2]) -> Error {
    let table = &file.table;
    let column = file.only(Role::Id).unwrap_or(0);
    let cause = format!(
        "{} has other values than at {}; keep one row for each node, set id= if {} is not the id, set \
             task=multilabel if each row is one of its labels, or give this file as edges= if its rows are edges",
        quoted(id),
        table.place(first),
        file.quoted(column),
    );
    table.error_in(second, cause)
}

/// Whether it heads a spreadsheet's row of sums. Among names, it may be one.
fn is_total(cell: &Cell) -> bool {
    let Cell::Text(text) = cell else { return false };
    let words = ["total", "totals", "grand total", "sum"];
    words.iter().any(|word| word.eq_ignore_ascii_case(text.trim_end_matches(':')))
}
