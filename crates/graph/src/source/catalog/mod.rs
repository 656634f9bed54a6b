//! The tables of an SQL database, with what it declares of them.
//!
//! Each is copied once into a scratch file, all within one read-only transaction. So the many passes
//! over a table see one snapshot and one order of rows, and the server has to serve only one.

mod address;
mod connection;
mod postgres;
mod sqlite;

use std::path::Path;

pub use self::address::{is_address, without_password};
use super::formats::Options;
use super::table::Table;
use crate::base::Result;

/// Longer binary values are pictures or files, and are read as blanks.
const LONGEST_BINARY: usize = 64;

pub(crate) struct Listed {
    /// It has a [`Table::title`].
    pub table: Table,
    /// The columns of its primary key.
    pub key: Vec<String>,
    pub foreign_keys: Vec<ForeignKey>,
}

pub(crate) struct ForeignKey {
    pub columns: Vec<String>,
    pub table: String,
    /// The columns of that table. It is empty for its primary key.
    pub to: Vec<String>,
}

/// Whether `source` is an SQLite file, or the address of a server.
pub(crate) fn is_sql(source: &Path) -> bool {
    is_address(source) || sqlite::is_sqlite(source)
}

/// The tables whose names are `wanted`.
pub(crate) fn read(
    source: &Path,
    wanted: &dyn Fn(&str) -> bool,
    options: &Options,
) -> Result<Vec<Listed>> {
    match is_address(source) {
        true => postgres::read(source, wanted, options),
        false => sqlite::read(source, wanted, options),
    }
}
