//! From a path to data sets: which layout it holds, the stored format, and the cache.

mod cache;
mod folder;
mod foreign;
mod inductive;
mod kept;
mod live;
mod live_arrays;
mod open;
mod stored;

pub use self::folder::import;
pub use self::foreign::{Prepared, new_snapshot, prepare, reads};
pub use self::inductive::{ROLES, graph_size, is_inductive, open_graphs, split_graphs};
pub use self::kept::CacheEntry;
pub(crate) use self::live::{Given, with_given};
pub use self::live::{check_snapshot, live_settings, write_first_snapshot};
