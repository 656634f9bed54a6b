//! What the cells of the labels are, and so which task they ask for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::node_table::NodeTable;
use crate::base::{Result, quoted};
use crate::schema::{ColumnKind, LabelKind, MAX_CLASSES, Parser, Profile};
use crate::source::Cell;
use crate::text::{self, is_missing, is_null};

/// Whole numbers of up to so many values are classes, whatever they are.
const FEW: usize = 32;
/// Among numbers, up to so many words may stand for no label.
const STRAYS: usize = 2;

/// Which cells mean no label.
pub(crate) struct Unlabelled<'a> {
    /// The user's own.
    pub given: &'a [String],
    /// Whether `NULL` and its like do.
    pub nulls: bool,
    /// Whether `NA`, `?` and their like do, as they do among numbers.
    pub missing: bool,
}

impl Unlabelled<'_> {
    pub fn holds(&self, cell: &Cell) -> bool {
        let is_given =
            |key: &str| self.given.iter().any(|it| text::canonical(it).eq_ignore_ascii_case(key));
        match cell {
            Cell::Blank => true,
            _ if !self.given.is_empty() && is_given(&cell.key()) => true,
            Cell::Text(text) if is_null(text) => self.nulls,
            _ => self.missing && is_gap(cell),
        }
    }
}

/// `None` may be the lowest of some grades.
fn is_gap(cell: &Cell) -> bool {
    cell.is_missing() && !cell.shown().eq_ignore_ascii_case("none")
}

#[derive(Default)]
pub(super) struct Survey {
    pub filled: usize,
    numbers: usize,
    flags: usize,
    has_fractions: bool,
    has_amounts: bool,
    /// The different whole numbers, as far as they could be classes.
    wholes: BTreeSet<i64>,
    /// Each other cell with its count and first line, as far as they could be classes.
    words: BTreeMap<String, (usize, u64)>,
}

impl Survey {
    pub fn of(
        from: &NodeTable,
        columns: &[(usize, Parser)],
        unlabelled: &Unlabelled,
    ) -> Result<Survey> {
        let mut all = Survey::default();
        from.each_with_repeats(&Vec::from_iter(columns.iter().map(|it| it.0)), |_, row| {
            let cells = row.cells().zip(columns).filter(|(cell, _)| !unlabelled.holds(cell));
            cells.for_each(|(cell, (_, parser))| all.add(&cell, parser, row.line));
            Ok(())
        })?;
        Ok(all)
    }

    fn add(&mut self, cell: &Cell, parser: &Parser, line: u64) {
        self.filled += 1;
        if let Some(number) = parser.number(cell) {
            self.numbers += 1;
            self.flags += usize::from(text::flag(&cell.shown()).is_some());
            self.has_fractions |= number.fract() != 0.0;
            self.has_amounts |= number != 0.0 && number != 1.0;
            self.wholes.extend((self.wholes.len() <= MAX_CLASSES).then_some(number as i64));
        } else if is_gap(cell) {
            self.filled -= 1;
        } else if let Some((count, _)) = self.words.get_mut(&*cell.value()) {
            *count += 1;
        } else if self.words.len() <= MAX_CLASSES {
            self.words.insert(cell.value().into(), (1, line));
        }
    }

    /// Whether the labels are numbers or flags, but for a few words.
    pub fn is_numeric(&self) -> bool {
        self.numbers > 0 && (self.words.len() <= STRAYS || self.has_few_words())
    }

    pub fn is_binary(&self) -> bool {
        !self.has_amounts && self.words.is_empty()
    }

    pub fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    fn has_few_words(&self) -> bool {
        10 * (self.filled - self.numbers) < self.filled
    }

    /// Classes recur, and are numbered without many gaps.
    fn are_amounts(&self) -> bool {
        let distinct = self.wholes.len();
        let ends = self.wholes.first().zip(self.wholes.last());
        let range = ends.map_or(0, |(least, most)| most.abs_diff(*least));
        let are_spread =
            range > 4 * distinct as u64 || distinct > (self.filled / 2).min(MAX_CLASSES);
        self.has_fractions || distinct > FEW && are_spread
    }

    /// The task of so many `columns`, of which the first has this `profile`.
    pub fn task(
        &self,
        from: &NodeTable,
        columns: &[usize],
        profile: &Profile,
    ) -> Result<LabelKind> {
        let lists = &profile.lists;
        Ok(match columns {
            [_, _, ..] if !self.has_amounts => LabelKind::Multilabel,
            [_, _, ..] => LabelKind::Regression,
            _ if 2 * lists.declared > self.filled as u64 => LabelKind::Multilabel,
            _ if lists.count > 0 && self.share_items(from, columns[0])? => LabelKind::Multilabel,
            _ if self.is_numeric() && self.are_amounts() => LabelKind::Regression,
            _ if self.is_numeric() && self.flags < self.numbers && self.words.len() <= STRAYS => {
                return self.without_strays(from, columns[0]).map(|()| LabelKind::Classes);
            }
            _ => LabelKind::Classes,
        })
    }

    fn without_strays(&self, from: &NodeTable, column: usize) -> Result<()> {
        let Some((word, (count, line))) = self.words.first_key_value() else { return Ok(()) };
        let all = Vec::from_iter(self.words.keys().map(String::as_str)).join(",");
        Err(from.file.table.error_in(*line, format!(
            "{} stands {count} times among the numbers in {}. It may mean no label, for which set \
             unlabelled={all}, or be a class, for which set task=classes",
            quoted(word),
            from.file.quoted(column),
        )))
    }

    /// Whether cells such as `a|b` are several labels, and no class that has a bar in its name.
    fn share_items(&self, from: &NodeTable, column: usize) -> Result<bool> {
        let mut cells_with = HashMap::<&str, usize>::new();
        let items = |cell| BTreeSet::from_iter(text::items(cell).filter(|item| !is_missing(item)));
        self.words
            .keys()
            .flat_map(|cell| items(cell))
            .for_each(|item| *cells_with.entry(item).or_default() += 1);
        let is_shared = |item: &&str| {
            cells_with[item] > 1 || item.parse().is_ok_and(|number| self.wholes.contains(&number))
        };
        let lists = self
            .words
            .iter()
            .filter(|(cell, _)| text::is_list(cell) && items(cell).iter().any(is_shared));
        let lists = Vec::from_iter(lists);
        match lists.iter().map(|(_, (count, _))| count).sum::<usize>() {
            count if count > 0 && 20 * count >= self.filled => Ok(true),
            0 | 1 => Ok(self.words.len() > MAX_CLASSES && !lists.is_empty()),
            count => {
                let (cell, (_, line)) = lists[0];
                Err(from.file.table.error_in(*line, format!(
                    "{} is one of only {count} lists in {}. They may be several labels, for which set \
                     task=multilabel, or classes, for which set task=classes",
                    quoted(cell),
                    from.file.quoted(column),
                )))
            }
        }
    }
}

/// The task that a label of this kind asks for.
pub(super) fn task_of_kind(kind: ColumnKind) -> Option<LabelKind> {
    match kind {
        ColumnKind::Number | ColumnKind::Date => Some(LabelKind::Regression),
        ColumnKind::Category | ColumnKind::Text => Some(LabelKind::Classes),
        ColumnKind::List => Some(LabelKind::Multilabel),
        ColumnKind::Vector => None,
    }
}
