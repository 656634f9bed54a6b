//! Opening the tables, each with what the source, the schema and the settings say of it.

use std::path::Path;

use super::locate::Database;
use super::table::{DbTable, DbTables, Reading};
use crate::base::{Error, Result, listed, printable, quoted};
use crate::columns::{ColumnReader, Unmatched};
use crate::schema::{Names, Reference, Schema, TableDescription, TableSpec, Which};
use crate::source::catalog::{self, Listed};
use crate::source::{Hints, Table};
use crate::text::names;

/// What reading keeps for a row: its key and the index of that, its time, its place and its offsets.
const ROW_BYTES: usize = 48;

/// What a source declares of a table.
#[derive(Default)]
pub(super) struct Declared {
    pub key: Vec<String>,
    pub references: Vec<Reference>,
}

impl<'a> Reading<'a> {
    /// With a model, `trained` has a schema for each of its tables.
    pub fn open(
        database: &'a Database,
        mut reader: ColumnReader<'a>,
        trained: &'a dyn Fn(&str) -> Option<&'a Schema>,
    ) -> Result<(Self, Vec<Declared>)> {
        let source = &database.source;
        let mut unmatched = Unmatched::new(&reader);
        let mut tables = DbTables(Vec::new());
        let mut declared = Vec::new();
        let mut stated = std::mem::take(&mut reader.description.tables);
        let is_trained = reader.trained.is_some();
        let skipped = std::cell::RefCell::new(Vec::new());
        let wanted = |name: &str| {
            let is_alike = |other: &&String| {
                names::key(other) == names::key(name) && !other.contains('.') || *other == name
            };
            let described = stated.iter().find(|it| is_alike(&it.0)).map(|it| it.1);
            let ignored = reader.settings.ignore.iter().find(is_alike).filter(|_| !is_trained);
            let is_wanted = ignored.is_none() && described.map_or(!is_trained, |it| !it.ignore);
            skipped.borrow_mut().extend((!is_wanted).then(|| (name.to_owned(), ignored)));
            is_wanted
        };
        let mut all = listed_tables(database, &wanted, &reader)?;
        all.sort_by_cached_key(|it| it.table.title.as_deref().map(names::key));
        for (name, setting) in skipped.into_inner() {
            setting.into_iter().for_each(|setting| unmatched.excuse(setting));
            reader
                .description
                .tables
                .insert(name, TableDescription { ignore: true, ..Default::default() });
        }

        for Listed { table, key, foreign_keys } in all {
            let title = table.title.clone().unwrap_or_default();
            let known = stated.keys().find(|name| names::key(name) == names::key(&title)).cloned();
            let (name, description) = known
                .and_then(|name| stated.remove_entry(&name))
                .unwrap_or((title, Default::default()));
            if let Some(first) = tables.find(&name) {
                let [first, second] =
                    [tables[first].table(), &table].map(|it| it.name().to_string());
                return Err(Error::invalid(
                    source.display(),
                    format!(
                        "has {first} and {second}, which would be one table; remove or rename one"
                    ),
                ));
            } else if !is_trained && holds_answers(&table, reader.settings.label.is_empty()) {
                reader
                    .report
                    .note(table.name(), "holds questions or predictions, and so is not read");
                continue;
            }
            unmatched.meet(&table);
            reader.report.notes.extend(table.note().map(|note| printable(&note).into()));
            reader.trained = trained(&name);
            let spec = TableSpec { columns: description.columns.clone(), ..TableSpec::default() };
            let file = reader.annotate(table.titled(&name), Which::Nodes, &spec)?;
            reader.check_trained(&file)?;
            tables.0.push(DbTable::new(name, file, description)?);
            let references = foreign_keys.into_iter().map(|it| Reference {
                columns: Names(it.columns),
                table: it.table,
                to: Names(it.to),
            });
            declared.push(Declared { key, references: references.collect() });
            let rows = tables.0.iter().map(DbTable::len).sum::<usize>();
            reader.held_bytes = rows * ROW_BYTES;
            reader.budget.check_nodes(rows + 1, reader.held_bytes, source)?;
        }
        reader.trained = reader.request.schema;
        unmatched.check()?;
        let this = Self { source, reader, tables };
        let lacking = stated.iter().find(|it| !it.1.ignore).map(|it| quoted(it.0));
        match (lacking, listed(this.tables.0.iter().map(|it| &it.name))) {
            (Some(name), all) if is_trained => Err(this.error(format!(
                "has no table {name}, which the model was trained on; it has {all}"
            ))),
            (Some(name), all) => {
                Err(this
                    .error(format!("has no table {name}, which the schema names; it has {all}")))
            }
            (None, _) if this.tables.0.iter().all(|it| it.len() == 0) => {
                Err(this.error("has no table with rows that can be read"))
            }
            (None, _) => Ok((this, declared)),
        }
    }
}

fn listed_tables(
    database: &Database,
    wanted: &dyn Fn(&str) -> bool,
    reader: &ColumnReader,
) -> Result<Vec<Listed>> {
    if database.is_sql() {
        return catalog::read(&database.source, wanted, &reader.options);
    }
    let beside = database.settings.held_edges.iter().chain([&database.settings.database.questions]);
    let beside = Vec::from_iter(beside.flatten().filter_map(|it| it.canonicalize().ok()));
    let is_beside = |path: &Path| path.canonicalize().is_ok_and(|it| beside.contains(&it));
    let files = database.files.iter().filter(|(name, path)| !is_beside(path) && wanted(name));
    let open = |(name, path): &(String, _)| {
        let table = Table::open(
            Path::new(path),
            &Hints { header: Some(true), ..Hints::default() },
            &reader.options,
        )?;
        Ok(Listed { table: table.titled(name), key: Vec::new(), foreign_keys: Vec::new() })
    };
    files.map(open).collect()
}

/// Predictions and other tasks' questions often lie beside the tables, and tell the future.
fn holds_answers(table: &Table, has_questions: bool) -> bool {
    let has = |names: &[&str]| !table.named(names).is_empty();
    let others = table.columns.len() - table.named(&["label", "split"]).len();
    has(&["id"]) && has(&["prediction"])
        || has_questions && has(&["label"]) && has(names::TIMES) && others == 2
}
