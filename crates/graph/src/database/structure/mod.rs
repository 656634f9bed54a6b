//! Each table's key, references and time: as stated, as declared, or else by names and values.

mod clock;
mod codes;
mod guesses;
mod keys;
mod references;
mod times;

pub(crate) use self::clock::shown;
pub(crate) use self::clock::{LEAST_GAP, extent};
pub(super) use self::clock::{instants, with_clock};
pub(super) use self::codes::{KeyIndex, codes};
pub(super) use self::guesses::likeness;
pub(super) use self::times::{clock_of, is_of_times};
