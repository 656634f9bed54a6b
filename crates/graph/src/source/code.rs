//! Cells as numbers, which are the same from every source.

use twox_hash::XxHash3_64;

use super::cell::Cell;
use crate::base::mix;
use crate::text::{self, DateOrder, Moment};

/// The code of a key that has a blank.
pub(crate) const BLANK: u64 = 0;

/// Whole numbers keep their order. Any other value is hashed.
#[inline]
fn code(cell: &Cell) -> u64 {
    let whole = |number: i64| number as u64 ^ 1 << 63;
    let is_dated =
        |text: &str| text.as_bytes().get(4) == Some(&b'-') && text.as_bytes().get(7) == Some(&b'-');
    match cell {
        Cell::Blank => BLANK,
        &Cell::Whole(number) if let Ok(number) = number.try_into() => whole(number),
        &Cell::Flag(flag) => whole(flag.into()),
        &Cell::Time(time) => whole(Moment::utc(time).micros()),
        Cell::Text(text) if text::is_null(text) => BLANK,
        Cell::Text(text)
            if is_dated(text)
                && let Some(moment) = DateOrder::Dmy.date(text) =>
        {
            whole(moment.micros())
        }
        other => match other.key() {
            key if !key.starts_with('+')
                && !text::is_padded(&key)
                && let Ok(number) = key.parse() =>
            {
                whole(number)
            }
            key => XxHash3_64::oneshot(key.as_bytes()),
        },
    }
}

/// The code of several `cells`. Unless they are a key, a blank is a value like any other.
#[inline]
pub(crate) fn joint_code<'a>(cells: impl Iterator<Item = Cell<'a>>, are_key: bool) -> u64 {
    let mut joint = None;
    for cell in cells {
        match code(&cell) {
            BLANK if are_key => return BLANK,
            own => joint = Some(joint.map_or(own, |before| mix(before).wrapping_add(own))),
        }
    }
    joint.unwrap_or(BLANK)
}

/// What a row says, so that the `12.50` and `True` of a text file are JSON's `12.5` and `true`.
pub(crate) fn content_code<'a>(cells: impl Iterator<Item = Cell<'a>>) -> u64 {
    let typed = |cell: Cell<'a>| match &cell {
        Cell::Text(text)
            if text.contains('.')
                && let Ok(number) = text.parse() =>
        {
            Cell::real(number)
        }
        Cell::Text(text) if let Some(flag) = text::flag(text) => Cell::Flag(flag),
        _ => cell,
    };
    joint_code(cells.map(typed), false)
}
