//! Which table a column refers to, where nothing says so.
//!
//! Small whole numbers are in every table's keys by chance, so they need a name that tells too.

use std::collections::BTreeSet;

use super::codes::{KeyIndex, codes};
use crate::base::{Error, Result, listed, mix, quoted};
use crate::database::table::{DbTable, DbTables};
use crate::source::BLANK;
use crate::text::names;

/// The different values of a column that are looked up.
const SAMPLE: usize = 512;
/// How the name of a key ends.
const ENDINGS: [&str; 10] =
    ["uuid", "guid", "id", "key", "code", "number", "num", "no", "ref", "fk"];
/// Words for another row of the same table.
const SUPERIORS: &[&str] = &[
    "boss",
    "manager",
    "parent",
    "previous",
    "referred",
    "referrer",
    "reply",
    "reports",
    "supervisor",
];
/// Words for the part that a row of some table plays.
const PARTS: &[&str] = &[
    "assignee",
    "author",
    "away",
    "buyer",
    "by",
    "creator",
    "dest",
    "destination",
    "dst",
    "followed",
    "followee",
    "follower",
    "friend",
    "from",
    "guest",
    "home",
    "host",
    "loser",
    "origin",
    "owner",
    "payee",
    "payer",
    "receiver",
    "recipient",
    "seller",
    "sender",
    "source",
    "src",
    "target",
    "to",
    "winner",
];

/// Words for the tables whose rows mostly play those parts.
const ACTORS: &[&str] = &[
    "account", "agent", "customer", "employee", "member", "person", "player", "staff", "team",
    "user",
];
/// Words at the end of a table's name that say nothing of its rows.
const PADDING: &[&str] = &["data", "dataset", "dim", "export", "raw", "table", "tbl"];

/// How much a column's name says that it refers to a table, from the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::database) enum Likeness {
    Nothing,
    /// It is named for the end of that table's name, as `user_id` is for `auth_user`.
    Partial,
    /// It has the name of that table's key, or ends in that of the table.
    Related,
    Named,
}

/// What the singular and the plural have in common.
fn stem(word: &str) -> &str {
    if word == "people" { "person" } else { word.trim_end_matches(['s', 'e', 'y', 'i']) }
}

/// The letters of a name before its ending and its number: `customer` of `CustomerId2`.
fn subject(name: &str) -> (String, bool) {
    let key = names::key(name);
    let key = key.trim_end_matches(|c: char| c.is_ascii_digit());
    let bare = ENDINGS.iter().find_map(|ending| key.strip_suffix(ending));
    (bare.unwrap_or(key).into(), bare.is_some())
}

fn table_stem(table: &str) -> String {
    stem(&names::key(table.rsplit('.').next().unwrap_or(table))).into()
}

pub(super) fn is_named_as_key(column: &str) -> bool {
    names::is_of_ids(column) || names::KEYS.contains(&&*names::key(column))
}

pub(super) fn is_named_for(column: &str, table: &str) -> bool {
    let table = table_stem(table);
    !table.is_empty() && (stem(&subject(column).0) == table || stem(&names::key(column)) == table)
}

/// Whether the last words of a `table`'s name, before any padding, have this stem.
fn ends_in(table: &str, subject: &str) -> bool {
    let mut nouns = names::nouns(table);
    while nouns.pop_if(|noun| PADDING.contains(&&**noun)).is_some() {}
    !subject.is_empty() && (0..nouns.len()).any(|first| stem(&nouns[first..].concat()) == subject)
}

/// Of a `column` to a `parent` that has a key of one column. Whole numbers that are named for many, as
/// `orders` is, are a count.
pub(in crate::database) fn likeness(column: &str, has_words: bool, parent: &DbTable) -> Likeness {
    let [key] = parent.key[..] else { return Likeness::Nothing };
    let (subject, has_ending) = subject(column);
    let [name, key] = [column, parent.column(key)].map(names::key);
    let table = table_stem(&parent.name);
    let is_code = has_ending || has_words;
    let is_generic = names::IDS.contains(&&*key)
        || names::KEYS.contains(&&*key)
        || ["name", "code", "number"].contains(&&*key);
    match () {
        () if is_named_for(column, &parent.name) && (is_code || !name.ends_with('s')) => {
            Likeness::Named
        }
        () if !is_generic && (name == key || is_code && name.ends_with(&key)) => Likeness::Related,
        () if is_code && table.len() > 2 && stem(&subject).ends_with(&table) => Likeness::Related,
        () if is_code && ends_in(&parent.name, stem(&subject)) => Likeness::Partial,
        () => Likeness::Nothing,
    }
}

/// A table that has some of a column's values among its keys.
struct Match {
    table: usize,
    likeness: Likeness,
    /// The share of the values that it has.
    found: f64,
}

pub(super) struct Guesser<'a> {
    pub tables: &'a DbTables,
    pub indexes: &'a [KeyIndex],
}

impl Guesser<'_> {
    /// The share of a `sample` that a table has as keys.
    fn found(&self, table: usize, sample: &[u64]) -> f64 {
        let found = sample
            .iter()
            .filter(|&&code| self.indexes[table].find(&self.tables[table].codes, code).is_some());
        found.count() as f64 / sample.len().max(1) as f64
    }

    /// The tables whose keys of several columns a `child` has too, each with those columns.
    pub fn joint(&self, child: usize) -> Result<Vec<(Vec<usize>, usize)>> {
        let own = &self.tables[child];
        let mut all = Vec::new();
        for (at, parent) in
            self.tables.0.iter().enumerate().filter(|(at, it)| *at != child && it.key.len() > 1)
        {
            let columns = parent
                .key
                .iter()
                .map(|&key| own.table().named(&[&names::key(parent.column(key))]).pop());
            let Some(columns) = columns.collect::<Option<Vec<_>>>() else { continue };
            let is_own_key =
                own.key.len() == columns.len() && own.key.iter().all(|it| columns.contains(it));
            if (!is_own_key || self.outranks(at, child))
                && self.found(at, &sample(own, &columns)?) >= 0.9
            {
                all.push((columns, at));
            }
        }
        Ok(all)
    }

    /// Of two tables with one key, the smaller adds columns to the larger.
    fn outranks(&self, first: usize, second: usize) -> bool {
        (self.tables[first].len(), second) > (self.tables[second].len(), first)
    }

    /// The table that one `column` refers to, with the reason.
    pub fn single(&self, child: usize, column: usize) -> Result<Option<(usize, &'static str)>> {
        let own = &self.tables[child];
        let (name, profile) = (own.column(column), own.profile(column));
        let has_words = profile.others > profile.numbers;
        let has = |words: &[&str]| names::nouns(name).iter().any(|noun| words.contains(&&**noun));
        let is_own_key = own.key == [column];
        let may_refer = |parent: usize| match likeness(name, has_words, &self.tables[parent]) {
            _ if self.tables[parent].key.len() != 1 => None,
            Likeness::Named | Likeness::Partial if parent == child => None,
            likeness if !is_own_key || likeness == Likeness::Named => Some(likeness),
            Likeness::Related if !is_named_for(name, &own.name) && self.outranks(parent, child) => {
                Some(Likeness::Related)
            }
            _ => None,
        };
        let candidates =
            Vec::from_iter((0..self.indexes.len()).filter_map(|at| Some((at, may_refer(at)?))));
        let is_telling = has_words || is_named_as_key(name) || has(SUPERIORS) || has(PARTS);
        let is_code =
            !profile.has_fractions && profile.lists.declared == 0 && profile.filled > profile.flags;
        if !is_code || candidates.iter().all(|it| it.1 == Likeness::Nothing && !is_telling) {
            return Ok(None);
        }
        let sample = &sample(own, &[column])?;
        let matches = candidates.into_iter().map(|(table, likeness)| Match {
            table,
            likeness,
            found: self.found(table, sample),
        });
        let mut matches = Vec::from_iter(
            matches.filter(|it| it.found >= [0.9, 0.5, 0.5, 0.01][it.likeness as usize]),
        );
        let rank = |it: &Match| (it.likeness, (it.found * 1e3) as u32, self.tables[it.table].len());
        let is_of_rank = |noun: &String| {
            [SUPERIORS, &ENDINGS, &["by", "in", "of", "to"]]
                .iter()
                .any(|all| all.contains(&&**noun))
                || is_named_for(noun, &own.name)
        };
        if let Some(best) =
            matches.iter().max_by_key(|it| rank(it)).filter(|it| it.likeness > Likeness::Partial)
        {
            return Ok(Some((best.table, "by its name and its values")));
        } else if matches.iter().any(|it| it.likeness == Likeness::Partial) {
            matches.retain(|it| it.likeness == Likeness::Partial);
            return self
                .nearest(own, column, matches)
                .map(|table| Some((table, "by the end of that table's name, and its values")));
        } else if has(SUPERIORS)
            && names::nouns(name).iter().all(is_of_rank)
            && matches.iter().any(|it| it.table == child)
        {
            return Ok(Some((child, "it is named for another row, and has this table's keys")));
        }

        let span_of = |it: &Match| span(&self.tables[it.table].codes);
        let is_sparse = |it: &Match| {
            span_of(it) > 20.0 * self.tables[it.table].len() as f64 && sample.len() > 4
        };
        let plays_part = has(PARTS) && !has_words && (is_named_as_key(name) || sample.len() > 8);
        matches.retain(|it| {
            if has_words {
                sample.len() > 1
            } else {
                is_sparse(it) || plays_part && it.table != child
            }
        });
        // A table whose keys go far beyond the column's values is the less likely.
        let is_spanned = |it: &Match| span(sample) >= 0.7 * span_of(it);
        if !has_words && (matches.iter().any(is_spanned) || !is_named_as_key(name)) {
            matches.retain(is_spanned);
        }
        let is_of_actors = |it: &Match| {
            ACTORS.iter().any(|actor| ends_in(&self.tables[it.table].name, stem(actor)))
        };
        if plays_part && matches.iter().any(is_of_actors) {
            matches.retain(is_of_actors);
        }
        match &matches[..] {
            [] => Ok(None),
            [only] => Ok(Some((only.table, "no other table has its values as keys"))),
            several => Err(self.unclear(own, column, several)),
        }
    }

    /// Of several tables whose names end alike, the one with the fewest words that the `child`'s lacks.
    fn nearest(&self, child: &DbTable, column: usize, mut matches: Vec<Match>) -> Result<usize> {
        let own = names::nouns(&child.name);
        let others = |it: &Match| {
            let nouns = names::nouns(&self.tables[it.table].name);
            nouns.iter().filter(|noun| own.iter().all(|own| stem(own) != stem(noun))).count()
        };
        let fewest = matches.iter().map(others).min();
        matches.retain(|it| Some(others(it)) == fewest);
        match &matches[..] {
            [only] => Ok(only.table),
            several => Err(self.unclear(child, column, several)),
        }
    }

    fn unclear(&self, child: &DbTable, column: usize, matches: &[Match]) -> Error {
        let names = Vec::from_iter(matches.iter().map(|it| &self.tables[it.table].name));
        let qualified = child.qualified(&[column]);
        child.table().error(format!(
            "its column {} may refer to any of {}; set references={qualified}:{} or another of them, or references={qualified}:none",
            quoted(child.column(column)), listed(&names), names[0],
        ))
    }
}

/// From the least of some whole keys to the largest.
fn span(codes: &[u64]) -> f64 {
    let filled = || codes.iter().filter(|&&code| code != BLANK);
    filled().max().zip(filled().min()).map_or(0.0, |(most, least)| (most - least) as f64)
}

/// Some of the different codes in these `columns`, whatever the order of the rows.
fn sample(table: &DbTable, columns: &[usize]) -> Result<Vec<u64>> {
    let mut smallest = BTreeSet::new();
    let mut limit = u64::MAX;
    // What cannot be a key refers to nothing.
    let codes = match codes(table, columns, true) {
        Err(Error::Invalid { .. }) => Vec::new(),
        other => other?,
    };
    for code in codes.into_iter().filter(|&code| code != BLANK) {
        if mix(code) <= limit && smallest.insert((mix(code), code)) && smallest.len() > SAMPLE {
            limit = smallest.pop_last().map_or(limit, |last| last.0);
        }
    }
    Ok(smallest.into_iter().map(|it| it.1).collect())
}
