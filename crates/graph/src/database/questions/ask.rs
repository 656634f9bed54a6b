//! Questions and their labels from the data itself: an aggregate of each entity's rows in (t, t + within].
//!
//! The windows do not overlap, so no label of one set tells anything of a later set's window.

use super::condition::Compiler;
use super::parse::{Aggregate, Ask};
use crate::base::{Error, Result, listed, quoted};
use crate::database::structure::{extent, shown};
use crate::database::table::{DAY, Reading, UNDATED};
use crate::schema::{ColumnSpec, Hop, LabelKind, Parser, Profile};
use crate::source::{Cell, Table};
use crate::text::names;

/// There are about so many questions, or a tenth of the rows if that is more, or else [`LEAST_TIMES`].
const QUESTIONS: usize = 100_000;
const LEAST_TIMES: usize = 5;
/// The most references from the asked table to the entity.
const LONGEST_PATH: usize = 4;
/// Amounts are added as whole multiples of 1 / this, so that their order changes nothing.
const UNITS: f64 = 1e9;

/// The rows of one entity in one window.
#[derive(Clone, Copy, Default)]
struct Window {
    count: u32,
    /// Their sum, their least or their largest.
    units: i128,
}

impl Window {
    fn add(&mut self, aggregate: Aggregate, value: f64) {
        let units = (value * UNITS).round() as i128;
        self.units = match aggregate {
            Aggregate::Min if self.count > 0 => self.units.min(units),
            Aggregate::Max if self.count > 0 => self.units.max(units),
            _ => self.units.saturating_add(units),
        };
        self.count += 1;
    }

    /// No rows have no mean, and no extremes.
    fn label(self, ask: &Ask) -> Option<Cell<'static>> {
        let value = match (ask.aggregate, self.count) {
            (Aggregate::Count, count) => f64::from(count),
            (Aggregate::Sum, _) | (Aggregate::Min | Aggregate::Max, 1..) => {
                self.units as f64 / UNITS
            }
            (Aggregate::Mean, count @ 1..) => self.units as f64 / (UNITS * f64::from(count)),
            (_, 0) => return None,
        };
        Some(ask.comparison.map_or(Cell::Real(value), |(sign, limit)| {
            Cell::Flag(value.partial_cmp(&limit).is_some_and(|it| sign.holds(it)))
        }))
    }
}

impl Reading<'_> {
    pub(super) fn asked(
        &mut self,
        ask: &Ask,
        entity: usize,
        through: Option<&str>,
    ) -> Result<Table> {
        let (table, column) = self.asked_column(ask)?;
        let path = self.path(table, entity, through)?;
        let times = self.question_times(ask, table, entity)?;
        let windows = self.windows(ask, column, &path, &times)?;
        let since = self.known_since(entity, &path);
        let mut labels = Vec::new();
        let questions = self.made(entity, &times, |row, at| {
            let label =
                windows[row * times.len() + at].label(ask).filter(|_| since[row] <= times[at])?;
            labels.push(label.plain_number().unwrap_or_default());
            Some(label)
        })?;

        let count = labels.len();
        let mean = labels.iter().sum::<f64>() / count as f64;
        let balance = match (ask.comparison, labels.first()) {
            (_, None) => {
                return Err(Error::invalid(
                    "ask",
                    "no question has a label, as no row in any window meets it",
                ));
            }
            (_, Some(first)) if labels.iter().all(|label| label == first) => {
                let label = if ask.comparison.is_some() {
                    (*first == 1.0).to_string()
                } else {
                    first.to_string()
                };
                return Err(Error::invalid(
                    "ask",
                    format!(
                        "all {count} questions have the label {label}, so there is nothing to learn; change ask or within"
                    ),
                ));
            }
            (Some(_), _) => format!("{:.0} ({:.1}%) are true", mean * count as f64, 100.0 * mean),
            (None, _) => {
                self.reader.description.task.get_or_insert(LabelKind::Regression);
                let zeros = labels.iter().filter(|&&label| label == 0.0).count();
                format!(
                    "their mean is {mean:.4}, and {:.1}% are 0",
                    100.0 * zeros as f64 / count as f64
                )
            }
        };
        let [first, last] = [times[0], times[times.len() - 1]].map(shown);
        let name = &self.tables[entity].name;
        self.reader.report.note("ask", format!("made {count} questions about {name}, at {} times from {first} to {last}; {balance}", times.len()));
        Ok(questions)
    }

    fn asked_column(&self, ask: &Ask) -> Result<(usize, Option<usize>)> {
        let (table, column) = match self
            .tables
            .split(&ask.name)
            .filter(|_| self.tables.0.iter().all(|it| it.name != ask.name))
        {
            Some((table, column)) => {
                (table, self.tables[table].require(&[column.into()], "ask=")?.pop())
            }
            None => (self.tables.require(&ask.name, "ask")?, None),
        };
        let are_numbers = |profile: &Profile| profile.is_mostly(profile.numbers + profile.spelled);
        match column {
            _ if self.tables[table].len() == 0 => {
                Err(self.tables[table].table().error("has no rows"))
            }
            _ if ask.aggregate == Aggregate::Count => Ok((table, column)),
            Some(at) if are_numbers(self.tables[table].profile(at)) => Ok((table, column)),
            Some(_) => Err(Error::invalid(
                "ask",
                format!("{} holds no numbers, so only count applies to it", quoted(&ask.name)),
            )),
            None => Err(Error::invalid(
                "ask",
                format!("only count applies to a table; name a column, as in {}.COLUMN", ask.name),
            )),
        }
    }

    /// The shortest one from the asked `table` to the `entity`, which ends `through` a column if that is named.
    fn path(&self, table: usize, entity: usize, through: Option<&str>) -> Result<Vec<Hop>> {
        let last_column = |path: &Vec<Hop>| {
            let (child, reference) = self.tables.follow(&path[path.len() - 1]);
            child.qualified(&reference.columns)
        };
        let mut paths = self.tables.paths_to(entity, LONGEST_PATH);
        paths.retain(|path| {
            self.tables.place(&path[0]) == table
                && through.is_none_or(|it| names::key(it) == names::key(&last_column(path)))
        });
        let shortest = paths.first().map(Vec::len);
        paths.retain(|path| Some(path.len()) == shortest);
        let [from, to] = [table, entity].map(|at| &self.tables[at].name);
        match paths.len() {
            0 => Err(Error::invalid(
                "ask",
                format!("no path of references leads from {from} to {to}; references= can add one"),
            )),
            1 => Ok(paths.remove(0)),
            _ => Err(Error::invalid(
                "for",
                format!(
                    "{from} refers to {to} in several ways: {}; set for= to one of these, or leave a reference out",
                    listed(paths.iter().map(last_column))
                ),
            )),
        }
    }

    /// Ascending. The last window ends where the asked `table` does.
    fn question_times(&self, ask: &Ask, table: usize, entity: usize) -> Result<Vec<i64>> {
        let name = &self.tables[table].name;
        let untimed = || {
            Error::invalid(
                "ask",
                format!("the rows of {name} have no time; set times={name}.COLUMN"),
            )
        };
        let [first, last] = extent(self.tables[table].times.iter().copied()).ok_or_else(untimed)?;
        let end = if ask.within % DAY == 0 { last - last.rem_euclid(DAY) } else { last };
        let windows = ((end - first).max(0) / ask.within) as usize;
        if windows < 3 {
            return Err(Error::invalid(
                "within",
                format!(
                    "{name} runs from {} to {}, which holds {windows} such windows, and training, validation and test need one each; shorten it",
                    shown(first),
                    shown(last)
                ),
            ));
        }
        let rows: usize = self.tables.used().into_iter().map(|at| self.tables[at].len()).sum();
        let count = (QUESTIONS.max(rows / 10) / self.tables[entity].len().max(1))
            .max(LEAST_TIMES)
            .min(windows);
        let step = (windows / count) as i64 * ask.within;
        Ok((0..count as i64).rev().map(|back| end - ask.within - back * step).collect())
    }

    /// For each entity, a window after each of the `times`.
    fn windows(
        &mut self,
        ask: &Ask,
        column: Option<usize>,
        path: &[Hop],
        times: &[i64],
    ) -> Result<Vec<Window>> {
        let at = self.tables.place(&path[0]);
        let mut compiler = Compiler { table: &self.tables[at], columns: Vec::from_iter(column) };
        let condition = ask.condition.as_ref().map(|expr| compiler.compile(expr)).transpose()?;
        let columns = compiler.columns;
        let parsers =
            columns.iter().map(|&column| self.parser_of(at, column)).collect::<Result<Vec<_>>>()?;
        let table = &self.tables[at];
        let entities = self.tables[self.tables.follow(&path[path.len() - 1]).1.table].len();
        let bytes = self.reader.held_bytes + entities * times.len() * (size_of::<Window>() + 8);
        self.reader.budget.check_nodes(entities * times.len(), bytes, self.source)?;
        let mut windows = vec![Window::default(); entities * times.len()];
        let walk = self.tables.walker(path);
        table.rows.each(&columns, |row, cells| {
            let time = table.times[row as usize];
            let window = times
                .partition_point(|&start| start < time)
                .checked_sub(1)
                .filter(|&it| time <= times[it] + ask.within);
            let value = match (column, ask.aggregate) {
                (None, _) => Some(0.0),
                (Some(_), Aggregate::Count) => (!cells.cell(0).is_null()).then_some(0.0),
                (Some(_), _) => parsers[0].quantity(&cells.cell(0)),
            };
            if let (Some(window), Some(value), Some((entity, _))) =
                (window, value, walk(row as usize))
                && condition.as_ref().is_none_or(|it| it.holds(cells, &parsers) == Some(true))
            {
                windows[entity * times.len() + window].add(ask.aggregate, value);
            }
            Ok(())
        })?;
        Ok(windows)
    }

    fn parser_of(&mut self, at: usize, column: usize) -> Result<Parser> {
        let table = &mut self.tables[at];
        let profile = table.profile(column).clone();
        if profile.is_mostly(profile.dates) {
            self.reader.settle_orders(&mut table.rows.file, &[(column, &profile.orders)])?;
        } else if profile.is_mostly(profile.numbers) {
            self.reader.settle_marks(&mut table.rows.file, &[(column, &profile.marks)])?;
        }
        Ok(self.reader.parser(&ColumnSpec { kind: None, ..table.rows.file.specs[column] }))
    }

    /// From when on each entity is asked about. Without a time of its own, that is from its first row on:
    /// to ask before would use the knowledge that it is going to have one.
    fn known_since(&self, entity: usize, path: &[Hop]) -> Vec<i64> {
        let table = &self.tables[entity];
        let mut since = self.tables.first_referred(entity);
        let walk = self.tables.walker(path);
        for (row, time) in (0..self.tables.follow(&path[0]).0.len()).filter_map(walk) {
            since[row] = since[row].min(time);
        }
        for (since, &own) in since.iter_mut().zip(&table.times).filter(|it| *it.1 != UNDATED) {
            *since = if table.time.is_empty() { own.max(*since) } else { own };
        }
        since
    }
}
