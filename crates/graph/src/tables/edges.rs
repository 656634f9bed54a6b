//! The table of edges.

use std::path::Path;

use super::batches::in_batches;
use super::nodes::{Count, Nodes};
use super::{Reading, Tables, columns};
use crate::base::{Error, Home, Result};
use crate::dataset::{EdgeList, EdgeWriter, check_nodes};
use crate::schema::Encoding;
use crate::source::{Hints, Table, names, quoted};

/// The edges whose places in the index fit the nearest cache.
const PREFETCHED: usize = 128;

impl Reading<'_> {
    /// A trained `encoding` tells the columns, and a new one is told them.
    pub(super) fn edges(
        &mut self,
        path: &Path,
        encoding: &mut Encoding,
        is_trained: bool,
        home: Home,
    ) -> Result<EdgeList> {
        let mut settings = self.settings.clone();
        let table = open(path, &settings, &encoding.edges, &self.nodes)?;
        self.meet(&table);
        let [source, target, weight] = encoding.edges.clone();
        let known = |name: Option<String>| name.filter(|name| table.find(name).is_some());
        settings.source = settings.source.or(known(source));
        settings.target = settings.target.or(known(target));
        settings.weight = settings.weight.or(weight);

        let Reading { nodes, notes, room, .. } = self;
        let (name, ends) = (table.name(), ends(&table, &settings, nodes)?);
        let weight = self::weight(&table, ends, &settings)?
            .filter(|_| !is_trained || settings.weight.is_some());
        if !is_trained && table.has_header {
            encoding.edges =
                [Some(ends[0]), Some(ends[1]), weight].map(|at| Some(table.columns[at?].clone()));
        }
        let sampled = || ends.into_iter().flat_map(|at| table.sampled(at));
        let by_row = nodes.are_row_numbers(sampled());
        notes.push(describe(&table, ends, weight, by_row));

        let (listed, adds) = (nodes.len(), nodes.is_open && !by_row);
        let mut edges = EdgeWriter::new(weight.is_some(), home, room)?;
        let (mut unknown, mut has_edge, mut keys) = (Count::new(), vec![false; listed], Vec::new());
        let [open, unweighted] = in_batches(&table, ends, weight, room, |batch| {
            for (edge, &line) in batch.lines.iter().enumerate() {
                if edge % PREFETCHED == 0 {
                    keys.clear();
                    let ends = 2 * edge..2 * batch.lines.len().min(edge + PREFETCHED);
                    keys.extend(ends.map(|end| nodes.ids.key(batch.id(end))));
                    nodes.ids.prefetch(&keys);
                }
                let mut node =
                    |end: usize| match (by_row, nodes.ids.get(keys[end % (2 * PREFETCHED)])) {
                        (true, _) => Ok(nodes.of_row_number(batch.id(end))),
                        (false, None) if adds => nodes.add(batch.id(end), path).map(Some),
                        (false, found) => Ok(found),
                    };
                match [node(2 * edge)?, node(2 * edge + 1)?] {
                    [Some(source), Some(target)] => {
                        for end in [source, target] {
                            if let Some(has_edge) = has_edge.get_mut(end as usize) {
                                *has_edge = true;
                            }
                        }
                        edges.push([source, target], batch.weights.get(edge).copied())?;
                    }
                    [source, _] => {
                        unknown.add(batch.id(2 * edge + usize::from(source.is_some())), line)
                    }
                }
            }
            Ok(())
        })?;

        if let Count { count: count @ 1.., cell, line } = unknown {
            let or = match is_trained {
                true => "give edges= and nodes= from the same export",
                false => "set id, source or target",
            };
            let cause = format!(
                "node {} is not in {} ({count} such edges); add it there, or {or}",
                quoted(&cell),
                nodes.origin
            );
            return Err(Error::invalid(table.place(line), cause));
        } else if listed > 0 && nodes.len() > listed && !has_edge.contains(&true) {
            let (first, origin) = (quoted(sampled().next().unwrap_or_default()), &nodes.origin);
            return Err(table.error(format!(
                "none of its nodes, such as {first}, is in {origin}; set id, source or target"
            )));
        }
        check_nodes(nodes.len()).map_err(|cause| table.error(cause))?;
        if listed > 0 && nodes.len() > listed {
            let (count, first) = (nodes.len() - listed, quoted(nodes.ids.id(listed as u32)));
            notes.push(format!(
                "{name}: added {count} nodes that only the edges name, such as {first}"
            ));
        }
        let mut alone = (0..listed).filter(|&node| !has_edge[node]);
        if let Some(first) = alone.next() {
            let (count, first) = (1 + alone.count(), quoted(nodes.ids.id(first as u32)));
            let advice =
                if is_trained { "; if they are new, give the newer edges= too" } else { "" };
            notes.push(format!(
                "{name}: has no edge for {count} of the {listed} nodes, such as {first}{advice}"
            ));
        }
        notes.extend(open.note(&name, "left out", "rows without a source or a target"));
        notes.extend(unweighted.note(&name, "gave the weight 1 to", "edges without one"));
        edges.finish()
    }
}

fn open(path: &Path, settings: &Tables, known: &[Option<String>], nodes: &Nodes) -> Result<Table> {
    let names = [&settings.source, &settings.target, &settings.weight];
    let names = names.into_iter().chain(known).flatten().map(String::as_str).collect();
    let is_id = |cell: &str| nodes.is_id(cell);
    let is_id = Some(&is_id as &dyn Fn(&str) -> bool).filter(|_| !nodes.is_open);
    let table = Table::open(path, &Hints { names, is_of_edges: true, is_id })?;
    match table.columns.len() {
        0 => Err(table.error("is empty")),
        1 => Err(table.error("has one column, and needs a source and a target, with commas, semicolons, tabs or spaces between")),
        _ => Ok(table),
    }
}

/// The columns of the source and of the target.
fn ends(table: &Table, settings: &Tables, nodes: &Nodes) -> Result<[usize; 2]> {
    let is_weight = |at: usize| match &settings.weight {
        Some(name) => table.find(name) == Some(at),
        None => table.named(names::WEIGHTS).contains(&at),
    };
    // A column `source` may also tell where an edge came from.
    let could_be_nodes = |at: usize| {
        let has_nodes = |at: usize| table.sampled(at).any(|cell| nodes.is_id(cell));
        has_nodes(at)
            || (0..table.columns.len()).filter(|&at| has_nodes(at)).count() < 2
            || table.sampled(at).all(|cell| table.mark.number(cell).is_some())
    };
    let roles = [
        ("source", &settings.source, names::SOURCES),
        ("target", &settings.target, names::TARGETS),
    ];
    let [source, target] =
        roles.map(|(setting, given, usual)| match (given, &table.named(usual)[..]) {
            (Some(name), _) => table.require(setting, name).map(Some),
            (None, &[only]) if could_be_nodes(only) => Ok(Some(only)),
            (None, _) => Ok(None),
        });
    let chosen = [source?, target?];
    let is_left = |&at: &usize| {
        !chosen.contains(&Some(at))
            && Some(at) != table.index
            && !is_weight(at)
            && !columns::is_ignored(table, at, settings)
    };
    let mut left = Vec::from_iter((0..table.columns.len()).filter(is_left));
    let needed = chosen.iter().filter(|at| at.is_none()).count();
    if left.len() > needed && table.has_header {
        // Only a column of nodes can be an end.
        let are_ids = |&at: &usize| {
            2 * table.sampled(at).filter(|cell| nodes.is_id(cell)).count() > table.sample.len()
        };
        let are_rows =
            |&at: &usize| table.distinct(at) > 1 && nodes.are_row_numbers(table.sampled(at));
        let of_ids = |&at: &usize| {
            names::is_of_ids(&table.columns[at]) && !table.named(names::IDS).contains(&at)
        };
        let tests: [&dyn Fn(&usize) -> bool; 3] = [&are_ids, &of_ids, &are_rows];
        let mut narrowed =
            tests.into_iter().map(|test| Vec::from_iter(left.iter().copied().filter(test)));
        left = narrowed
            .find(|columns| columns.len() == needed)
            .unwrap_or_else(|| numbered_pair(table, &left));
    }
    let mut left = left.into_iter();
    match chosen.map(|at| at.or_else(|| left.next())) {
        [Some(source), Some(target)] if source != target => Ok([source, target]),
        [None, _] => Err(table.choose(
            "it is not clear which columns are the source and the target (a table of nodes goes in nodes=)",
            "source= and target",
        )),
        _ => Err(table.choose("it is not clear which column is the target", "target")),
    }
}

/// The two columns that are called alike but for a 1 and a 2, or an A and a B, if there is one such pair.
fn numbered_pair(table: &Table, left: &[usize]) -> Vec<usize> {
    let is_pair = |pair: &&[usize]| {
        let [first, second] = [0, 1].map(|which| names::key(&table.columns[pair[which]]));
        let stem = |ends: [char; 2]| first.strip_suffix(ends[0]).zip(second.strip_suffix(ends[1]));
        [['1', '2'], ['a', 'b']].into_iter().filter_map(stem).any(|(first, second)| first == second)
    };
    match Vec::from_iter(left.windows(2).filter(is_pair))[..] {
        [only] => only.into(),
        _ => Vec::new(),
    }
}

fn weight(table: &Table, ends: [usize; 2], settings: &Tables) -> Result<Option<usize>> {
    let is_free = |at: &usize| !ends.contains(at) && !columns::is_ignored(table, *at, settings);
    match &settings.weight {
        Some(name) => table.require("weight", name).map(Some),
        None => Ok(table.named(names::WEIGHTS).into_iter().find(is_free)),
    }
}

fn describe(table: &Table, ends: [usize; 2], weight: Option<usize>, by_row: bool) -> String {
    let [source, target] = ends.map(|at| quoted(&table.columns[at]));
    let mut note = format!("{}: {source} is the source and {target} the target", table.name());
    let is_text =
        |at: usize| table.sampled(at).all(|cell| !cell.contains(|c: char| c.is_ascii_digit()));
    if table.has_header
        && ends.iter().all(|&at| is_text(at))
        && table.named(names::SOURCES).is_empty()
    {
        note += " (if that first row is an edge, set source=1 target=2)";
    }
    if by_row {
        note += ", as numbers of the nodes' rows";
    }
    let unused = (0..table.columns.len())
        .filter(|at| !ends.contains(at) && ![weight, table.index].contains(&Some(*at)));
    note.extend(weight.map(|at| format!("; {} is the weight", quoted(&table.columns[at]))));
    note.extend(
        Some(table.list(unused))
            .filter(|list| !list.is_empty())
            .map(|list| format!("; ignored {list}")),
    );
    note
}
