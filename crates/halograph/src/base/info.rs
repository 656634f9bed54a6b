//! Facts in JSON, and as lines for people.

use std::fmt::{self, Display};

use halograph_graph::printable;
use serde_json::Value;

/// Named facts, which `Display` lists for people.
#[derive(Clone, Debug)]
pub struct Info(pub(crate) Value);

impl Info {
    /// The object that `halograph info --json` prints.
    pub fn to_json(&self) -> String {
        self.0.to_string()
    }
}

impl Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = Vec::new();
        for (key, value) in self.0.as_object().into_iter().flatten() {
            let items: Vec<String> = match value {
                Value::Array(items) => items.iter().map(text).collect(),
                Value::Object(map) => map.iter().map(|(k, v)| format!("{k}={}", text(v))).collect(),
                _ => {
                    lines.push(format!("{key}: {}", printable(&text(value))));
                    continue;
                }
            };
            if !items.is_empty() {
                lines.push(format!(
                    "{key}:\n  {}",
                    Vec::from_iter(items.iter().map(|it| printable(it))).join("\n  ")
                ));
            }
        }
        f.write_str(&lines.join("\n"))
    }
}

/// A JSON value as a user would type it.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
