//! Which columns of the table of edges are the source, the target and the weight.

use std::cell::OnceCell;
use std::path::Path;

use twox_hash::XxHash3_64;

use super::id_column::readable;
use super::reading::Reading;
use crate::base::{Error, MemoryBudget, Result};
use crate::columns::Annotated;
use crate::dataset::IdIndex;
use crate::schema::{Distinct, OwnEnd, Role, Which};
use crate::source::{Cell, Table};
use crate::text::{Mark, canonical, names, whole_number};

/// A table of edges without named ends seldom has more columns.
const NARROW: usize = 4;
/// Whole numbers of no more values may be amounts.
const FEW_AMOUNTS: u64 = 32;

/// The likely ids of a table of nodes. They are read only if the names leave a choice.
pub(super) struct LikelyIds<'a> {
    nodes: Option<&'a Annotated>,
    budget: &'a MemoryBudget,
    /// With the number of rows.
    read: OnceCell<(IdIndex, usize)>,
}

impl<'a> LikelyIds<'a> {
    pub fn new(nodes: Option<&'a Annotated>, budget: &'a MemoryBudget) -> Self {
        Self { nodes, budget, read: OnceCell::new() }
    }

    fn get(&self) -> &(IdIndex, usize) {
        self.read.get_or_init(|| {
            let mut ids = IdIndex::new(self.budget);
            let mut rows = 0;
            // A fault in that table is reported when it is read for good.
            _ = self.nodes.and_then(|nodes| {
                let column = likely_id(nodes)?;
                Some(nodes.table.each(&[column], |row| {
                    let cell = row.cell(0);
                    rows += 1;
                    if ids.bytes() < self.budget.bytes / 2 && ids.find(&cell.key()).is_none() {
                        ids.add(&cell.key());
                    }
                    Ok(())
                }))
            });
            (ids, rows)
        })
    }

    fn has(&self, id: &str) -> bool {
        self.get().0.find(id).is_some()
    }

    fn is_named_for_nodes(&self, name: &str) -> bool {
        let own = self.nodes.and_then(likely_id_name);
        names::nouns(name).iter().any(|noun| names::ENTITIES.contains(&&**noun))
            || own.is_some_and(|own| names::are_related(name, own))
    }

    /// Where no column is known to have the ids, any may that has `id` once.
    fn may_have(&self, id: &str) -> bool {
        let is_open = |it: &&Annotated| !it.is_settled(Role::Id) && it.named(names::IDS).is_empty();
        self.has(id)
            || self.nodes.filter(is_open).is_some_and(|nodes| {
                let columns = readable(nodes);
                let mut counts = vec![0; columns.len()];
                _ = nodes.table.each(&columns, |row| {
                    for (count, cell) in counts.iter_mut().zip(row.cells()) {
                        *count += u64::from(matches!(cell, Cell::Text(text) if text == id));
                    }
                    Ok(())
                });
                counts.contains(&1)
            })
    }
}

fn likely_id(nodes: &Annotated) -> Option<usize> {
    let open = nodes.undecided();
    let of_ids = open.iter().find(|&&at| names::is_of_ids(&nodes.table.columns[at]));
    let first = open.iter().find(|&&at| Some(at) != nodes.table.index);
    nodes.only(Role::Id).or(nodes.named(names::IDS).pop()).or(of_ids.or(first).copied())
}

fn likely_id_name(nodes: &Annotated) -> Option<&str> {
    Some(&nodes.table.columns[likely_id(nodes)?])
}

/// What one pass finds in a column that may be an end.
#[derive(Clone, Default)]
struct Found {
    distinct: Distinct,
    filled: u64,
    ids: u64,
    rows: u64,
    words: u64,
}

impl Reading<'_> {
    /// Opens the table of edges, and gives each of its columns a role.
    pub fn edge_table(&self, path: &Path, nodes: Option<&Annotated>) -> Result<Annotated> {
        let likely = &LikelyIds::new(nodes, self.reader.budget);
        let is_id = |cell: &str| likely.may_have(&canonical(cell));
        let mut file = self.open(path, Which::Edges, nodes.map(|_| &is_id as _))?;
        match file.table.columns.len() {
            0 => return Err(file.table.error("is empty")),
            1 => {
                let cause = "has one column, and needs a source and a target, with commas, semicolons, tabs or spaces between";
                return Err(file.table.error(cause));
            }
            _ => {}
        }
        let settings = self.reader.settings;
        file.assign(Role::Source, "source", settings.source.as_slice())?;
        file.assign(Role::Target, "target", settings.target.as_slice())?;
        file.assign(Role::Weight, "weight", settings.weight.as_slice())?;
        file.assign(Role::Time, "time", settings.time.as_slice())?;
        let trained = self.reader.trained.map(|trained| trained.weight());
        match (file.is_settled(Role::Weight), trained, &file.named(names::WEIGHTS)[..]) {
            (false, Some(Some(name)), _) => _ = file.table.require("weight", name)?,
            (false, None, &[first, ..]) => file.decide(first, Role::Weight, "by its name"),
            _ => {}
        }
        if [Role::Source, Role::Target].into_iter().any(|role| file.only(role).is_none()) {
            match choose_ends(&mut file, likely, self.reader.request.for_links) {
                Err(_) if self.reader.request.for_links && choose_entities(&mut file) => {}
                chosen => chosen?,
            }
        }
        Ok(file)
    }

    /// Which ends have the nodes' own ids. `None` if the names of the two suggest two types of node,
    /// so that it depends on whether they share an id.
    pub fn own_end(&self, file: &Annotated, nodes: Option<&Annotated>) -> Result<Option<OwnEnd>> {
        let [source, target] = end_names(file);
        let id = nodes.and_then(likely_id_name);
        let files = [&self.files.nodes, &self.files.labels, &self.files.features];
        let files = Vec::from_iter(
            files.into_iter().flatten().filter_map(|path| path.file_stem()?.to_str()),
        );
        let told = id.iter().chain(&files).find_map(|clue| {
            match [source, target].map(|end| names::are_related(end, clue)) {
                [true, false] => Some(OwnEnd::Source),
                [false, true] => Some(OwnEnd::Target),
                _ => None,
            }
        });
        // For links the names decide, unless a table of nodes may be about either end, or both.
        let is_clear = self.reader.request.for_links && (files.is_empty() || told.is_some());
        Ok(match (self.reader.settings.bipartite, self.reader.description.own_end) {
            (Some(false), _) => Some(OwnEnd::Both),
            (None, Some(known)) | (_, Some(known @ (OwnEnd::Source | OwnEnd::Target))) => {
                Some(known)
            }
            (None, None) if !name_two_types(source, target) => Some(OwnEnd::Both),
            (None, None) if !is_clear => None,
            // The first column is the usual place of what is to be predicted.
            _ => Some(told.unwrap_or(OwnEnd::Source)),
        })
    }
}

/// Takes `user` and `movie` from beside `rating` and `time`, if the table has two such columns.
fn choose_entities(file: &mut Annotated) -> bool {
    let is_entity = |&at: &usize| matches!(&names::nouns(&file.table.columns[at])[..], [only] if names::ENTITIES.contains(&&**only));
    let is_open = [Role::Source, Role::Target].into_iter().all(|role| file.only(role).is_none());
    let (&[source, target], true) =
        (&Vec::from_iter(readable(file).into_iter().filter(is_entity))[..], is_open)
    else {
        return false;
    };
    let is_turned = names::second_chooses(&file.table.columns[source], &file.table.columns[target]);
    let columns = if is_turned { [target, source] } else { [source, target] };
    file.decide(columns[0], Role::Source, "by its name");
    file.decide(columns[1], Role::Target, "by its name");
    true
}

fn end_names(file: &Annotated) -> [&str; 2] {
    [Role::Source, Role::Target]
        .map(|role| file.only(role).map_or("", |at| &file.table.columns[at]))
}

/// As `customer_id` and `product_id` do, and `payer_id` and `payee_id`, or `user_id` and `friend_id`, do not.
fn name_two_types(source: &str, target: &str) -> bool {
    let names_a_type = |name: &str| {
        let nouns = names::nouns(name);
        let has = |words: &[&str]| nouns.iter().any(|noun| words.contains(&noun.as_str()));
        let is_relative = [names::SOURCES, names::TARGETS, names::RELATIVES].into_iter().any(has);
        !nouns.is_empty() && !is_relative && (names::is_of_ids(name) || has(names::ENTITIES))
    };
    names_a_type(source) && names_a_type(target) && !names::are_related(source, target)
}

/// The error for an `id` that both ends have, where they are named for two types of node.
pub(super) fn two_types(file: &Annotated, id: &str) -> Error {
    let [source, target] = end_names(file);
    file.table.error(format!(
        "{source} {id} and {target} {id} may be two nodes of two types, for which set bipartite=true, \
         or one node, for which set bipartite=false"
    ))
}

fn choose_ends(file: &mut Annotated, likely: &LikelyIds, for_links: bool) -> Result<()> {
    let roles = [(Role::Source, names::SOURCES), (Role::Target, names::TARGETS)];
    let mut left = readable(file);
    left.retain(|&at| Some(at) != file.table.index);
    let named = roles.map(|(role, usual)| match (file.only(role), &file.named(usual)[..]) {
        (None, &[only]) => Some(only),
        _ => None,
    });
    let open = roles.iter().filter(|(role, _)| file.only(*role).is_none()).count();
    if open == 2 && named == [None; 2] {
        check_no_matrix(&file.table, &left)?;
    }

    // Two names that pair up, or no more columns than ends, leave nothing to look for.
    let is_plain = named.iter().flatten().count() == open || left.len() <= open;
    let has_id_names = left
        .iter()
        .any(|&at| names::is_of_ids(&file.table.columns[at]) && !named.contains(&Some(at)));
    let looks = likely.nodes.is_some()
        && file.table.has_names()
        && (!is_plain || has_id_names && left.len() > open);
    let found = if looks { look(&file.table, &left, likely)? } else { Vec::new() };
    let found = |column: usize| left.binary_search(&column).ok().and_then(|at| found.get(at));

    // A column `source` may also tell where an edge came from.
    let of_nodes = left.iter().filter(|&&at| found(at).is_some_and(|it| it.ids > 0)).count();
    for ((role, _), column) in roles.into_iter().zip(named) {
        let is_other = |it: &Found| it.ids == 0 && it.words > 0 && of_nodes >= 2;
        if let Some(column) = column.filter(|&at| !found(at).is_some_and(is_other)) {
            file.decide(column, role, "by its name");
        }
    }

    let open =
        Vec::from_iter(roles.map(|it| it.0).into_iter().filter(|&role| file.only(role).is_none()));
    let rest = Vec::from_iter(left.iter().copied().filter(|&at| file.is_undecided(at)));
    let among =
        |test: &dyn Fn(usize) -> bool| Vec::from_iter(rest.iter().copied().filter(|&at| test(at)));
    let usual_ids = file.named(names::IDS);
    let is_named =
        |at: usize| names::is_of_ids(&file.table.columns[at]) && !usual_ids.contains(&at);
    // It may be the id of the edge itself. The count of values is an estimate.
    let is_spread =
        |at: usize| found(at).is_some_and(|it| 4 * it.distinct.estimate() > 3 * it.filled);
    let is_key = |at: usize| is_spread(at) && !likely.is_named_for_nodes(&file.table.columns[at]);
    // A quantity or a rating has few small numbers, which are ids by chance.
    let may_be_end = |at: usize, it: &Found| {
        it.words > 0
            || is_named(at)
            || it.distinct.estimate() > FEW_AMOUNTS.min(it.filled.min(likely.get().1 as u64) / 4)
    };
    let holds_ids =
        |at: usize| found(at).is_some_and(|it| 2 * it.ids > it.filled && may_be_end(at, it));
    let keyless = Some(among(&|at| is_named(at) && !is_key(at)))
        .filter(|all| all.iter().any(|&at| holds_ids(at)));
    let choices = [
        (among(&|_| true), "the columns that are left, in their order"),
        (
            rest.iter().copied().take(open.len()).filter(|_| !file.table.has_names()).collect(),
            "the first columns",
        ),
        (among(&holds_ids), "it holds ids of nodes"),
        (among(&is_named), "named as ids are"),
        (keyless.unwrap_or_default(), "named as ids are, and its values recur"),
        (
            among(&|at| {
                found(at)
                    .is_some_and(|it| it.filled > 0 && it.rows == it.filled && may_be_end(at, it))
            }),
            "it holds numbers of rows",
        ),
        (numbered_pair(&file.table, &rest), "one of a pair of names"),
    ];
    // `order_id` and `customer_id` are unlikely ends while a `sku` is left.
    let takes_key = |columns: &[usize]| {
        let is_left =
            |at: usize| is_named(at) || found(at).is_some_and(|it| it.words > 0 && !is_spread(at));
        matches!(*columns, [a, b] if name_two_types(&file.table.columns[a], &file.table.columns[b])
            && (is_key(a) || is_key(b))
            && rest.iter().any(|&at| at != a && at != b && is_left(at)))
    };
    let (mut columns, reason) = choices
        .into_iter()
        .find(|(columns, _)| columns.len() == open.len() && !takes_key(columns))
        .or(open.is_empty().then(Default::default))
        .ok_or_else(|| match open[..] {
            [Role::Target] => file.table.choose("it is not clear which column is the target", "target"),
            _ => file.table.choose(
                "it is not clear which columns are the source and the target (a table of nodes goes in nodes=)",
                "source= and target",
            ),
        })?;
    if let [first, second] = Vec::from_iter(columns.iter().map(|&at| &*file.table.columns[at]))[..]
        && (comes_after(first, second)
            || for_links && name_two_types(first, second) && names::second_chooses(first, second))
    {
        columns.reverse();
    }
    open.into_iter().zip(columns).for_each(|(role, column)| file.decide(column, role, reason));
    Ok(())
}

/// Whether the names say that the first is the target, as `to_account` and `from_account` do.
fn comes_after(first: &str, second: &str) -> bool {
    let has =
        |name: &str, words: &[&str]| names::nouns(name).iter().any(|it| words.contains(&&**it));
    let tells = |source: &str, target: &str| {
        is_numbered_pair(source, target)
            || has(source, names::SOURCES)
            || has(target, names::TARGETS)
    };
    tells(second, first) && !tells(first, second)
}

fn look(table: &Table, columns: &[usize], likely: &LikelyIds) -> Result<Vec<Found>> {
    let mut all = vec![Found::default(); columns.len()];
    let rows = likely.get().1;
    table.each(columns, |row| {
        for (found, cell) in all.iter_mut().zip(row.cells()).filter(|(_, cell)| !cell.is_blank()) {
            let key = cell.key();
            found.filled += 1;
            found.distinct.add(XxHash3_64::oneshot(key.as_bytes()));
            found.ids += u64::from(likely.has(&key));
            found.rows += u64::from(whole_number(&key).is_some_and(|row| row <= rows));
            found.words += u64::from(cell.plain_number().is_none());
        }
        Ok(())
    })?;
    Ok(all)
}

/// Whether they are called alike but for a 1 and a 2, or an A and a B.
fn is_numbered_pair(first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(names::key);
    let stems = |ends: [char; 2]| first.strip_suffix(ends[0]).zip(second.strip_suffix(ends[1]));
    [['1', '2'], ['a', 'b']].into_iter().filter_map(stems).any(|(first, second)| first == second)
}

/// The two such columns, if there is one pair.
fn numbered_pair(table: &Table, columns: &[usize]) -> Vec<usize> {
    let mut sorted = columns.to_vec();
    sorted.sort_by_cached_key(|&at| names::key(&table.columns[at]));
    let is_pair =
        |pair: &&[usize]| is_numbered_pair(&table.columns[pair[0]], &table.columns[pair[1]]);
    match Vec::from_iter(sorted.windows(2).filter(is_pair))[..] {
        [only] => only.into(),
        _ => Vec::new(),
    }
}

/// Refuses numbers that have a column for each node, or for each edge.
fn check_no_matrix(table: &Table, columns: &[usize]) -> Result<()> {
    // The first column may hold the names of the rows.
    let Some((_, columns @ [_, _, ..])) = columns.split_first() else { return Ok(()) };
    let width = columns.len() + 1;
    let mut rows = 0;
    let mut is_binary = true;
    let mut is_matrix = true;
    let looked = table.each(columns, |row| {
        rows += usize::from(!row.is_blank);
        for cell in row.cells().filter(|cell| !cell.is_blank()) {
            let number = match &cell {
                Cell::Text(text) => Mark::Point.number(text),
                typed => typed.plain_number(),
            };
            is_matrix &= number.is_some();
            is_binary &= number == Some(0.0) || number == Some(1.0);
        }
        is_matrix &= rows <= width + 1 || is_binary && width > NARROW && !table.has_names();
        // An error is the way out of a pass.
        if is_matrix { Ok(()) } else { Err(Error::Stopped) }
    });
    if !is_matrix {
        return Ok(());
    }
    let is_square = (width - 1..=width + 1).contains(&rows);
    let what = match looked.map(|()| rows)? {
        2 | 3 if width > 2 * NARROW && !table.has_names() => "with a column for each edge",
        _ if is_square && (width > NARROW || is_binary && rows == width) => {
            "with a row and a column for each node"
        }
        _ if is_binary && width > NARROW && rows > width && !table.has_names() => {
            "of zeros and ones"
        }
        _ if !table.has_names() && width > 2 * NARROW && rows > 3 => "of numbers",
        _ => return Ok(()),
    };
    Err(table.error(format!(
        "looks like a matrix {what}, and not like a list of edges; save it with a row for each edge, \
         or set source=1 target=2 if it has one"
    )))
}
