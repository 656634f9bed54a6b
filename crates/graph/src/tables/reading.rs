//! What all steps of one reading share, and how each opens a table.

use std::path::Path;

use super::files::Files;
use super::nodes::Nodes;
use crate::base::{MemoryBudget, Result, printable};
use crate::columns::{Annotated, ColumnReader, Request, Tables, Unmatched};
use crate::schema::Which;
use crate::source::{Hints, Table};

pub(super) struct Reading<'a> {
    pub files: &'a Files,
    pub reader: ColumnReader<'a>,
    pub nodes: Nodes,
    unmatched: Unmatched<'a>,
}

impl<'a> Reading<'a> {
    pub fn new(
        files: &'a Files,
        request: &'a Request<'a>,
        budget: &'a MemoryBudget,
    ) -> Result<Self> {
        let mut reader = ColumnReader::new(&files.settings, request, budget)?;
        reader.lists_features = files.lists_features;
        reader.report.notes.clone_from(&files.notes);
        let unmatched = Unmatched::new(&reader);
        Ok(Self { files, reader, nodes: Nodes::new(budget), unmatched })
    }

    /// The names that a header of this table may hold.
    pub fn known_names(&self, which: Which) -> Vec<&str> {
        let Tables {
            source, target, weight, time, id, label, features, ignore, split_column, ..
        } = self.reader.settings;
        let given: Vec<_> = match which {
            Which::Edges => [source, target, weight, time].into_iter().flatten().collect(),
            _ => label.iter().chain(features).chain(ignore).chain(id).chain(split_column).collect(),
        };
        let described = self.reader.description.table(which).columns.keys();
        given.into_iter().chain(described).map(String::as_str).collect()
    }

    /// `is_id` tells a node's id, where a row of this table should have one.
    pub fn open(
        &self,
        path: &Path,
        which: Which,
        is_id: Option<&dyn Fn(&str) -> bool>,
    ) -> Result<Annotated> {
        let described = self.reader.description.table(which);
        // A later export may be laid out otherwise.
        let header = described.header.filter(|_| self.reader.trained.is_none());
        let hints = Hints {
            names: self.known_names(which),
            is_of_edges: which == Which::Edges,
            is_id,
            header,
        };
        let table = Table::open(path, &hints, &self.reader.options)?;
        self.reader.annotate(table, which, described)
    }

    /// Says how `file` was read, and notes its columns.
    pub fn meet(&mut self, file: &Annotated) {
        self.meet_table(&file.table);
    }

    pub fn meet_table(&mut self, table: &Table) {
        self.reader.report.notes.extend(table.note().map(|note| printable(&note).into()));
        self.unmatched.meet(table);
    }

    pub fn check_matched(&self) -> Result<()> {
        self.unmatched.check()
    }

    /// Adds what was decided of `file` to the description.
    pub fn record(&mut self, file: &Annotated) {
        *self.reader.description.table_mut(file.which) =
            file.describe(&mut self.reader.report.remarks.reasons);
    }
}
