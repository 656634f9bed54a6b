//! Keys as numbers, which are the same from every source, and an index of those.

use twox_hash::XxHash3_64;

use crate::base::{Result, mix};
use crate::columns::unfit_id;
use crate::database::table::DbTable;
use crate::dataset::NONE;
use crate::source::Cell;
use crate::text::{self, DateOrder, Moment};

/// The code of a key that has a blank.
pub(super) const BLANK: u64 = 0;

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

/// Each row's code in these `columns`. Unless they are a key, a blank is a value like any other.
pub(in crate::database) fn codes(
    table: &DbTable,
    columns: &[usize],
    are_key: bool,
) -> Result<Vec<u64>> {
    let mut all = vec![BLANK; table.len()];
    table.rows.each(columns, |at, row| {
        let mut joint = None;
        for cell in row.cells() {
            if are_key && let Some(cause) = unfit_id(&cell) {
                return Err(table.table().error_in(row.line, cause));
            }
            match code(&cell) {
                BLANK if are_key => return Ok(()),
                own => joint = Some(joint.map_or(own, |before| mix(before).wrapping_add(own))),
            }
        }
        all[at as usize] = joint.unwrap_or(BLANK);
        Ok(())
    })?;
    Ok(all)
}

/// From a code to the first row that has it. The codes themselves stay with their table.
pub(in crate::database) struct KeyIndex {
    /// Open addressing, at most half full.
    slots: Vec<u32>,
    /// Each row whose code an earlier one has, with that one.
    pub repeats: Vec<[u32; 2]>,
}

impl KeyIndex {
    pub fn new(codes: &[u64]) -> Self {
        let mut index = Self { slots: vec![NONE; 2 * codes.len() + 1], repeats: Vec::new() };
        for (row, &code) in (0..).zip(codes).filter(|it| *it.1 != BLANK) {
            let slot = index.slot(codes, code);
            match index.slots[slot] {
                NONE => index.slots[slot] = row,
                first => index.repeats.push([row, first]),
            }
        }
        index
    }

    pub fn find(&self, codes: &[u64], code: u64) -> Option<u32> {
        Some(self.slots[self.slot(codes, code)]).filter(|&row| row != NONE)
    }

    fn slot(&self, codes: &[u64], code: u64) -> usize {
        let mut at = ((u128::from(mix(code)) * self.slots.len() as u128) >> 64) as usize;
        while self.slots[at] != NONE && codes[self.slots[at] as usize] != code {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }
}
