//! The log of a live graph, and the folder around it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use serde_json::Value;

use super::merge::Changes;
use super::snapshot::{Snapshot, sync_folder};
use crate::base::{Error, MemoryBudget, Result, private};
use crate::changes::Verb;

/// Of the whole folder. It is the `user_version` of the log.
const VERSION: u32 = 1;
const LOG: &str = "log.sqlite";
/// The one writer locks the first. Each reader shares the second, so that its snapshot stays.
const WRITER: &str = "writer.lock";
const READERS: &str = "readers.lock";
const SNAPSHOT: &str = "tables-";
const DRAFT: &str = "tables-draft";
/// A change has the position after it.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS snapshot (position INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS changes (position INTEGER PRIMARY KEY, removes INTEGER NOT NULL, body TEXT NOT NULL);";

/// The sole right to change a live graph. It ends with its process, however that ends.
pub struct LiveStore {
    log: Log,
    /// That of the snapshot, and that after the last change.
    positions: [u64; 2],
    /// The size of the changes between those.
    logged_bytes: u64,
    _lock: File,
}

struct Log {
    folder: PathBuf,
    connection: Connection,
}

/// Whether `path` is the folder of a live graph.
pub fn is_live(path: &Path) -> bool {
    path.join(LOG).exists() && path.join(READERS).exists()
}

/// The snapshot that counts in the live graph of `folder`. It may soon be gone.
pub(crate) fn current_snapshot(folder: &Path) -> Result<Snapshot> {
    let _lock = share(folder)?;
    let log = Log::open(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    Snapshot::open(&log.snapshot(log.start()?.unwrap_or(0)))
}

/// Writes the live graph of `folder` as it is now into the empty folder `out`, and gives its position.
pub(crate) fn write_current(folder: &Path, out: &Path, budget: &MemoryBudget) -> Result<u64> {
    let _lock = share(folder)?;
    let log = Log::open(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let reading = log.connection.unchecked_transaction().map_err(|cause| log.error(cause))?;
    let unfinished =
        || Error::invalid(folder.display(), "is a live graph that is still being made");
    let start = log.start()?.ok_or_else(unfinished)?;
    let base = Snapshot::open(&log.snapshot(start))?;
    let mut changes = Changes::new(&base.layout);
    let end = log.each_after(start, |_, verb, json| changes.add(verb, json))?;
    drop(reading);
    changes.write(&base, out, budget).map(|()| end)
}

/// No snapshot is removed until the result is dropped.
fn share(folder: &Path) -> Result<File> {
    let lock = File::open(folder.join(READERS)).and_then(|lock| lock.lock_shared().map(|()| lock));
    lock.map_err(|error| Error::io(folder.display(), error))
}

impl Log {
    fn open(folder: &Path, flags: OpenFlags) -> Result<Log> {
        let connection = Connection::open_with_flags(folder.join(LOG), flags);
        let log = Log {
            connection: connection.map_err(|cause| failure(folder, cause))?,
            folder: folder.into(),
        };
        match log.version()? {
            ..=VERSION => Ok(log),
            newer => Err(Error::invalid(
                folder.display(),
                format!(
                    "has the newer format {newer}, and this halograph reads up to {VERSION}; update it"
                ),
            )),
        }
    }

    fn version(&self) -> Result<u32> {
        let version = self.connection.pragma_query_value(None, "user_version", |row| row.get(0));
        version.map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: rusqlite::Error) -> Error {
        failure(&self.folder, cause)
    }

    fn snapshot(&self, position: u64) -> PathBuf {
        self.folder.join(format!("{SNAPSHOT}{position}"))
    }

    /// The position of the snapshot, once there is one.
    fn start(&self) -> Result<Option<u64>> {
        if self.version()? == 0 {
            return Ok(None);
        }
        let start =
            self.connection.query_row("SELECT position FROM snapshot", [], |row| row.get(0));
        Ok(start.optional().map_err(|cause| self.error(cause))?.map(i64::cast_unsigned))
    }

    /// Visits each change after a `position` with its own, and gives the last.
    fn each_after<E: From<Error>>(
        &self,
        mut position: u64,
        mut visit: impl FnMut(u64, Verb, &Value) -> Result<(), E>,
    ) -> Result<u64, E> {
        let failed = |cause| self.error(cause);
        let query =
            "SELECT position, removes, body FROM changes WHERE position > ?1 ORDER BY position";
        let mut statement = self.connection.prepare(query).map_err(failed)?;
        let rows = statement
            .query_map([position.cast_signed()], |row| <(i64, bool, String)>::try_from(row));
        for row in rows.map_err(failed)? {
            let (own, removes, body) = row.map_err(failed)?;
            let damaged = |_| {
                Error::invalid(
                    self.folder.join(LOG).display(),
                    "is damaged; restore it from a copy",
                )
            };
            position = own.cast_unsigned();
            let verb = if removes { Verb::Remove } else { Verb::Put };
            visit(position, verb, &serde_json::from_str(&body).map_err(damaged)?)?;
        }
        Ok(position)
    }
}

fn failure(folder: &Path, cause: rusqlite::Error) -> Error {
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::ReadOnly) => {
            Error::unwritable(folder, io::Error::other(cause))
        }
        _ => Error::invalid(folder.join(LOG).display(), format!("cannot be read: {cause}")),
    }
}

impl LiveStore {
    /// Claims `folder`. If that is new or empty, `create` is to write the first snapshot into the folder that it gets.
    pub fn open<E: From<Error>>(
        folder: &Path,
        create: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<Self, E> {
        let lock = claim(folder)?;
        let log = Log::open(folder, OpenFlags::default())?;
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304;";
        log.connection.execute_batch(settings).map_err(|cause| log.error(cause))?;
        let start = log.start()?;
        let mut store =
            Self { log, positions: [start.unwrap_or(0); 2], logged_bytes: 0, _lock: lock };
        if start.is_none() {
            create(&Self::draft(folder)?)
                .inspect_err(|_| _ = fs::remove_dir_all(folder.join(DRAFT)))?;
            store.adopt_draft(0)?;
        }
        store.measure()?;
        store.remove_old_snapshots();
        Ok(store)
    }

    /// An empty folder for the next snapshot.
    fn draft(folder: &Path) -> Result<PathBuf> {
        let draft = folder.join(DRAFT);
        _ = fs::remove_dir_all(&draft);
        fs::create_dir(&draft).map_err(|error| Error::unwritable(folder, error)).map(|()| draft)
    }

    /// Writes a draft with all changes so far, and gives its position once it has passed a `check`. Changes may be stored meanwhile.
    pub fn write_draft(
        folder: &Path,
        budget: &MemoryBudget,
        check: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<u64> {
        let draft = Self::draft(folder)?;
        let written = write_current(folder, &draft, budget)
            .and_then(|position| check(&draft).map(|()| position));
        written.inspect_err(|_| _ = fs::remove_dir_all(&draft))
    }

    /// Makes that draft the snapshot, and forgets the changes that it has.
    pub fn adopt_draft(&mut self, position: u64) -> Result<()> {
        let Log { folder, connection } = &self.log;
        let snapshot = self.log.snapshot(position);
        assert!(
            self.log.start()?.is_none_or(|start| start < position),
            "it would replace the snapshot that counts"
        );
        _ = fs::remove_dir_all(&snapshot);
        let renamed = fs::rename(folder.join(DRAFT), &snapshot).and_then(|()| sync_folder(folder));
        renamed.map_err(|error| Error::unwritable(folder, error))?;
        let commit = || {
            let change = connection.unchecked_transaction()?;
            change.execute_batch(&format!(
                "{TABLES} PRAGMA user_version = {VERSION}; DELETE FROM snapshot; INSERT INTO snapshot VALUES ({position});
                DELETE FROM changes WHERE position <= {position};"
            ))?;
            change.commit()
        };
        commit().map_err(|cause| self.log.error(cause))?;
        self.positions[0] = position;
        self.remove_old_snapshots();
        self.measure()
    }

    fn measure(&mut self) -> Result<()> {
        let query =
            "SELECT coalesce(max(position), 0), coalesce(sum(octet_length(body)), 0) FROM changes";
        let found = self.log.connection.query_row(query, [], |row| <(i64, i64)>::try_from(row));
        let (last, bytes) = found.map_err(|cause| self.log.error(cause))?;
        self.positions[1] = self.positions[0].max(last.cast_unsigned());
        self.logged_bytes = bytes.cast_unsigned();
        Ok(())
    }

    /// Unless another process reads one. They then go with the next.
    fn remove_old_snapshots(&self) {
        let readers = File::open(self.log.folder.join(READERS));
        let Some(_alone) = readers.ok().filter(|lock| lock.try_lock().is_ok()) else { return };
        for entry in fs::read_dir(&self.log.folder).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(SNAPSHOT)
                && entry.path() != self.snapshot().0
            {
                _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    /// The folder of the snapshot, which can be read as data, and its position.
    pub fn snapshot(&self) -> (PathBuf, u64) {
        (self.log.snapshot(self.positions[0]), self.positions[0])
    }

    /// That after the last change.
    pub fn position(&self) -> u64 {
        self.positions[1]
    }

    /// The size of the changes that the snapshot lacks.
    pub fn logged_bytes(&self) -> u64 {
        self.logged_bytes
    }

    /// Stores a change of so many `rows`, whole or not at all. Gives its position, once it is on the disk.
    pub fn append(&mut self, verb: Verb, json: &Value, rows: usize) -> Result<u64> {
        let position = self.position() + rows as u64;
        let body = json.to_string();
        let insert = self.log.connection.prepare("INSERT INTO changes VALUES (?1, ?2, ?3)");
        let stored = insert
            .and_then(|mut it| it.execute((position.cast_signed(), verb == Verb::Remove, &body)));
        stored.map_err(|cause| self.log.error(cause))?;
        self.positions[1] = position;
        self.logged_bytes += body.len() as u64;
        Ok(position)
    }

    /// Visits each change of `folder` after a `position` with its own. Changes may be stored meanwhile.
    pub fn each_after<E: From<Error>>(
        folder: &Path,
        position: u64,
        visit: impl FnMut(u64, Verb, &Value) -> Result<(), E>,
    ) -> Result<(), E> {
        Log::open(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)?.each_after(position, visit).map(drop)
    }
}

/// Makes the folder if it is missing, and locks it.
fn claim(folder: &Path) -> Result<File> {
    let unwritable = |error| Error::unwritable(folder, error);
    if !folder.join(WRITER).exists() && !is_live(folder) {
        if folder.exists()
            && fs::read_dir(folder).ok().is_none_or(|mut entries| entries.next().is_some())
        {
            let cause = "is no live graph, and is not empty; give --live a new folder";
            return Err(Error::invalid(folder.display(), cause));
        }
        // It gets a copy of the user's tables.
        private::folder(folder)
            .and_then(|()| sync_folder(&folder.join("..")))
            .map_err(unwritable)?;
    }
    let open =
        |name| File::options().write(true).create(true).truncate(false).open(folder.join(name));
    let lock = open(WRITER).map_err(unwritable)?;
    match lock.try_lock() {
        Ok(()) => open(READERS).map(|_| lock).map_err(unwritable),
        Err(TryLockError::WouldBlock) => Err(Error::invalid(
            folder.display(),
            "another server has this live graph; stop it first",
        )),
        Err(TryLockError::Error(error)) => Err(unwritable(error)),
    }
}
