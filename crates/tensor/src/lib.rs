//! Part of halograph.
