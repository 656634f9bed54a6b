//! An epoch of training in each mode. docs/large-graphs.md says what they mean to a user.

pub(super) mod exact;
pub(super) mod gas;
