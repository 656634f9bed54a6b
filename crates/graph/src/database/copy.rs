//! The first snapshot of a live database: the tables that a model reads, as they are.

use std::path::Path;

use super::locate::Database;
use super::read::schemas_of_tables;
use super::table::{DbTable, Reading};
use crate::base::{MemoryBudget, Result};
use crate::changes::Layout;
use crate::columns::{ColumnReader, Request};
use crate::schema::Schema;
use crate::store::{Kind, Snapshot};

pub(crate) fn copy(
    database: &Database,
    request: &Request,
    folder: &Path,
    budget: &MemoryBudget,
) -> Result<()> {
    let schema = request.schema.expect("only a model is served");
    let (of_tables, blank) = (schemas_of_tables(schema.database.as_ref()), Schema::default());
    let of_table = |name: &str| Some(of_tables.get(name).unwrap_or(&blank));
    let reader = ColumnReader::new(&database.settings, request, budget)?;
    let (reading, _) = Reading::open(database, reader, &of_table)?;

    let mut description = schema.tables.clone();
    description.tables.retain(|_, table| !table.ignore);
    let mut snapshot = Snapshot::new(folder, Kind::Database, reading.layout(), description);
    for (form, table) in reading.tables.0.iter().enumerate() {
        let file = &table.rows.file;
        let (columns, names): (Vec<_>, _) =
            file.readable().into_iter().map(|(at, name)| (at, name.clone())).unzip();
        snapshot.add((&table.name, form), names, None, |writer| {
            file.filled_rows()(&columns, &mut |row| writer.push(&Vec::from_iter(row.cells())))
        })?;
    }
    snapshot.save()
}

impl Reading<'_> {
    /// With a form for each table, in their order. A model has settled their keys.
    pub(super) fn layout(&self) -> Layout {
        let key = |table: &DbTable| table.description.key.clone().unwrap_or_default().0;
        let forms = self.tables.0.iter().map(|table| {
            (
                &*table.name,
                table.rows.file.readable().into_iter().map(|it| it.1).collect(),
                key(table),
            )
        });
        Layout::of_database(forms)
    }
}
