//! The kinds of value that a setting can take.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use halograph_graph::{Charset, ColumnKind};
use serde_json::Value;

use crate::base::{Bytes, text};
use crate::objectives::Goal;

/// Which texts a setting accepts, and what they mean.
pub(super) trait Rule<T> {
    /// Completes "it must be …".
    fn expects(&self) -> String;
    fn parse(&self, text: &str) -> Option<T>;
    /// As JSON, whose [`text`] parses back to `value`.
    fn show(&self, value: &T) -> Value;
}

fn is_none(text: &str) -> bool {
    text.eq_ignore_ascii_case("none") || text.eq_ignore_ascii_case("null")
}

impl<T: Copy + Display + FromStr + Ord + Into<Value>> Rule<T> for RangeInclusive<T> {
    fn expects(&self) -> String {
        format!("a whole number from {} to {}", self.start(), self.end())
    }
    fn parse(&self, text: &str) -> Option<T> {
        text.parse().ok().filter(|number| self.contains(number))
    }
    fn show(&self, value: &T) -> Value {
        (*value).into()
    }
}

/// A finite number that passes a test.
pub(super) struct Real(pub &'static str, pub fn(f32) -> bool);

pub(super) const PROBABILITY: Real = Real("at least 0 and below 1", |x| (0.0..1.0).contains(&x));
pub(super) const NON_NEGATIVE: Real = Real("at least 0", |x| x >= 0.0);
pub(super) const POSITIVE: Real = Real("above 0", |x| x > 0.0);

impl Rule<f32> for Real {
    fn expects(&self) -> String {
        format!("a 32-bit float that is {}", self.0)
    }
    fn parse(&self, text: &str) -> Option<f32> {
        text.parse().ok().filter(|&number: &f32| number.is_finite() && self.1(number))
    }
    fn show(&self, value: &f32) -> Value {
        // By way of the shortest decimal, as widening would turn 0.01 into 0.009999999776.
        value.to_string().parse::<f64>().ok().into()
    }
}

/// A number of bytes with its unit.
pub(super) struct Size;

impl Rule<u64> for Size {
    fn expects(&self) -> String {
        "a size such as 2GiB, 1.5GB or 512MiB".into()
    }
    fn parse(&self, text: &str) -> Option<u64> {
        Bytes::parse(text).map(|bytes| bytes.0)
    }
    fn show(&self, &bytes: &u64) -> Value {
        let units = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("GB", 1_000_000_000)];
        let whole = units.into_iter().chain([("MB", 1_000_000)]).find(|unit| bytes % unit.1 == 0);
        let (name, unit) = whole.unwrap_or(("B", 1));
        format!("{}{name}", bytes / unit).into()
    }
}

/// A time with its unit, which only 0 can do without.
pub(super) struct Time;

impl Rule<Duration> for Time {
    fn expects(&self) -> String {
        "a time of at most an hour, such as 500us, 2ms or 1.5s".into()
    }
    fn parse(&self, text: &str) -> Option<Duration> {
        let text = if text == "0" { "0s".into() } else { text.to_lowercase() };
        let units = [("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("min", 60.0)];
        let (number, unit) =
            units.into_iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
        let seconds = number.trim().parse::<f64>().ok()? * unit;
        Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds <= 3600.0)
    }
    fn show(&self, value: &Duration) -> Value {
        format!("{value:?}").into()
    }
}

/// A stretch of the calendar. Months have no one length, and so no unit.
pub(super) struct Period;

const PERIODS: [(&str, u64); 6] =
    [("y", 365 * 86_400), ("w", 7 * 86_400), ("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)];

impl Rule<Duration> for Period {
    fn expects(&self) -> String {
        "a time from 1s to 100y, such as 30min, 12h, 90d, 4w or 1y".into()
    }

    fn parse(&self, text: &str) -> Option<Duration> {
        let text = text.to_lowercase();
        let (number, unit) =
            PERIODS.into_iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
        let seconds = (number.trim().parse::<f64>().ok()? * unit as f64).round() as u64;
        (1..=100 * PERIODS[0].1).contains(&seconds).then(|| Duration::from_secs(seconds))
    }

    fn show(&self, value: &Duration) -> Value {
        let whole = PERIODS[2..].iter().find(|unit| value.as_secs().is_multiple_of(unit.1));
        whole.map(|(name, unit)| format!("{}{name}", value.as_secs() / unit)).into()
    }
}

/// Text as it is written, which the reader of the data checks.
pub(super) struct Verbatim(pub &'static str);

impl Rule<String> for Verbatim {
    fn expects(&self) -> String {
        self.0.into()
    }

    fn parse(&self, text: &str) -> Option<String> {
        Some(text.trim().into())
    }

    fn show(&self, value: &String) -> Value {
        value.as_str().into()
    }
}

/// True or false, in any letter case.
pub(super) struct Flag;

impl Rule<bool> for Flag {
    fn expects(&self) -> String {
        "true or false".into()
    }
    fn parse(&self, text: &str) -> Option<bool> {
        text.to_lowercase().parse().ok()
    }
    fn show(&self, value: &bool) -> Value {
        (*value).into()
    }
}

/// One of a few words, in any letter case.
pub(super) struct Choice<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Rule<T> for Choice<T> {
    fn expects(&self) -> String {
        let words: Vec<_> = self.0.iter().map(|choice| choice.0).collect();
        format!("one of {}", words.join(", "))
    }
    fn parse(&self, text: &str) -> Option<T> {
        let text = if is_none(text) { "none" } else { text };
        self.0.iter().find(|choice| choice.0.eq_ignore_ascii_case(text)).map(|choice| choice.1)
    }
    fn show(&self, value: &T) -> Value {
        self.0.iter().find(|choice| choice.1 == *value).map(|choice| choice.0).into()
    }
}

/// The name of an objective.
pub(super) struct TaskName;

impl Rule<Goal> for TaskName {
    fn expects(&self) -> String {
        format!("one of {}", Vec::from_iter(Goal::all().map(|task| task.name())).join(", "))
    }
    fn parse(&self, text: &str) -> Option<Goal> {
        text.to_lowercase().parse().ok()
    }
    fn show(&self, task: &Goal) -> Value {
        task.name().into()
    }
}

pub(super) const SHARE: Real = Real("from 0 to 1", |x| (0.0..=1.0).contains(&x));

/// One or more of what another rule accepts, with commas between them.
pub(super) struct List<R>(pub R);

impl<T, R: Rule<T>> Rule<Vec<T>> for List<R> {
    fn expects(&self) -> String {
        format!("a list with commas, each {}", self.0.expects())
    }
    fn parse(&self, text: &str) -> Option<Vec<T>> {
        let items = text.trim_start_matches('[').trim_end_matches(']').split(',');
        items.map(|item| self.0.parse(item.trim().trim_matches(['\'', '"']))).collect()
    }
    fn show(&self, value: &Vec<T>) -> Value {
        value.iter().map(|item| text(&self.0.show(item))).collect::<Vec<_>>().join(",").into()
    }
}

/// A word in any letter case, which the module that knows the names checks on resolving.
pub(super) struct Name(pub &'static str);

impl Rule<String> for Name {
    fn expects(&self) -> String {
        self.0.into()
    }
    fn parse(&self, text: &str) -> Option<String> {
        Some(text.to_lowercase())
    }
    fn show(&self, value: &String) -> Value {
        value.as_str().into()
    }
}

/// A table's column as it is written, or `auto`.
pub(super) struct Column;

impl Rule<Option<String>> for Column {
    fn expects(&self) -> String {
        "a column's name or number, or auto".into()
    }
    fn parse(&self, text: &str) -> Option<Option<String>> {
        Some((text != "auto").then(|| text.trim().into()))
    }
    fn show(&self, value: &Option<String>) -> Value {
        value.as_deref().unwrap_or("auto").into()
    }
}

/// Names as they are written, with commas between them. The word stands for no list.
pub(super) struct Columns {
    pub word: &'static str,
    pub expects: &'static str,
}

impl Rule<Vec<String>> for Columns {
    fn expects(&self) -> String {
        format!("{}, or {}", self.expects, self.word)
    }
    fn parse(&self, text: &str) -> Option<Vec<String>> {
        let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let names = list.split(',').map(|name| name.trim().trim_matches(['\'', '"']));
        Some(names.filter(|name| !name.is_empty() && text != self.word).map(String::from).collect())
    }
    fn show(&self, value: &Vec<String>) -> Value {
        if value.is_empty() { self.word.into() } else { value.join(",").into() }
    }
}

/// Columns, each with a colon and its kind.
pub(super) struct Kinds;

const KIND: Choice<ColumnKind> = Choice(ColumnKind::NAMED);
const KINDS: Columns = Columns { word: "auto", expects: "COLUMN:KIND with commas" };

impl Rule<Vec<(String, ColumnKind)>> for Kinds {
    fn expects(&self) -> String {
        format!("{}, where KIND is {}", KINDS.expects(), KIND.expects())
    }
    fn parse(&self, text: &str) -> Option<Vec<(String, ColumnKind)>> {
        let pair = |item: &String| {
            let (name, kind) = item.rsplit_once(':')?;
            Some((name.trim().into(), KIND.parse(kind.trim())?))
        };
        KINDS.parse(text)?.iter().map(pair).collect()
    }
    fn show(&self, value: &Vec<(String, ColumnKind)>) -> Value {
        let pair = |(name, kind): &(String, _)| format!("{name}:{}", text(&KIND.show(kind)));
        KINDS.show(&value.iter().map(pair).collect())
    }
}

pub(super) struct CharsetName;

impl Rule<Charset> for CharsetName {
    fn expects(&self) -> String {
        "a character set such as windows-1252, shift_jis or utf-16le".into()
    }
    fn parse(&self, text: &str) -> Option<Charset> {
        text.parse().ok()
    }
    fn show(&self, value: &Charset) -> Value {
        value.name().into()
    }
}

/// The path of what this describes.
pub(super) struct PathTo(pub &'static str);

impl Rule<PathBuf> for PathTo {
    fn expects(&self) -> String {
        self.0.into()
    }
    fn parse(&self, text: &str) -> Option<PathBuf> {
        Some(text.into())
    }
    fn show(&self, value: &PathBuf) -> Value {
        value.to_string_lossy().into()
    }
}

/// What another rule accepts, or no value: this word, `none` or `null`.
pub(super) struct Or<R>(pub &'static str, pub R);

impl<T, R: Rule<T>> Rule<Option<T>> for Or<R> {
    fn expects(&self) -> String {
        format!("{}, or {}", self.1.expects(), self.0)
    }
    fn parse(&self, text: &str) -> Option<Option<T>> {
        if is_none(text) || text.eq_ignore_ascii_case(self.0) {
            return Some(None);
        }
        self.1.parse(text).map(Some)
    }
    fn show(&self, value: &Option<T>) -> Value {
        match value {
            Some(value) => self.1.show(value),
            None if is_none(self.0) => Value::Null,
            None => self.0.into(),
        }
    }
}
