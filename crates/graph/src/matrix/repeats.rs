//! What becomes of entries that share a place.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::csr::{Csr, sort_row};

/// What the weights of an edge's repeats become. An edge without a weight has 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Repeats {
    /// Their sum.
    Sum,
    /// Their mean.
    Mean,
    /// The largest.
    Max,
}

impl Repeats {
    /// Each, by its name.
    pub const NAMED: &[(&str, Repeats)] =
        &[("sum", Repeats::Sum), ("mean", Repeats::Mean), ("max", Repeats::Max)];

    /// The word for it in the settings.
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

/// The values of one place so far. In 64 bits, their order all but never shows in the result.
#[derive(Clone, Copy, Default)]
pub(crate) struct Merged {
    sum: f64,
    count: u64,
    range: [f32; 2],
}

impl Merged {
    #[inline]
    pub fn add(&mut self, value: f32) {
        let [least, most] = if self.count == 0 { [value; 2] } else { self.range };
        self.range = [least.min(value), most.max(value)];
        self.sum += f64::from(value);
        self.count += 1;
    }

    pub fn value(&self, repeats: Repeats) -> Option<f32> {
        (self.count > 0).then(|| match repeats {
            Repeats::Sum => (self.sum as f32).min(f32::MAX),
            Repeats::Mean => (self.sum / self.count as f64) as f32,
            Repeats::Max => self.range[1],
        })
    }

    pub fn is_unequal(&self) -> bool {
        self.range[0] != self.range[1]
    }
}

impl Csr {
    /// [`Csr::merge_repeats`], and frees what that saves.
    pub(crate) fn coalesce(&mut self, repeats: Repeats) {
        self.merge_repeats(repeats);
        self.shrink();
    }

    /// Sorts each row, and makes one entry of those that share a column. A matrix without values
    /// gets them if it has repeats to sum. Returns the number of places whose values differed.
    pub(crate) fn merge_repeats(&mut self, repeats: Repeats) -> u64 {
        self.update_rows(|_, columns, values| sort_row(columns, values));
        let has_repeats =
            |row: usize| self.row(row).windows(2).fold(false, |any, it| any | (it[0] == it[1]));
        let Some(first) = (0..self.rows()).into_par_iter().find_first(|&row| has_repeats(row))
        else {
            return 0;
        };
        if repeats == Repeats::Sum {
            self.values.get_or_insert_with(|| vec![1.0; self.columns.len()]);
        }

        let Csr { offsets, columns, values, .. } = self;
        let mut start = offsets[first] as usize;
        let mut unequal = 0;
        let mut kept = start;
        let mut merged = Merged::default();
        for offset in &mut offsets[first + 1..] {
            let end = *offset as usize;
            for at in start..end {
                let is_last = at + 1 == end || columns[at + 1] != columns[at];
                columns[kept] = columns[at];
                match values {
                    Some(values) if is_last && merged.count == 0 => values[kept] = values[at],
                    Some(values) => {
                        merged.add(values[at]);
                        if is_last {
                            values[kept] = merged.value(repeats).unwrap_or_default();
                            unequal += u64::from(std::mem::take(&mut merged).is_unequal());
                        }
                    }
                    None => {}
                }
                kept += usize::from(is_last);
            }
            (start, *offset) = (end, kept as u64);
        }
        columns.truncate(kept);
        values.iter_mut().for_each(|values| values.truncate(kept));
        unequal
    }
}
