//! The files that list the training, validation and test nodes.

use std::path::Path;

use super::reading::Reading;
use super::references::References;
use super::report::Cases;
use crate::base::{Result, quoted};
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
        let mut all = References::default();
        for list in self.lists()? {
            if !self.can_only_be_ids(&list)? {
                list.each(|name, _| all.add(name, &self.nodes))?;
            }
        }
        Ok(all)
    }

    fn can_only_be_ids(&self, list: &List) -> Result<bool> {
        let mut names = References::default();
        list.each(|name, _| names.add(name, &self.nodes))?;
        Ok(names.found == names.count && names.fit(self.nodes.listed) == [false; 2])
    }

    /// The nodes of each set. There must be a list.
    pub fn listed(&mut self) -> Result<[Vec<u32>; 3]> {
        let (lists, mut sets) = (self.lists()?, [const { Vec::new() }; 3]);
        let open = lists.iter().find(|list| !self.can_only_be_ids(list).unwrap_or(true));
        let by = self.nodes_by(
            &open.unwrap_or(&lists[0]).table,
            self.listed_names()?,
            self.description.lists_by,
        )?;
        self.description.lists_by = Some(by);
        for list in lists {
            let nodes_by = if self.can_only_be_ids(&list)? { NodesBy::Id } else { by };
            let (set, mut unknown) = (&mut sets[list.set], Cases::default());
            list.each(|name, line| match nodes_by.node(name, &self.nodes) {
                Some(node) => set.push(node),
                None => unknown.add(name, line),
            })?;
            if let Cases { count: count @ 1.., cell, line } = unknown {
                let cause = format!("{} is no node's id ({count} such rows)", quoted(&cell));
                return Err(list.table.error_in(line, cause));
            }
            let how = nodes_by.phrase().map_or(String::new(), |how| format!(", and {how}"));
            let note = format!("lists {} {} nodes{how}", set.len(), WORDS[list.set]);
            self.report.note(list.table.name(), note);
        }
        Ok(sets)
    }

    fn lists(&self) -> Result<Vec<List>> {
        let paths = self.files.sets.iter().enumerate().filter(|_| self.request.reads_labels);
        paths.filter_map(|(set, path)| Some(self.open_list(set, path.as_ref()?))).collect()
    }

    fn open_list(&self, set: usize, path: &Path) -> Result<List> {
        let is_id = |cell: &str| self.nodes.is_id(cell);
        let hints = Hints {
            names: self.known_names(Which::Nodes),
            is_id: Some(&is_id),
            ..Hints::default()
        };
        let table = Table::open(path, &hints, &self.options)?;
        let given = [&self.settings.id, &self.nodes.column].into_iter().flatten();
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
