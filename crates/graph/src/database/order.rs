//! Rows become nodes in the order of their times and keys, so that no order of rows shows in the result.
//! The rows up to any time are then the first of their table.

use rayon::prelude::*;

use super::structure::codes;
use super::table::{DbTable, Foreign, Reading};
use crate::base::Result;
use crate::dataset::{IdList, Ids, NONE};
use crate::schema::name_order;

impl Reading<'_> {
    /// Rows that are later than all rows of the `target` can reach no answer, and are dropped.
    pub fn order_rows(&mut self, target: Option<usize>) -> Result<()> {
        let last =
            target.and_then(|at| self.tables[at].times.iter().copied().max()).unwrap_or(i64::MAX);
        for at in self.tables.used() {
            let table = &self.tables[at];
            let contents = table
                .key
                .is_empty()
                .then(|| codes(table, &ranking_columns(table, Some(at) == target), false))
                .transpose()?;
            let ranks = contents.as_ref().unwrap_or(&table.codes);
            // A row without its time is in no row's past, and may be of the future.
            let is_needed = Some(at) == target || self.tables.referring_to(at).next().is_some();
            let is_kept = |&row: &u32| {
                table.rows.node_of_row[row as usize] != NONE
                    && table.time_of(row as usize) <= last
                    && (is_needed || !table.lacks_time(row as usize))
            };
            let kept = (0..table.len() as u32).filter(is_kept);
            let mut keys = Vec::from_iter(
                kept.map(|row| (table.time_of(row as usize), ranks[row as usize], row)),
            );
            drop(contents);
            keys.par_sort_unstable();
            let order = Vec::from_iter(keys.iter().map(|key| key.2));
            drop(keys);
            self.tables[at].reorder(&order);
        }
        for at in self.tables.used() {
            for place in 0..self.tables[at].references.len() {
                let mut rows = std::mem::take(&mut self.tables[at].references[place].rows);
                let nodes = &self.tables[self.tables[at].references[place].table].rows.node_of_row;
                rows.iter_mut()
                    .filter(|row| **row < Foreign::DANGLING)
                    .for_each(|row| *row = nodes[*row as usize]);
                self.tables[at].references[place].rows = rows;
            }
        }
        Ok(())
    }

    /// The ids of a table's nodes in the order of its rows, and the node of each. A question's has its time too.
    pub fn ids(&self, at: usize, are_questions: bool) -> Result<(IdList, Vec<u32>)> {
        let table = &self.tables[at];
        let key = if are_questions { &table.references[0].columns } else { &table.key };
        let columns = [&key[..], if are_questions { &table.time[..] } else { &[] }].concat();
        let mut ids = IdList::new();
        let mut nodes = Vec::with_capacity(table.len());
        table.rows.each(&columns, |node, row| {
            let parts =
                Vec::from_iter(row.cells().take(key.len()).map(|cell| cell.key().into_owned()));
            let mut id = if key.is_empty() { nodes.len().to_string() } else { parts.join("+") };
            if are_questions {
                let time = Vec::from_iter(
                    row.cells()
                        .skip(key.len())
                        .filter(|it| !it.is_null())
                        .map(|it| it.shown().into_owned()),
                );
                id = format!("{id}{}{}", Ids::BEFORE_TIME, time.join(" "));
            }
            ids.push(&id.replace('\0', ""));
            nodes.push(node);
            Ok(())
        })?;
        Ok((ids, nodes))
    }
}

/// What orders the rows of a table without a key: all that they say. In the table that is predicted that
/// is only its references, as no label may count.
pub(super) fn ranking_columns(table: &DbTable, is_target: bool) -> Vec<usize> {
    let counts = |at: &usize| match is_target {
        true => table.references.iter().any(|reference| reference.columns.contains(at)),
        false => Some(*at) != table.table().index && !table.time.contains(at),
    };
    let mut columns = Vec::from_iter(table.profiles.iter().map(|it| it.0).filter(counts));
    columns.sort_by_cached_key(|&at| name_order(table.column(at)));
    columns
}

impl DbTable {
    /// `order` has the row of each node.
    fn reorder(&mut self, order: &[u32]) {
        fn arrange<T: Copy>(values: &mut Vec<T>, order: &[u32]) {
            if !values.is_empty() {
                *values = order.iter().map(|&row| values[row as usize]).collect();
            }
        }
        arrange(&mut self.codes, order);
        arrange(&mut self.times, order);
        self.references.iter_mut().for_each(|reference| arrange(&mut reference.rows, order));
        self.rows.node_of_row.fill(NONE);
        order.iter().zip(0..).for_each(|(&row, node)| self.rows.node_of_row[row as usize] = node);
        self.rows.nodes = order.len();
        self.fitted_nodes = order.len();
    }
}
