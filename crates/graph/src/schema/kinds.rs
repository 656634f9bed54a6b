//! What kind of feature each column is, from all its cells.

use super::counts::{Counts, LONGEST_VALUE};
use super::description::ColumnKind;
use super::profile::{Profile, Rows};
use crate::base::{MemoryBudget, Result, quoted};
use crate::source::{Cell, Declared, Table};
use crate::text::{self, names};

/// The most values of a category, and items of a list, that get a feature: the most frequent.
const CATEGORIES: usize = 1024;
const ITEMS: usize = 8192;

/// A column's kind, or none if it tells nothing, and why.
pub(crate) struct Inferred {
    pub kind: Option<ColumnKind>,
    pub reason: &'static str,
}

fn is(kind: ColumnKind, reason: &'static str) -> Inferred {
    Inferred { kind: Some(kind), reason }
}

fn useless(reason: &'static str) -> Inferred {
    Inferred { kind: None, reason }
}

pub(super) fn vocabulary_size(is_list: bool) -> usize {
    if is_list { ITEMS } else { CATEGORIES }
}

/// Counts the value of a category, or each item of a list.
pub(super) fn count(counts: &mut Counts, column: usize, cell: &Cell, is_list: bool) -> Result<()> {
    match is_list {
        _ if cell.is_null() => Ok(()),
        true => cell.items().iter().try_for_each(|item| {
            text::quoted_items(&item.value()).try_for_each(|item| counts.add(column, item))
        }),
        false => counts.add(column, &cell.value()),
    }
}

/// For each of these `columns` of `table`, which have these profiles in these `rows`.
pub(crate) fn infer_kinds(
    table: &Table,
    rows: Rows,
    columns: &[(usize, &Profile)],
    budget: &MemoryBudget,
) -> Result<Vec<Inferred>> {
    let of_column = |&(at, profile): &(usize, &Profile)| {
        check_vectors(table, at, profile)?;
        Ok(by_profile(&table.columns[at], &table.declared[at], profile))
    };
    let known = columns.iter().map(of_column).collect::<Result<Vec<_>>>()?;

    let open =
        Vec::from_iter(columns.iter().zip(&known).filter(|it| it.1.is_none()).map(|it| *it.0));
    let are_lists = Vec::from_iter(open.iter().map(|(_, profile)| is_of_lists(profile)));
    let mut counts = Counts::new(open.len(), budget);
    if !open.is_empty() {
        rows(&Vec::from_iter(open.iter().map(|&(at, _)| at)), &mut |row| {
            let mut cells = row.cells().zip(&are_lists).enumerate();
            cells.try_for_each(|(column, (cell, &is_list))| {
                count(&mut counts, column, &cell, is_list)
            })
        })?;
    }
    let frequent = counts.finish(|column| vocabulary_size(are_lists[column]))?;
    let mut counted = open.into_iter().zip(frequent).map(|((at, profile), frequent)| {
        by_counts(&table.columns[at], profile, frequent.at_least(2).1)
    });
    Ok(known.into_iter().filter_map(|known| known.or_else(|| counted.next())).collect())
}

/// A vector that was cut short must not turn the others into sets of values.
fn check_vectors(table: &Table, column: usize, profile: &Profile) -> Result<()> {
    let lists = &profile.lists;
    match lists.lengths {
        Some([least, most])
            if least < most
                && lists.has_fractions
                && !lists.has_words
                && profile.is_mostly(lists.count) =>
        {
            let name = &table.columns[column];
            Err(table.error(format!(
                "its column {} has lists of {least} to {most} numbers, and vectors must have one \
                 length; mend them, set kinds={name}:list if they are sets of values, or ignore={name}",
                quoted(name)
            )))
        }
        _ => Ok(()),
    }
}

/// `None` where it depends on how often values recur.
fn by_profile(name: &str, declared: &Declared, profile: &Profile) -> Option<Inferred> {
    let Profile { rows, filled, dates, lists, .. } = profile;
    let distinct = profile.distinct.exact();
    let are_vectors = lists.width().is_some() && (declared.is_vector || lists.are_positional());
    let recurs = distinct.is_some_and(|distinct| 4 * distinct <= *filled);
    Some(match () {
        () if *filled == 0 => useless("blank"),
        () if distinct == Some(1) && filled == rows => useless("the same in every row"),
        () if are_vectors && profile.is_mostly(lists.count) => {
            is(ColumnKind::Vector, "lists of numbers, all of one length")
        }
        () if profile.is_mostly(*dates) => is(ColumnKind::Date, "dates"),
        () if are_amounts(profile) && !are_codes(name, declared, profile) => {
            is(ColumnKind::Number, "numbers")
        }
        () if recurs && !is_of_lists(profile) && profile.longest <= LONGEST_VALUE => {
            is(ColumnKind::Category, "its values recur")
        }
        () => return None,
    })
}

/// Whether nearly all cells are numbers, or very many different ones are, beside a few words for none.
fn are_amounts(profile: &Profile) -> bool {
    let found = profile.numbers + profile.spelled;
    let words = profile.others - profile.spelled;
    let has_placeholders = profile.other_values.estimate() <= 3 && profile.distinct.estimate() > 32;
    match () {
        // `NO` beside `SE` is a country.
        () if words > 0 && 2 * profile.flags > found => false,
        () => {
            profile.is_mostly(found) || has_placeholders && profile.dates == 0 && words <= 9 * found
        }
    }
}

/// Whether whole numbers stand for things and not for amounts.
fn are_codes(name: &str, declared: &Declared, profile: &Profile) -> bool {
    let are_strings = declared.is_typed && profile.digits == profile.numbers;
    profile.spelled == 0
        && !profile.has_fractions
        && (is_coded(name, profile) || declared.is_categorical || are_strings)
}

fn is_coded(name: &str, profile: &Profile) -> bool {
    names::is_of_codes(name) || 50 * profile.padded > profile.numbers
}

fn is_of_lists(Profile { lists, others, words, .. }: &Profile) -> bool {
    let are_short = *words <= 16 * others;
    lists.count > 0 && 20 * lists.count >= *others && are_short || 2 * lists.count > *others
}

/// `covered` is how often the most frequent values occur, of those that recur.
fn by_counts(name: &str, profile: &Profile, covered: u64) -> Inferred {
    let &Profile { filled, words, others, numbers, .. } = profile;
    match () {
        () if is_of_lists(profile) && covered > 0 => {
            is(ColumnKind::List, "lists of items that recur")
        }
        () if filled > 1 && 2 * words > 3 * others && 2 * covered < filled => {
            is(ColumnKind::Text, "several words, and mostly different")
        }
        () if 2 * covered < filled && profile.is_mostly(numbers) && !is_coded(name, profile) => {
            is(ColumnKind::Number, "digits that seldom recur")
        }
        () if 10 * covered < filled => useless("different in nearly every row"),
        () => is(ColumnKind::Category, "its values recur"),
    }
}
