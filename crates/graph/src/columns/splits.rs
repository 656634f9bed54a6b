//! Which rows train, validate and test: as their columns say, or drawn.

use twox_hash::XxHash3_64;

use super::annotated::Annotated;
use super::labels::Targets;
use super::node_table::NodeTable;
use super::reader::ColumnReader;
use crate::base::{Result, mix, quoted};
use crate::dataset::Split;
use crate::schema::Role;
use crate::source::Cell;
use crate::text::names::{self, MASKS, SETS};

/// A fifth of all hashes.
const FIFTH: u64 = u64::MAX / 5;

/// What a node is to a fit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Training,
    /// It validates or tests, and does not train.
    HeldOut,
    /// It is in no set.
    Context,
}

impl Use {
    pub fn of_nodes(nodes: usize, split: Option<&Split>) -> Vec<Use> {
        let mut uses = vec![Use::Context; nodes];
        if let Some(Split { train, val, test, .. }) = split {
            train.iter().for_each(|&node| uses[node as usize] = Use::Training);
            val.iter().chain(test).for_each(|&node| uses[node as usize] = Use::HeldOut);
            // As in `Labels::split`, they train if no other node would.
            if !uses.contains(&Use::Training) {
                train.iter().for_each(|&node| uses[node as usize] = Use::Training);
            }
        }
        uses
    }
}

fn set_of(cell: &Cell) -> Option<usize> {
    let Cell::Text(text) = cell else { return None };
    SETS.iter().position(|words| words.iter().any(|word| word.eq_ignore_ascii_case(text)))
}

/// The set that a column of true and false is for, by its name.
pub(crate) fn mask_of(file: &Annotated, column: usize) -> Option<usize> {
    mask_named(&file.table.columns[column])
}

fn mask_named(name: &str) -> Option<usize> {
    let key = names::key(name);
    MASKS.iter().position(|keys| keys.contains(&&*key))
}

/// The set that a `cell` puts its node in, or else the rule that it breaks. Its column may be the `mask` of a set.
fn set_in(mask: Option<usize>, cell: &Cell) -> Result<Option<usize>, &'static str> {
    match (mask, set_of(cell), Cell::text(&cell.key()).plain_number()) {
        (None, Some(set), _) | (Some(set), _, Some(1.0)) => Ok(Some(set)),
        (Some(_), _, Some(0.0)) => Ok(None),
        _ if cell.is_missing() => Ok(None),
        (Some(_), ..) => Err("true or false"),
        (None, ..) => Err("train, val or test"),
    }
}

/// The rule that a `cell` breaks in the split's column of this `name`.
pub(crate) fn split_rule(name: &str, cell: &Cell) -> Option<&'static str> {
    set_in(mask_named(name), cell).err()
}

/// Gives the columns that hold a split their `role`.
pub(crate) fn mark_split_columns(file: &mut Annotated, role: Role) -> Result<()> {
    let is_given = file.with_role(Role::Split).into_iter().any(|at| mask_of(file, at).is_none());
    let mut columns = file.named(names::SPLITS);
    columns.retain(|&at| !is_given && file.table.declared[at].refusal.is_none());
    let mut has_sets =
        Vec::from_iter(columns.iter().map(|&at| names::key(&file.table.columns[at]) == "split"));
    if has_sets.contains(&false) && !has_sets.contains(&true) {
        file.table.each(&columns, |row| {
            has_sets
                .iter_mut()
                .zip(row.cells())
                .for_each(|(has, cell)| *has |= set_of(&cell).is_some());
            Ok(())
        })?;
    }
    let named = columns.into_iter().zip(has_sets).find(|(_, has_sets)| *has_sets).map(|it| it.0);
    let masks = MASKS.into_iter().flat_map(|keys| file.named(keys));
    Vec::from_iter(masks.chain(named))
        .into_iter()
        .for_each(|at| file.decide(at, role, "a split, by its name"));
    Ok(())
}

impl ColumnReader<'_> {
    /// Draws what the `given` split leaves open. A node's set follows from its id and the seed alone,
    /// so it stays when rows are added or sorted.
    pub fn complete_split<'i>(
        &mut self,
        given: Option<Split>,
        labels: &Targets,
        nodes: usize,
        id: impl Fn(u32) -> &'i str,
    ) -> Split {
        let seed = mix(self.request.seed);
        let hash = |node: &u32| XxHash3_64::oneshot_with_seed(seed, id(*node).as_bytes());
        let has_label = |node: &u32| labels.has_label(*node);
        // Moves the nodes of one fifth of the hashes, or else the one that is nearest.
        let hold_out = |pool: &mut Vec<u32>, fifth: u64, may_move: &dyn Fn(&u32) -> bool| {
            let distance = |node: &u32| hash(node).wrapping_sub(fifth * FIFTH);
            let mut free = Vec::from_iter(pool.iter().copied().filter(may_move));
            let nearest = free.iter().map(distance).min().unwrap_or(0);
            let farthest = free.iter().map(distance).max().unwrap_or(0);
            free.retain(|node| distance(node) <= nearest.max(FIFTH) && distance(node) < farthest);
            pool.retain(|node| free.binary_search(node).is_err());
            free
        };
        match given {
            Some(split)
                if split
                    .val
                    .iter()
                    .any(|it| has_label(it) && split.test.binary_search(it).is_err()) =>
            {
                split
            }
            Some(mut split) => {
                let is_free =
                    |node: &u32| has_label(node) && split.test.binary_search(node).is_err();
                split.val = hold_out(&mut split.train, 0, &is_free);
                let count = split.val.len();
                self.report.notes.push(format!(
                    "found no validation nodes, so drew {count} from the training nodes"
                ));
                split
            }
            None => {
                let mut train = Vec::from_iter((0..nodes as u32).filter(has_label));
                if train.len() < nodes {
                    self.report
                        .notes
                        .push(format!("left out {} nodes that have no label", nodes - train.len()));
                }
                let [val, test] = [0, 1].map(|fifth| hold_out(&mut train, fifth, &|_| true));
                let [a, b, c] = [&train, &val, &test].map(Vec::len);
                self.report.notes.push(format!(
                    "found no split, so drew {a} training, {b} validation and {c} test nodes by their ids and seed={}",
                    self.request.seed
                ));
                Split { train, val, test, notes: Vec::new() }
            }
        }
    }
}

/// A column that names each node's set counts before any of true and false.
pub(crate) fn marked(nodes: &NodeTable, columns: &[usize]) -> Result<[Vec<u32>; 3]> {
    let file = &nodes.file;
    let mut sets = [const { Vec::new() }; 3];
    let named = columns.iter().copied().find(|&at| mask_of(file, at).is_none());
    let columns = if named.is_some() { named.as_slice() } else { columns };
    let masks = Vec::from_iter(columns.iter().map(|&at| mask_of(file, at)));
    nodes.each(columns, |node, row| {
        for ((cell, &column), mask) in row.cells().zip(columns).zip(&masks) {
            match set_in(*mask, &cell) {
                Ok(set) => set.into_iter().for_each(|set| sets[set].push(node)),
                Err(rule) => {
                    let cell = quoted(&cell.shown());
                    let name = file.quoted(column);
                    let cause =
                        format!("{cell} in the split's column {name} must be {rule}, or blank");
                    return Err(file.table.error_in(row.line, cause));
                }
            }
        }
        Ok(())
    })?;
    Ok(sets)
}
