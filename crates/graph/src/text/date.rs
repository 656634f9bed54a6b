//! Dates, in the forms that databases and spreadsheets write.

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};

/// In nanoseconds, which all times count in.
pub(crate) const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
pub(crate) const DAY: i128 = 1440 * MINUTE;

/// A year of two digits is from here on. Dates of birth lie further back than any lie ahead.
const FIRST_SHORT_YEAR: i32 = 1940;

const PLAIN: &[&str] =
    &["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y"];
/// The forms of each [`DateOrder`].
const ORDERED: [&[&str]; 2] =
    [&["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"], &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]];
const TIMES: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// Which comes first in `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// The day.
    Dmy,
    /// The month.
    Mdy,
}

impl DateOrder {
    /// Each order, by its name.
    pub const NAMED: &[(&str, DateOrder)] = &[("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy)];

    /// What only the other order explains is read too.
    pub(crate) fn date(self, cell: &str) -> Option<Moment> {
        let both = dates(cell);
        both[self as usize].or(both[1 - self as usize])
    }
}

/// A date and a time of day. Without a zone, it counts as UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moment {
    /// Since 1970, on the clock of its zone, and with years of two digits from 1969 on.
    local: i128,
    /// How far that is ahead of the instant in UTC.
    offset: i128,
}

impl Moment {
    pub fn utc(nanoseconds: i128) -> Self {
        Self { local: nanoseconds, offset: 0 }
    }

    /// The microseconds since 1970.
    pub fn micros(self) -> i64 {
        (self.local - self.offset)
            .div_euclid(1000)
            .clamp(-i128::from(i64::MAX / 4), (i64::MAX / 4).into()) as i64
    }

    /// The days since 1970.
    pub fn days(self) -> f64 {
        let instant = self.local - self.offset;
        instant.div_euclid(DAY) as f64 + instant.rem_euclid(DAY) as f64 / DAY as f64
    }

    /// The same on the clock of its zone, in whole minutes.
    pub fn local_days(self) -> f64 {
        self.local.div_euclid(DAY) as f64 + (self.local.rem_euclid(DAY) / MINUTE) as f64 / 1440.0
    }
}

/// The moment that a cell is with each [`DateOrder`].
pub(crate) fn dates(cell: &str) -> [Option<Moment>; 2] {
    let could_be = (6..=40).contains(&cell.len())
        && cell
            .ends_with(|c: char| c.is_ascii_digit() || "ZMCm".contains(c) || cell.ends_with("GMT"))
        && cell.bytes().filter(|byte| b"-/. ".contains(byte)).count() >= 2;
    match could_be.then(|| parse(PLAIN, cell)) {
        None => [None; 2],
        Some(None) => ORDERED.map(|forms| parse(forms, cell)),
        Some(plain) => [plain; 2],
    }
}

fn parse(forms: &[&str], cell: &str) -> Option<Moment> {
    let mut read =
        forms.iter().filter_map(|it| Some((it, NaiveDate::parse_and_remainder(cell, it).ok()?)));
    let (form, (day, rest)) = read.find(|(_, (day, rest))| {
        day.year() >= 1000 && (rest.is_empty() || rest.starts_with([' ', 'T']))
    })?;
    let clock = rest.get(1..).unwrap_or_default();
    let time = TIMES.iter().find_map(|form| NaiveTime::parse_and_remainder(clock, form).ok());
    let (time, zone) = time.unwrap_or((NaiveTime::MIN, ""));
    let of_day = i128::from(time.num_seconds_from_midnight()) * SECOND;
    let local = i128::from(day.to_epoch_days()) * DAY + of_day + i128::from(time.nanosecond());
    let is_last_century = form.ends_with("%y") && day.year() >= FIRST_SHORT_YEAR + 100;
    let century = if is_last_century { 36_525 * DAY } else { 0 };
    Some(Moment { local, offset: offset(zone).unwrap_or(0) + century })
}

/// Of `+01`, `-0800`, `+05:30` or `UTC+1`.
fn offset(zone: &str) -> Option<i128> {
    let signed = zone.trim_start_matches(|c: char| c == ' ' || c.is_ascii_uppercase());
    let sign = if signed.starts_with('-') { -1 } else { 1 };
    let digits = signed.strip_prefix(['+', '-'])?.split(' ').next()?.replace(':', "");
    let number = i128::from(digits.parse::<u16>().ok()?);
    let minutes = if digits.len() > 2 { number / 100 * 60 + number % 100 } else { number * 60 };
    Some(sign * minutes * MINUTE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn days(cell: &str) -> [Option<f64>; 2] {
        dates(cell).map(|moment| moment.map(Moment::days))
    }

    #[test]
    fn a_date_is_the_same_day_in_every_form_unless_its_order_is_open() {
        for cell in
            ["1970-02-03", "1970/2/3", "03.02.1970", "3 Feb 1970", "3-Feb-70", "February 3, 1970"]
        {
            assert_eq!(days(cell), [Some(33.0); 2], "{cell}");
        }
        assert_eq!(days("03/02/1970"), [Some(33.0), Some(60.0)]);
        assert_eq!(days("1/13/70"), [None, Some(12.0)]);
        assert_eq!(["10.11.12", "10.0.0.1000", "1970-02-03-7"].map(days), [[None; 2]; 3]);
    }

    #[test]
    fn an_instant_is_the_same_in_every_zone() {
        for cell in [
            "1970-02-03T18:00:00Z",
            "1970/2/3 6:00 PM",
            "1970-02-03 18:00:00.000000000 +00:00",
            "1970-02-03 10:00:00-08:00",
            "1970-02-03 23:30+0530",
            "1970-02-04 01:00:00+07",
            "1970-02-03 19:00:00 UTC+1",
        ] {
            assert_eq!(days(cell), [Some(33.75); 2], "{cell}");
        }
    }
}
