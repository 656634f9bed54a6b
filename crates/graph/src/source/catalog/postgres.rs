//! PostgreSQL. The only names in its queries are those that the server itself has quoted.

use std::error::Error as StdError;
use std::path::Path;

use postgres::fallible_iterator::FallibleIterator;
use postgres::{IsolationLevel, Transaction};

use super::connection::connect;
use super::{ForeignKey, LONGEST_BINARY, Listed};
use crate::base::{Error, Result};
use crate::source::formats::Options;
use crate::source::{Cell, Table};

/// Those that the user may read, without views and without the parts of a partitioned table.
const TABLES: &str = "
    SELECT c.oid, format('%I.%I', n.nspname, c.relname),
        CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
        AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')";
const COLUMNS: &str = "
    SELECT a.attname::text, quote_ident(a.attname), coalesce(b.typname, t.typname)::text
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type b ON b.oid = t.typbasetype
    WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped
        AND has_column_privilege(a.attrelid, a.attnum, 'SELECT')
    ORDER BY a.attnum";
/// A primary key refers to the table 0.
const KEYS: &str = "
    SELECT confrelid,
        ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY k(number, place)
            JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY place),
        ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY k(number, place)
            JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place)
    FROM pg_constraint WHERE conrelid = $1 AND contype IN ('p', 'f')";

/// What a column's values become.
#[derive(Clone, Copy)]
enum Kind {
    Flag,
    Number,
    Time,
    Text,
}

impl Kind {
    /// With the expression that gives a `column` of this type without a loss, whatever the server's settings.
    fn of(column: &str, type_name: &str) -> (Kind, String) {
        let (kind, expression) = match type_name {
            "bool" => (Kind::Flag, column.into()),
            "int2" | "int4" | "int8" | "oid" | "numeric" | "float4" | "float8" => {
                (Kind::Number, column.into())
            }
            "money" => (Kind::Number, format!("{column}::numeric")),
            "interval" => (Kind::Number, format!("extract(epoch FROM {column})")),
            "date" | "timestamp" | "timestamptz" => {
                let micros = format!("(extract(epoch FROM {column}) * 1000000)::int8");
                (Kind::Time, format!("CASE WHEN isfinite({column}) THEN {micros} END"))
            }
            "bytea" => {
                let is_short = format!("length({column}) <= {LONGEST_BINARY}");
                (Kind::Text, format!("CASE WHEN {is_short} THEN encode({column}, 'hex') END"))
            }
            _ => (Kind::Text, column.into()),
        };
        (kind, format!("({expression})::text"))
    }

    fn cell(self, text: &str) -> Cell<'_> {
        match self {
            Kind::Flag => Cell::Flag(text == "true"),
            Kind::Number => text
                .parse()
                .map_or_else(|_| text.parse().map_or(Cell::Blank, Cell::real), Cell::Whole),
            Kind::Time => {
                text.parse().map_or(Cell::Blank, |micros: i128| Cell::Time(1000 * micros))
            }
            Kind::Text => Cell::text(text),
        }
    }
}

/// The library's own message only says where its cause is.
fn failure(source: &Path, error: &dyn StdError) -> Error {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let cause = Vec::from_iter(causes.map(|it| it.to_string().replace('\n', " "))).join(": ");
    let advice = if cause.contains("password") {
        "; give it in the address, in PGPASSWORD or in ~/.pgpass"
    } else {
        ""
    };
    Error::invalid(source.display(), format!("{cause}{advice}"))
}

pub(super) fn read(
    source: &Path,
    wanted: &dyn Fn(&str) -> bool,
    options: &Options,
) -> Result<Vec<Listed>> {
    let failed = |error: postgres::Error| failure(source, &error);
    let mut client =
        connect(&source.to_string_lossy()).map_err(|error| failure(source, &*error))?;
    let snapshot =
        client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).read_only(true);
    let mut snapshot = snapshot.start().map_err(failed)?;
    snapshot.batch_execute("SET LOCAL extra_float_digits = 3").map_err(failed)?;
    let tables = snapshot.query(TABLES, &[]).map_err(failed)?;
    let name_of =
        |id: u32| tables.iter().find(|row| row.get::<_, u32>(0) == id).map(|row| row.get(2));
    let mut all = Vec::new();
    for row in tables.iter().filter(|row| wanted(row.get(2))) {
        let id: u32 = row.get(0);
        let table = copy(&mut snapshot, source, (id, row.get(1), row.get(2)), options)?;
        let mut listed = Listed { table, key: Vec::new(), foreign_keys: Vec::new() };
        for key in snapshot.query(KEYS, &[&id]).map_err(failed)? {
            match (key.get(0), name_of(key.get(0))) {
                (0u32, _) => listed.key = key.get(1),
                (_, Some(table)) => listed.foreign_keys.push(ForeignKey {
                    columns: key.get(1),
                    table,
                    to: key.get(2),
                }),
                (_, None) => {}
            }
        }
        all.push(listed);
    }
    Ok(all)
}

fn copy(
    snapshot: &mut Transaction,
    source: &Path,
    (id, quoted, name): (u32, &str, &str),
    options: &Options,
) -> Result<Table> {
    let failed = |error: postgres::Error| failure(&source.join(name), &error);
    let columns = snapshot.query(COLUMNS, &[&id]).map_err(failed)?;
    let (kinds, expressions): (Vec<_>, Vec<_>) =
        columns.iter().map(|it| Kind::of(it.get(1), it.get(2))).unzip();
    let query = format!("SELECT {} FROM {quoted}", expressions.join(", "));
    let mut rows = snapshot.query_raw(&query, [0; 0]).map_err(failed)?;
    let names = columns.iter().map(|column| column.get(0)).collect();
    Table::spooled(source, name, names, options, |push| {
        while let Some(row) = rows.next().map_err(failed)? {
            let cell = |(at, kind): (usize, &Kind)| {
                row.get::<_, Option<&str>>(at).map_or(Cell::Blank, |text| kind.cell(text))
            };
            push(&mut Vec::from_iter(kinds.iter().enumerate().map(cell)))?;
        }
        Ok(())
    })
}
