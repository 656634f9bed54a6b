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
