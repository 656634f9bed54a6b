//! Whether a file names nodes by their ids, or by their places in the file that lists them.

use super::nodes::Nodes;
use super::reading::Reading;
use crate::base::Result;
use crate::schema::NodesBy;
use crate::source::Table;
use crate::text::{is_padded, whole_number};

/// What all of a file's names of nodes have in common.
#[derive(Clone, Copy, Default)]
pub(super) struct References {
    pub count: u64,
    /// Those that are some node's id.
    pub found: u64,
    /// Those that are whole numbers, and the least and the most of these.
    whole: u64,
    range: [usize; 2],
}

impl References {
    pub fn of<'a>(names: impl Iterator<Item = &'a str>, nodes: &Nodes) -> Self {
        let mut all = Self::default();
        names.for_each(|name| all.add(name, nodes));
        all
    }

    pub fn add(&mut self, name: &str, nodes: &Nodes) {
        self.count += 1;
        self.found += u64::from(nodes.ids.find(name).is_some());
        if let Some(number) = whole_number(name) {
            let [least, most] = if self.whole == 0 { [number; 2] } else { self.range };
            self.range = [least.min(number), most.max(number)];
            self.whole += 1;
        }
    }

    /// Whether all could be among so many `rows`, counted from 0 and from 1.
    pub fn fit(&self, rows: usize) -> [bool; 2] {
        let [least, most] = self.range;
        [0, 1].map(|first| {
            self.count > 0 && self.whole == self.count && first <= least && most < first + rows
        })
    }
}

impl NodesBy {
    /// For the note on a file that names nodes so.
    pub(super) fn phrase(self) -> Option<String> {
        self.first_row()
            .map(|first| format!("names nodes by the numbers of their rows, from {first}"))
    }

    /// The node that `name` stands for, if there is one.
    pub(super) fn node(self, name: &str, nodes: &Nodes) -> Option<u32> {
        let Some(first) = self.first_row() else { return nodes.ids.find(name) };
        whole_number(name)?
            .checked_sub(first)
            .filter(|&row| row < nodes.listed)
            .map(|row| row as u32)
    }
}

impl Reading<'_> {
    /// How `table` names the nodes, which must have been listed. It may have been `declared`.
    pub fn nodes_by(
        &self,
        table: &Table,
        names: References,
        declared: Option<NodesBy>,
    ) -> Result<NodesBy> {
        let nodes = &self.nodes;
        let fits = names.fit(nodes.listed);
        match declared.map(NodesBy::first_row) {
            Some(Some(first)) if fits[first] => return Ok(NodesBy::ROWS[first]),
            Some(_) => return Ok(NodesBy::Id),
            None => {}
        }
        // Beside the id `007`, a 7 has more likely lost its zeros in a spreadsheet.
        if names.found == names.count
            || fits == [false; 2]
            || nodes.ids.list().iter().any(is_padded)
        {
            return Ok(NodesBy::Id);
        }
        if names.found == 0 {
            return self
                .first_row(table, names, nodes.listed, None)
                .map(|first| NodesBy::ROWS[first]);
        } else if nodes.is_id_given {
            return Ok(NodesBy::Id);
        }
        let [least, most] = names.range;
        let first = usize::from(!fits[0]);
        self.reader.ambiguous(NodesBy::Id, || {
            table.error(format!(
                "names nodes from {least} to {most}, of which {} are not in {}. They may be ids all the \
                 same, for which set id={}, or the positions of its rows, for which set first_row={first}",
                names.count - names.found,
                nodes.origin,
                nodes.column.as_deref().unwrap_or("1"),
            ))
        })
    }

    /// The number of the first of so many `rows`, where `table` names nodes by their rows.
    pub fn first_row(
        &self,
        table: &Table,
        names: References,
        rows: usize,
        declared: Option<NodesBy>,
    ) -> Result<usize> {
        let of_edges = self.reader.description.edges.nodes_by.and_then(NodesBy::first_row);
        let mut fits = names.fit(rows);
        match (declared.and_then(NodesBy::first_row), fits, of_edges) {
            (Some(first), ..) | (None, [true, true], Some(first)) => return Ok(first),
            // The lists of the split count as the edges do.
            (None, [true, true], None) if !self.reader.is_first_release() => {
                fits = Some(self.listed_names()?.fit(rows))
                    .filter(|it| it.contains(&true))
                    .unwrap_or(fits);
            }
            _ => {}
        }
        if fits != [true; 2] {
            return Ok(usize::from(fits[1]));
        }
        self.reader.ambiguous(0, || {
            let [least, most] = names.range;
            table.error(format!(
                "names nodes from {least} to {most}, which may be the positions of {rows} rows \
                 counted from 0, or ids from 1; set first_row=0 or first_row=1"
            ))
        })
    }
}
