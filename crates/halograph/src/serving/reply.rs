//! The JSON of an answer.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::Value;

use crate::objectives::{Cells, Sheet};

/// How a request for rows has ended, unless it was bad.
pub enum Outcome {
    /// With its JSON.
    Done(Vec<u8>),
    /// It is for the slow lane.
    TooMuchWork,
    /// It needs more memory than a request may have.
    TooLarge(String),
    /// The disk did not take it, and nothing has changed.
    Unstored(String),
}

/// A table, whose first columns are the user's own `values`.
pub(super) struct Reply {
    pub name: &'static str,
    pub values: Vec<(&'static str, Vec<Value>)>,
    pub sheet: Sheet,
}

struct Row<'a>(&'a Reply, usize);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let &Row(Reply { values, sheet, .. }, row) = self;
        let mut fields = out.serialize_map(None)?;
        values.iter().try_for_each(|(name, all)| fields.serialize_entry(name, &all[row]))?;
        for (name, cells) in sheet {
            match cells {
                Cells::Text(all) => fields.serialize_entry(name, &all[row]),
                Cells::Whole(all) => fields.serialize_entry(name, &all[row]),
                Cells::Real(all) => fields.serialize_entry(name, &all[row]),
                Cells::Vectors(width, all) => {
                    fields.serialize_entry(name, &all[row * width..][..*width])
                }
            }?;
        }
        fields.end()
    }
}

impl Reply {
    /// With any `warnings`, and the number of changes that are `pending` for it if there are any.
    pub fn json(&self, warnings: &[String], pending: u64) -> Vec<u8> {
        let mut json = Vec::new();
        let mut write = || {
            let out = &mut serde_json::Serializer::new(&mut json);
            let mut fields = out.serialize_map(None)?;
            let rows = Vec::from_iter((0..self.values[0].1.len()).map(|row| Row(self, row)));
            fields.serialize_entry(self.name, &rows)?;
            if !warnings.is_empty() {
                fields.serialize_entry("warnings", warnings)?;
            }
            if pending > 0 {
                fields.serialize_entry("pending", &pending)?;
            }
            fields.end()
        };
        write().expect("its keys are text");
        json
    }
}
