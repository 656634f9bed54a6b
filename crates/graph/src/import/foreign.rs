//! Data whose sizes show only once it is read: tables, and benchmarks as they are downloaded.
//!
//! It is imported first, into the cache, and all else then sees imported data.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use twox_hash::XxHash3_64;

use super::inductive::{folders, is_inductive};
use super::stored::Head;
use super::{cache, folder, live, stored};
use crate::base::{Destination, Error, MemoryBudget, Progress, Result, private};
use crate::columns::{Request, Tables};
use crate::database::{self, Database};
use crate::dataset::{Cleaning, Imported};
use crate::layouts::{Benchmark, planetoid};
use crate::source::location::on_disk;
use crate::store::{Snapshot, is_live};
use crate::tables;
use crate::tables::Files;

impl Request<'_> {
    /// Whether the data must be imported before its sizes are known.
    pub fn is_foreign(&self) -> Result<bool> {
        Ok(Foreign::find(self)?.is_some())
    }

    /// Whether it is tables.
    pub fn is_of_tables(&self) -> Result<bool> {
        Ok(Foreign::find(self)?.is_some_and(|found| !matches!(found, Foreign::Benchmark(_))))
    }

    /// Whether it is a database, or the import of one.
    pub fn is_of_database(&self) -> Result<bool> {
        let is_imported =
            || Head::read(self.path).is_ok_and(|head| head.graph_size().predicted_nodes.is_some());
        Ok(match Foreign::find(self)? {
            Some(Foreign::Database(_)) => true,
            Some(Foreign::Live(folder)) => live::is_of_database(&folder),
            _ => is_imported(),
        })
    }
}

/// Data that [`open_graphs`](crate::open_graphs) can read. Keep it until that has returned.
pub struct Prepared {
    /// What to open.
    pub path: PathBuf,
    /// What to call it.
    pub name: PathBuf,
    /// What happened to the cache, for people.
    pub notes: Vec<String>,
    /// The lock on the cache's entry, or the folder that stands in for one.
    _keeps: (Option<File>, Option<TempDir>),
}

impl Prepared {
    /// Data that needs no import.
    pub fn at(path: &Path) -> Prepared {
        Prepared { path: path.into(), name: path.into(), notes: Vec::new(), _keeps: (None, None) }
    }
}

pub(super) enum Foreign {
    Tables(Box<Files>),
    Database(Box<Database>),
    Benchmark(Benchmark),
    /// The folder of a live graph, or one of its snapshots.
    Live(PathBuf),
}

impl Foreign {
    pub fn find(request: &Request) -> Result<Option<Foreign>> {
        if is_live(request.path) || Snapshot::is_in(request.path) {
            return Ok(Some(Foreign::Live(request.path.into())));
        }
        let is_own = stored::is_in(request.path) || folder::check_finished(request.path).is_err();
        if !is_own && let Some(database) = Database::asked_for(request)? {
            return Ok(Some(Foreign::Database(database.into())));
        }
        Self::find_graph(request)
    }

    fn find_graph(
        request @ &Request { path, tables, schema, .. }: &Request,
    ) -> Result<Option<Foreign>> {
        let is_named = tables.edges.is_some();
        if !is_named && path.as_os_str().is_empty() {
            return Err(Error::invalid(
                "edges",
                "is not set; give a table of edges, or a folder that has one",
            ));
        }
        let is_own = || {
            path.as_os_str() == "demo"
                || path.join("edge_index.npy").exists()
                || stored::is_in(path)
                || is_inductive(path)
        };
        let of_tables =
            || Files::find(path, tables).map(|found| found.map(|it| Foreign::Tables(it.into())));
        let found = if is_named {
            of_tables()?
        } else if !on_disk(path).exists() || is_own() || folder::check_finished(path).is_err() {
            None
        } else if !path.exists() {
            of_tables()?
        } else if let Some(benchmark) = Benchmark::find(path)? {
            Some(Foreign::Benchmark(benchmark))
        } else if planetoid::find(path)?.is_none() {
            match of_tables()? {
                None if let Some(database) = Database::without_edges(request)? => {
                    return Ok(Some(Foreign::Database(database.into())));
                }
                found => found,
            }
        } else {
            None
        };
        let refuse = |cause: &str| Err(Error::invalid(path.display(), cause));
        match (&found, schema) {
            _ if !path.as_os_str().is_empty() && !on_disk(path).exists() && is_named => {
                refuse("does not exist")
            }
            (Some(Foreign::Tables(_)), Some(schema)) if !schema.is_of_tables() => refuse(
                "has tables, but the model was trained on arrays; give such data, or train on this",
            ),
            (Some(Foreign::Tables(_)), _) | (_, Some(_)) => Ok(found),
            _ if *tables == Tables::default() || !path.exists() && !is_own() => Ok(found),
            _ if stored::is_in(path) => refuse(
                "is imported, so the settings for tables no longer apply; import its tables again with them",
            ),
            _ => refuse(
                "holds no table of edges that can be recognised, so the settings for tables do not apply; set edges=FILE, or leave them out",
            ),
        }
    }

    /// One, or the three of inductive data.
    pub fn graphs(&self) -> usize {
        if let Foreign::Benchmark(benchmark) = self { benchmark.graphs() } else { 1 }
    }

    pub fn read(
        &self,
        graph: usize,
        request: &Request,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<Imported> {
        match self {
            Foreign::Tables(files) => tables::read(files, request, destination, budget),
            Foreign::Database(database) => database::read(database, request, destination, budget),
            Foreign::Benchmark(benchmark) => {
                benchmark.read(graph, request.cleaning, destination, budget)
            }
            Foreign::Live(_) => live::read(request, destination, budget),
        }
    }

    /// The files that are read. The first stands for all.
    fn files(&self) -> Vec<PathBuf> {
        match self {
            Foreign::Tables(files) => files.all(),
            Foreign::Database(database) => database.files(),
            Foreign::Benchmark(benchmark) => benchmark.files(),
            // Each snapshot takes the place of the one before in the cache.
            Foreign::Live(folder) if Snapshot::is_in(folder) => {
                vec![folder.join(".."), folder.clone()]
            }
            Foreign::Live(folder) => vec![folder.clone()],
        }
    }

    /// A hash of the files as they are now, of the settings that shape the result, and of this program.
    fn stamp(&self, request: &Request) -> u64 {
        let files = Vec::from_iter(
            self.files().iter().map(|file| file.canonicalize().unwrap_or(file.clone())),
        );
        let Request {
            cleaning: Cleaning { repeats, .. }, task, seed, schema, reads_labels, ..
        } = *request;
        let settings = match self {
            Foreign::Tables(found) => {
                let labels = reads_labels.then_some((task, seed));
                format!("{} {labels:?} {schema:?} {}", found.choices(), request.summarises_edges)
            }
            Foreign::Database(database) => {
                format!(
                    "{} {:?} {schema:?}",
                    database.choices(),
                    reads_labels.then_some((task, seed))
                )
            }
            Foreign::Benchmark(_) => String::new(),
            Foreign::Live(_) => {
                let labels = reads_labels.then_some((task, seed));
                format!("{:?} {labels:?} {schema:?} {}", request.tables, request.summarises_edges)
            }
        };
        let version = env!("CARGO_PKG_VERSION");
        let purpose = [request.for_links, request.for_links && request.predicts];
        let all = format!("{version} {files:?} {repeats:?} {purpose:?} {settings}");
        let state = match self {
            // Others may write to it at any time, so only the job itself knows which state it wants.
            Foreign::Database(database) if database.is_sql() => {
                request.snapshot.unwrap_or_else(new_snapshot)
            }
            Foreign::Live(folder) if is_live(folder) => {
                request.snapshot.unwrap_or_else(new_snapshot)
            }
            Foreign::Live(_) => cache::stamp(&files[1..]),
            _ => cache::stamp(&files),
        };
        XxHash3_64::oneshot_with_seed(state, all.as_bytes())
    }
}

/// A number for [`Request::snapshot`] that no other job has.
pub fn new_snapshot() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

/// Whether `file` is one of the tables, or of a benchmark's files, that `request` reads.
pub fn reads(request: &Request, file: &Path) -> bool {
    let found = Foreign::find(request).ok().flatten();
    let file = file.canonicalize().ok();
    file.is_some()
        && found.iter().flat_map(Foreign::files).any(|own| own.canonicalize().ok() == file)
}

/// Imports tables or a benchmark's files, unless the cache has them as they are now. Other data
/// is left where it is.
pub fn prepare(request: &Request, budget: &MemoryBudget) -> Result<Prepared> {
    let Some(foreign) = Foreign::find(request)? else { return Ok(Prepared::at(request.path)) };
    let _step = Progress::step("importing the data", 0);
    let first = foreign.files().remove(0);
    // Jobs that ask different things of one database do not replace each other's import.
    let variant = match &foreign {
        Foreign::Database(database) => database.choices(),
        Foreign::Live(folder) => format!("{} {:?}", is_live(folder), request.tables),
        _ => String::new(),
    };
    let mut notes = Vec::new();
    let (path, keeps) = match cache::lock(&first, &variant, budget, &mut notes) {
        Some((entry, lock)) => (entry, (Some(lock), None)),
        None => {
            let folder =
                TempDir::new().map_err(|error| Error::unwritable(&std::env::temp_dir(), error))?;
            (folder.path().into(), (None, Some(folder)))
        }
    };
    let stamp = foreign.stamp(request);
    // What was read for training also serves the model that came of it.
    let training = |task| {
        let reads_labels = !request.for_links;
        foreign.stamp(&Request { task, schema: None, reads_labels, predicts: false, ..*request })
    };
    // A database is asked other questions then, and the weights of links gain their late repeats.
    let trainings = request
        .schema
        .filter(|schema| schema.database.is_none() && !schema.has_timed_edges())
        .map(|_| [None, request.task].map(training));
    let is_current = |folder: &PathBuf| {
        let head = Head::read(folder).ok().filter(|head| head.serves(request.cleaning));
        let is_same = head.is_some_and(|head| head.stamp == stamp);
        let is_trained_on =
            head.zip(trainings).is_some_and(|(head, all)| all.contains(&head.stamp));
        (is_same || is_trained_on)
            && stored::read(folder, budget)
                .is_ok_and(|(content, _)| is_same || request.schema == Some(&content.schema))
    };
    if !folders(&path)?.iter().all(is_current) {
        folder::clear(&path);
        private::folder(&path).map_err(|error| Error::unwritable(&path, error))?;
        let budget = &MemoryBudget { scratch: path.clone(), ..budget.clone() };
        let written = folder::write(&path, foreign.graphs(), stamp, |graph, destination| {
            foreign.read(graph, request, destination, budget)
        });
        written.inspect_err(|_| _ = fs::remove_dir_all(&path))?;
    }
    let name = if request.path.as_os_str().is_empty() { first } else { request.path.into() };
    Ok(Prepared { path, name, notes, _keeps: keeps })
}
