//! A table with a row for each node.

use super::annotated::Annotated;
use crate::base::{Result, quoted};
use crate::source::{Cell, Row};

pub(crate) struct NodeTable {
    pub file: Annotated,
    /// Only the rows of the nodes below this count.
    pub nodes: usize,
    /// For each row that counts, its node or `NONE`.
    pub node_of_row: Vec<u32>,
    /// Those of the rows whose node an earlier row has, ascending.
    pub repeats: Vec<usize>,
    /// Whether a blank row counts. Without ids, it may be a node of which nothing is known.
    pub counts_blanks: bool,
}

impl NodeTable {
    /// Visits each node that has a row, once.
    pub fn each(
        &self,
        columns: &[usize],
        mut visit: impl FnMut(u32, &Row) -> Result<()>,
    ) -> Result<()> {
        let mut repeats = self.repeats.iter().peekable();
        self.each_row(columns, |number, node, row| match repeats.next_if_eq(&&number) {
            Some(_) => Ok(()),
            None => visit(node, row),
        })
    }

    /// Visits each row that has a node.
    pub fn each_with_repeats(
        &self,
        columns: &[usize],
        mut visit: impl FnMut(u32, &Row) -> Result<()>,
    ) -> Result<()> {
        self.each_row(columns, |_, node, row| visit(node, row))
    }

    fn each_row(
        &self,
        columns: &[usize],
        mut visit: impl FnMut(usize, u32, &Row) -> Result<()>,
    ) -> Result<()> {
        let mut nodes = self.node_of_row.iter().enumerate();
        self.file.table.each(columns, |row| {
            match (self.counts_blanks || !row.is_blank).then(|| nodes.next()).flatten() {
                Some((number, &node)) if (node as usize) < self.nodes => visit(number, node, row),
                _ => Ok(()),
            }
        })
    }
}

/// Why a cell cannot be an id, if it cannot.
#[inline]
pub(crate) fn unfit_id(cell: &Cell) -> Option<String> {
    let cause = match cell {
        Cell::List(_) => "is a list; give each of its items a row",
        _ if cell.is_rounded() => {
            "is a long number that has lost digits, so ids may have merged; export them as text or integers"
        }
        _ => return None,
    };
    Some(format!("the id {} {cause}", quoted(&cell.shown())))
}
