//! A table's keys as numbers, and an index of those.

use crate::base::{Result, mix};
use crate::columns::unfit_id;
use crate::database::table::DbTable;
use crate::dataset::NONE;
use crate::source::{BLANK, joint_code};

/// Each row's code in these `columns`. Unless they are a key, a blank is a value like any other.
pub(in crate::database) fn codes(
    table: &DbTable,
    columns: &[usize],
    are_key: bool,
) -> Result<Vec<u64>> {
    let mut all = vec![BLANK; table.len()];
    table.rows.each(columns, |at, row| {
        if are_key && let Some(cause) = row.cells().find_map(|cell| unfit_id(&cell)) {
            return Err(table.table().error_in(row.line, cause));
        }
        all[at as usize] = joint_code(row.cells(), are_key);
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
