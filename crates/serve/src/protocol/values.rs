//! The values of an input, one by one, from JSON or from bytes.

use std::fmt::{self, Display};

use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use crate::refusal::{Refusal, Result};

pub struct Input<'a> {
    pub name: String,
    pub shape: Vec<usize>,
    pub(super) datatype: String,
    pub(super) data: Data<'a>,
}

pub(super) enum Data<'a> {
    /// An array, flat or nested.
    Json(&'a str),
    /// Little-endian. A text has its length before it, in four bytes.
    Binary(&'a [u8]),
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Real(f64),
    Whole(i64),
    Text(&'a str),
}

impl Input<'_> {
    /// All values in row-major order, as `read` takes them, if the input has one of the `datatypes`.
    /// An error of `read` says what is wrong with a value.
    pub fn values<T>(
        &self,
        datatypes: &[&str],
        read: impl Fn(Value) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        let Input { name, shape, datatype, data } = self;
        if !datatypes.contains(&datatype.as_str()) {
            let known = datatypes.join(" or ");
            return Err(Refusal::bad(format_args!("{name} must be {known}, not {datatype}")));
        }
        let count = shape.iter().fold(1, |count: usize, &axis| count.saturating_mul(axis));
        let bytes = match data {
            Data::Json(json) => json.len(),
            Data::Binary(bytes) => bytes.len(),
        };
        let mut values = Vec::with_capacity(count.min(bytes / 2));
        let mut fault = None;
        let mut visit = |value: Value| match read(value) {
            Ok(value) => {
                values.push(value);
                Ok(())
            }
            Err(cause) => Err(fault.insert(format!("{value} {cause}")).clone()),
        };
        let outcome = match data {
            Data::Json(json) => {
                let items = json.strip_prefix('[').map(str::trim_start);
                let axes = match items {
                    Some(items) if items.starts_with('[') => Axes::Nested(shape),
                    Some(_) => Axes::Flat,
                    None => Axes::Nested(&[]),
                };
                let mut json = serde_json::Deserializer::from_str(json);
                Walk(&mut visit, axes).deserialize(&mut json).map_err(|error| {
                    match error.to_string().starts_with(MISNESTED) {
                        true => format!("data must be flat, or nested as its shape {shape:?}"),
                        false => "it is no number and no string".into(),
                    }
                })
            }
            Data::Binary(bytes) => binary(datatype, bytes, &mut visit),
        };
        match outcome.map_err(|cause| fault.unwrap_or(cause)) {
            Err(cause) => {
                Err(Refusal::bad(format_args!("{name}, value {}: {cause}", values.len())))
            }
            Ok(()) if values.len() == count => Ok(values),
            Ok(()) => Err(Refusal::bad(format_args!(
                "{name} has the shape {shape:?}, but {} values",
                values.len()
            ))),
        }
    }
}

fn binary(
    datatype: &str,
    mut bytes: &[u8],
    visit: &mut impl FnMut(Value) -> Result<(), String>,
) -> Result<(), String> {
    fn word<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
        bytes.split_off(..N)?.try_into().ok()
    }
    let next: for<'a> fn(&mut &'a [u8]) -> Option<Value<'a>> = match datatype {
        "FP32" => |bytes| word(bytes).map(|word| Value::Real(f32::from_le_bytes(word).into())),
        "FP64" => |bytes| word(bytes).map(|word| Value::Real(f64::from_le_bytes(word))),
        "INT32" => |bytes| word(bytes).map(|word| Value::Whole(i32::from_le_bytes(word).into())),
        "INT64" => |bytes| word(bytes).map(|word| Value::Whole(i64::from_le_bytes(word))),
        _ => |bytes| {
            let length = u32::from_le_bytes(word(bytes)?) as usize;
            str::from_utf8(bytes.split_off(..length)?).ok().map(Value::Text)
        },
    };
    while !bytes.is_empty() {
        visit(next(&mut bytes).ok_or("it is cut short, or is text that is not UTF-8")?)?;
    }
    Ok(())
}

const MISNESTED: &str = "misnested";

/// What a piece of JSON must be.
#[derive(Clone, Copy)]
enum Axes<'a> {
    /// An array of any number of values.
    Flat,
    /// Arrays of these lengths, one within another. With none, a value.
    Nested(&'a [usize]),
}

/// Visits the values of arrays that have these axes.
struct Walk<'a, F>(&'a mut F, Axes<'a>);

impl<F: FnMut(Value) -> Result<(), String>> Walk<'_, F> {
    fn value<E: de::Error>(self, value: Value) -> Result<(), E> {
        match self.1 {
            Axes::Nested([]) => self.0(value).map_err(E::custom),
            _ => Err(E::custom(MISNESTED)),
        }
    }
}

impl<'de, F: FnMut(Value) -> Result<(), String>> DeserializeSeed<'de> for Walk<'_, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, F: FnMut(Value) -> Result<(), String>> Visitor<'de> for Walk<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("numbers or strings")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let misnested = || de::Error::custom(MISNESTED);
        let (length, inner) = match self.1 {
            Axes::Flat => (None, &[][..]),
            Axes::Nested([length, inner @ ..]) => (Some(*length), inner),
            Axes::Nested([]) => return Err(misnested()),
        };
        let mut count = 0;
        while items.next_element_seed(Walk(self.0, Axes::Nested(inner)))?.is_some() {
            count += 1;
        }
        if length.is_none_or(|length| length == count) { Ok(()) } else { Err(misnested()) }
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.value(Value::Real(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.value(Value::Whole(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.value(value.try_into().map_or(Value::Real(value as f64), Value::Whole))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.value(Value::Text(value))
    }
}

impl Value<'_> {
    /// Also of a number such as `7.0`, while it is exact.
    pub fn whole(self) -> Option<i64> {
        match self {
            Value::Whole(value) => Some(value),
            Value::Real(value) => {
                (value.fract() == 0.0 && value.abs() < 9e15).then_some(value as i64)
            }
            Value::Text(_) => None,
        }
    }
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Real(value) => write!(f, "{value:?}"),
            Value::Whole(value) => write!(f, "{value}"),
            Value::Text(value) => write!(f, "{value:?}"),
        }
    }
}
