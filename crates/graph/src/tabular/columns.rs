//! Which column of a table of nodes is the id, the label and the split. The others are features.

use super::nodes::{NodeTable, Nodes};
use super::{Files, Tables, splits};
use crate::Result;
use crate::table::cell::canonical;
use crate::table::{Table, names, quoted};

/// The value of `id` or `label` that says there is none.
const NOTHING: &str = "none";

/// Columns of the table of nodes.
#[derive(Default)]
pub(super) struct Roles {
    pub labels: Vec<usize>,
    pub split: splits::Columns,
    pub features: Vec<usize>,
}

impl Roles {
    pub fn of(nodes: Option<&NodeTable>, files: &Files, notes: &mut Vec<String>) -> Result<Roles> {
        let (Some(nodes), settings) = (nodes, &files.settings) else { return Ok(Roles::default()) };
        let (table, mut left) = (&nodes.table, nodes.others());
        let split = splits::Columns::of(table, settings)?;
        left.retain(|at| !split.holds(*at));
        let is_here = !settings.label.is_empty()
            && settings.label.iter().all(|name| table.find(name).is_some());
        let labels = match files.labels.is_none() || is_here {
            true => labels(table, &left, settings, false)?,
            false => Vec::new(),
        };
        left.retain(|at| !labels.contains(at));
        Ok(Roles { features: features(table, left, files, notes)?, labels, split })
    }
}

/// Those of `left` that the settings allow as features.
fn features(
    table: &Table,
    mut left: Vec<usize>,
    files: &Files,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let listed = files.settings.features.iter().map(|name| table.require("features", name));
    let listed = listed.collect::<Result<Vec<_>>>()?;
    if let Some(&taken) = listed.iter().find(|at| !left.contains(at)) {
        let column = quoted(&table.columns[taken]);
        return Err(table.error(format!(
            "{column} is the id, the label or the split, so it cannot be a feature"
        )));
    }
    // A column that is called the label would give the answer away, wherever the labels come from.
    let of_labels = if files.labels.is_some() { table.named(names::LABELS) } else { Vec::new() };
    let is_out = |at: &mut usize| match files.lists_features {
        true => !listed.contains(at),
        false => is_ignored(table, *at, &files.settings) || of_labels.contains(at),
    };
    let out = Vec::from_iter(left.extract_if(.., is_out));
    if !out.is_empty() {
        notes.push(format!("{}: ignored {}", table.name(), table.list(out)));
    }
    Ok(left)
}

pub(super) fn is_ignored(table: &Table, column: usize, settings: &Tables) -> bool {
    settings.ignore.iter().any(|name| table.find(name) == Some(column))
}

/// The columns of the labels, among `left`. A file `of_labels` holds little else.
pub(super) fn labels(
    table: &Table,
    left: &[usize],
    settings: &Tables,
    of_labels: bool,
) -> Result<Vec<usize>> {
    match &settings.label[..] {
        [] => {}
        [name] if is_nothing(table, name) => return Ok(Vec::new()),
        names => return names.iter().map(|name| table.require("label", name)).collect(),
    }
    let (usual, rows) = (table.named(names::LABELS), table.sample.len());
    let is_feature = |at: usize| {
        !of_labels
            && !usual.contains(&at)
            && settings.features.iter().any(|name| table.find(name) == Some(at))
    };
    let left = Vec::from_iter(
        left.iter().copied().filter(|&at| !is_ignored(table, at, settings) && !is_feature(at)),
    );
    let among =
        |test: &dyn Fn(usize) -> bool| Vec::from_iter(left.iter().copied().filter(|&at| test(at)));
    let named = among(&|at| usual.contains(&at));
    let numeric = among(&|at| table.sampled(at).all(|cell| table.quantity(cell).is_some()));
    let repeating = among(&|at| (2..=rows / 2).contains(&table.distinct(at)));
    match (&named[..], &repeating[..]) {
        ([_], _) => Ok(named),
        _ if left.len() < 2 || of_labels && numeric == left => Ok(left),
        _ if !table.has_header => Ok(left[left.len() - 1..].into()),
        ([], [_]) => Ok(repeating),
        _ => Err(table.choose("it is not clear which column is the label", "label")),
    }
}

/// The column of ids in the table that lists the nodes.
pub(super) fn id_of_nodes(table: &Table, settings: &Tables) -> Result<Option<usize>> {
    match &settings.id {
        Some(name) if is_nothing(table, name) => return Ok(None),
        Some(name) => return table.require("id", name).map(Some),
        None => {}
    }
    let (named, first) = (table.named(names::IDS), usize::from(table.index == Some(0)));
    let is_label = |at: usize| settings.label.iter().any(|name| table.find(name) == Some(at));
    let could_be =
        |&at: &usize| at < table.columns.len() && !is_label(at) && could_be_ids(table, at);
    let of_ids = Vec::from_iter(
        (0..table.columns.len())
            .filter(|&at| names::is_of_ids(&table.columns[at]))
            .filter(could_be),
    );
    match (&named[..], &of_ids[..]) {
        ([only], _) | ([], [only]) => Ok(Some(*only)),
        ([], [at, ..]) if *at == first => Ok(Some(first)),
        ([], []) => {
            // Labels of rows that are not 0, 1, 2 and so on were chosen by someone.
            let chosen = table.index.filter(|&at| {
                !table.sampled(at).zip(0..).all(|(cell, row)| cell == format!("{row}"))
            });
            let is_text =
                |&at: &usize| table.sampled(at).any(|cell| table.mark.number(cell).is_none());
            let first = Some(first).filter(could_be);
            Ok(chosen.filter(is_text).or(first).or(table.index))
        }
        _ => Err(table.choose("it is not clear which column is the id", "id")),
    }
}

/// The column of ids in a file of features or labels, if it has one.
pub(super) fn id_beside(table: &Table, settings: &Tables, nodes: &Nodes) -> Option<usize> {
    let given = settings.id.as_ref().filter(|_| table.has_header).and_then(|name| table.find(name));
    let are_known = |at: usize| {
        let known = table.sampled(at).filter(|cell| nodes.is_id(cell)).count();
        nodes.len() == 0 || 2 * known > table.sample.len()
    };
    let first = [usize::from(table.index == Some(0)), 0].into_iter();
    let mut guesses =
        first.filter(|&at| table.columns.len() > at.max(1) && could_be_ids(table, at));
    given.or(table.named(names::IDS).first().copied()).or(guesses.find(|&at| are_known(at)))
}

/// Whether nearly all rows have another value there, and none is a fraction.
fn could_be_ids(table: &Table, column: usize) -> bool {
    let is_fraction =
        |cell: &str| canonical(cell).contains(['.', ',']) && table.mark.number(cell).is_some();
    let is_prose = |cell: &str| cell.split_whitespace().nth(8).is_some();
    10 * table.distinct(column) + 9 >= 9 * table.sample.len()
        && !table.sampled(column).any(|cell| is_fraction(cell) || is_prose(cell))
}

fn is_nothing(table: &Table, name: &str) -> bool {
    name.eq_ignore_ascii_case(NOTHING) && table.find(name).is_none()
}

/// The columns of a file of features that may be features.
pub(super) fn of_features(
    file: &NodeTable,
    files: &Files,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let (table, settings, mut left) = (&file.table, &files.settings, file.others());
    let split = splits::Columns::of(table, &Tables { split_column: None, ..settings.clone() })?;
    let named = settings.label.iter().chain(&settings.split_column).filter(|_| table.has_header);
    let taken = Vec::from_iter(
        named
            .filter_map(|name| table.find(name))
            .chain(table.named(&["label", "labels", "class", "target"])),
    );
    let is_out = |&mut at: &mut usize| {
        taken.contains(&at) || split.holds(at) || is_ignored(table, at, settings)
    };
    let out = Vec::from_iter(left.extract_if(.., is_out));
    if !out.is_empty() {
        notes.push(format!("{}: ignored {}", table.name(), table.list(out)));
    }
    Ok(left)
}
