//! The rows of one request, by their tables.

use serde_json::{Map, Value};

use super::layout::{EDGES, Layout, NODES};
use super::row::GivenRow;
use crate::base::{Error, Result, listed};

/// What is done with rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// They count for one answer, as if they were added to the files.
    Try,
    /// They are stored, so that a second time changes nothing.
    Put,
    /// They are removed.
    Remove,
}

/// A request in JSON.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub(crate) verb: Verb,
    fields: &'a Map<String, Value>,
}

impl<'a> Body<'a> {
    /// It may have the rows of this `layout`, and some `other` fields.
    pub fn new(json: &'a Value, verb: Verb, layout: &Layout, other: &[&str]) -> Result<Self> {
        let own: &[&str] = if layout.is_database { &["rows"] } else { &["nodes", "edges"] };
        let all = || Vec::from_iter(other.iter().chain(own).copied()).join(", ");
        let Value::Object(fields) = json else {
            return Err(Error::invalid(
                "the request",
                format!("must be an object with any of {}", all()),
            ));
        };
        match fields.keys().find(|name| !own.iter().chain(other).any(|known| known == name)) {
            Some(name) => Err(Error::invalid(
                name,
                format!("is no field of this request, which takes {}", all()),
            )),
            None => Ok(Self { verb, fields }),
        }
    }

    /// A field, unless it is missing or null.
    pub fn field(&self, name: &str) -> Option<&'a Value> {
        self.fields.get(name).filter(|value| !value.is_null())
    }

    /// The same for one that must be a list.
    pub fn list(&self, name: &str) -> Result<Option<&'a [Value]>> {
        self.field(name).map(|value| list(name, value)).transpose()
    }

    /// How many rows it has in all.
    pub fn count(&self) -> usize {
        let tables =
            self.field("rows").and_then(Value::as_object).into_iter().flat_map(Map::values);
        let all = ["nodes", "edges"].into_iter().filter_map(|name| self.field(name)).chain(tables);
        all.filter_map(Value::as_array).map(Vec::len).sum()
    }

    /// The rows of each form. Those of nodes come before those of edges.
    pub(crate) fn rows<'l>(&self, layout: &'l Layout) -> Result<Vec<(usize, Vec<GivenRow<'l>>)>>
    where
        'a: 'l,
    {
        let mut tables = Vec::new();
        match self.field("rows") {
            None => tables.extend(
                [NODES, EDGES].into_iter().filter(|_| !layout.is_database).filter_map(|form| {
                    let name = &layout.forms[form].name;
                    Some((form, name.clone(), self.field(name)?))
                }),
            ),
            Some(Value::Object(all)) => {
                for (name, rows) in all {
                    let place = format!("rows.{name}");
                    let known = || listed(layout.forms.iter().map(|form| &form.name));
                    let unknown = || {
                        Error::invalid(
                            &place,
                            format!("is no table of the model, which reads {}", known()),
                        )
                    };
                    tables.push((layout.find(name).ok_or_else(unknown)?, place, rows));
                }
            }
            Some(_) => {
                return Err(Error::invalid(
                    "rows",
                    "must be an object, with a list of rows for each table",
                ));
            }
        }
        let read = |(form, place, rows): (usize, String, &'a Value)| {
            let row = |(at, row)| GivenRow::new(&layout.forms[form], format!("{place}[{at}]"), row);
            Ok((form, list(&place, rows)?.iter().enumerate().map(row).collect::<Result<_>>()?))
        };
        tables.into_iter().map(read).collect()
    }
}

fn list<'a>(name: &str, value: &'a Value) -> Result<&'a [Value]> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| Error::invalid(name, "must be a list"))
}
