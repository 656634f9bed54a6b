//! The files that list the training, validation and test nodes.

use std::path::Path;

use super::reading::Reading;
use super::references::References;
use crate::base::{Result, quoted};
use crate::columns::Cases;
use crate::schema::{NodesBy, Which};
use crate::source::{Hints, Table};
use crate::text::names;

const WORDS: [&str; 3] = ["training", "validation", "test"];

struct List {
    /// Which of the three sets it is.
    set: usize,
    table: Table,
    column: usize,
}

impl List {
    /// Visits each name with its line.
    fn each(&self, mut visit: impl FnMut(&str, u64)) -> Result<()> {
        self.table.each(&[self.column], |row| {
            if !row.cell(0).is_null() {
                visit(&row.cell(0).key(), row.line);
            }
            Ok(())
        })
    }
}

impl Reading<'_> {
    /// What the names in all lists have in common.
    pub fn listed_names(&self) -> Result<References> {
        Ok(self.survey_lists(&self.lists()?)?.0)
    }

    /// The names of those that may have rows, and for each whether it can only have ids.
    fn survey_lists(&self, lists: &[List]) -> Result<(References, Vec<bool>)> {
        let mut all = References::default();
        let mut only_ids = Vec::new();
        for list in lists {
            let mut own = References::default();
            let mut joint = all;
            list.each(|name, _| {
                own.add(name, &self.nodes);
                joint.add(name, &self.nodes);
            })?;
            let has_ids = own.found == own.count && own.fit(self.nodes.listed) == [false; 2];
            all = if has_ids { all } else { joint };
            only_ids.push(has_ids);
        }
        Ok((all, only_ids))
    }

    /// The nodes of each set. There must be a list.
    pub fn listed(&mut self) -> Result<[Vec<u32>; 3]> {
        let lists = self.lists()?;
        let mut sets = [const { Vec::new() }; 3];
        let (names, only_ids) = self.survey_lists(&lists)?;
        let open = &lists[only_ids.iter().position(|only| !only).unwrap_or(0)];
        let by = self.nodes_by(&open.table, names, self.reader.description.lists_by)?;
        self.reader.description.lists_by = Some(by);
        for (list, only_ids) in lists.into_iter().zip(only_ids) {
            let nodes_by = if only_ids { NodesBy::Id } else { by };
            let set = &mut sets[list.set];
            let mut unknown = Cases::default();
            list.each(|name, line| match nodes_by.node(name, &self.nodes) {
                Some(node) => set.push(node),
                None => unknown.add(name, line),
            })?;
            if let Cases { count: count @ 1.., cell, line } = unknown
                && !self.reader.is_checked()
            {
                let cause = format!("{} is no node's id ({count} such rows)", quoted(&cell));
                return Err(list.table.error_in(line, cause));
            }
            let how = nodes_by.phrase().map_or(String::new(), |how| format!(", and {how}"));
            let note = format!("lists {} {} nodes{how}", set.len(), WORDS[list.set]);
            self.reader.report.note(list.table.name(), note);
        }
        Ok(sets)
    }

    fn lists(&self) -> Result<Vec<List>> {
        let paths = self.files.sets.iter().enumerate().filter(|_| self.reader.request.reads_labels);
        paths.filter_map(|(set, path)| Some(self.open_list(set, path.as_ref()?))).collect()
    }

    fn open_list(&self, set: usize, path: &Path) -> Result<List> {
        let is_id = |cell: &str| self.nodes.is_id(cell);
        let hints = Hints {
            names: self.known_names(Which::Nodes),
            is_id: Some(&is_id),
            ..Hints::default()
        };
        let table = Table::open(path, &hints, &self.reader.options)?;
        let given = [&self.reader.settings.id, &self.nodes.column].into_iter().flatten();
        let given = given.filter(|_| table.has_header()).find_map(|name| table.find(name));
        let first = usize::from(table.index == Some(0) && table.columns.len() > 1);
        let column = given.or(table.named(names::IDS).pop()).unwrap_or(first);
        if table.columns.is_empty() {
            Err(table.error("is empty"))
        } else {
            Ok(List { set, table, column })
        }
    }
}
