//! Dates, in the forms that databases and spreadsheets write.

use chrono::{Datelike, NaiveDate};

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

    /// The days since 1970. Any time of day is left out.
    pub fn day(self, cell: &str) -> Option<f64> {
        parse(PLAIN, cell)
            .or_else(|| parse(self.ordered, cell))
            .map(|day| day.to_epoch_days().into())
    }
}

fn parse(forms: &[&str], cell: &str) -> Option<NaiveDate> {
    if !(8..=40).contains(&cell.len())
        || !cell.ends_with(|c: char| c.is_ascii_digit() || "ZMC".contains(c))
    {
        return None;
    }
    let read = forms.iter().filter_map(|form| NaiveDate::parse_and_remainder(cell, form).ok());
    let is_whole = |(day, rest): &(NaiveDate, &str)| {
        day.year() >= 1000 && (rest.is_empty() || rest.starts_with([' ', 'T']))
    };
    { read }.find(is_whole).map(|(day, _)| day)
}

#[cfg(test)]
mod tests {
    use super::Calendar;

    #[test]
    fn a_date_is_the_same_day_in_every_form_unless_its_order_is_open() {
        let day = |cell: &str, other: &str| Calendar::of([cell, other].into_iter()).day(cell);
        for cell in [
            "1970-02-03",
            "1970-02-03T08:00:00Z",
            "1970/2/3 8:00 AM",
            "03.02.1970",
            "3 Feb 1970",
            "February 3, 1970",
        ] {
            assert_eq!(day(cell, ""), Some(33.0), "{cell}");
        }
        let orders = ["13/01/1970", "01/13/1970", "01/12/1970"];
        assert_eq!(orders.map(|other| day("03/02/1970", other)), [Some(33.0), Some(60.0), None]);
        assert_eq!(
            ["10.11.12", "10.0.0.1000", "1970-02-03-7"].map(|cell| day(cell, "")),
            [None; 3]
        );
    }
}
