//! A live graph on the disk: a snapshot of its tables, and a log of the changes since.
//!
//! A *position* counts the rows of all changes so far. The snapshot at position P is the folder
//! `tables-P`, which never changes. The log is an SQLite database, whose one transaction also
//! says which snapshot counts. So a kill at any moment leaves one whole state.

mod log;
mod merge;
mod snapshot;

pub use self::log::{LiveStore, is_live};
pub(crate) use self::log::{current_snapshot, write_current};
pub(crate) use self::snapshot::{Kind, SETS, Snapshot};
