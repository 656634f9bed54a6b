//! From a path to data sets: which layout it holds, the stored format, and the cache.

mod cache;
mod folder;
mod foreign;
mod inductive;
mod kept;
mod open;
mod stored;

pub use self::folder::import;
pub use self::foreign::{Prepared, prepare, reads};
pub use self::inductive::{ROLES, is_inductive, open_graphs, outline, split_graphs};
pub use self::kept::Kept;
