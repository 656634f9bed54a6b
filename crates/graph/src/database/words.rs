//! What a server keeps of a row beside its features: its keys, references and times, each in one word.

use super::structure::with_clock;
use super::table::UNDATED;
use crate::base::Result;
use crate::changes::{GivenRow, Layout, check_clear};
use crate::columns::unfit_id;
use crate::schema::{ColumnSpec, Parser};
use crate::source::{Cell, joint_code};

/// A smaller number is a year or a step, and no Unix time.
const COUNTED: f64 = 1e6;

/// Its columns are those of a form.
#[derive(Clone, PartialEq)]
pub(crate) enum Word {
    /// A key, or a reference to one.
    Key(Vec<usize>),
    /// What orders rows that have no key.
    Rank(Vec<usize>),
    /// The [`Layout::identity`] of a row without a key.
    Identity(usize),
    /// A date, and any time on the clock. `is_counted` says whether times are small numbers, if they must agree.
    Time { columns: Vec<usize>, spec: ColumnSpec, is_counted: Option<bool> },
}

impl Word {
    pub fn columns<'a>(&'a self, layout: &'a Layout) -> Box<dyn Iterator<Item = usize> + 'a> {
        match self {
            Word::Key(columns) | Word::Rank(columns) | Word::Time { columns, .. } => {
                Box::new(columns.iter().copied())
            }
            Word::Identity(form) => Box::new(layout.forms[*form].identifying_columns()),
        }
    }

    /// Of the row whose cells `cell` gives.
    pub fn of<'a>(&self, layout: &Layout, cell: impl Fn(usize) -> Cell<'a>) -> u64 {
        match self {
            Word::Key(columns) => joint_code(columns.iter().map(|&at| cell(at)), true),
            Word::Rank(columns) => joint_code(columns.iter().map(|&at| cell(at)), false),
            Word::Identity(form) => layout.identity(*form, cell),
            Word::Time { columns, spec, .. } => {
                let parser = Parser::new(&ColumnSpec { kind: None, ..*spec }, false);
                let clock = columns.get(1).map(|&at| cell(at));
                let time = parser.instant(&cell(columns[0]));
                time.map_or(UNDATED, |time| with_clock(time, clock, &parser)).cast_unsigned()
            }
        }
    }

    /// The same for a `row` that is sent. A stored one keeps the word that it had `before`, unless the row gives it.
    pub fn of_given(&self, layout: &Layout, row: &GivenRow, before: Option<u64>) -> Result<u64> {
        let (given, missing): (Vec<_>, Vec<_>) =
            self.columns(layout).partition(|&at| row.value(at).is_some());
        match (before, given.first(), missing.first()) {
            (Some(word), None, _) => return Ok(word),
            (Some(_), Some(_), Some(&column)) => {
                return Err(row.error(
                    column,
                    "is missing, and is one with another column that this row changes",
                ));
            }
            _ => {}
        }
        let word = self.of(layout, |column| row.cell(column));
        match self {
            Word::Key(_)
                if let Some((at, cause)) =
                    given.iter().find_map(|&at| Some((at, unfit_id(&row.cell(at))?))) =>
            {
                Err(row.error(at, cause))
            }
            Word::Time { columns, spec, is_counted } if !row.cell(columns[0]).is_missing() => {
                let is_small =
                    row.cell(columns[0]).plain_number().is_some_and(|it| it.abs() < COUNTED);
                match is_counted {
                    Some(true) if !is_small => {
                        Err(row.refuse(columns[0], "is not a plain number, as the other times are"))
                    }
                    _ if word.cast_signed() == UNDATED
                        || is_small && *is_counted == Some(false) =>
                    {
                        Err(row.refuse(columns[0], "is not a time, such as 2024-03-01 18:30:00"))
                    }
                    _ => check_clear(row, columns[0], spec).map(|()| word),
                }
            }
            _ => Ok(word),
        }
    }
}
