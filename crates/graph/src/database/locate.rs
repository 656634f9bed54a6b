//! Whether some data is a database, and where its tables are.

use std::path::{Path, PathBuf};

use crate::base::{Error, Result};
use crate::columns::{DatabaseSettings, Request, Tables};
use crate::schema::Description;
use crate::source::{self, catalog, location};
use crate::store::Snapshot;
use crate::tables::{all_tables, is_table_file, locate};
use crate::text::names;

pub(crate) struct Database {
    pub(super) source: PathBuf,
    /// Each with its name. An SQL database has none.
    pub(super) files: Vec<(String, PathBuf)>,
    /// With their files where they were found.
    pub(super) settings: Tables,
}

impl Database {
    /// The data of a `request`, if it is an SQL database, or if the settings or a model are a database's.
    pub fn asked_for(&Request { path, tables, schema, .. }: &Request) -> Result<Option<Database>> {
        let located = |file: &PathBuf| locate(path, file).unwrap_or(file.clone());
        let is_described =
            |file| Description::read(&located(file)).is_ok_and(|it| !it.tables.is_empty());
        let is_meant = match schema {
            Some(schema) => schema.database.is_some(),
            None => {
                tables.database != DatabaseSettings::default()
                    || tables.schema.as_ref().is_some_and(is_described)
                    || tables.edges.is_none() && labels_a_table(path, &tables.label)
            }
        };
        let is_sql = catalog::is_sql(path);
        let refuse = |cause: &str| Err(Error::invalid(path.display(), cause));
        match (is_meant, is_sql, schema) {
            (false, false, _) => return Ok(None),
            (false, true, Some(_)) => {
                return refuse("is a database, and the model was not trained on one");
            }
            _ => check_settings(tables)?,
        }
        let files = if is_sql { Vec::new() } else { named_tables(path)? };
        let source = match () {
            () if is_sql || !files.is_empty() => path.into(),
            () if !location::on_disk(path).exists() => return refuse("does not exist"),
            () => only_sqlite(path).ok_or_else(|| {
                let cause = "is no database; give a folder of tables, an SQLite file or a postgresql:// address";
                Error::invalid(path.display(), cause)
            })?,
        };
        let mut settings = tables.clone();
        settings.schema = tables.schema.as_ref().map(located);
        settings.database.questions = tables.database.questions.as_ref().map(located);
        settings.held_edges = tables.held_edges.each_ref().map(|file| file.as_ref().map(located));
        Ok(Some(Database { source, files, settings }))
    }

    /// A folder of several tables, of which none is called edges.
    pub fn without_edges(
        &Request { path, tables, schema, .. }: &Request,
    ) -> Result<Option<Database>> {
        let files = if schema.is_none() && check_settings(tables).is_ok() {
            named_tables(path)?
        } else {
            Vec::new()
        };
        Ok((files.len() > 1).then(|| Database {
            source: path.into(),
            files,
            settings: tables.clone(),
        }))
    }

    /// The tables of the live graph in `source`.
    pub fn of_snapshot(source: &Path, snapshot: &Snapshot, settings: &Tables) -> Database {
        let files = snapshot
            .tables
            .iter()
            .enumerate()
            .map(|(at, table)| (table.name.clone(), snapshot.path(at)));
        Database { source: source.into(), files: files.collect(), settings: settings.clone() }
    }

    pub fn is_sql(&self) -> bool {
        self.files.is_empty()
    }

    /// The source, and then each file that is read.
    pub fn files(&self) -> Vec<PathBuf> {
        let given = self.settings.schema.iter().chain(&self.settings.database.questions);
        let given = given.chain(self.settings.held_edges.iter().flatten());
        let tables = self.files.iter().map(|it| &it.1).chain(given);
        let on_disk = |path: &PathBuf| match path.is_dir() {
            true => source::files(path).unwrap_or_default(),
            false => vec![location::on_disk(path).into()],
        };
        [self.source.clone()].into_iter().chain(tables.flat_map(on_disk)).collect()
    }

    /// All that the settings say of it.
    pub fn choices(&self) -> String {
        format!("{:?}", self.settings)
    }
}

/// The one SQLite file in a `folder`.
fn only_sqlite(folder: &Path) -> Option<PathBuf> {
    let files = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    let [only] = Vec::from_iter(files.filter(|file| catalog::is_sql(file))).try_into().ok()?;
    Some(only)
}

fn named_tables(data: &Path) -> Result<Vec<(String, PathBuf)>> {
    let named = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let bare = location::bare_name(&path);
        let endings = bare.rsplit_once('.').filter(|_| location::workbook_of(&path).is_none());
        let length = endings.map_or(usize::MAX, |(stem, _)| stem.chars().count());
        (name.chars().take(length).collect(), path.clone())
    };
    Ok(all_tables(data)?.into_iter().map(named).collect())
}

/// As `movies.genres` does beside `movies.csv`, and `labels.csv` does not.
fn labels_a_table(data: &Path, labels: &[String]) -> bool {
    let Some((table, _)) = labels.first().and_then(|label| label.split_once('.')) else {
        return false;
    };
    let file = Path::new(&labels[0]);
    let is_file = is_table_file(file) || locate(data, file).is_some();
    !is_file
        && named_tables(data)
            .is_ok_and(|all| all.iter().any(|it| names::key(&it.0) == names::key(table)))
}

fn check_settings(settings: &Tables) -> Result<()> {
    let Tables { edges, nodes, source, target, weight, time, id, features, sets, database, .. } =
        settings;
    let has_link = database.link.is_some();
    let given = [
        ("edges", edges.is_some(), "its references are the edges"),
        ("nodes", nodes.is_some(), "its rows are the nodes"),
        ("source", source.is_some() && !has_link, "set references="),
        ("target", target.is_some() && !has_link, "set label=, or references="),
        ("weight", weight.is_some(), "its edges have no weights"),
        ("time", time.is_some(), "set times=TABLE.COLUMN"),
        ("id", id.is_some(), "set keys=TABLE.COLUMN"),
        ("features", !features.is_empty(), "leave columns out with ignore=TABLE.COLUMN"),
        (
            "a file of ids",
            sets.iter().any(Option::is_some),
            "give the labelled table a column split",
        ),
    ];
    given.into_iter().find(|it| it.1).map_or(Ok(()), |(name, _, advice)| {
        Err(Error::invalid(name, format!("does not go with a database; {advice}")))
    })
}
