//! A table that names pairs of nodes, or single sources, beside the data.

use std::path::Path;
use std::sync::mpsc::sync_channel;
use std::thread;

use crate::base::{Error, MemoryBudget, Result, quoted};
use crate::columns::{Request, unfit_id};
use crate::dataset::Pair;
use crate::schema::{Ends, Parser};
use crate::source::{Cell, Hints, Options, Table};
use crate::text::{canonical, names};

/// The rows of a batch.
const BATCH: usize = 8192;
/// What a column is called that tells edges from pairs that are none.
const VERDICTS: &[&str] =
    &["label", "y", "link", "linked", "edge", "isedge", "exists", "connected"];

/// An open table, with its columns of sources and perhaps of targets.
pub struct PairFile {
    table: Table,
    columns: Vec<usize>,
    end: usize,
}

impl PairFile {
    /// For a prediction on the data of `request`. It has a target too if its rows `are_pairs`.
    pub fn for_prediction(
        path: &Path,
        are_pairs: bool,
        request: &Request,
        is_id: &dyn Fn(&str) -> bool,
        budget: &MemoryBudget,
    ) -> Result<PairFile> {
        let stored = request.schema.and_then(|it| it.tables.charset.as_ref()?.parse().ok());
        let options =
            Options { charset: request.tables.charset.or(stored), ..Options::new(budget) };
        let ends = request.schema.and_then(|it| it.ends.clone()).unwrap_or_default();
        Self::open(path, 1 + usize::from(are_pairs), &ends, is_id, &options)
    }

    /// Its first `count` ends are the columns that are called as the data's `ends`, or as is usual, or
    /// else the only ones.
    pub(crate) fn open(
        path: &Path,
        count: usize,
        ends: &Ends,
        is_id: &dyn Fn(&str) -> bool,
        options: &Options,
    ) -> Result<PairFile> {
        let own = ends
            .names
            .each_ref()
            .map(|name| Some(&**name).filter(|it| it.contains(char::is_alphabetic)));
        let is_id = |cell: &str| {
            let is_of = |prefix: &String| is_id(&format!("{prefix}{}", canonical(cell)));
            ends.prefixes.iter().any(is_of)
        };
        let names = own.into_iter().flatten().collect();
        let hints = Hints { names, is_of_edges: count == 2, is_id: Some(&is_id), header: None };
        let table = Table::open(path, &hints, options)?;

        let usual = [names::SOURCES, names::TARGETS];
        let mut columns = Vec::from_iter((0..count).map(|end| {
            let of_ids = || table.named(names::IDS).pop().filter(|_| count == 1);
            let related = |name| {
                let all = (0..table.columns.len())
                    .filter(|&at| names::nouns(&table.columns[at]) == names::nouns(name));
                Some(Vec::from_iter(all)).filter(|all| all.len() == 1 && ends.two_types)?.pop()
            };
            own[end]
                .and_then(|name| table.find(name).or_else(|| related(name)))
                .or_else(|| table.named(usual[end]).pop())
                .or_else(of_ids)
        }));
        let mut left = Vec::from_iter(
            (0..table.columns.len())
                .filter(|&at| Some(at) != table.index && !columns.contains(&Some(at))),
        );
        if !table.has_names() || left.len() == columns.iter().filter(|it| it.is_none()).count() {
            left.reverse();
            columns.iter_mut().filter(|it| it.is_none()).for_each(|column| *column = left.pop());
        }
        match columns.into_iter().collect::<Option<Vec<_>>>() {
            _ if table.columns.is_empty() => Err(table.error("is empty")),
            Some(columns) if columns.first() != columns.get(1) => {
                let is_of_targets = own[1].is_some_and(|name| table.find(name) == Some(columns[0]));
                Ok(PairFile { table, columns, end: usize::from(is_of_targets) })
            }
            _ => {
                let needed = (0..count).map(|end| quoted(own[end].unwrap_or(usual[end][0])));
                let needed = Vec::from_iter(needed).join(" and ");
                let all = table.list(0..table.columns.len());
                Err(table.error(format!(
                    "needs {needed} as the names of its ids; its columns are {all}"
                )))
            }
        }
    }

    /// 1 if its first ids are called as the data's targets are, and else 0.
    pub fn end(&self) -> usize {
        self.end
    }

    /// Visits each row's ids and its line.
    fn each(&self, mut visit: impl FnMut(Vec<String>, u64) -> Result<()>) -> Result<()> {
        self.table.each(&self.columns, |row| {
            if row.is_blank {
                return Ok(());
            }
            let id = |(cell, end): (Cell, &str)| match unfit_id(&cell) {
                Some(cause) => Err(self.table.error_in(row.line, cause)),
                None if cell.is_null() => {
                    Err(self.table.error_in(row.line, format!("has no {end}")))
                }
                None => Ok(cell.key().into_owned()),
            };
            visit(row.cells().zip(["source", "target"]).map(id).collect::<Result<_>>()?, row.line)
        })
    }

    /// The ids of its rows, a few thousand rows at a time. There is at least one batch.
    pub fn batches(self) -> impl Iterator<Item = Result<Vec<Vec<String>>>> + Send {
        let (sender, receiver) = sync_channel(1);
        thread::spawn(move || {
            let mut batch = Vec::new();
            let read = self.each(|ids, _| {
                if batch.len() == BATCH {
                    sender.send(Ok(std::mem::take(&mut batch))).map_err(|_| Error::Stopped)?;
                }
                batch.push(ids);
                Ok(())
            });
            _ = sender.send(read.map(|()| batch));
        });
        receiver.into_iter()
    }

    /// Its rows as edges. `find` gives the node of an id at one end, if it has one.
    pub(crate) fn edges(
        &self,
        ignored: &[String],
        budget: &MemoryBudget,
        mut find: impl FnMut(usize, &str) -> Result<Option<u32>>,
    ) -> Result<Vec<Pair>> {
        let is_ignored = |at: &usize| {
            self.columns.contains(at) || ignored.iter().any(|it| self.table.find(it) == Some(*at))
        };
        check_no_negatives(
            &self.table,
            (0..self.table.columns.len()).filter(|at| !is_ignored(at)),
        )?;
        let mut pairs = Vec::new();
        self.each(|ids, line| {
            let mut node = |end: usize| {
                let cause = || {
                    format!(
                        "{} is no node of the data; add it to the nodes, or remove this row",
                        quoted(&ids[end])
                    )
                };
                find(end, &ids[end])?.ok_or_else(|| self.table.error_in(line, cause()))
            };
            pairs.push([node(0)?, node(1)?]);
            budget.check_nodes(pairs.len(), 96 * pairs.len(), &self.table.path)
        })?;
        if pairs.is_empty() { Err(self.table.error("has no rows")) } else { Ok(pairs) }
    }

    pub(crate) fn table(&self) -> &Table {
        &self.table
    }
}

/// Refuses edges of which one of these `columns` says that some are none.
pub(crate) fn check_no_negatives(
    table: &Table,
    columns: impl Iterator<Item = usize>,
) -> Result<()> {
    let verdicts = table.named(VERDICTS);
    for at in columns.filter(|at| verdicts.contains(at) && table.declared[*at].refusal.is_none()) {
        let mut first = None;
        let mut are_flags = true;
        table.each(&[at], |row| {
            match Parser::PLAIN.number(&row.cell(0)) {
                Some(0.0) => _ = first.get_or_insert(row.line),
                number => are_flags &= number == Some(1.0) || row.cell(0).is_missing(),
            }
            Ok(())
        })?;
        if let Some(line) = first.filter(|_| are_flags) {
            let name = &table.columns[at];
            let cause = format!(
                "{} seems to say that this pair is no edge; remove such rows, or set ignore={name}",
                quoted(name)
            );
            return Err(table.error_in(line, cause));
        }
    }
    Ok(())
}
