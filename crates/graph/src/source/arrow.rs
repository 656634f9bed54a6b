//! What each Arrow type means: as a column, and as [`Cell`]s.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type,
    Decimal256Type, DurationMicrosecondType, DurationMillisecondType, DurationNanosecondType,
    DurationSecondType, Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType,
    RunEndIndexType, Time32MillisecondType, Time32SecondType, Time64MicrosecondType,
    Time64NanosecondType, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, TimestampSecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrayRef, BooleanArray, OffsetSizeTrait, StringArray, StructArray};
use arrow_schema::{ArrowError, DataType, Fields, IntervalUnit, TimeUnit};
use arrow_select::nullif::nullif;

use super::cell::Cell;
use crate::text::{DAY, SECOND};

/// The days of a mean month.
const MONTH: f64 = 30.4375;
/// The fields of Spark's vectors.
const SPARK_VECTOR: [&str; 4] = ["type", "size", "indices", "values"];
/// The most values of a vector.
pub(crate) const LONGEST_VECTOR: usize = 1 << 20;

/// What a column's type says beyond its cells.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    /// Its source tells text from numbers, so digits in text are codes.
    pub is_typed: bool,
    /// It is a dictionary, as pandas' and polars' categories are.
    pub is_categorical: bool,
    /// Its lists have one length by their type.
    pub is_vector: bool,
    /// It holds times of day.
    pub is_clock: bool,
    /// What it holds, if that has no meaning here.
    pub refusal: Option<&'static str>,
}

/// A column of a table whose structs are spread into their fields.
#[derive(Clone)]
pub(super) struct Leaf {
    pub name: String,
    /// Its field in the batch, and then in each struct.
    pub path: Vec<usize>,
    pub data_type: DataType,
}

/// The field `lat` of the struct `place` is the column `place.lat`.
pub(super) fn leaves(fields: &Fields) -> Vec<Leaf> {
    let of_field = |(at, field): (usize, &arrow_schema::FieldRef)| {
        let name = field.name().trim();
        match field.data_type() {
            DataType::Struct(inner) if !is_spark_vector(inner) => {
                Vec::from_iter(leaves(inner).into_iter().map(|leaf| Leaf {
                    name: format!("{name}.{}", leaf.name),
                    path: [&[at], &leaf.path[..]].concat(),
                    ..leaf
                }))
            }
            other => vec![Leaf { name: name.into(), path: vec![at], data_type: other.clone() }],
        }
    };
    fields.iter().enumerate().flat_map(of_field).collect()
}

impl Leaf {
    /// Its values, from the array of its outermost field.
    pub fn of(&self, root: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        self.path[1..].iter().try_fold(root.clone(), |parent, &at| {
            let field = parent.as_struct().column(at);
            match parent.nulls() {
                Some(valid) => nullif(field, &BooleanArray::new(!valid.inner(), None)),
                None => Ok(field.clone()),
            }
        })
    }

    pub fn declared(&self) -> Declared {
        Declared {
            is_typed: true,
            is_categorical: matches!(self.data_type, DataType::Dictionary(..)),
            is_vector: matches!(self.data_type, DataType::FixedSizeList(..) | DataType::Struct(_)),
            is_clock: matches!(self.data_type, DataType::Time32(_) | DataType::Time64(_)),
            refusal: refusal(&self.data_type),
        }
    }
}

fn is_spark_vector(fields: &Fields) -> bool {
    fields.iter().map(|field| field.name()).eq(SPARK_VECTOR)
}

fn refusal(data_type: &DataType) -> Option<&'static str> {
    use DataType::*;
    match data_type {
        Map(..) => Some("maps"),
        Struct(fields) if !is_spark_vector(fields) => Some("lists of records"),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            refusal(item.data_type())
        }
        FixedSizeList(item, _) | RunEndEncoded(_, item) => refusal(item.data_type()),
        Dictionary(_, values) => refusal(values),
        Union(fields, _) => fields.iter().find_map(|(_, field)| refusal(field.data_type())),
        _ => None,
    }
}

/// The cells of one array.
pub(crate) enum Cells<'a> {
    /// The commonest type, without a call through a pointer.
    Text(&'a StringArray),
    Other(Box<dyn Fn(usize) -> Cell<'a> + 'a>),
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn get(&self, row: usize) -> Cell<'a> {
        match self {
            Cells::Text(array) => Cell::text(array.value(row)),
            Cells::Other(get) => get(row),
        }
    }

    /// A type that has a [`Declared::refusal`] gives blanks.
    pub fn of(array: &'a dyn Array) -> Self {
        use DataType::*;
        use TimeUnit::*;
        match array.data_type() {
            Null | Map(..) => Self::Other(Box::new(|_| Cell::Blank)),
            Boolean => each(array, array.as_boolean(), |all, row| Cell::Flag(all.value(row))),
            Int8 => whole::<Int8Type>(array),
            Int16 => whole::<Int16Type>(array),
            Int32 => whole::<Int32Type>(array),
            Int64 => whole::<Int64Type>(array),
            UInt8 => whole::<UInt8Type>(array),
            UInt16 => whole::<UInt16Type>(array),
            UInt32 => whole::<UInt32Type>(array),
            UInt64 => whole::<UInt64Type>(array),
            Float16 => values::<Float16Type>(array, |half| Cell::real(half.to_f64())),
            Float32 => values::<Float32Type>(array, Cell::single),
            Float64 => values::<Float64Type>(array, Cell::real),
            &Decimal32(_, scale) => values::<Decimal32Type>(array, move |it| decimal(it, scale)),
            &Decimal64(_, scale) => values::<Decimal64Type>(array, move |it| decimal(it, scale)),
            &Decimal128(_, scale) => values::<Decimal128Type>(array, move |it| decimal(it, scale)),
            &Decimal256(_, scale) => values::<Decimal256Type>(array, move |it| {
                it.to_i128().map_or_else(|| long_decimal(it, scale), |it| decimal(it, scale))
            }),

            Date32 => time::<Date32Type>(array, DAY),
            Date64 => time::<Date64Type>(array, 1_000_000),
            Timestamp(Second, _) => time::<TimestampSecondType>(array, SECOND),
            Timestamp(Millisecond, _) => time::<TimestampMillisecondType>(array, 1_000_000),
            Timestamp(Microsecond, _) => time::<TimestampMicrosecondType>(array, 1000),
            Timestamp(Nanosecond, _) => time::<TimestampNanosecondType>(array, 1),
            Time32(Second) => seconds::<Time32SecondType>(array, 1.0),
            Time32(_) => seconds::<Time32MillisecondType>(array, 1e3),
            Time64(Microsecond) => seconds::<Time64MicrosecondType>(array, 1e6),
            Time64(_) => seconds::<Time64NanosecondType>(array, 1e9),
            Duration(Second) => seconds::<DurationSecondType>(array, 1.0),
            Duration(Millisecond) => seconds::<DurationMillisecondType>(array, 1e3),
            Duration(Microsecond) => seconds::<DurationMicrosecondType>(array, 1e6),
            Duration(Nanosecond) => seconds::<DurationNanosecondType>(array, 1e9),
            Interval(IntervalUnit::YearMonth) => {
                values::<IntervalYearMonthType>(array, |months| interval(months, 0, 0.0))
            }
            Interval(IntervalUnit::DayTime) => values::<IntervalDayTimeType>(array, |it| {
                interval(0, it.days, f64::from(it.milliseconds) / 1e3)
            }),
            Interval(IntervalUnit::MonthDayNano) => {
                values::<IntervalMonthDayNanoType>(array, |it| {
                    interval(it.months, it.days, it.nanoseconds as f64 / 1e9)
                })
            }

            Utf8 if array.null_count() == 0 => Self::Text(array.as_string()),
            Utf8 => each(array, array.as_string::<i32>(), |all, row| Cell::text(all.value(row))),
            LargeUtf8 => {
                each(array, array.as_string::<i64>(), |all, row| Cell::text(all.value(row)))
            }
            Utf8View => each(array, array.as_string_view(), |all, row| Cell::text(all.value(row))),
            Binary => each(array, array.as_binary::<i32>(), |all, row| bytes(all.value(row))),
            LargeBinary => each(array, array.as_binary::<i64>(), |all, row| bytes(all.value(row))),
            BinaryView => each(array, array.as_binary_view(), |all, row| bytes(all.value(row))),
            FixedSizeBinary(16) => {
                each(array, array.as_fixed_size_binary(), |all, row| hexadecimal(all.value(row)))
            }
            FixedSizeBinary(_) => {
                each(array, array.as_fixed_size_binary(), |all, row| bytes(all.value(row)))
            }

            List(_) => list::<i32>(array),
            LargeList(_) => list::<i64>(array),
            ListView(_) => list_view::<i32>(array),
            LargeListView(_) => list_view::<i64>(array),
            &FixedSizeList(_, length) => {
                let length = length as usize;
                lists(array, array.as_fixed_size_list().values(), move |row| (row * length, length))
            }
            Struct(fields) if is_spark_vector(fields) => spark_vector(array.as_struct()),
            Struct(_) => Self::Other(Box::new(|_| Cell::Blank)),

            Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                let keys = Self::of(dictionary.keys());
                let values = Self::of(dictionary.values());
                Self::Other(Box::new(move |row| match keys.get(row) {
                    Cell::Whole(key) => values.get(key as usize),
                    _ => Cell::Blank,
                }))
            }
            RunEndEncoded(ends, _) => match ends.data_type() {
                Int16 => runs::<Int16Type>(array),
                Int32 => runs::<Int32Type>(array),
                _ => runs::<Int64Type>(array),
            },
            Union(fields, _) => {
                let union = array.as_union();
                let types = Vec::from_iter(
                    fields.iter().map(|(id, _)| (id, Self::of(union.child(id).as_ref()))),
                );
                Self::Other(Box::new(move |row| {
                    let cells = types.iter().find(|(id, _)| *id == union.type_id(row));
                    cells.map_or(Cell::Blank, |(_, cells)| cells.get(union.value_offset(row)))
                }))
            }
        }
    }
}

/// `cell(typed, row)` for each row of `array` that is not null.
fn each<'a, T: Copy + 'a>(
    array: &'a dyn Array,
    typed: T,
    cell: impl Fn(T, usize) -> Cell<'a> + 'a,
) -> Cells<'a> {
    let nulls = array.nulls();
    Cells::Other(Box::new(move |row| match nulls {
        Some(nulls) if nulls.is_null(row) => Cell::Blank,
        _ => cell(typed, row),
    }))
}

fn values<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    cell: impl Fn(T::Native) -> Cell<'a> + 'a,
) -> Cells<'a> {
    each(array, array.as_primitive::<T>().values(), move |all, row| cell(all[row]))
}

fn whole<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array) -> Cells<'_> {
    values::<T>(array, |number| Cell::Whole(number.into()))
}

fn time<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, unit: i128) -> Cells<'_> {
    values::<T>(array, move |count| Cell::Time(count.into() * unit))
}

fn seconds<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array, per: f64) -> Cells<'_> {
    values::<T>(array, move |count| Cell::Real(count.into() as f64 / per))
}

fn interval(months: i32, days: i32, seconds: f64) -> Cell<'static> {
    Cell::Real((f64::from(months) * MONTH + f64::from(days)) * 86_400.0 + seconds)
}

fn decimal(digits: impl Into<i128>, scale: i8) -> Cell<'static> {
    let digits = digits.into();
    match (10i128.checked_pow(scale.unsigned_abs().into()), scale) {
        (Some(power), 0..) if digits % power == 0 => Cell::Whole(digits / power),
        (Some(power), ..0) if let Some(whole) = digits.checked_mul(power) => Cell::Whole(whole),
        // Both are exact as floats, so the quotient is rounded once.
        (Some(power), 0..=22) if digits.unsigned_abs() < 1 << 53 => {
            Cell::Real(digits as f64 / power as f64)
        }
        _ => long_decimal(digits, scale),
    }
}

fn long_decimal(digits: impl ToString, scale: i8) -> Cell<'static> {
    let number = format!("{}e{}", digits.to_string(), -i32::from(scale)).parse();
    number.map_or(Cell::Blank, Cell::Real)
}

/// Old writers store text without saying so.
fn bytes(bytes: &[u8]) -> Cell<'_> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.map_or_else(|| hexadecimal(bytes), Cell::text)
}

/// Sixteen bytes are written as a UUID.
fn hexadecimal(bytes: &[u8]) -> Cell<'static> {
    let mut text = String::with_capacity(2 * bytes.len() + 4);
    for (at, byte) in bytes.iter().enumerate() {
        let dash = if bytes.len() == 16 && [4, 6, 8, 10].contains(&at) { "-" } else { "" };
        _ = write!(text, "{dash}{byte:02x}");
    }
    Cell::Text(text.into())
}

/// `span` gives the start and the length of a row's `items`.
fn lists<'a>(
    array: &'a dyn Array,
    items: &'a dyn Array,
    span: impl Fn(usize) -> (usize, usize) + 'a,
) -> Cells<'a> {
    let items = Cells::of(items);
    each(array, (), move |(), row| {
        let (start, length) = span(row);
        Cell::list((start..start + length).map(|at| items.get(at)))
    })
}

fn list<O: OffsetSizeTrait>(array: &dyn Array) -> Cells<'_> {
    let all = array.as_list::<O>();
    let span = |row: usize| (all.value_offsets()[row].as_usize(), all.value_length(row).as_usize());
    lists(array, all.values(), span)
}

fn list_view<O: OffsetSizeTrait>(array: &dyn Array) -> Cells<'_> {
    let all = array.as_list_view::<O>();
    let span = |row: usize| (all.value_offset(row).as_usize(), all.value_size(row).as_usize());
    lists(array, all.values(), span)
}

fn runs<R: RunEndIndexType>(array: &dyn Array) -> Cells<'_> {
    let all = array.as_run::<R>();
    let values = Cells::of(all.values());
    Cells::Other(Box::new(move |row| values.get(all.get_physical_index(row))))
}

/// A dense one has only `values`. A sparse one has its `size`, and the `indices` of its values.
fn spark_vector(array: &StructArray) -> Cells<'_> {
    let [size, indices, values] = [1, 2, 3].map(|at| Cells::of(array.column(at)));
    each(array, (), move |(), row| match (size.get(row), indices.get(row), values.get(row)) {
        (Cell::Whole(size), Cell::List(indices), Cell::List(values)) => {
            let mut all = vec![Cell::Real(0.0); (size as usize).min(LONGEST_VECTOR + 1)];
            for (index, value) in indices.into_iter().zip(values) {
                if let Cell::Whole(index) = index
                    && let Some(place) = all.get_mut(index as usize)
                {
                    *place = value;
                }
            }
            Cell::List(all)
        }
        (.., dense) => dense,
    })
}
