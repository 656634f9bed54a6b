//! A schema as TOML for people, with what was guessed and fitted in comments.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::database::{Names, Reference, TableDescription};
use super::description::{ColumnSpec, Description, TableSpec, VERSION, Which, word};
use super::fitted::{Column, FeatureFile, Fitted, Schema};
use crate::base::{printable, quoted};
use crate::text::names;

const INTRODUCTION: &str = "\
# How halograph reads these tables. Correct any line, and give the file back as schema=FILE.
# What it leaves out is inferred. Scales and vocabularies are always fitted on the training rows.
# Kinds: number, category, date, text, list, vector.
";
/// The values of a vocabulary that are shown.
const SHOWN: usize = 4;

/// Why each guess was made, by the dotted key of its line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasons(BTreeMap<String, String>);

impl Reasons {
    pub(crate) fn add(&mut self, key: impl Into<String>, reason: impl Into<String>) {
        self.0.insert(key.into(), reason.into());
    }
}

/// What sorts columns whatever their place and letter case, with `x2` before `x10`.
pub(crate) fn name_order(name: &str) -> impl Ord + use<> {
    let key = names::key(name);
    let stem = key.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem.to_owned(), key.len(), key.clone(), name.to_owned())
}

/// A basic string of TOML, which has JSON's escapes.
fn string(text: &str) -> String {
    printable(&serde_json::Value::from(text).to_string()).into()
}

fn key(name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_bare && !name.is_empty() { name.into() } else { string(name) }
}

fn list(Names(names): &Names) -> String {
    match &names[..] {
        [] => string("none"),
        [only] if only != "none" => string(only),
        _ => format!("[{}]", Vec::from_iter(names.iter().map(|name| string(name))).join(", ")),
    }
}

struct Printer<'a> {
    text: String,
    reasons: &'a Reasons,
}

impl Printer<'_> {
    fn line(&mut self, line: &str, key: &str, fitted: Option<String>) {
        let comments = Vec::from_iter(self.reasons.0.get(key).cloned().into_iter().chain(fitted));
        _ = match comments.is_empty() {
            true => writeln!(self.text, "{line}"),
            false => writeln!(self.text, "{line}  # {}", printable(&comments.join("; "))),
        };
    }

    /// Leaves out what is not set.
    fn choice(&mut self, section: &str, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value.and_then(|value| serde_json::to_string(&value).ok()) {
            self.line(&format!("{key} = {}", printable(&value)), &format!("{section}{key}"), None);
        }
    }

    fn table(&mut self, which: Which, table: &TableSpec, fitted: &[Column]) {
        if *table == TableSpec::default() {
            return;
        }
        let name = which.name();
        let section = &format!("{}.", which.name());
        self.line(&format!("\n[{name}]"), name, None);
        self.choice(section, "header", table.header);
        self.choice(section, "nodes_by", table.nodes_by);
        self.choice(section, "row_order", table.row_order);
        if !table.columns.is_empty() {
            _ = writeln!(self.text, "\n[{name}.columns]");
        }
        self.columns(section, &table.columns, fitted);
    }

    fn database_table(&mut self, name: &str, table: &TableDescription, fitted: &[Column]) {
        let section = &format!("tables.{name}.");
        self.line(&format!("\n[tables.{}]", key(name)), &format!("tables.{name}"), None);
        if table.ignore {
            return self.line("ignore = true", &format!("{section}ignore"), None);
        }
        for (field, columns) in [("key", &table.key), ("time", &table.time)] {
            let line = columns
                .as_ref()
                .map_or(format!("# {field} = ?"), |it| format!("{field} = {}", list(it)));
            self.line(&line, &format!("{section}{field}"), None);
        }
        self.text += "references = [\n";
        for (at, Reference { columns, table, to }) in table.references.iter().flatten().enumerate()
        {
            let to = if to.0.is_empty() { String::new() } else { format!(", to = {}", list(to)) };
            let line =
                format!("    {{ columns = {}, table = {}{to} }},", list(columns), string(table));
            self.line(&line, &format!("{section}references.{at}"), None);
        }
        if self.text.ends_with("[\n") {
            self.text.pop();
        }
        _ = writeln!(self.text, "]\n\n[tables.{}.columns]", key(name));
        self.columns(section, &table.columns, fitted);
    }

    fn columns(&mut self, section: &str, specs: &BTreeMap<String, ColumnSpec>, fitted: &[Column]) {
        let fitted: HashMap<_, _> = fitted.iter().map(|it| (&it.name, &it.fitted)).collect();
        let mut columns = Vec::from_iter(specs);
        columns.sort_by_cached_key(|(name, spec)| (spec.role.map(|it| it as u8), name_order(name)));
        for (name, spec) in columns {
            let line = format!("{} = {{ {} }}", key(name), fields(spec)).replace("{  }", "{}");
            self.line(
                &line,
                &format!("{section}columns.{name}"),
                fitted.get(name).map(|it| describe(it)),
            );
        }
    }
}

fn fields(&ColumnSpec { role, kind, decimal, dates, known }: &ColumnSpec) -> String {
    let all = [
        ("role", word(role)),
        ("kind", word(kind)),
        ("decimal", word(decimal)),
        ("dates", word(dates)),
    ];
    let set = all.into_iter().filter(|(_, word)| !word.is_empty());
    let set = set.map(|(key, word)| format!("{key} = \"{word}\""));
    Vec::from_iter(set.chain(known.then(|| "known = true".into()))).join(", ")
}

fn some_of(values: &[String]) -> String {
    let shown = Vec::from_iter(values.iter().take(SHOWN).map(|value| quoted(value))).join(", ");
    format!("{shown}{}", if values.len() > SHOWN { ", …" } else { "" })
}

fn describe(fitted: &Fitted) -> String {
    match fitted {
        Fitted::Number { mean, scale, marks_blanks } => {
            let blanks = if *marks_blanks { ", and a feature for blanks" } else { "" };
            format!("mean {mean}, scale {scale}{blanks}")
        }
        Fitted::Category { values } | Fitted::List { values } => {
            format!("{} values: {}", values.len(), some_of(values))
        }
        Fitted::Vector { width } => format!("{width} numbers"),
        Fitted::Text { buckets } => format!("words in {buckets} buckets"),
    }
}

impl Schema {
    /// What `schema=FILE` takes back. `None` if the data has no tables.
    pub fn to_toml(&self, reasons: &Reasons) -> Option<String> {
        let tables = Some(&self.tables).filter(|&tables| *tables != Description::default())?;
        let roles =
            if tables.tables.is_empty() { "id, source, target, weight, time, " } else { "" };
        let mut out = Printer {
            text: format!(
                "{INTRODUCTION}# Roles: {roles}label, split, feature, ignore.\nversion = {VERSION}\n\n"
            ),
            reasons,
        };
        out.choice("", "task", tables.task);
        if let Some(labels) = &self.labels {
            let scales = labels.scales.iter().take(SHOWN);
            let scales = scales.map(|[mean, scale]| format!("; mean {mean}, scale {scale}"));
            let count = labels.names.len();
            let names = some_of(&labels.names);
            _ = writeln!(out.text, "# {count} outputs: {names}{}", String::from_iter(scales));
            out.choice("", "unlabelled", Some(&tables.unlabelled));
        }
        out.choice("", "outputs", Some(&tables.outputs).filter(|all| !all.is_empty()));
        out.choice("", "charset", tables.charset.as_ref());
        out.choice("", "decimal", tables.decimal);
        out.choice("", "dates", tables.dates);
        out.choice("", "repeats", tables.repeats);
        out.choice("", "own_end", tables.own_end);
        out.choice("", "blank_source", tables.blank_source);
        out.choice("", "lists_by", tables.lists_by);
        let whole = match (&self.file, self.neighbours) {
            (Some(FeatureFile::Array { width }), _) => Some(format!("{width} from a matrix")),
            (Some(FeatureFile::Indices { width }), _) => Some(format!("{width} from JSON lists")),
            (_, 1..) => Some(format!("{} from each node's neighbours", self.width())),
            _ => None,
        };
        out.text.extend(whole.map(|features| format!("# Features: {features}\n")));

        let fitted = [&self.edge_columns[..], &self.columns, self.file_columns(), &[]];
        for (which, fitted) in Which::ALL.into_iter().zip(fitted) {
            out.table(which, tables.table(which), fitted);
        }
        for (name, table) in &tables.tables {
            let types = self.database.iter().flat_map(|it| it.types.names.iter().zip(&it.features));
            let fitted = types.filter(|it| it.0 == name).map(|it| &it.1.columns[..]).next();
            out.database_table(name, table, fitted.unwrap_or_default());
        }
        Some(out.text)
    }
}
