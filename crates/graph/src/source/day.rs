//! Dates, in the forms that databases and spreadsheets write.

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};

const PLAIN: &[&str] = &["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y"];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d-%m-%Y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m-%d-%Y"];

/// How a table's dates are read.
#[derive(Clone, Copy)]
pub(crate) struct Calendar {
    /// The forms of `01/02/2024`. There are none if nothing tells which is the day.
    ordered: &'static [&'static str],
}

impl Calendar {
    /// By the order that explains more of these cells.
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Calendar {
        let explains = |forms, cell| i64::from(parse(forms, cell).is_some());
        let lead: i64 =
            cells.map(|cell| explains(DAY_FIRST, cell) - explains(MONTH_FIRST, cell)).sum();
        Calendar { ordered: [MONTH_FIRST, &[], DAY_FIRST][(lead.signum() + 1) as usize] }
    }

    /// The days since 1970, with the time of day to the minute. A time zone is left out.
    pub fn day(self, cell: &str) -> Option<f64> {
        let (day, rest) = parse(PLAIN, cell).or_else(|| parse(self.ordered, cell))?;
        let times = ["%I:%M:%S %p", "%I:%M %p", "%H:%M"].into_iter();
        let time =
            { times }.find_map(|form| NaiveTime::parse_and_remainder(rest.get(1..)?, form).ok());
        let minutes = time.map_or(0, |(time, _)| time.num_seconds_from_midnight() / 60);
        Some(f64::from(day.to_epoch_days()) + f64::from(minutes) / 1440.0)
    }
}

/// Also gives what follows the date.
fn parse<'a>(forms: &[&str], cell: &'a str) -> Option<(NaiveDate, &'a str)> {
    if !(8..=40).contains(&cell.len())
        || !cell.ends_with(|c: char| c.is_ascii_digit() || "ZMC".contains(c))
    {
        return None;
    }
    let read = forms.iter().filter_map(|form| NaiveDate::parse_and_remainder(cell, form).ok());
    let is_whole = |(day, rest): &(NaiveDate, &str)| {
        day.year() >= 1000 && (rest.is_empty() || rest.starts_with([' ', 'T']))
    };
    { read }.find(is_whole)
}

#[cfg(test)]
mod tests {
    use super::Calendar;

    #[test]
    fn a_date_is_the_same_day_in_every_form_unless_its_order_is_open() {
        let day = |cell: &str, other: &str| Calendar::of([cell, other].into_iter()).day(cell);
        for cell in ["1970-02-03", "1970/2/3", "03.02.1970", "3 Feb 1970", "February 3, 1970"] {
            assert_eq!(day(cell, ""), Some(33.0), "{cell}");
        }
        for cell in
            ["1970-02-03T18:00:59Z", "1970/2/3 6:00 PM", "1970-02-03 18:00:00.000000000 +00:00"]
        {
            assert_eq!(day(cell, ""), Some(33.75), "{cell}");
        }
        let orders = ["13/01/1970", "01/13/1970", "01/12/1970"];
        assert_eq!(orders.map(|other| day("03/02/1970", other)), [Some(33.0), Some(60.0), None]);
        assert_eq!(
            ["10.11.12", "10.0.0.1000", "1970-02-03-7"].map(|cell| day(cell, "")),
            [None; 3]
        );
    }
}
