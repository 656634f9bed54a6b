//! From a row's cells to its features, as an [`Encoding`](crate::Encoding) says.

use std::collections::HashMap;

use super::nodes::Count;
use crate::base::Result;
use crate::matrix::Entry;
use crate::schema::{Column, Kind, bucket};
use crate::source::cell::is_missing;
use crate::source::{Row, Table, cell, quoted};

/// A scaled number is at most this far from 0, so that one outlier cannot drown its neighbours.
const FARTHEST: f64 = 10.0;

pub(super) struct Encoder<'a> {
    table: &'a Table,
    columns: Vec<Reader<'a>>,
    pub width: usize,
}

struct Reader<'a> {
    column: &'a Column,
    /// Its place in the table, and its first feature.
    at: usize,
    first: u32,
    places: HashMap<&'a str, u32>,
    filled: u64,
    /// Cells that had nothing for a feature.
    strange: Count,
}

impl<'a> Encoder<'a> {
    pub fn new(table: &'a Table, columns: &'a [Column]) -> Result<Self> {
        let places: HashMap<&str, usize> =
            table.columns.iter().map(String::as_str).zip(0..).collect();
        let mut width = 0;
        let readers = columns.iter().map(|column| {
            let at = places.get(column.name.as_str()).copied().or_else(|| table.find(&column.name)).ok_or_else(|| {
                let (name, all) = (quoted(&column.name), table.list(0..table.columns.len()));
                table.error(format!("has no column {name}, which the model was trained on; its columns are {all}"))
            })?;
            let places = match &column.kind {
                Kind::Category { values } | Kind::List { values } => values.iter().map(String::as_str).zip(0..).collect(),
                _ => HashMap::new(),
            };
            let first = width as u32;
            width += column.kind.width();
            Ok(Reader { column, at, first, places, filled: 0, strange: Count::new() })
        });
        let columns = readers.collect::<Result<_>>()?;
        Ok(Self { table, columns, width })
    }

    pub fn encode(&mut self, row: &Row, entries: &mut Vec<Entry>) {
        for reader in &mut self.columns {
            let (cell, first) = (row.cell(reader.at), reader.first);
            let mut put = |place: u32, value: f64| {
                entries.extend((value != 0.0).then_some((first + place, value as f32)))
            };
            let mut put_named =
                |name: &str| reader.places.get(name).map(|&place| put(place, 1.0)).is_some();
            let is_understood = match reader.column.kind {
                Kind::Number { mean, scale, marks_blanks } => {
                    let number = self.table.quantity(cell);
                    match number {
                        Some(number) => {
                            put(0, ((number - mean) / scale).clamp(-FARTHEST, FARTHEST))
                        }
                        None => put(1, marks_blanks.into()),
                    }
                    number.is_some() || is_missing(cell)
                }
                Kind::Category { .. } => put_named(cell::value(cell)),
                Kind::List { .. } => cell::items(cell).filter(|item| !put_named(item)).count() == 0,
                Kind::Vector { width } => {
                    let number =
                        |item: &str| item.parse::<f32>().ok().filter(|number| number.is_finite());
                    let numbers = cell::items(cell)
                        .map(number)
                        .collect::<Option<Vec<_>>>()
                        .filter(|all| all.len() == width);
                    numbers
                        .iter()
                        .flatten()
                        .zip(0..)
                        .for_each(|(&number, place)| put(place, number.into()));
                    numbers.is_some() || is_missing(cell)
                }
                Kind::Text { buckets } => {
                    cell::words(cell)
                        .filter(|word| !word.is_empty())
                        .for_each(|word| put(bucket(&word, buckets), 1.0));
                    true
                }
            };
            reader.filled += u64::from(!cell.is_empty());
            if !is_understood && !cell.is_empty() {
                reader.strange.add(cell, row.line);
            }
        }
    }

    /// Says what was not understood, and refuses a column that no longer holds what it did.
    pub fn finish(self, is_trained: bool, notes: &mut Vec<String>) -> Result<()> {
        for Reader { column: Column { name, kind }, filled, strange, .. } in self.columns {
            let place = format!("{}, column {}", self.table.name(), quoted(name));
            match kind {
                Kind::Number { .. } | Kind::Vector { .. } if 2 * strange.count > filled => {
                    let (cell, name, count) = (quoted(&strange.cell), quoted(name), strange.count);
                    let cause = format!(
                        "{cell} is not what the model was trained on in {name}: numbers ({count} such cells)"
                    );
                    return Err(crate::base::Error::invalid(self.table.place(strange.line), cause));
                }
                Kind::Number { .. } | Kind::Vector { .. } => notes.extend(strange.note(
                    place,
                    "took as blank",
                    "cells that are not its numbers",
                )),
                _ if is_trained => notes.extend(strange.note(
                    place,
                    "found",
                    "cells with a value that the model does not know",
                )),
                _ => {}
            }
        }
        Ok(())
    }
}
