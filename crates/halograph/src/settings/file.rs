//! Config files: flat TOML, and the YAML that PyGAS has for each model.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use toml::de::{DeTable, DeValue};
use yaml_rust2::{Yaml, YamlLoader};

use super::{Given, When};
use crate::base::{Error, Result};

pub(super) fn read(path: &Path) -> Result<Vec<Given>> {
    let text = fs::read_to_string(path).map_err(|cause| {
        Error::bad_input(format!("cannot be read: {cause}; give a TOML or YAML file in UTF-8"))
    })?;
    let text = text.trim_start_matches('\u{feff}');
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("yaml" | "yml") => from_yaml(text),
        _ => from_toml(text),
    }
}

fn at(place: impl Display, cause: impl Display) -> Error {
    Error::bad_input(format!("{place}: {cause}"))
}

fn from_toml(text: &str) -> Result<Vec<Given>> {
    let line = |offset| {
        format!("line {}", 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count())
    };
    let table = DeTable::parse(text).map_err(|error| {
        let place = line(error.span().map_or(0, |span| span.start));
        at(place, format!("{}; TOML has lines such as model = \"gcn\"", error.message()))
    })?;
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    let given = entries.into_iter().map(|(key, value)| {
        let refuse = |cause: &dyn Display| at(line(key.span().start), cause);
        let value = toml_text(value.get_ref()).ok_or_else(|| {
            refuse(&format!("`{key}` is a table or a date; write only lines such as lr = 0.01"))
        })?;
        Given::parse(key.get_ref(), &value).map_err(|error| refuse(&error))
    });
    given.filter_map(Result::transpose).collect()
}

/// A value as it would be typed on the command line.
fn toml_text(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => Some(number.to_string()),
        DeValue::Float(number) => Some(number.to_string()),
        DeValue::Boolean(flag) => Some(flag.to_string()),
        DeValue::Array(items) => list(items.iter().map(|item| toml_text(item.get_ref()))),
        DeValue::Datetime(_) | DeValue::Table(_) => None,
    }
}

fn from_yaml(text: &str) -> Result<Vec<Given>> {
    let documents = YamlLoader::load_from_str(text)
        .map_err(|error| at(format!("line {}", error.marker().line()), error.info()))?;
    let mut all = Vec::new();
    for document in documents.iter().filter(|node| !node.is_null() && !node.is_badvalue()) {
        flatten(&[], document, &mut all)?;
        // PyGAS's small benchmark normalises with `gcn_norm`, which adds the loops by itself.
        let is_pygas = ["name", "params"].iter().any(|&key| !document[key].is_badvalue());
        if is_pygas && document["norm"].as_bool() == Some(true) {
            let loops = Given::parse("loop", "true")?;
            all.extend(loops.map(|given| Given { when: When::Normalized, ..given }));
        }
    }
    Ok(all)
}

/// Gives each value under the dotted key that would override it on PyGAS's command line.
fn flatten(path: &[String], node: &Yaml, all: &mut Vec<Given>) -> Result<()> {
    let key = path.join(".");
    let Yaml::Hash(entries) = node else {
        let group = match path.first().map(String::as_str) {
            Some("name" | "params") => "model.",
            Some(_) => "",
            None => return Err(Error::bad_input("has no keys; YAML has lines such as name: GCN")),
        };
        let value =
            yaml_text(node).ok_or_else(|| at(&key, "is no word, number or list of them"))?;
        all.extend(Given::parse(&format!("{group}{key}"), &value).map_err(|error| at(key, error))?);
        return Ok(());
    };
    // A merge key brings in another mapping, which loses to this one's own entries.
    let (merged, own): (Vec<_>, _) =
        entries.iter().partition(|(key, _)| key.as_str() == Some("<<"));
    merged.into_iter().try_for_each(|(_, node)| flatten(path, node, all))?;
    own.into_iter().try_for_each(|(key, node)| {
        flatten(&[path, &[yaml_text(key).unwrap_or_default()]].concat(), node, all)
    })
}

fn yaml_text(value: &Yaml) -> Option<String> {
    match value {
        Yaml::String(text) | Yaml::Real(text) => Some(text.clone()),
        Yaml::Integer(number) => Some(number.to_string()),
        Yaml::Boolean(flag) => Some(flag.to_string()),
        Yaml::Null => Some("null".into()),
        Yaml::Array(items) => list(items.iter().map(yaml_text)),
        Yaml::Hash(_) | Yaml::Alias(_) | Yaml::BadValue => None,
    }
}

fn list(items: impl Iterator<Item = Option<String>>) -> Option<String> {
    Some(items.collect::<Option<Vec<_>>>()?.join(","))
}
