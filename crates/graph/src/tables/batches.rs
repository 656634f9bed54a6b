//! The rows of a table of edges, parsed on one thread while another finds their nodes.

use std::sync::mpsc::sync_channel;
use std::{mem, panic, thread};

use super::nodes::Count;
use crate::base::{Progress, Result, Room};
use crate::source::cell::{canonical, is_missing};
use crate::source::{Row, Table, quoted};

/// About what an edge takes in a batch, half of it for the text of its ids.
const EDGE_BYTES: usize = 64;
/// The batches that may wait.
const AHEAD: usize = 2;

/// Some edges. End 2 e is the source of edge e, and the next its target.
pub(super) struct Batch {
    pub lines: Vec<u64>,
    /// Empty without weights.
    pub weights: Vec<f32>,
    text: String,
    /// Where each end's id ends in `text`.
    ends: Vec<usize>,
}

impl Batch {
    fn new(edges: usize) -> Self {
        let (lines, ends) = (Vec::with_capacity(edges), Vec::with_capacity(2 * edges));
        Self {
            lines,
            weights: Vec::new(),
            text: String::with_capacity(edges * EDGE_BYTES / 2),
            ends,
        }
    }

    #[inline]
    pub fn id(&self, end: usize) -> &str {
        canonical(
            &self.text[end.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[end]],
        )
    }
}

/// Visits the edges in order. Counts the rows that lack an end, and those that lack their weight.
pub(super) fn in_batches(
    table: &Table,
    ends: [usize; 2],
    weight: Option<usize>,
    room: &Room,
    mut visit: impl FnMut(&Batch) -> Result<()>,
) -> Result<[Count; 2]> {
    let ((sender, receiver), size) = (sync_channel(AHEAD), room.buffer().div_ceil(EDGE_BYTES));
    let progress = Progress::current();
    let parse = move || {
        progress.adopt();
        let (mut batch, [mut open, mut unweighted]) =
            (Batch::new(size), [const { Count::new() }; 2]);
        // The receiver leaves only with an error of its own, which then counts.
        let send = |batch| sender.send(batch).map_err(|_| table.error("was not read to its end"));
        table.each(|row| {
            let ids = ends.map(|at| row.cell(at));
            if !ids.iter().any(|id| matches!(*id, "" | "NULL" | "\\N")) {
                for id in ids {
                    batch.text.push_str(id);
                    batch.ends.push(batch.text.len());
                }
                batch.lines.push(row.line);
                batch.weights.extend(
                    weight.map(|at| weight_of(table, &row, at, &mut unweighted)).transpose()?,
                );
            } else if !row.is_blank() {
                open.add("", row.line);
            }
            let is_full = batch.lines.len() == size || batch.text.len() >= size * EDGE_BYTES / 2;
            if is_full { send(mem::replace(&mut batch, Batch::new(size))) } else { Ok(()) }
        })?;
        send(batch).map(|()| [open, unweighted])
    };
    thread::scope(|scope| {
        let parser = scope.spawn(parse);
        let visited = receiver.into_iter().try_for_each(|batch| visit(&batch));
        visited.and(parser.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}

fn weight_of(table: &Table, row: &Row, column: usize, unweighted: &mut Count) -> Result<f32> {
    let cell = row.cell(column);
    if is_missing(cell) && !cell.to_lowercase().contains("inf") {
        unweighted.add(cell, row.line);
        return Ok(1.0);
    }
    let weight = table.mark.number(cell).map(|weight| weight as f32);
    weight.filter(|weight| (0.0..f32::INFINITY).contains(weight)).ok_or_else(|| {
        let (cell, name) = (quoted(cell), &table.columns[column]);
        table.error_in(
            row,
            format!("the weight {cell} is not a number from 0 up; mend it, or set ignore={name}"),
        )
    })
}
