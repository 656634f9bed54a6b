//! From a row's cells to its features, as a schema says.

use std::collections::HashMap;

use super::annotated::Annotated;
use super::join::{Part, PartWriter};
use super::node_table::NodeTable;
use super::reader::ColumnReader;
use super::report::Cases;
use crate::base::{Result, quoted};
use crate::matrix::{Entry, check_width};
use crate::schema::{Column, Fitted, Parser, Reads, bucket};
use crate::source::Cell;
use crate::text;

/// A scaled number is at most this far from 0, so that one outlier cannot drown its neighbours.
const FARTHEST: f64 = 10.0;

/// Encodes one column.
pub(crate) struct CellEncoder {
    pub fitted: Fitted,
    pub parser: Parser,
    /// The first of its features.
    pub first: u32,
    places: HashMap<String, u32>,
}

/// The same for a whole table, with what it has met there.
pub(crate) struct Encoder {
    column: CellEncoder,
    filled: u64,
    /// Cells that had nothing for a feature.
    strange: Cases,
}

/// The feature of a `number`.
#[inline]
pub(crate) fn standardised(number: f64, mean: f64, scale: f64) -> f64 {
    ((number - mean) / scale).clamp(-FARTHEST, FARTHEST)
}

impl ColumnReader<'_> {
    /// The features of these `columns` of a table, if there are any.
    pub fn encode(&mut self, from: &NodeTable, columns: &[Column]) -> Result<Option<Part>> {
        let file = &from.file;
        let width = columns.iter().map(|column| column.fitted.width()).sum();
        if width == 0 {
            return Ok(None);
        }
        check_width(width).map_err(|cause| file.table.error(format!("once encoded, {cause}")))?;
        let by_name: HashMap<&String, usize> = file.names.iter().zip(0..).collect();
        let places = Vec::from_iter(
            columns.iter().map(|it| file.place(&it.name).unwrap_or_else(|| by_name[&it.name])),
        );
        let mut first = 0;
        let mut encoders = Vec::from_iter(columns.iter().zip(&places).map(|(column, &at)| {
            let encoder = Encoder::new(&column.fitted, self.parser(&file.specs[at]), first);
            first += column.fitted.width() as u32;
            encoder
        }));

        let mut part = PartWriter::new(from.nodes, width, self.budget)?;
        from.each(&places, |node, row| {
            let cells = encoders.iter_mut().zip(row.cells());
            cells.for_each(|(encoder, cell)| encoder.encode(&cell, row.line, &mut part.entries));
            part.push(node)
        })?;

        self.report_strange_cells(file, encoders, &places)?;
        part.finish().map(Some)
    }

    /// Warns of the cells that the `encoders` of these `places` did not understand, or refuses too many.
    pub fn report_strange_cells(
        &mut self,
        file: &Annotated,
        encoders: Vec<Encoder>,
        places: &[usize],
    ) -> Result<()> {
        for (Encoder { column: CellEncoder { fitted, parser, .. }, filled, strange }, &at) in
            encoders.into_iter().zip(places)
        {
            let table = &file.table;
            let name = file.quoted(at);
            let what = if parser.reads == Reads::Dates { "dates" } else { "numbers" };
            // Where training had blanks, a word for none may be frequent.
            let is_other_kind = match fitted {
                Fitted::Number { marks_blanks: true, .. } => 10 * strange.count > 9 * filled,
                _ => 2 * strange.count > filled,
            };
            match fitted {
                _ if filled == 0 && self.trained.is_some() => {
                    self.report.warn(
                        table.name(),
                        format!("{name} is blank in every row, and the model was trained on it"),
                    );
                }
                Fitted::Number { .. } | Fitted::Vector { .. } if is_other_kind => {
                    let (by, remedy) = match self.trained {
                        Some(_) => ("the model was trained on", "export the column as it was then"),
                        None => ("the schema says", "give the column another kind"),
                    };
                    let cell = quoted(&strange.cell);
                    let count = strange.count;
                    let cause = format!(
                        "{cell} is not what {by} in {name}: {what} ({count} such cells); {remedy}"
                    );
                    return Err(table.error_in(strange.line, cause));
                }
                Fitted::Number { .. } | Fitted::Vector { .. } => {
                    let what = format!("cells of {name} that are not its {what}");
                    self.report.warn_of(table, "took as blank", &strange, what);
                }
                _ if !self.request.reads_labels => {
                    let what = format!("cells of {name} with a value that the model does not know");
                    self.report.warn_of(table, "found", &strange, what);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Encoder {
    pub fn new(fitted: &Fitted, parser: Parser, first: u32) -> Self {
        Self {
            column: CellEncoder::new(fitted, parser, first),
            filled: 0,
            strange: Cases::default(),
        }
    }

    #[inline]
    pub fn encode(&mut self, cell: &Cell, line: u64, entries: &mut Vec<Entry>) {
        self.filled += u64::from(!cell.is_null());
        if !self.column.encode(cell, entries) {
            self.strange.add(&cell.shown(), line);
        }
    }
}

impl CellEncoder {
    pub fn new(fitted: &Fitted, parser: Parser, first: u32) -> Self {
        let places = match fitted {
            Fitted::Category { values } | Fitted::List { values } => {
                values.iter().cloned().zip(0..).collect()
            }
            _ => HashMap::new(),
        };
        Self { fitted: fitted.clone(), parser, first, places }
    }

    /// Adds the features of a `cell`, and tells whether all of it was understood.
    #[inline]
    pub fn encode(&self, cell: &Cell, entries: &mut Vec<Entry>) -> bool {
        let mut put = |place: u32, value: f64| {
            entries.extend((value != 0.0).then_some((self.first + place, value as f32)))
        };
        let mut put_named = |name: &str| {
            name.is_empty() || self.places.get(name).map(|&place| put(place, 1.0)).is_some()
        };
        match self.fitted {
            Fitted::Number { mean, scale, marks_blanks } => {
                let number = self.parser.quantity(cell);
                match number {
                    Some(number) => put(0, standardised(number, mean, scale)),
                    None => put(1, marks_blanks.into()),
                }
                number.is_some() || cell.is_missing()
            }
            Fitted::Category { .. } => put_named(&cell.value()) || cell.is_null(),
            Fitted::List { .. } => {
                let mut is_known = |item: &str| {
                    put_named(item)
                        || text::quoted_items(item).filter(|it| !put_named(it)).count() == 0
                };
                cell.items().iter().filter(|item| !is_known(&item.value())).count() == 0
                    || cell.is_null()
            }
            Fitted::Vector { width } => {
                let items = cell.items();
                let number =
                    |item: &Cell| item.plain_number().filter(|it| it.abs() <= f32::MAX.into());
                let numbers = items.iter().map(number).zip(0..).filter(|_| items.len() == width);
                let found =
                    numbers.filter_map(|(number, place)| number.map(|it| put(place, it))).count();
                let gaps = if found < width {
                    items.iter().filter(|it| it.is_missing()).count()
                } else {
                    0
                };
                found + gaps == items.len()
            }
            Fitted::Text { buckets } => {
                let text = cell.shown();
                let words = text::words(&text).filter(|word| !word.is_empty());
                words.for_each(|word| put(bucket(&word, buckets), 1.0));
                true
            }
        }
    }
}
