//! How a column's text becomes numbers, where `1.234` and `01/02/2024` each have two readings.

use std::ops::Range;

use serde::Serialize;

use super::description::{ColumnKind, ColumnSpec};
use crate::source::Cell;
use crate::text::{self, DateOrder, Mark, Moment};

/// What a column of quantities holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reads {
    Numbers,
    Dates,
    /// Either, as [version 0.1.0](super::Schema::first_release) read them.
    NumbersAndLocalDates,
}

/// Those of the years 1800 to 2200, as SQLite's `julianday` counts them, and that of 1970.
pub(super) const JULIAN_DAYS: Range<f64> = 2_378_496.5..2_524_593.5;
const JULIAN_EPOCH: f64 = 2_440_587.5;

#[derive(Clone, Copy)]
pub(crate) struct Parser {
    pub reads: Reads,
    pub mark: Mark,
    pub order: DateOrder,
}

impl Parser {
    /// For text that is written as programs write it.
    pub const PLAIN: Parser =
        Parser { reads: Reads::Numbers, mark: Mark::Point, order: DateOrder::Dmy };

    /// For a column whose conventions are settled.
    pub fn new(spec: &ColumnSpec, is_first_release: bool) -> Self {
        let reads = match spec.kind {
            _ if is_first_release => Reads::NumbersAndLocalDates,
            Some(ColumnKind::Date) => Reads::Dates,
            _ => Reads::Numbers,
        };
        let mark = spec.decimal.unwrap_or(Mark::Point);
        let order = spec.dates.unwrap_or(DateOrder::Dmy);
        Parser { reads, mark, order }
    }

    /// A finite number, a flag as 0 or 1, or a date as its days since 1970.
    #[inline]
    pub fn quantity(&self, cell: &Cell) -> Option<f64> {
        match self.reads {
            Reads::Numbers => self.number(cell).or_else(|| spelled_number(cell)),
            Reads::Dates => self.moment(cell).or_else(|| compact_date(cell)).map(Moment::days),
            Reads::NumbersAndLocalDates => {
                self.number(cell).or_else(|| self.moment(cell).map(Moment::local_days))
            }
        }
    }

    #[inline]
    pub fn number(&self, cell: &Cell) -> Option<f64> {
        match cell {
            Cell::Text(text) => self.mark.number(text).or_else(|| text::flag(text).map(f64::from)),
            typed => typed.plain_number(),
        }
    }

    /// A point in time, in microseconds since 1970. A number is a date such as `20240301`, a Unix time
    /// in the unit that its size suggests, a Julian day, or else a count of days.
    pub fn instant(&self, cell: &Cell) -> Option<i64> {
        let of_number = || {
            let number = self.number(cell)?;
            if JULIAN_DAYS.contains(&number) {
                // SQLite's own precision.
                let millis = ((number - JULIAN_EPOCH) * 86_400e3).round();
                return Some(Moment::utc(millis as i128 * 1_000_000));
            }
            let units = [(1e7, 86_400e9), (1e11, 1e9), (1e14, 1e6), (1e17, 1e3), (1e19, 1.0)];
            let (_, nanoseconds) = units.into_iter().find(|unit| number.abs() < unit.0)?;
            Some(Moment::utc(
                number.trunc() as i128 * nanoseconds as i128
                    + (number.fract() * nanoseconds) as i128,
            ))
        };
        self.moment(cell).or_else(|| compact_date(cell)).or_else(of_number).map(Moment::micros)
    }

    fn moment(&self, cell: &Cell) -> Option<Moment> {
        match cell {
            Cell::Text(text) => self.order.date(text),
            Cell::Time(time) => Some(Moment::utc(*time)),
            _ => None,
        }
    }
}

fn spelled_number(cell: &Cell) -> Option<f64> {
    if let Cell::Text(text) = cell { text::spelled_number(text) } else { None }
}

/// `20240301`, which is a date only in a column that is said to hold dates.
fn compact_date(cell: &Cell) -> Option<Moment> {
    let digits = Some(cell.key()).filter(|key| key.len() == 8 && key.is_ascii())?;
    DateOrder::Dmy.date(&format!("{}-{}-{}", &digits[..4], &digits[4..6], &digits[6..]))
}

/// One of two ways to write: a decimal mark, or an order of dates.
pub(crate) trait Convention: Copy + PartialEq + Serialize {
    const BOTH: [Self; 2];
    /// The setting that chooses.
    const SETTING: &str;

    /// What `cell` is in it, for people.
    fn reading(self, cell: &str) -> String;
}

impl Convention for Mark {
    const BOTH: [Mark; 2] = [Mark::Point, Mark::Comma];
    const SETTING: &str = "decimal";

    fn reading(self, cell: &str) -> String {
        self.number(cell).unwrap_or_default().to_string()
    }
}

impl Convention for DateOrder {
    const BOTH: [DateOrder; 2] = [DateOrder::Dmy, DateOrder::Mdy];
    const SETTING: &str = "dates";

    fn reading(self, cell: &str) -> String {
        let days = self.date(cell).map_or(0.0, Moment::local_days) as i128;
        Cell::Time(days * text::DAY).shown().into()
    }
}

/// What a column's cells say of a [`Convention`].
#[derive(Clone, Default)]
pub(crate) struct Evidence {
    /// The cells that only the first explains, and those that only the second does.
    only: [u64; 2],
    /// Those that both explain, with different results.
    pub open: u64,
    /// The least of those, and its line.
    pub example: (String, u64),
}

impl Evidence {
    /// Counts a `cell` that has these `readings`.
    #[inline]
    pub fn add<T: PartialEq>(&mut self, cell: &str, line: u64, readings: &[Option<T>; 2]) {
        match readings {
            [Some(_), None] => self.only[0] += 1,
            [None, Some(_)] => self.only[1] += 1,
            [first, second] if first != second => {
                if self.open == 0 || cell < self.example.0.as_str() {
                    self.example = (cell.into(), line);
                }
                self.open += 1;
            }
            _ => {}
        }
    }

    /// The convention that the cells show, but for a few slips.
    pub fn proof<T: Convention>(&self) -> Option<T> {
        let leads = |at: usize| self.only[at] > 10 * self.only[1 - at];
        (0..2).find(|&at| leads(at)).map(|at| T::BOTH[at])
    }

    /// Whether no cell depends on the convention.
    pub fn is_empty(&self) -> bool {
        self.only == [0; 2] && self.open == 0
    }

    pub fn is_mixed(&self) -> bool {
        self.only.iter().all(|&count| count > 0)
    }

    /// Whether so few cells give the proof that they may be the slips.
    fn is_weak(&self) -> bool {
        20 * (self.only[0] + self.only[1]) < self.open
    }
}

/// The reason of a convention that a column takes from its neighbours.
pub(crate) const BY_OTHERS: &str = "as other columns show";

/// One column whose convention is to be settled.
pub(crate) struct Open<'a, T> {
    pub evidence: &'a Evidence,
    /// By the user.
    pub stated: Option<T>,
    /// By the file that a model was trained on.
    pub stored: Option<T>,
}

/// The convention of each column of one file, with its reason, where anything tells it.
///
/// A column's own cells count first, then what is said of it, and then the file's other columns.
pub(crate) fn settle<T: Convention>(columns: &[Open<T>]) -> Vec<Option<(T, &'static str)>> {
    let mut proofs = columns.iter().filter_map(|column| column.evidence.proof::<T>());
    let of_file = proofs.next().filter(|first| proofs.all(|other| other == *first));
    let has_changed = columns.iter().any(|Open { evidence, stored, .. }| {
        evidence.proof::<T>().zip(*stored).is_some_and(|(now, then)| now != then)
    });
    let of_column = |&Open { evidence, stated, stored }: &Open<T>| {
        let proof = evidence.proof().filter(|_| stated.is_none() || !evidence.is_weak());
        let candidates = [
            (proof, "as its cells show"),
            (stated, "as set"),
            (stored.filter(|_| !has_changed), "as in training"),
            (of_file.filter(|_| !evidence.is_mixed()), BY_OTHERS),
        ];
        candidates.into_iter().find_map(|(found, reason)| Some((found?, reason)))
    };
    columns.iter().map(of_column).collect()
}
