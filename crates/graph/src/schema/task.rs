//! What labels ask of a model.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A larger index is far more likely an id or an amount than a class.
pub(crate) const MAX_CLASSES: usize = 1 << 16;

/// What the labels of a node are. Each has the name of the task that it is read for by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelKind {
    /// One of several classes.
    Classes,
    /// Any number of labels, each present or absent.
    Multilabel,
    /// One or more real numbers.
    Regression,
}

impl LabelKind {
    /// What a model's outputs for such labels are called.
    pub fn outputs(self) -> &'static str {
        match self {
            LabelKind::Classes => "classes",
            LabelKind::Multilabel => "labels",
            LabelKind::Regression => "targets",
        }
    }

    /// Each task, by its name.
    pub const NAMED: &[(&str, LabelKind)] = &[
        ("classes", LabelKind::Classes),
        ("multilabel", LabelKind::Multilabel),
        ("regression", LabelKind::Regression),
    ];
}

impl Display for LabelKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(LabelKind::NAMED[*self as usize].0)
    }
}

impl FromStr for LabelKind {
    type Err = String;

    fn from_str(name: &str) -> Result<LabelKind, String> {
        let found = LabelKind::NAMED.iter().find(|named| named.0 == name);
        found.map(|named| named.1).ok_or_else(|| format!("there is no task `{name}`"))
    }
}
