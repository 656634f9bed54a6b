//! Which column of a table holds the ids of its rows' nodes.

use std::collections::{HashMap, HashSet};

use super::columns::is_nothing;
use super::nodes::Nodes;
use super::{Files, Tables};
use crate::base::Result;
use crate::dataset::whole_number;
use crate::source::cell::canonical;
use crate::source::{Hints, Table, names};

/// The most columns that are tried against the edges.
const CANDIDATES: usize = 16;

/// In the table that lists the nodes. A `trained` model knows what it was called.
pub(super) fn of_nodes(
    table: &Table,
    files: &Files,
    trained: Option<&String>,
) -> Result<Option<usize>> {
    let settings = &files.settings;
    match (&settings.id, trained.and_then(|name| table.find(name)), &table.named(names::IDS)[..]) {
        (Some(name), ..) if is_nothing(table, name) => return Ok(None),
        (Some(name), ..) => return table.require("id", name).map(Some),
        (_, Some(only), _) | (.., &[only]) => return Ok(Some(only)),
        _ => {}
    }
    // From the likeliest: named as ids, the first, the labels of rows, and then any.
    let is_label = |at: usize| settings.label.iter().any(|name| table.find(name) == Some(at));
    let (first, is_of_ids) =
        (usize::from(table.index == Some(0)), |at: usize| names::is_of_ids(&table.columns[at]));
    let mut all = Vec::from_iter(
        (0..table.columns.len()).filter(|&at| !is_label(at) && could_be_ids(table, at)),
    );
    all.sort_by_key(|&at| (!is_of_ids(at), at != first, Some(at) != table.index));
    all.truncate(CANDIDATES);

    // The edges tell: the column that has most of their first rows' cells is the id.
    let (found, rows) = cells_found(table, &all, files)?;
    let best = (0..all.len()).rev().max_by_key(|&at| found[at]).map(|at| (all[at], found[at]));
    let is_numeric =
        |at: usize| table.sampled(at).all(|cell| whole_number(canonical(cell)).is_some());
    Ok(match best {
        Some((at, found))
            if found < rows
                && is_numeric(at)
                && !is_of_ids(at)
                && Some(at) != table.index
                && table.has_header =>
        {
            None
        }
        Some((at, 1..)) => Some(at),
        _ => all
            .first()
            .copied()
            .filter(|&at| is_of_ids(at) || at == first || Some(at) == table.index),
    })
}

/// Of the different cells in the first rows of the edges, how many each of these `columns` has, and
/// how many are numbers of its rows.
fn cells_found(table: &Table, columns: &[usize], files: &Files) -> Result<(Vec<usize>, usize)> {
    let edges = Table::open(&files.edges, &Hints { is_of_edges: true, ..Hints::default() })?;
    let ends = [names::SOURCES, names::TARGETS].map(|usual| edges.named(usual)).concat();
    let is_end =
        |&at: &usize| if ends.len() == 2 { ends.contains(&at) } else { Some(at) != edges.index };
    let cells = (0..edges.columns.len()).filter(is_end).flat_map(|at| edges.sampled(at));
    let (cells, mut rows): (HashMap<&str, usize>, usize) =
        (cells.map(canonical).zip(0..).collect(), 0);
    let mut found = vec![HashSet::new(); columns.len()];
    table.each(|row| {
        rows += usize::from(!row.is_blank());
        found
            .iter_mut()
            .zip(columns)
            .for_each(|(found, &at)| found.extend(cells.get(canonical(row.cell(at))).copied()));
        Ok(())
    })?;
    let as_rows =
        cells.keys().filter(|cell| whole_number(cell).is_some_and(|row| row < rows)).count();
    Ok((found.iter().map(HashSet::<usize>::len).collect(), as_rows))
}

/// In a file of features or labels, if it has one.
pub(super) fn beside(table: &Table, settings: &Tables, nodes: &Nodes) -> Option<usize> {
    let names = [&settings.id, &nodes.column].into_iter().flatten().filter(|_| table.has_header);
    let named = names.filter_map(|name| table.find(name)).chain(table.named(names::IDS));
    let first = [usize::from(table.index == Some(0)), 0];
    // Whole numbers in any other column may look like ids by chance.
    let is_telling = |&at: &usize| {
        Some(at) == table.index
            || names::is_of_ids(&table.columns[at])
            || nodes.len() > 0 && table.sampled(at).any(|cell| table.mark.number(cell).is_none())
    };
    let are_known = |at: usize| {
        nodes.len() == 0
            || 2 * table.sampled(at).filter(|cell| nodes.is_id(cell)).count() > table.sample.len()
    };
    let guesses = first.into_iter().chain((0..table.columns.len()).filter(is_telling));
    let guesses = guesses
        .filter(|&at| table.columns.len() > at.max(1) && could_be_ids(table, at) && are_known(at));
    named.chain(guesses).next()
}

/// Whether nearly all rows have another value there, and none is a fraction or prose.
fn could_be_ids(table: &Table, column: usize) -> bool {
    let is_fraction =
        |cell: &str| canonical(cell).contains(['.', ',']) && table.mark.number(cell).is_some();
    let is_prose = |cell: &str| cell.split_whitespace().nth(8).is_some();
    10 * table.distinct(column) + 9 >= 9 * table.sample.len()
        && !table.sampled(column).any(|cell| is_fraction(cell) || is_prose(cell))
}
