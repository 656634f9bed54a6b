//! When each row came to be: by a column of its own, or by the rows that it refers to.

use super::clock::instants;
use super::guesses::is_named_for;
use crate::base::{Error, Result, quoted};
use crate::database::table::{DAY, DbTable, Foreign, Reading, UNDATED};
use crate::dataset::NONE;
use crate::schema::{ColumnKind, Names, Profile, Role};
use crate::text::names;

/// How the words start that name a date which says nothing of when a row was written.
const UNRELATED: &[&str] =
    &["birth", "born", "dob", "dateofbirth", "due", "expir", "deadline", "until"];
/// The same for a date that is filled in, or moved on, after a row exists.
const LATER: &[&str] = &[
    "approv", "cancel", "chang", "churn", "clos", "complet", "delet", "deliver", "edit", "end",
    "estimat", "export", "finish", "ingest", "last", "latest", "load", "modif", "paid", "refund",
    "requir", "resolv", "return", "ship", "sync", "terminat", "updat",
];
/// The same for the date on which a row was written.
const FIRST: &[&str] = &[
    "creat", "insert", "occur", "placed", "purchas", "record", "regist", "signup", "joined",
    "opened", "start",
];

/// What was found of a table's time.
enum Found {
    Columns(Vec<usize>, &'static str),
    Unclear(Vec<usize>),
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    names::nouns(name).iter().any(|noun| starts.iter().any(|start| noun.starts_with(start)))
}

/// Whether a column holds dates, or numbers that its name and their size show to be times.
pub(in crate::database) fn is_of_times(name: &str, profile: &Profile) -> bool {
    let is_named = names::is_named_as_time(name) || starts_with_any(name, FIRST);
    profile.is_mostly(profile.dates) || is_named && profile.is_mostly(profile.large)
}

/// The column of clock times that belongs to one of dates, as `time` does to `date`.
pub(in crate::database) fn clock_of(table: &DbTable, dates: usize) -> Option<usize> {
    let name = names::key(table.column(dates));
    let own =
        Some(name.replace("date", "time").replace("day", "time")).filter(|own| *own != name)?;
    let is_clock = |&at: &usize| {
        let profile = table.profile(at);
        table.table().declared[at].is_clock
            || profile.is_mostly(profile.spelled) && profile.flags == 0
    };
    table
        .table()
        .named(&[&own])
        .into_iter()
        .filter(|&at| table.table().declared[at].refusal.is_none())
        .find(is_clock)
}

impl Reading<'_> {
    /// Chooses each table's column of times, and returns the error for each table where that is unclear.
    pub fn choose_times(&mut self) -> Result<Vec<(usize, Error)>> {
        for setting in
            self.reader.settings.database.times.iter().filter(|_| self.reader.trained.is_none())
        {
            let (table, columns) = self.tables.require_split(setting, "times")?;
            self.tables[table].description.time = Some(Names::parse(columns));
        }
        let mut unclear = Vec::new();
        for at in self.tables.used() {
            let table = &self.tables[at];
            let found = match &table.description.time {
                Some(Names(stated)) => Found::Columns(table.require(stated, "its time")?, "as set"),
                None => self.guess_time(at),
            };
            match found {
                Found::Columns(columns, reason) => {
                    self.tables[at].time = columns;
                    self.explain(at, "time", reason);
                }
                Found::Unclear(columns) => {
                    let (list, first) =
                        (table.table().list(columns.clone()), table.qualified(&columns[..1]));
                    let [any, other] = if columns.len() > 1 {
                        ["any of ", " or another of them"]
                    } else {
                        [""; 2]
                    };
                    let advice = format!("set times={first}{other}, or times={}.none", table.name);
                    unclear.push((
                        at,
                        table.table().error(format!(
                            "{any}{list} may say when its rows came to be; {advice}"
                        )),
                    ));
                    self.explain(at, "time", format!("perhaps {any}{list}"));
                }
            }
        }
        Ok(unclear)
    }

    fn guess_time(&self, at: usize) -> Found {
        let table = &self.tables[at];
        let specs = &table.rows.file.specs;
        let is_candidate = |&&(column, ref profile): &&(usize, Profile)| {
            let name = table.column(column);
            let is_constant = profile.distinct.exact() == Some(1) && profile.rows >= 20;
            let is_dated = specs[column]
                .kind
                .map_or(is_of_times(name, profile), |kind| kind == ColumnKind::Date);
            is_dated
                && !is_constant
                && !starts_with_any(name, UNRELATED)
                && specs[column].role != Some(Role::Label)
        };
        let mut left = Vec::from_iter(table.profiles.iter().filter(is_candidate).map(|it| it.0));
        let is_own = |column: usize| {
            names::nouns(table.column(column)).iter().any(|noun| is_named_for(noun, &table.name))
        };
        let is_plain = |column: usize| names::TIMES.contains(&&*names::key(table.column(column)));
        let is_later = |column: usize| starts_with_any(table.column(column), LATER);
        let is_rare = |column: usize| 2 * table.profile(column).filled < table.len() as u64;
        // A row that nothing refers to is an event. To take it for later than it was is safe.
        if self.tables.referring_to(at).next().is_some() || table.references.is_empty() {
            left.retain(|&column| (!is_later(column) || is_own(column)) && !is_rare(column));
        }
        let fullest = left.iter().map(|&column| table.profile(column).filled).max().unwrap_or(0);
        let preferences: [&dyn Fn(usize) -> bool; 5] = [
            &|column| specs[column].role != Some(Role::Ignore),
            &|column| !is_later(column),
            &|column| 10 * table.profile(column).filled >= 9 * fullest,
            &|column| is_own(column) || is_plain(column),
            &|column| starts_with_any(table.column(column), FIRST),
        ];
        let reason =
            if left.len() > 1 { "the likeliest of its dates" } else { "its only such date" };
        for is_preferred in preferences {
            if left.iter().any(|&column| is_preferred(column)) {
                left.retain(|&column| is_preferred(column));
            }
        }
        // To pass over a time in a form that is not known would let the future in.
        let is_unread = |(column, profile): &&(usize, Profile)| {
            let name = table.column(*column);
            let is_named = names::nouns(name)
                .last()
                .is_some_and(|noun| ["at", "date", "datetime", "timestamp"].contains(&&**noun));
            let is_open = specs[*column].role.is_none()
                && specs[*column].kind.is_none()
                && table.references.iter().all(|it| !it.columns.contains(column));
            is_named
                && is_open
                && !is_of_times(name, profile)
                && profile.distinct.estimate() > 2
                && !is_later(*column)
                && !starts_with_any(name, UNRELATED)
        };
        let unread = Vec::from_iter(table.profiles.iter().filter(is_unread).map(|it| it.0));
        match left[..] {
            [] if !unread.is_empty() => Found::Unclear(unread),
            [] => Found::Columns(left, "no column tells when a row came to be"),
            [only] => {
                Found::Columns([only].into_iter().chain(clock_of(table, only)).collect(), reason)
            }
            _ => Found::Unclear(left),
        }
    }

    /// The references along which a table without times of its own has them. One that goes back, as from a
    /// customer to the last order, says nothing of when the customer came.
    fn inheriting(&self, at: usize) -> impl Iterator<Item = &Foreign> {
        let is_mutual = move |it: &Foreign| {
            self.tables[it.table].references.iter().any(|back| back.table == at)
        };
        self.tables[at]
            .references
            .iter()
            .filter(move |it| self.tables[at].time.is_empty() && !is_mutual(it))
    }

    /// A table and all that it may have its times from, each after those that it has its own from.
    pub fn time_sources(&self, at: usize) -> Vec<usize> {
        fn visit(reading: &Reading, at: usize, seen: &mut Vec<usize>, order: &mut Vec<usize>) {
            if !seen.contains(&at) {
                seen.push(at);
                reading.inheriting(at).for_each(|parent| visit(reading, parent.table, seen, order));
                order.push(at);
            }
        }
        let mut order = Vec::new();
        visit(self, at, &mut Vec::new(), &mut order);
        order
    }

    /// Gives the rows their times. Questions are about the rows of any `entity`.
    pub fn read_times(&mut self, entity: Option<usize>) -> Result<()> {
        self.tables.used().into_iter().try_for_each(|at| self.read_own_times(at))?;
        self.check_one_calendar()?;
        entity.into_iter().for_each(|entity| self.check_entity_time(entity));
        for at in self.tables.used() {
            self.time_sources(at).into_iter().for_each(|source| self.inherit_times(source));
        }
        for at in self.tables.used() {
            let table = &self.tables[at];
            let undated = (0..table.len())
                .filter(|&row| table.lacks_time(row) && table.rows.node_of_row[row] != NONE);
            if let count @ 1.. = undated.count() {
                self.warn(at, format!("{count} rows have no time, and so are in no row's past"));
            }
        }
        Ok(())
    }

    /// Whether the times are small numbers. A table without any cannot tell by itself.
    pub fn counts_time(&self) -> bool {
        self.tables.0.iter().any(|it| it.is_used && it.is_timed() && it.counts_time())
    }

    /// Small numbers order rows as well as dates do, but nothing tells how they compare with dates.
    pub fn check_one_calendar(&self) -> Result<()> {
        let timed = self.tables.0.iter().filter(|it| it.is_used && !it.time.is_empty());
        let timed = timed.filter(|it| it.times.iter().any(|&time| time != UNDATED));
        let (counted, dated): (Vec<_>, Vec<_>) = timed.partition(|table| table.counts_time());
        let (Some(counted), Some(dated)) = (counted.first(), dated.first()) else { return Ok(()) };
        Err(counted.table().error(format!(
            "{} holds bare numbers, as a spreadsheet's days are, and {} holds dates; write both as 2024-03-01",
            quoted(counted.column(counted.time[0])),
            dated.qualified(&dated.time[..1]),
        )))
    }

    pub fn read_own_times(&mut self, at: usize) -> Result<()> {
        let table = &mut self.tables[at];
        let columns = table.time.clone();
        if columns.is_empty() {
            return Ok(());
        }
        let (times, strange) = instants(&mut self.reader, table, &columns)?;
        let name = quoted(table.column(columns[0]));
        if 2 * strange.count > table.profile(columns[0]).filled {
            let cause = format!(
                "{} in {name} is no time ({} such cells); write them as 2024-03-01 18:30:00",
                quoted(&strange.cell),
                strange.count
            );
            return Err(table.table().error_in(strange.line, cause));
        }
        self.reader.report.warn_of(
            table.table(),
            "could not read",
            &strange,
            format!("times in {name}"),
        );
        table.times = times;
        Ok(())
    }

    /// A date that comes after the rows which refer to its row is not when that came to be.
    fn check_entity_time(&mut self, at: usize) {
        let table = &self.tables[at];
        if table.time.is_empty() || table.description.time.is_some() {
            return;
        }
        let first = self.tables.first_referred(at);
        let pairs = || table.times.iter().zip(&first).filter(|(_, first)| **first != i64::MAX);
        if 4 * pairs().filter(|(own, first)| **own > **first + 7 * DAY).count() > pairs().count() {
            let reason = format!(
                "{} is often later than the rows that refer to it",
                quoted(table.column(table.time[0]))
            );
            let insisting = table.qualified(&table.time[..1]);
            self.warn(at, format!("{reason}, so each row counts as known from the start; to take it as their time, set times={insisting}"));
            self.explain(at, "time", reason);
            self.tables[at].time.clear();
            self.tables[at].times.clear();
        }
    }

    fn inherit_times(&mut self, at: usize) {
        let parents =
            Vec::from_iter(self.inheriting(at).filter(|it| self.tables[it.table].is_timed()));
        let Some(first) =
            parents.first().map(|it| it.table).filter(|_| !self.tables[at].is_timed())
        else {
            return;
        };
        let of_row = |row: usize| {
            let named = parents.iter().filter(|it| it.rows[row] != NONE);
            let mut times = named.map(|it| {
                it.get(row).map_or(UNDATED, |parent| self.tables[it.table].times[parent])
            });
            // Where one is not known, nor is the latest.
            times
                .try_fold(UNDATED, |latest, time| (time != UNDATED).then(|| latest.max(time)))
                .unwrap_or(UNDATED)
        };
        let is_used = |it: &Foreign| parents.iter().any(|parent| std::ptr::eq(*parent, it));
        let used = (0..)
            .zip(&self.tables[at].references)
            .filter(|it| is_used(it.1))
            .map(|it| it.0)
            .collect();
        self.tables[at].times = (0..self.tables[at].len()).map(of_row).collect();
        self.tables[at].time_references = used;
        self.tables[at].time_from = Some(first);
        self.explain(
            at,
            "time",
            format!(
                "each row has the latest time of those that it refers to, as in {}",
                self.tables[first].name
            ),
        );
    }
}
