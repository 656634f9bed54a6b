//! The JSON Schema of a row.

use serde_json::{Map, Value, json};

use crate::changes::Form;
use crate::columns::CellEncoder;
use crate::schema::{Fitted, Reads};

/// The values of a category that are shown.
const EXAMPLES: usize = 20;

/// Of a column that `encoder` makes features of.
pub(super) fn of_feature(encoder: &CellEncoder) -> Value {
    let some = |values: &[String]| json!(values[..values.len().min(EXAMPLES)]);
    let scalar = json!(["string", "number", "boolean", "null"]);
    match &encoder.fitted {
        Fitted::Number { .. } if encoder.parser.reads == Reads::Dates => of_time("A date"),
        Fitted::Number { .. } => {
            json!({ "type": ["number", "boolean", "string", "null"], "description": "A number" })
        }
        Fitted::Category { values } => {
            json!({ "type": scalar, "description": "A category", "examples": some(values) })
        }
        Fitted::List { values } => {
            json!({ "type": ["array", "string", "null"], "description": "A list", "examples": [some(values)] })
        }
        Fitted::Vector { width } => {
            json!({ "type": ["array", "null"], "items": { "type": "number" }, "minItems": width, "maxItems": width })
        }
        Fitted::Text { .. } => json!({ "type": ["string", "null"], "description": "Free text" }),
    }
}

pub(super) fn of_time(description: &str) -> Value {
    json!({ "type": ["string", "number", "null"], "description": description, "examples": ["2024-03-01 18:30:00"] })
}

/// `column` gives that of each column which the model reads.
pub(super) fn of_row(form: &Form, column: impl Fn(usize) -> Option<Value>) -> (String, Value) {
    let property = |(at, name): (usize, &String)| {
        let aliases = Vec::from_iter(form.aliases_of(at).filter(|alias| alias != name));
        let mut property = match column(at) {
            _ if form.key.contains(&at) => {
                json!({ "type": ["string", "integer"], "description": "An id" })
            }
            Some(property) => property,
            None => json!({ "description": "The model does not read it" }),
        };
        if !aliases.is_empty() {
            property["x-aliases"] = json!(aliases);
        }
        (name.clone(), property)
    };
    let named = |columns: &mut dyn Iterator<Item = usize>| {
        Value::from_iter(columns.map(|at| &*form.columns[at]))
    };
    let schema = json!({
        "type": "object",
        "properties": Map::from_iter(form.columns.iter().enumerate().map(property)),
        "required": named(&mut form.key.iter().copied()),
        "additionalProperties": false,
        "x-identified-by": named(&mut form.identifying_columns()),
    });
    (form.name.clone(), schema)
}
