//! SQLite files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};

use super::{ForeignKey, LONGEST_BINARY, Listed};
use crate::base::{Error, Result};
use crate::source::formats::Options;
use crate::source::{Cell, Table};

const MAGIC: &[u8; 16] = b"SQLite format 3\0";
const TABLES: &str = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'";
const COLUMNS: &str = "SELECT name FROM pragma_table_xinfo(?1) WHERE hidden <> 1 ORDER BY cid";
const KEY: &str = "SELECT name FROM pragma_table_xinfo(?1) WHERE pk > 0 ORDER BY pk";
const FOREIGN_KEYS: &str =
    r#"SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?1) ORDER BY id, seq"#;

pub(super) fn is_sqlite(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *MAGIC
}

fn failure(source: &Path, cause: rusqlite::Error) -> Error {
    Error::invalid(source.display(), format!("cannot be read as SQLite: {cause}"))
}

pub(super) fn read(
    source: &Path,
    wanted: &dyn Fn(&str) -> bool,
    options: &Options,
) -> Result<Vec<Listed>> {
    let failed = |cause| failure(source, cause);
    let mut file =
        Connection::open_with_flags(source, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
    let snapshot = file.transaction().map_err(failed)?;
    let tables: Vec<String> = query(&snapshot, TABLES, None, |row| row.get(0)).map_err(failed)?;
    let mut all = Vec::new();
    for name in tables.iter().filter(|name| !name.starts_with("sqlite_") && wanted(name)) {
        let names = |sql| query(&snapshot, sql, Some(name), |row| row.get(0)).map_err(failed);
        all.push(Listed {
            table: copy(&snapshot, source, name, names(COLUMNS)?, options)?,
            key: names(KEY)?,
            foreign_keys: foreign_keys(&snapshot, name).map_err(failed)?,
        });
    }
    Ok(all)
}

fn query<T>(
    snapshot: &Connection,
    sql: &str,
    table: Option<&str>,
    read: fn(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    snapshot.prepare(sql)?.query_map(rusqlite::params_from_iter(table), read)?.collect()
}

fn foreign_keys(snapshot: &Connection, table: &str) -> rusqlite::Result<Vec<ForeignKey>> {
    let pairs: Vec<(i64, String, String, Option<String>)> =
        query(snapshot, FOREIGN_KEYS, Some(table), |row| row.try_into())?;
    let keys = pairs.chunk_by(|a, b| a.0 == b.0).map(|pairs| ForeignKey {
        table: pairs[0].1.clone(),
        columns: pairs.iter().map(|pair| pair.2.clone()).collect(),
        to: pairs.iter().filter_map(|pair| pair.3.clone()).collect(),
    });
    Ok(keys.collect())
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn copy(
    snapshot: &Connection,
    source: &Path,
    name: &str,
    columns: Vec<String>,
    options: &Options,
) -> Result<Table> {
    let failed = |cause| failure(source, cause);
    let list = Vec::from_iter(columns.iter().map(|column| quote(column))).join(", ");
    let mut statement = snapshot
        .prepare(&format!("SELECT {list} FROM {} NOT INDEXED", quote(name)))
        .map_err(failed)?;
    let width = columns.len();
    let mut rows = statement.query([]).map_err(failed)?;
    Table::spooled(source, name, columns, options, |push| {
        while let Some(row) = rows.next().map_err(failed)? {
            push(&mut Vec::from_iter((0..width).map(|at| cell(row.get_ref_unwrap(at)))))?;
        }
        Ok(())
    })
}

fn cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Integer(number) => Cell::Whole(number.into()),
        ValueRef::Real(number) => Cell::real(number),
        ValueRef::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => Cell::text(text),
        ValueRef::Text(bytes) => Cell::Text(String::from_utf8_lossy(bytes)),
        ValueRef::Blob(bytes) if (1..=LONGEST_BINARY).contains(&bytes.len()) => {
            Cell::Text(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
        }
        ValueRef::Blob(_) | ValueRef::Null => Cell::Blank,
    }
}
