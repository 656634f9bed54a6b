//! Which nodes train, validate and test: from a column, from three columns, or from files of ids.

use std::path::Path;

use super::nodes::{Count, NodeTable};
use super::{Files, Reading, Tables};
use crate::base::{Error, Result};
use crate::dataset::Split;
use crate::source::cell::is_missing;
use crate::source::names::{MASKS, SETS};
use crate::source::{Hints, Table, names, quoted};

const WORDS: [&str; 3] = ["training", "validation", "test"];

/// The columns of the table of nodes that give its split.
#[derive(Default)]
pub(super) struct Columns {
    /// One that names each node's set.
    named: Option<usize>,
    masks: [Option<usize>; 3],
}

impl Columns {
    pub fn of(table: &Table, settings: &Tables) -> Result<Columns> {
        let names_sets = |&at: &usize| {
            names::key(&table.columns[at]) == "split"
                || table.sampled(at).any(|cell| set_of(cell).is_some())
        };
        let named = match &settings.split_column {
            Some(name) => Some(table.require("split_column", name)?),
            None => {
                let usual = table.named(names::SPLITS).into_iter().filter(names_sets);
                { usual }.find(|&at| !super::columns::is_ignored(table, at, settings))
            }
        };
        Ok(Columns { named, masks: MASKS.map(|keys| table.named(keys).pop()) })
    }

    pub fn holds(&self, column: usize) -> bool {
        self.all().any(|at| at == column)
    }

    fn all(&self) -> impl Iterator<Item = usize> {
        self.masks.into_iter().chain([self.named]).flatten()
    }
}

fn set_of(cell: &str) -> Option<usize> {
    SETS.iter().position(|words| words.iter().any(|word| word.eq_ignore_ascii_case(cell)))
}

impl Reading<'_> {
    /// The split that is given, and the file that gives it.
    pub(super) fn split(
        &mut self,
        nodes: Option<&NodeTable>,
        columns: &Columns,
        files: &Files,
    ) -> Result<Option<(Split, String)>> {
        let mut sets = [const { Vec::new() }; 3];
        let file = match (files.sets.iter().flatten().next(), nodes) {
            (Some(first), _) => {
                for ((set, path), word) in sets.iter_mut().zip(&files.sets).zip(WORDS) {
                    *set = path.as_ref().map_or(Ok(Vec::new()), |path| self.listed(path, word))?;
                }
                first
            }
            (None, Some(nodes)) if columns.all().next().is_some() => {
                sets = marked(nodes, columns)?;
                let (name, list) = (nodes.table.name(), nodes.table.list(columns.all()));
                let [train, val, test] = sets.each_ref().map(Vec::len);
                self.notes.push(format!("{name}: the split is {list}: {train} training, {val} validation and {test} test nodes"));
                &nodes.table.path
            }
            (None, None) if self.settings.split_column.is_some() => {
                return Err(Error::invalid(
                    "split_column",
                    "names a column, but there is no table of nodes; set nodes=FILE",
                ));
            }
            _ => return Ok(None),
        };
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
        }
        let [mut train, val, test] = sets;
        if files.sets[0].is_none() && files.sets.iter().any(Option::is_some)
            || columns.masks[0].is_none() && columns.named.is_none() && train.is_empty()
        {
            let is_free =
                |node: &u32| val.binary_search(node).is_err() && test.binary_search(node).is_err();
            train = (0..self.nodes.len() as u32).filter(is_free).collect();
            self.notes.push(format!(
                "found no list of training nodes, so took the other {}",
                train.len()
            ));
        }
        Ok(Some((Split { train, val, test, notes: Vec::new() }, file.display().to_string())))
    }

    /// The nodes in a file of ids.
    fn listed(&mut self, path: &Path, word: &str) -> Result<Vec<u32>> {
        let is_id = |cell: &str| self.nodes.is_id(cell);
        let table = Table::open(path, &Hints { is_id: Some(&is_id), ..self.settings.hints() })?;
        let given = self
            .settings
            .id
            .as_ref()
            .filter(|_| table.has_header)
            .and_then(|name| table.find(name));
        let first = usize::from(table.index == Some(0) && table.columns.len() > 1);
        let column = given.or(table.named(names::IDS).pop()).unwrap_or(first);
        let (by_row, mut unknown, mut set) =
            (self.nodes.are_row_numbers(table.sampled(column)), Count::new(), Vec::new());
        table.each(|row| {
            let cell = row.cell(column);
            match if by_row {
                self.nodes.of_row_number(cell)
            } else {
                self.nodes.of(cell, false, path)?
            } {
                Some(node) => set.push(node),
                None if cell.is_empty() => {}
                None => unknown.add(cell, row.line),
            }
            Ok(())
        })?;
        if let Count { count: count @ 1.., cell, line } = unknown {
            return Err(Error::invalid(
                table.place(line),
                format!("{} is no node's id ({count} such rows)", quoted(&cell)),
            ));
        }
        let how = if by_row { ", by the numbers of their rows" } else { "" };
        self.notes.push(format!("{}: lists {} {word} nodes{how}", table.name(), set.len()));
        Ok(set)
    }
}

fn marked(nodes: &NodeTable, columns: &Columns) -> Result<[Vec<u32>; 3]> {
    let (table, mut sets) = (&nodes.table, [const { Vec::new() }; 3]);
    nodes.each(|node, row| {
        let refuse = |at: usize, rule: &str| {
            let (cell, name) = (quoted(row.cell(at)), &table.columns[at]);
            Err(table.error_in(
                row,
                format!("{cell} in the split's column {} must be {rule}, or blank", quoted(name)),
            ))
        };
        if let Some(at) = columns.named {
            return match set_of(row.cell(at)) {
                Some(set) => {
                    sets[set].push(node);
                    Ok(())
                }
                None if is_missing(row.cell(at)) => Ok(()),
                None => refuse(at, "train, val or test"),
            };
        }
        for (set, at) in sets.iter_mut().zip(columns.masks).filter_map(|(set, at)| Some((set, at?)))
        {
            match table.quantity(row.cell(at)) {
                Some(1.0) => set.push(node),
                Some(0.0) => {}
                None if is_missing(row.cell(at)) => {}
                _ => return refuse(at, "true or false"),
            }
        }
        Ok(())
    })?;
    Ok(sets)
}
