//! A directed graph with the reverse of each edge, since a node's part matters to both directions.

use crate::base::{Destination, MemoryBudget, Result};
use crate::matrix::{Entries, Repeats, SparseRows, sort};

/// The structure of `edges` and of its transpose in one: in memory if that leaves room to
/// partition it, and else in a scratch file.
pub(super) fn undirected(edges: &SparseRows, budget: &MemoryBudget) -> Result<SparseRows> {
    let spare = budget.bytes.saturating_sub(super::least_bytes(edges.rows()));
    let destination = if 8 * edges.entries() <= spare as u64 {
        Destination::Memory
    } else {
        Destination::Scratch
    };
    Ok(sort(
        BothWays(edges),
        (edges.rows(), false),
        Repeats::Max,
        (destination, "undirected"),
        budget,
    )?
    .0)
}

struct BothWays<'a>(&'a SparseRows);

impl Entries for BothWays<'_> {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        self.0.each(|row, column, _| visit(row, column, 1.0).and_then(|()| visit(column, row, 1.0)))
    }
}
