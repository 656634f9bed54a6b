//! What a change does to a graph, and the limit on the work that it may take.

use std::cell::Cell;

use serde_json::Value;

use crate::base::{Error, Result};

/// The most warnings for one request.
const WARNINGS: usize = 20;

/// Counts the edges that are read, or their like.
pub struct Work {
    limit: u64,
    done: Cell<u64>,
}

impl Work {
    /// Any step past this `limit` fails.
    pub fn new(limit: u64) -> Work {
        Work { limit, done: Cell::new(0) }
    }

    /// No step fails.
    pub fn unlimited() -> Work {
        Work::new(u64::MAX)
    }

    /// Call it before so many `edges` are read.
    pub fn spend(&self, edges: usize) -> Result<()> {
        self.done.set(self.done.get().saturating_add(edges as u64));
        if self.is_spent() { Err(Error::TooMuchWork) } else { Ok(()) }
    }

    /// Whether a step has failed for the limit.
    pub fn is_spent(&self) -> bool {
        self.done.get() > self.limit
    }
}

/// A node that is to be answered.
#[derive(Clone)]
pub struct Asked {
    /// Its number in the changed graph.
    pub node: u32,
    /// As the request has it.
    pub id: Value,
    /// Of a question.
    pub time: Option<Value>,
    /// As a table of predictions has it, with any time.
    pub name: String,
}

/// Which nodes a change concerns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Those that its [`Effect`] lists.
    #[default]
    Listed,
    /// The features of any node, as when the day that dates count from has moved.
    Everywhere,
    /// Only reading all tables again tells, and the graph lacks it until then.
    Unknown,
}

/// Its lists of nodes ascend.
#[derive(Default)]
pub struct Effect {
    /// In the order of the request.
    pub asked: Vec<Asked>,
    /// The nodes that have a new number, each with its id.
    pub added: Vec<(u32, String)>,
    /// Those whose features may have changed.
    pub inputs: Vec<u32>,
    /// Those with a new sequence, each with its steps.
    pub sequences: Vec<(u32, Vec<f32>)>,
    /// Those whose incoming edges have changed.
    pub rewired: Vec<u32>,
    /// Whether those lists are all.
    pub reach: Reach,
    /// The rows that have been added, changed or removed.
    pub changed: usize,
    /// Each names a row.
    pub warnings: Vec<String>,
}

impl Effect {
    pub(super) fn finish(&mut self) {
        for nodes in [&mut self.inputs, &mut self.rewired] {
            nodes.sort_unstable();
            nodes.dedup();
        }
        if let Some(more @ 1..) = self.warnings.len().checked_sub(WARNINGS) {
            self.warnings.truncate(WARNINGS);
            self.warnings.push(format!("and {more} more"));
        }
    }
}
