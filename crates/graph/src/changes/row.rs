//! One row of a request. Each of its errors names the row and the field.

use std::fmt::Display;

use serde_json::Value;

use super::layout::Form;
use crate::base::{Error, Result, listed, quoted};
use crate::columns::unfit_id;
use crate::source::{Cell, each_field, has_record};

pub(crate) struct GivenRow<'a> {
    /// As in `nodes[3]`.
    pub place: String,
    form: &'a Form,
    /// By their columns, each with the name that it was sent under.
    fields: Vec<(usize, String, &'a Value)>,
}

impl<'a> GivenRow<'a> {
    pub fn new(form: &'a Form, place: String, row: &'a Value) -> Result<Self> {
        let Value::Object(record) = row else {
            return Err(Error::invalid(place, "must be an object, with a field for each column"));
        };
        let mut fields = Vec::with_capacity(record.len());
        let mut fault = None;
        each_field(record, "", &mut |name, value| match form.find(name.trim()) {
            Some(_) if has_record(value) => {
                fault = Some((name.into(), "is a list of objects".into()))
            }
            Some(column) => fields.push((column, name.to_owned(), value)),
            None => {
                let cause =
                    format!("is no column of {}, which has {}", form.name, listed(&form.columns));
                fault.get_or_insert((name.to_owned(), cause));
            }
        });
        fields.sort_by_key(|field| field.0);
        if let Some(pair) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            fault =
                Some((pair[1].1.clone(), format!("is the same column as {}", quoted(&pair[0].1))));
        }
        if let Some((name, cause)) = fault {
            return Err(Error::invalid(format!("{place}.{name}"), cause));
        }
        let row = Self { place, form, fields };
        form.key.iter().try_for_each(|&column| row.check_id(column)).map(|()| row)
    }

    fn check_id(&self, column: usize) -> Result<()> {
        let cell = self.cell(column);
        let cause = match unfit_id(&cell) {
            Some(cause) => cause,
            None if cell.is_null() => "is missing, and every row needs it".into(),
            None if cell.key().contains('\0') => format!("{} cannot be an id", quoted(&cell.key())),
            None => return Ok(()),
        };
        Err(self.error(column, cause))
    }

    fn field(&self, column: usize) -> Option<&(usize, String, &'a Value)> {
        self.fields.binary_search_by_key(&column, |field| field.0).ok().map(|at| &self.fields[at])
    }

    pub fn value(&self, column: usize) -> Option<&'a Value> {
        self.field(column).map(|field| field.2)
    }

    /// It is blank if the row leaves it out.
    pub fn cell(&self, column: usize) -> Cell<'a> {
        self.value(column).map_or(Cell::Blank, Cell::of_json)
    }

    /// The columns that it gives, ascending.
    pub fn values(&self) -> impl Iterator<Item = (usize, &'a Value)> {
        self.fields.iter().map(|field| (field.0, field.2))
    }

    /// Whether it gives nothing but its key.
    pub fn is_bare(&self) -> bool {
        self.fields.len() == self.form.key.len()
    }

    pub fn error(&self, column: usize, cause: impl Display) -> Error {
        let name = self.field(column).map_or(&self.form.columns[column], |field| &field.1);
        Error::invalid(format!("{}.{name}", self.place), cause)
    }

    /// The error for a cell that `is` what it should not be.
    pub fn refuse(&self, column: usize, is: impl Display) -> Error {
        self.error(column, format!("{} {is}", quoted(&self.cell(column).shown())))
    }
}
