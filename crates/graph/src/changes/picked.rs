//! Reading a table by the columns of a form.

use super::layout::Form;
use crate::columns::Annotated;
use crate::source::{Cell, Row};

pub(crate) struct Picked {
    /// The table's columns that are to be read.
    pub columns: Vec<usize>,
    /// For each of the form's, its place among those.
    places: Vec<Option<usize>>,
}

impl Picked {
    /// For the `wanted` columns of `form`.
    pub fn new(form: &Form, file: &Annotated, wanted: impl IntoIterator<Item = usize>) -> Self {
        let find = |column: usize| {
            file.place(&form.columns[column]).or_else(|| file.table.find(&form.columns[column]))
        };
        let found =
            Vec::from_iter(wanted.into_iter().filter_map(|column| Some((column, find(column)?))));
        let mut columns = Vec::from_iter(found.iter().map(|it| it.1));
        columns.sort_unstable();
        columns.dedup();
        let mut places = vec![None; form.columns.len()];
        found.into_iter().for_each(|(column, at)| places[column] = columns.binary_search(&at).ok());
        Self { columns, places }
    }

    pub fn cell<'a>(&self, row: &Row<'_, 'a>, column: usize) -> Cell<'a> {
        self.places[column].map_or(Cell::Blank, |at| row.cell(at))
    }
}
