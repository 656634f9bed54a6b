//! What kind of feature each column is, from all its cells.

use std::collections::HashMap;

use super::nodes::NodeTable;
use crate::base::Result;
use crate::schema::{Column, Kind};
use crate::source::cell::is_missing;
use crate::source::{Table, cell, names};

/// The most values of a category, and items of a list, that get a feature: the most frequent.
const CATEGORIES: usize = 1024;
const ITEMS: usize = 8192;
const BUCKETS: usize = 4096;
/// The different values that are counted at a time, in all columns together.
const COUNTED: usize = 1 << 17;
/// A longer cell is no category.
const LONGEST_VALUE: usize = 128;

/// The count, mean and squared deviations of numbers, by Welford's method.
#[derive(Clone, Default)]
pub(super) struct Moments {
    count: f64,
    pub mean: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        let step = value - self.mean;
        self.count += 1.0;
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
    }

    pub fn deviation(&self) -> f64 {
        (self.squares / self.count.max(1.0)).sqrt()
    }
}

/// What one pass learns of a column.
#[derive(Clone, Default)]
struct Profile {
    rows: usize,
    filled: usize,
    numbers: Moments,
    zeros: usize,
    ones: usize,
    has_fractions: bool,
    /// Cells that are neither a number nor a word for a missing one, and their words.
    texts: usize,
    words: usize,
    lists: usize,
    /// The length of all lists so far, if they are of numbers and agree.
    vector: Option<Option<usize>>,
    has_fractions_in_lists: bool,
}

impl Profile {
    fn add(&mut self, cell: &str, table: &Table) {
        self.rows += 1;
        self.filled += usize::from(!cell.is_empty());
        if let Some(number) = table.quantity(cell) {
            self.numbers.add(number.clamp(f32::MIN.into(), f32::MAX.into()));
            self.zeros += usize::from(number == 0.0);
            self.ones += usize::from(number == 1.0);
            self.has_fractions |= number.fract() != 0.0;
        } else if !is_missing(cell) {
            self.texts += 1;
            self.words += cell.split_whitespace().count();
            self.lists += usize::from(cell::is_list(cell));
            if self.vector != Some(None) {
                let numbers: Option<Vec<f64>> =
                    cell::items(cell).map(|item| item.parse().ok()).collect();
                self.has_fractions_in_lists |=
                    numbers.iter().flatten().any(|number| number.fract() != 0.0);
                let length = numbers.map(|numbers| numbers.len());
                self.vector =
                    Some(length.filter(|_| self.vector.is_none_or(|known| known == length)));
            }
        }
    }

    /// Its kind, unless that depends on which values recur.
    fn settled(&self, name: &str) -> Option<Result<Kind, &'static str>> {
        let count = self.numbers.count as usize;
        if self.filled == 0 {
            return Some(Err("blank"));
        } else if let (Some(Some(width)), true) = (self.vector, self.has_fractions_in_lists) {
            return Some(Ok(Kind::Vector { width }));
        } else if count == 0
            || 9 * self.texts > count
            || names::is_of_codes(name) && !self.has_fractions
        {
            return None;
        }
        let (deviation, marks_blanks) = (self.numbers.deviation(), count < self.rows);
        let (mean, scale) = match deviation {
            0.0 if !marks_blanks => return Some(Err("the same in every row")),
            _ if self.zeros + self.ones == count => (0.0, 1.0),
            0.0 => (self.numbers.mean, 1.0),
            // Zeros stay zeros, so that the features stay sparse. The others get a mean square of 1.
            _ if 8 * self.zeros >= 7 * count => (
                0.0,
                deviation.hypot(self.numbers.mean)
                    * (count as f64 / (count - self.zeros) as f64).sqrt(),
            ),
            _ => (self.numbers.mean, deviation),
        };
        Some(Ok(Kind::Number { mean, scale, marks_blanks }))
    }

    fn is_of_lists(&self) -> bool {
        self.lists > 0
            && 20 * self.lists >= self.texts
            && self.words <= 16 * self.lists.max(self.texts)
            || 2 * self.lists > self.texts
    }

    fn kind(&self, tally: Tally) -> Result<Kind, &'static str> {
        let (values, covered) =
            tally.most_frequent(if self.is_of_lists() { ITEMS } else { CATEGORIES });
        match values.len() {
            1.. if self.is_of_lists() => Ok(Kind::List { values }),
            _ if self.filled > 1
                && 2 * self.words > 3 * self.texts
                && 2 * covered < self.filled =>
            {
                Ok(Kind::Text { buckets: BUCKETS })
            }
            1 if covered == self.rows => Err("the same in every row"),
            _ if 10 * covered < self.filled => Err("different in nearly every row"),
            _ => Ok(Kind::Category { values }),
        }
    }
}

/// Counts values in bounded memory. When it is full, it forgets the rarest.
struct Tally {
    counts: HashMap<Box<str>, usize>,
    capacity: usize,
}

impl Tally {
    fn add(&mut self, value: &str) {
        if let Some(count) = self.counts.get_mut(value) {
            *count += 1;
        } else if (1..=LONGEST_VALUE).contains(&value.len()) {
            if self.counts.len() == self.capacity {
                let mut counts = Vec::from_iter(self.counts.values().copied());
                let median = *counts.select_nth_unstable(self.capacity / 2).1;
                self.counts.retain(|_, count| *count > median);
            }
            self.counts.insert(value.into(), 1);
        }
    }

    /// At most so many values that recur, in their own order, and how often they occur in all.
    fn most_frequent(self, most: usize) -> (Vec<String>, usize) {
        let mut all = Vec::from_iter(self.counts.into_iter().filter(|&(_, count)| count > 1));
        all.sort_unstable_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
        all.truncate(most);
        all.sort_unstable();
        let covered = all.iter().map(|&(_, count)| count).sum();
        (all.into_iter().map(|(value, _)| value.into()).collect(), covered)
    }
}

/// How to encode those of these `columns` that tell anything.
pub(super) fn fit(
    from: &NodeTable,
    columns: &[usize],
    notes: &mut Vec<String>,
) -> Result<Vec<Column>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let (table, mut profiles) = (&from.table, vec![Profile::default(); columns.len()]);
    from.each(|_, row| {
        profiles
            .iter_mut()
            .zip(columns)
            .for_each(|(profile, &at)| profile.add(row.cell(at), table));
        Ok(())
    })?;
    let mut kinds = Vec::from_iter(
        profiles.iter().zip(columns).map(|(profile, &at)| profile.settled(&table.columns[at])),
    );

    let open = Vec::from_iter((0..columns.len()).filter(|&at| kinds[at].is_none()));
    let capacity = (COUNTED / open.len().max(1)).max(64);
    let mut tallies =
        Vec::from_iter(open.iter().map(|_| Tally { counts: HashMap::new(), capacity }));
    if !open.is_empty() {
        from.each(|_, row| {
            for (&at, tally) in open.iter().zip(&mut tallies) {
                match row.cell(columns[at]) {
                    cell if profiles[at].is_of_lists() => {
                        cell::items(cell).for_each(|item| tally.add(item))
                    }
                    cell => tally.add(cell::value(cell)),
                }
            }
            Ok(())
        })?;
    }
    open.into_iter()
        .zip(tallies)
        .for_each(|(at, tally)| kinds[at] = Some(profiles[at].kind(tally)));

    let kinds = Vec::from_iter(columns.iter().copied().zip(kinds.into_iter().flatten()));
    let mut roles = Vec::<(String, Vec<usize>)>::new();
    for (at, kind) in &kinds {
        let role = kind.as_ref().map_or_else(|why| format!("ignored as {why}"), describe);
        match roles.iter_mut().find(|known| known.0 == role) {
            Some((_, columns)) => columns.push(*at),
            None => roles.push((role, vec![*at])),
        }
    }
    notes.extend(
        roles
            .into_iter()
            .map(|(role, columns)| format!("{}: {role}: {}", table.name(), table.list(columns))),
    );
    let used = kinds.into_iter().filter_map(|(at, kind)| {
        Some(Column { name: table.columns[at].clone(), kind: kind.ok()? })
    });
    Ok(used.collect())
}

fn describe(kind: &Kind) -> String {
    match kind {
        Kind::Number { marks_blanks: false, .. } => "numbers".into(),
        Kind::Number { .. } => "numbers with blanks".into(),
        Kind::Category { .. } => "categories".into(),
        Kind::List { .. } => "lists".into(),
        Kind::Vector { .. } => "lists of numbers".into(),
        Kind::Text { .. } => "free text, which ignore= leaves out".into(),
    }
}
