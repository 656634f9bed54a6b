//! What a reading tells its user.

use std::fmt::Display;

use crate::base::{printable, quoted};
use crate::dataset::Remarks;
use crate::source::Table;

#[derive(Default)]
pub(crate) struct Report {
    /// Each decision.
    pub notes: Vec<String>,
    pub remarks: Remarks,
}

impl Report {
    pub fn note(&mut self, file: impl Display, note: impl Display) {
        self.notes.push(printable(&format!("{file}: {note}")).into());
    }

    /// For what was left out, or replaced.
    pub fn warn(&mut self, file: impl Display, warning: impl Display) {
        self.remarks.warnings.push(printable(&format!("{file}: {warning}")).into());
    }

    /// As in `nodes.csv: left out 3 rows without an id, the first in line 7`.
    pub fn warn_of(&mut self, table: &Table, done: &str, cases: &Cases, what: impl Display) {
        if let Cases { count: count @ 1.., cell, line } = cases {
            let case = match cell.as_str() {
                "" => "the first".into(),
                cell => format!("such as {}", quoted(cell)),
            };
            self.warn(
                table.name(),
                format!("{done} {count} {what}, {case} in {}", table.line(*line)),
            );
        }
    }
}

/// How often something was met, and the first case.
#[derive(Clone, Default)]
pub(crate) struct Cases {
    pub count: u64,
    pub cell: String,
    pub line: u64,
}

impl Cases {
    pub fn add(&mut self, cell: &str, line: u64) {
        if self.count == 0 {
            (self.cell, self.line) = (cell.into(), line);
        }
        self.count += 1;
    }
}
