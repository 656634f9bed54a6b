//! How many rows and edges a database has given.

use serde::{Deserialize, Serialize};

/// The sizes of a graph of several types.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census {
    /// The nodes of type `t` are `bounds[t]..bounds[t + 1]`.
    pub bounds: Vec<u32>,
    /// Of each relation.
    pub edges: Vec<u64>,
    /// The most edges of one node, in and out together.
    pub largest_degree: u64,
    /// All that were read, in the order of their names, and then any questions.
    pub tables: Vec<TableFacts>,
}

/// What people want to know of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableFacts {
    /// As the database has it.
    pub name: String,
    /// All of them, also those that are later than any question.
    pub rows: usize,
    /// Whether its rows are edges.
    pub is_of_edges: bool,
    /// Its column of times, or the table that it has its times from.
    pub time: Option<String>,
    /// The columns of each, and the place of the table that it refers to.
    pub references: Vec<(String, usize)>,
}
