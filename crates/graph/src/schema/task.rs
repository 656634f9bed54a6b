//! What labels ask of a model.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A larger index is far more likely an id or an amount than a class.
pub(crate) const MAX_CLASSES: usize = 1 << 16;

/// What a model predicts for each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// One of several classes.
    Classes,
    /// Any number of labels, each present or absent.
    Multilabel,
    /// One or more real numbers.
    Regression,
}

impl Task {
    /// Each task, by its name.
    pub const NAMED: &[(&str, Task)] = &[
        ("classes", Task::Classes),
        ("multilabel", Task::Multilabel),
        ("regression", Task::Regression),
    ];
}

impl Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Task::NAMED[*self as usize].0)
    }
}

impl FromStr for Task {
    type Err = String;

    fn from_str(name: &str) -> Result<Task, String> {
        let found = Task::NAMED.iter().find(|named| named.0 == name);
        found.map(|named| named.1).ok_or_else(|| format!("there is no task `{name}`"))
    }
}
