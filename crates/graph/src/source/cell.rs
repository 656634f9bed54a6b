//! One value of a table, of whatever type its source gave it.

use std::borrow::Cow;

use chrono::{DateTime, NaiveTime};
use serde_json::Value;

use crate::text::{self, SECOND};

/// A value of a table. Only [`Cell::Text`] is ever parsed.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    /// No value: a null, a NaN, or nothing but space.
    Blank,
    /// Without the space around it.
    Text(Cow<'a, str>),
    /// True or false.
    Flag(bool),
    /// An integer, or a decimal without a fraction.
    Whole(i128),
    /// Any other number but NaN. A span of time is its seconds.
    Real(f64),
    /// Nanoseconds since 1970, in UTC.
    Time(i128),
    /// None of its items is a list.
    List(Vec<Cell<'a>>),
}

impl<'a> Cell<'a> {
    /// Text without the space around it, or a blank.
    #[inline]
    pub fn text(text: &'a str) -> Self {
        // Most cells are bare, which two bytes tell.
        let is_bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        let is_bare = is_bare(text.as_bytes().first()) && is_bare(text.as_bytes().last());
        match if is_bare { text } else { text.trim() } {
            "" => Cell::Blank,
            text => Cell::Text(text.into()),
        }
    }

    /// A number, or a blank for NaN.
    #[inline]
    pub fn real(number: f64) -> Self {
        if number.is_nan() { Cell::Blank } else { Cell::Real(number) }
    }

    /// The number that a 32-bit float was rounded from, if that had the fewest digits. So its 0.1
    /// is the 0.1 of a text file.
    pub fn single(number: f32) -> Self {
        let exact = f64::from(number);
        if !(1e-12..1e21).contains(&exact.abs()) {
            return Cell::real(exact);
        }
        let magnitude = exact.abs().log10().floor() as i32;
        // A power of ten up to 10²² is exact, so each step rounds as parsing would.
        let mut rounded = (6..=9).map(|digits: i32| {
            let power = 10f64.powi((digits - 1 - magnitude).abs());
            match digits > magnitude {
                true => (exact * power).round() / power,
                false => (exact / power).round() * power,
            }
        });
        Cell::Real(rounded.find(|&short| short as f32 == number).unwrap_or(exact))
    }

    /// A list of `items`, where lists among them give their own items.
    pub fn list(items: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut all = Vec::with_capacity(items.size_hint().0);
        for item in items {
            match item {
                Cell::List(inner) => all.extend(inner),
                item => all.push(item),
            }
        }
        Cell::List(all)
    }

    /// A record gives a blank.
    pub(crate) fn of_json(value: &'a Value) -> Self {
        match value {
            Value::Null | Value::Object(_) => Cell::Blank,
            Value::Bool(flag) => Cell::Flag(*flag),
            Value::Number(number) => match number.as_i128() {
                Some(whole) => Cell::Whole(whole),
                None => number.as_f64().map_or(Cell::Blank, Cell::Real),
            },
            Value::String(text) => Cell::text(text),
            Value::Array(items) => Cell::list(items.iter().map(Cell::of_json)),
        }
    }

    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Cell::Blank)
    }

    /// Whether it is blank, or a database's null.
    #[inline]
    pub(crate) fn is_null(&self) -> bool {
        self.is_blank() || matches!(self, Cell::Text(text) if text::is_sql_null(text))
    }

    /// Whether it is blank, or says that a number is not known.
    pub(crate) fn is_missing(&self) -> bool {
        match self {
            Cell::Text(text) => text::is_missing(text),
            Cell::Real(number) => number.is_infinite(),
            cell => cell.is_blank(),
        }
    }

    /// Its spelling as an id, which is the same from every source. A blank has none.
    #[inline]
    pub(crate) fn key(&self) -> Cow<'_, str> {
        match self {
            Cell::Text(text) => text::canonical(text),
            other => other.shown(),
        }
    }

    /// Its spelling as a category or a class.
    pub(crate) fn value(&self) -> Cow<'_, str> {
        match self {
            Cell::Text(text) => text::value(text),
            other => other.shown(),
        }
    }

    /// Whether it is a long number that has lost digits, and so cannot be an id.
    #[inline]
    pub(crate) fn is_rounded(&self) -> bool {
        match self {
            Cell::Text(text) => text::is_rounded(text),
            Cell::Real(number) => number.abs() > 2f64.powi(53),
            _ => false,
        }
    }

    /// As a text file would have it.
    pub(crate) fn shown(&self) -> Cow<'_, str> {
        match self {
            Cell::Blank => "".into(),
            Cell::Text(text) => Cow::Borrowed(text),
            Cell::Flag(flag) => if *flag { "true" } else { "false" }.into(),
            Cell::Whole(number) => number.to_string().into(),
            Cell::Real(number) => (number + 0.0).to_string().into(),
            Cell::Time(time) => show_time(*time).unwrap_or_else(|| time.to_string()).into(),
            Cell::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(Cell::shown)).join(",")).into()
            }
        }
    }

    /// The items of a list, also of one that is written as text. Any other value is a list of one.
    pub(crate) fn items(&self) -> Cow<'_, [Cell<'_>]> {
        match self {
            Cell::Blank => Cow::Borrowed(&[]),
            Cell::List(items) => items.into(),
            Cell::Text(text) => text::items(text).map(Cell::text).collect(),
            other => std::slice::from_ref(other).into(),
        }
    }

    /// As an item of a vector, in which text has a decimal point and nothing else.
    pub(crate) fn plain_number(&self) -> Option<f64> {
        let number = match self {
            Cell::Text(text) => text.parse().ok().or(text::flag(text).map(f64::from))?,
            Cell::Flag(flag) => f64::from(*flag),
            Cell::Whole(number) => *number as f64,
            Cell::Real(number) => *number,
            _ => return None,
        };
        number.is_finite().then_some(number)
    }
}

fn show_time(time: i128) -> Option<String> {
    let seconds = time.div_euclid(SECOND).try_into().ok()?;
    let time = DateTime::from_timestamp(seconds, time.rem_euclid(SECOND) as u32)?.naive_utc();
    Some(if time.time() == NaiveTime::MIN { time.date().to_string() } else { time.to_string() })
}

#[cfg(test)]
mod tests {
    use super::Cell;
    use crate::base::mix;

    #[test]
    fn a_32_bit_float_is_the_number_that_it_prints_as() {
        let all = (0..200_000).map(|seed| f32::from_bits(mix(seed) as u32));
        for number in all.filter(|number| (1e-12..1e21).contains(&number.abs())) {
            assert_eq!(Cell::single(number), Cell::Real(number.to_string().parse().unwrap()));
        }
    }
}
