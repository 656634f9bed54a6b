//! From the cells of single rows to the numbers that a whole table would give them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::layout::Form;
use super::row::GivenRow;
use crate::base::Result;
use crate::columns::CellEncoder;
use crate::matrix::Entry;
use crate::schema::{Column, ColumnSpec, Fitted, Parser, Reads, Schema};
use crate::source::Cell;
use crate::text::{Mark, dates, numbers};

/// How each column of one of a schema's tables is parsed.
pub(crate) type Specs<'a> = (&'a BTreeMap<String, ColumnSpec>, &'a Schema);

/// Refuses text that has two readings, where the `spec` of its column does not settle which counts.
pub(crate) fn check_clear(row: &GivenRow, column: usize, spec: &ColumnSpec) -> Result<()> {
    let Cell::Text(text) = row.cell(column) else { return Ok(()) };
    if spec.dates.is_none()
        && matches!(dates(&text), [Some(first), Some(second)] if first != second)
    {
        return Err(
            row.refuse(column, "may have its day or its month first; write it as 2024-03-01")
        );
    } else if spec.decimal.is_none() && text.contains(',') && numbers(&text)[1].is_some() {
        return Err(row.refuse(column, "may have a decimal comma; send it as a number"));
    }
    Ok(())
}

/// The features of some columns of a form.
#[derive(Default)]
pub(crate) struct RowEncoder {
    /// By the form's columns. Two tables of nodes may each have one of a name.
    columns: BTreeMap<usize, Vec<(CellEncoder, ColumnSpec)>>,
    /// The features of a row that has nothing but blanks.
    blank: Vec<Entry>,
    pub features: Range<u32>,
}

impl RowEncoder {
    /// Its features start at `first`. A column that the `form` lacks is always blank.
    pub fn new(form: &Form, columns: &[Column], (specs, schema): Specs, first: u32) -> Self {
        let mut this = Self { features: first..first, ..Self::default() };
        for Column { name, fitted } in columns {
            let spec = specs.get(name).copied().unwrap_or_default();
            let encoder = CellEncoder::new(
                fitted,
                Parser::new(&spec, schema.first_release),
                this.features.end,
            );
            this.features.end += fitted.width() as u32;
            encoder.encode(&Cell::Blank, &mut this.blank);
            if let Some(column) = form.find(name) {
                this.columns.entry(column).or_default().push((encoder, spec));
            }
        }
        this
    }

    pub fn blank(&self) -> &[Entry] {
        &self.blank
    }

    /// The encoder of one of the form's columns.
    pub fn of(&self, column: usize) -> Option<&CellEncoder> {
        self.columns.get(&column).map(|all| &all[0].0)
    }

    pub fn is_given_in(&self, row: &GivenRow) -> bool {
        row.values().any(|(column, _)| self.columns.contains_key(&column))
    }

    /// Replaces the features of the columns that `row` gives. The `entries` ascend, before and after.
    pub fn apply(
        &self,
        row: &GivenRow,
        entries: &mut Vec<Entry>,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let mut replaced = Vec::new();
        let mut new = Vec::new();
        for (column, value) in row.values() {
            for (encoder, spec) in self.columns.get(&column).into_iter().flatten() {
                replaced.push(encoder.first..encoder.first + encoder.fitted.width() as u32);
                let cell = Cell::of_json(value);
                let is_understood = encoder.encode(&cell, &mut new);
                let needed = match encoder.fitted {
                    Fitted::Category { .. } if value.is_array() => "one value".into(),
                    Fitted::Number { .. } if is_understood => {
                        check_clear(row, column, spec)?;
                        continue;
                    }
                    _ if is_understood => continue,
                    Fitted::Number { .. } if encoder.parser.reads == Reads::Dates => {
                        "a date, such as 2024-03-01".into()
                    }
                    Fitted::Number { .. } => "a number".into(),
                    Fitted::Vector { width } => format!("a list of {width} numbers"),
                    _ => {
                        warnings.push(
                            row.refuse(column, "has a value that the model does not know")
                                .to_string(),
                        );
                        continue;
                    }
                };
                return Err(row.refuse(column, format!("is not {needed}")));
            }
        }
        replaced.sort_unstable_by_key(|range| range.start);
        let is_replaced = |feature: u32| {
            replaced
                .get(replaced.partition_point(|it| it.end <= feature))
                .is_some_and(|it| it.contains(&feature))
        };
        entries.retain(|entry| !is_replaced(entry.0));
        entries.append(&mut new);
        entries.sort_by_key(|entry| entry.0);
        entries.dedup_by_key(|entry| entry.0);
        Ok(())
    }

    /// Each column of dates, with its encoder.
    fn dated(&self) -> impl Iterator<Item = (usize, &CellEncoder)> {
        let all = self
            .columns
            .iter()
            .flat_map(|(&column, all)| all.iter().map(move |it| (column, &it.0)));
        all.filter(|(_, it)| {
            matches!(it.fitted, Fitted::Number { .. }) && it.parser.reads == Reads::Dates
        })
    }
}

/// The weight of an edge, and the features that are summarised for its ends.
#[derive(Default)]
pub(crate) struct EdgeEncoder {
    /// Its column, and the decimal mark of that.
    pub weight: Option<(usize, Mark)>,
    pub columns: RowEncoder,
    /// For each feature.
    pub are_amounts: Vec<bool>,
}

impl EdgeEncoder {
    pub fn new(
        weight: Option<(usize, Mark)>,
        form: &Form,
        columns: &[Column],
        specs: Specs,
    ) -> Self {
        let are_amounts = columns.iter().flat_map(|column| column.fitted.edge_amounts()).collect();
        Self { weight, columns: RowEncoder::new(form, columns, specs, 0), are_amounts }
    }

    /// For each column of dates: its feature, and the scale of that.
    pub fn dates(&self) -> impl Iterator<Item = (usize, f64)> {
        self.columns.dated().filter_map(|(_, it)| match it.fitted {
            Fitted::Number { scale, .. } => Some((it.first as usize, scale)),
            _ => None,
        })
    }

    /// The day in each of those, or NaN. `cell` gives the cell of a column.
    pub fn days<'a>(&self, cell: impl Fn(usize) -> Cell<'a>) -> impl Iterator<Item = f64> {
        self.columns
            .dated()
            .map(move |(column, it)| it.parser.quantity(&cell(column)).unwrap_or(f64::NAN))
    }

    /// The features of a row of a table, which takes what it does not understand as blank.
    pub fn features<'a>(&self, cell: impl Fn(usize) -> Cell<'a>, entries: &mut Vec<Entry>) {
        for (&column, encoders) in &self.columns.columns {
            encoders.iter().for_each(|(encoder, _)| _ = encoder.encode(&cell(column), entries));
        }
    }

    /// The form's columns that it has features of.
    pub fn read(&self) -> impl Iterator<Item = usize> {
        self.columns.columns.keys().copied()
    }

    pub fn weight_of(&self, row: &GivenRow) -> Result<f32> {
        let Some((column, mark)) = self.weight else { return Ok(1.0) };
        let cell = row.cell(column);
        match weight_in(&cell, mark) {
            Some(weight) if (0.0..f32::INFINITY).contains(&weight) => Ok(weight + 0.0),
            _ if cell.is_blank() => Ok(1.0),
            _ => Err(row.refuse(column, "is not a number from 0 up")),
        }
    }
}

pub(crate) fn weight_in(cell: &Cell, mark: Mark) -> Option<f32> {
    let number = if let Cell::Text(text) = cell { mark.number(text) } else { cell.plain_number() };
    number.map(|weight| weight as f32)
}
