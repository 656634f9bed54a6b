//! Reading a live graph with the readers of ordinary data, and making one of such data.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::foreign::Foreign;
use super::inductive::is_inductive;
use super::live_arrays::{self, StoredArrays};
use super::open::Source;
use crate::base::{Destination, Error, MemoryBudget, Result};
use crate::columns::{Request, Stored, Tables};
use crate::database::{self, Database, ServedDatabase};
use crate::dataset::Imported;
use crate::schema::Schema;
use crate::source::Store;
use crate::store::{Kind, Snapshot, current_snapshot, is_live, write_current};
use crate::tables::{self, Files};

/// Where the rows of some data can be read as they were given.
pub(crate) enum Given<'a> {
    Tables(&'a Files),
    Database(&'a Database),
    Arrays(Store<'a>),
    StoredArrays(StoredArrays<'a>),
    /// Only the cleaned graph is left, as of imported data.
    Cleaned,
}

pub(super) fn is_of_database(folder: &Path) -> bool {
    let snapshot = if is_live(folder) { current_snapshot(folder) } else { Snapshot::open(folder) };
    snapshot.is_ok_and(|snapshot| snapshot.kind == Kind::Database)
}

/// Shows `visit` the data of a `request`, the request that reads it, and its snapshot if it is a live graph.
pub(crate) fn with_given<T>(
    request: &Request,
    budget: &MemoryBudget,
    visit: impl FnOnce(Given, &Request, Option<&Snapshot>) -> Result<T>,
) -> Result<T> {
    match Foreign::find(request)? {
        Some(Foreign::Tables(files)) => visit(Given::Tables(&files), request, None),
        Some(Foreign::Database(database)) => visit(Given::Database(&database), request, None),
        Some(Foreign::Benchmark(_)) => visit(Given::Cleaned, request, None),
        Some(Foreign::Live(folder)) if is_live(&folder) => {
            check_no_files(request)?;
            let draft = current(&folder, budget)?;
            with_snapshot(&Snapshot::open(draft.path())?, request, visit)
                .map_err(|error| error.moved(draft.path(), &folder))
        }
        Some(Foreign::Live(folder)) => with_snapshot(&Snapshot::open(&folder)?, request, visit),
        None => {
            let path =
                if is_inductive(request.path) { &request.path.join("test") } else { request.path };
            match Source::find(path, request.cleaning)? {
                Source::Arrays(store) => visit(Given::Arrays(store), request, None),
                _ => visit(Given::Cleaned, request, None),
            }
        }
    }
}

/// A snapshot of the live graph in `folder` as it is now, which goes with the result.
fn current(folder: &Path, budget: &MemoryBudget) -> Result<TempDir> {
    let draft = fs::create_dir_all(&budget.scratch).and_then(|()| TempDir::new_in(&budget.scratch));
    let draft = draft.map_err(|error| budget.unwritable(error))?;
    write_current(folder, draft.path(), budget).map(|_| draft)
}

fn check_no_files(Request { path, tables, .. }: &Request) -> Result<()> {
    match tables.edges.is_some() || tables.nodes.is_some() {
        true => Err(Error::invalid(
            path.display(),
            "is a live graph, which has its own tables; give either it, or both edges= and nodes=",
        )),
        false => Ok(()),
    }
}

fn with_snapshot<T>(
    snapshot: &Snapshot,
    request: &Request,
    visit: impl FnOnce(Given, &Request, Option<&Snapshot>) -> Result<T>,
) -> Result<T> {
    let kind = request.schema.map(|schema| (schema.is_of_tables(), schema.is_of_database()));
    let own =
        (matches!(snapshot.kind, Kind::Tables | Kind::Database), snapshot.kind == Kind::Database);
    if let Some(kind) = kind.filter(|&kind| kind != own) {
        let [found, needed] = [own, kind].map(|kind| {
            ["arrays", "tables", "a database"][usize::from(kind.0) + usize::from(kind.1)]
        });
        let cause = format!("is a live graph of {found}, but the model was trained on {needed}");
        return Err(Error::invalid(request.path.display(), cause));
    }

    let mut description = snapshot.description.clone();
    let asked = &request.tables.database;
    if !request.tables.label.is_empty() || asked.ask.is_some() || asked.questions.is_some() {
        (description.task, description.outputs) = Default::default();
    }
    let tables = &Tables {
        // The snapshot has settled how its files are laid out, and has any edges that a model held out.
        id: None,
        first_row: None,
        row_order: None,
        blank_source: None,
        held_edges: if request.predicts { [None, None] } else { request.tables.held_edges.clone() },
        stored: Stored(Some(description.into())),
        ..request.tables.clone()
    };
    let mut schema = request.schema.map(Schema::with_file_as_table);
    schema.iter_mut().for_each(|schema| snapshot.adapt(&mut schema.tables));
    let adapted = &Request { tables, schema: schema.as_ref(), ..*request };
    match snapshot.kind {
        Kind::Tables => {
            visit(Given::Tables(&Files::of_snapshot(snapshot, tables)), adapted, Some(snapshot))
        }
        Kind::Database => visit(
            Given::Database(&Database::of_snapshot(request.path, snapshot, tables)),
            adapted,
            Some(snapshot),
        ),
        Kind::Arrays { edge_values } => visit(
            Given::StoredArrays(StoredArrays { snapshot, edge_values }),
            request,
            Some(snapshot),
        ),
    }
}

/// The data of a `request` for a live graph.
pub(super) fn read(
    request: &Request,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Imported> {
    let (mut content, labels) = with_given(request, budget, |given, request, _| match given {
        Given::Tables(files) => tables::read(files, request, destination, budget),
        Given::Database(database) => database::read(database, request, destination, budget),
        Given::StoredArrays(arrays) => arrays.read(request, destination, budget),
        Given::Arrays(_) | Given::Cleaned => unreachable!("a live graph has its rows"),
    })?;
    if let Some(schema) = request.schema.filter(|schema| schema.is_of_tables()) {
        content.schema = Schema { labels: content.schema.labels, ..schema.clone() };
    }
    Ok((content, labels))
}

/// Fails unless the model of a `request` can read the snapshot that this names.
pub fn check_snapshot(request: &Request, budget: &MemoryBudget) -> Result<()> {
    with_given(request, budget, |given, request, snapshot| match given {
        Given::Tables(files) => {
            tables::read(files, request, Destination::Scratch, budget).map(drop)
        }
        Given::Database(database) if request.for_links => {
            database::read(database, request, Destination::Scratch, budget).map(drop)
        }
        Given::Database(database) => {
            ServedDatabase::read(database, request, snapshot.map(|it| &it.layout), budget).map(drop)
        }
        _ => Ok(()),
    })
}

/// The settings that the first model of the live graph in `folder` was given for it.
pub fn live_settings(folder: &Path) -> Result<BTreeMap<String, String>> {
    Ok(current_snapshot(folder)?.settings)
}

/// Copies the data of a model's `request` into the empty `folder`, as the first snapshot of a live graph.
/// The `settings` are kept for [`live_settings`].
pub fn write_first_snapshot(
    request: &Request,
    settings: BTreeMap<String, String>,
    folder: &Path,
    budget: &MemoryBudget,
) -> Result<()> {
    let refuse = |cause| Err(Error::invalid(request.path.display(), cause));
    if is_live(request.path) {
        return write_current(request.path, folder, budget).map(drop);
    } else if is_inductive(request.path) {
        return refuse("has three graphs; give --live one of them as DATA");
    }
    with_given(request, budget, |given, request, _| match given {
        Given::Tables(files) => tables::copy(files, request, folder, budget),
        Given::Database(database) => database::copy(database, request, folder, budget),
        _ if request.schema.is_some_and(Schema::is_of_tables) => refuse(
            "is imported, and a live graph needs the rows as they were; give the tables themselves as DATA",
        ),
        Given::Arrays(store) => live_arrays::copy(Some(store), request, folder, budget),
        _ => live_arrays::copy(None, request, folder, budget),
    })?;
    Snapshot { settings, ..Snapshot::open(folder)? }.save()
}
