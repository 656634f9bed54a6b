//! Tables of questions that no user has written.

use super::QUESTIONS;
use crate::base::{Error, Result, quoted};
use crate::database::structure::{extent, shown};
use crate::database::table::Reading;
use crate::dataset::IdList;
use crate::schema::ColumnSpec;
use crate::source::{Cell, Table};
use crate::text::dates;

impl Reading<'_> {
    /// The key of the `entity`, `time` and `label`: for each of the `times`, the rows that have a
    /// `label(row, place of the time)`, in the order of their keys.
    pub(super) fn made(
        &self,
        entity: usize,
        times: &[i64],
        mut label: impl FnMut(usize, usize) -> Option<Cell<'static>>,
    ) -> Result<Table> {
        let table = &self.tables[entity];
        let mut keys = IdList::new();
        let mut rows = Vec::new();
        table.rows.each(&table.key, |row, cells| {
            rows.push((row as usize, keys.len() as u32));
            cells.cells().for_each(|cell| keys.push(&cell.key().replace('\0', "")));
            Ok(())
        })?;
        rows.sort_unstable_by_key(|&(_, key)| {
            (keys.id(key).len(), keys.id(key), keys.id(key + table.key.len() as u32 - 1))
        });
        let names = (0..table.key.len())
            .map(|at| format!("key {at}"))
            .chain(["time", "label"].map(String::from));
        Table::spooled(self.source, QUESTIONS, names.collect(), &self.reader.options, |push| {
            for (place, &time) in times.iter().enumerate() {
                for &(row, key) in &rows {
                    let Some(label) = label(row, place) else { continue };
                    let key = (key..).take(table.key.len()).map(|part| Cell::text(keys.id(part)));
                    push(&mut Vec::from_iter(
                        key.chain([Cell::Time(1000 * i128::from(time)), label]),
                    ))?;
                }
            }
            Ok(())
        })
    }

    /// A question about every row of the `entity` that exists at the time `at`, or else at the data's last.
    pub(super) fn about_all(&mut self, entity: usize) -> Result<Table> {
        let time = match &self.reader.settings.database.at {
            Some(text) => self.parse_time(text)?,
            None => {
                let last = self.last_time();
                last.ok_or_else(|| self.error("has no row with a time; set at=TIME"))?
            }
        };
        let table = &self.tables[entity];
        if (0..table.len()).all(|row| table.time_of(row) > time) {
            return Err(Error::invalid(
                "at",
                format!("{} has no row up to {}", table.name, shown(time)),
            ));
        }
        let questions = self
            .made(entity, &[time], |row, _| (table.time_of(row) <= time).then_some(Cell::Blank));
        self.note(entity, format!("asking about each of its rows at {}", shown(time)));
        questions
    }

    /// That of the latest row, but for any that lie far from all others.
    fn last_time(&self) -> Option<i64> {
        self.tables
            .0
            .iter()
            .filter_map(|table| extent(table.times.iter().copied()))
            .map(|it| it[1])
            .max()
    }

    fn parse_time(&self, text: &str) -> Result<i64> {
        let order = self.reader.description.dates;
        let parser = self.reader.parser(&ColumnSpec { dates: order, ..ColumnSpec::default() });
        let is_open = matches!(dates(text), [Some(first), Some(second)] if first != second && order.is_none());
        let is_small = text.parse().is_ok_and(|number: f64| number < 1e6);
        let is_count = is_small && !self.tables.0.iter().any(|table| table.counts_time());
        let time = parser.instant(&Cell::text(text)).filter(|_| !is_open && !is_count);
        time.ok_or_else(|| {
            Error::invalid(
                "at",
                format!(
                    "{} is no clear time; write it as 2024-03-01 or '2024-03-01 18:30:00'",
                    quoted(text)
                ),
            )
        })
    }
}
