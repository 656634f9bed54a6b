//! Arrow columns for sources that give each value its own type: JSON, workbooks, Python's objects.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Decimal128Array, Float64Array, ListArray, NullArray,
    TimestampMicrosecondArray, UnionArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};

use super::cell::Cell;

/// The names of the union's types. Only the outermost has the last.
const TYPES: [&str; 7] = ["blank", "text", "flag", "whole", "real", "time", "list"];

/// Gathers cells into a dense union, whose type is the same whatever they are.
pub struct MixedColumn {
    types: Vec<i8>,
    offsets: Vec<i32>,
    counts: [i32; TYPES.len()],
    texts: StringBuilder,
    flags: Vec<bool>,
    wholes: Vec<i128>,
    reals: Vec<f64>,
    times: Vec<i64>,
    lengths: Vec<usize>,
    /// The items of all lists.
    items: Option<Box<MixedColumn>>,
}

impl Default for MixedColumn {
    fn default() -> Self {
        Self::with_items(Some(Self::with_items(None).into()))
    }
}

impl MixedColumn {
    fn with_items(items: Option<Box<MixedColumn>>) -> Self {
        let (types, offsets, counts, flags, wholes, reals, times, lengths) = Default::default();
        let texts = StringBuilder::with_capacity(0, 0);
        Self { types, offsets, counts, texts, flags, wholes, reals, times, lengths, items }
    }

    /// Adds a row, and returns about how many bytes that takes.
    pub fn push(&mut self, cell: &Cell) -> usize {
        let mut bytes = 16;
        let kind = match (cell, &mut self.items) {
            (Cell::Blank, _) | (Cell::List(_), None) => 0,
            (Cell::Text(text), _) => {
                self.texts.append_value(text);
                bytes += text.len();
                1
            }
            (Cell::Flag(flag), _) => {
                self.flags.push(*flag);
                2
            }
            (Cell::Whole(number), _) => {
                self.wholes.push(*number);
                3
            }
            (Cell::Real(number), _) => {
                self.reals.push(*number);
                4
            }
            (Cell::Time(time), _) => {
                self.times.push(time.div_euclid(1000) as i64);
                5
            }
            (Cell::List(cells), Some(items)) => {
                self.lengths.push(cells.len());
                bytes += cells.iter().map(|cell| items.push(cell)).sum::<usize>();
                6
            }
        };
        self.types.push(kind as i8);
        self.offsets.push(self.counts[kind]);
        self.counts[kind] += 1;
        bytes
    }

    /// The rows, which are then gone from here.
    pub fn finish(&mut self) -> ArrayRef {
        std::mem::take(self).into_array()
    }

    fn into_array(mut self) -> ArrayRef {
        let mut children: Vec<ArrayRef> = vec![
            Arc::new(NullArray::new(self.counts[0] as usize)),
            Arc::new(self.texts.finish()),
            Arc::new(BooleanArray::from(self.flags)),
            Arc::new(
                Decimal128Array::from(self.wholes).with_data_type(DataType::Decimal128(38, 0)),
            ),
            Arc::new(Float64Array::from(self.reals)),
            Arc::new(TimestampMicrosecondArray::from(self.times)),
        ];
        if let Some(items) = self.items.map(|items| items.into_array()) {
            let field = Field::new_list_field(items.data_type().clone(), true);
            let offsets = OffsetBuffer::from_lengths(self.lengths);
            children.push(Arc::new(ListArray::new(field.into(), offsets, items, None)));
        }
        let field = |(child, name): (&ArrayRef, &str)| {
            Arc::new(Field::new(name, child.data_type().clone(), true))
        };
        let fields = (0..).zip(children.iter().zip(TYPES).map(field)).collect();
        let union =
            UnionArray::try_new(fields, self.types.into(), Some(self.offsets.into()), children);
        Arc::new(union.expect("each row has a value of its type"))
    }
}
