//! From ordered tables to nodes, features and edges. What to make is decided once, on the training
//! period, and stored as a `DatabaseSchema`. Making it then guesses nothing.

mod assemble;
mod columns;
mod derived;
mod ends;
mod features;
mod links;
mod past;
mod plan;
mod suspects;

pub(crate) use self::derived::{finish_row, put_age, put_cycle};
pub(crate) use self::links::Timeline;
pub(crate) use self::past::{pick, push_means, summarise};
