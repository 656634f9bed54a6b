//! Settling the decimal mark and the order of dates of each column of a table.

use super::annotated::Annotated;
use super::reader::ColumnReader;
use crate::base::{Error, Result, quoted};
use crate::schema::{BY_OTHERS, ColumnSpec, Convention, Evidence, Open, Parser, settle, word};
use crate::text::{DateOrder, Mark};

/// A column, and what its cells say.
pub(crate) type Evidenced<'a> = (usize, &'a Evidence);

impl ColumnReader<'_> {
    /// For these `columns` of numbers.
    pub fn settle_marks(&mut self, file: &mut Annotated, columns: &[Evidenced]) -> Result<()> {
        let delimiter = file.table.delimiter();
        let all = (self.settings.decimal, self.description.decimal);
        let found = self.settled(file, columns, all, |spec| spec.decimal);
        for (&(at, evidence), found) in columns.iter().zip(found) {
            // A spreadsheet parts the fields by semicolons where its decimal mark is the comma.
            let by_delimiter = match (delimiter, evidence.example.0.contains(',')) {
                (Some(b';'), true) => Some(Mark::Comma),
                (Some(b';'), false) => None,
                (Some(b','), _) | (_, false) => Some(Mark::Point),
                (_, true) => None,
            };
            let is_doubtful = delimiter == Some(b',') && !evidence.example.0.contains(',');
            let found = match found {
                _ if evidence.open == 0 => found,
                // One column of pairs such as `0,1` must not make thousands of another's fractions.
                Some((Mark::Comma, BY_OTHERS)) if is_doubtful => None,
                None if !evidence.is_mixed() => by_delimiter.map(|mark| (mark, "by the separator")),
                found => found,
            };
            let then = by_delimiter.unwrap_or(Mark::Point);
            file.specs[at].decimal = self.chosen(file, (at, evidence), found, then)?;
        }
        if columns.iter().any(|&(at, _)| file.specs[at].decimal == Some(Mark::Comma)) {
            self.report.note(file.table.name(), "decimal commas");
        }
        Ok(())
    }

    /// For these `columns` of dates.
    pub fn settle_orders(&mut self, file: &mut Annotated, columns: &[Evidenced]) -> Result<()> {
        let all = (self.settings.dates, self.description.dates);
        let found = self.settled(file, columns, all, |spec| spec.dates);
        for (&(at, evidence), found) in columns.iter().zip(found) {
            if found.is_none() && evidence.open > 0 && self.is_first_release() {
                // It took no side, and would have refused such dates.
                return Err(open_question::<DateOrder>(file, at, evidence));
            }
            file.specs[at].dates = self.chosen(file, (at, evidence), found, DateOrder::Dmy)?;
        }
        Ok(())
    }

    /// `all` is what the settings and the description say of every column.
    fn settled<T: Convention>(
        &self,
        file: &Annotated,
        columns: &[Evidenced],
        (set, described): (Option<T>, Option<T>),
        own: fn(&ColumnSpec) -> Option<T>,
    ) -> Vec<Option<(T, &'static str)>> {
        let open = columns.iter().map(|&(at, evidence)| {
            let known = own(&file.specs[at]).or(described);
            match self.trained {
                Some(_) => Open { evidence, stated: set, stored: known },
                None => Open { evidence, stated: set.or(known), stored: None },
            }
        });
        settle(&Vec::from_iter(open))
    }

    fn chosen<T: Convention>(
        &self,
        file: &mut Annotated,
        (column, evidence): Evidenced,
        found: Option<(T, &str)>,
        then: T,
    ) -> Result<Option<T>> {
        match found {
            Some((convention, reason)) => {
                file.explain(column, format!("{} {reason}", T::SETTING));
                Ok(Some(convention))
            }
            None if evidence.open == 0 => Ok(None),
            None => self.ambiguous(Some(then), || open_question::<T>(file, column, evidence)),
        }
    }

    /// For a column of numbers or dates whose conventions are settled.
    pub fn parser(&self, spec: &ColumnSpec) -> Parser {
        Parser::new(spec, self.is_first_release())
    }
}

fn open_question<T: Convention>(file: &Annotated, column: usize, evidence: &Evidence) -> Error {
    let (cell, line) = &evidence.example;
    let [first, second] =
        T::BOTH.map(|it| format!("{} with {}={}", it.reading(cell), T::SETTING, word(it)));
    let cell = quoted(cell);
    let name = file.quoted(column);
    let cause =
        format!("{cell} in {name} is {first}, and {second}; nothing tells which, so set one");
    file.table.error_in(*line, cause)
}
