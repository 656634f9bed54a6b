//! How tables became numbers. A model keeps it, so that later tables become the same numbers.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::task::{MAX_CLASSES, Task};
use crate::matrix::{DEGREE_BUCKETS, MAX_WIDTH};

/// The features are those of `columns`, then of `file`, and then of `neighbours`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    /// Of the table of nodes.
    pub(crate) columns: Vec<Column>,
    pub(crate) file: Option<FeatureFile>,
    /// Without other features, the buckets into which each node's neighbours are hashed. One-hot
    /// degrees come before them.
    pub(crate) neighbours: usize,
    /// The names of the nodes' id, and of the edges' source, target and weight, where tables had them.
    pub(crate) id: Option<String>,
    pub(crate) edges: [Option<String>; 3],
    /// What the outputs mean, if the data names them.
    pub labels: Option<LabelEncoding>,
}

/// The meaning of a model's outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelEncoding {
    /// The task that the labels were read for.
    pub task: Task,
    /// Of each class, label or target.
    pub names: Vec<String>,
    /// In regression, each target's mean and deviation: a model learns (y − mean) / deviation.
    pub scales: Vec<[f64; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum FeatureFile {
    /// An `.npy` matrix, as it is.
    Array {
        width: usize,
    },
    /// JSON lists of the features that are 1.
    Indices {
        width: usize,
    },
    Table {
        columns: Vec<Column>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Kind {
    /// (x − mean) / scale, or 0 for a blank. With `marks_blanks`, a second feature is 1 for a blank.
    Number { mean: f64, scale: f64, marks_blanks: bool },
    /// One-hot. Any other value is all zeros.
    Category { values: Vec<String> },
    /// 1 for each of these items that the cell lists.
    List { values: Vec<String> },
    /// A list of so many numbers, as they are.
    Vector { width: usize },
    /// 1 in the bucket of each word.
    Text { buckets: usize },
}

/// Which of so many buckets a word or an id falls in. A model counts on it for ever.
pub(crate) fn bucket(text: &str, buckets: usize) -> u32 {
    (XxHash3_64::oneshot(text.as_bytes()) % buckets as u64) as u32
}

impl Kind {
    pub fn width(&self) -> usize {
        match self {
            Kind::Number { marks_blanks, .. } => 1 + usize::from(*marks_blanks),
            Kind::Category { values } | Kind::List { values } => values.len(),
            Kind::Vector { width } | Kind::Text { buckets: width } => *width,
        }
    }
}

impl Encoding {
    /// Whether it says how tables become features.
    pub fn is_of_tables(&self) -> bool {
        self.width() > 0
    }

    /// Whether both give the same features.
    pub fn has_features_of(&self, other: &Encoding) -> bool {
        (&self.columns, &self.file, self.neighbours)
            == (&other.columns, &other.file, other.neighbours)
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        let of_neighbours = self.neighbours.saturating_add(DEGREE_BUCKETS) * self.neighbours.min(1);
        self.widths().fold(of_neighbours, usize::saturating_add)
    }

    /// As JSON, which parses back exactly.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("its keys are text")
    }

    fn widths(&self) -> impl Iterator<Item = usize> {
        let (whole, more) = match &self.file {
            Some(FeatureFile::Array { width } | FeatureFile::Indices { width }) => {
                (Some(*width), &[][..])
            }
            Some(FeatureFile::Table { columns }) => (None, &columns[..]),
            None => (None, &[][..]),
        };
        self.columns.iter().chain(more).map(|column| column.kind.width()).chain(whole)
    }
}

/// From JSON, if that is an encoding that can be used.
impl FromStr for Encoding {
    type Err = ();

    fn from_str(json: &str) -> Result<Encoding, ()> {
        let encoding: Encoding = serde_json::from_str(json).map_err(drop)?;
        let has_labels =
            encoding.labels.as_ref().is_none_or(|LabelEncoding { task, names, scales }| {
                names.len() <= MAX_CLASSES
                    && scales.len() == if *task == Task::Regression { names.len() } else { 0 }
            });
        let has_features = encoding.neighbours <= 1 << 16
            && encoding.width() <= MAX_WIDTH
            && encoding.widths().all(|width| width > 0);
        (has_labels && has_features).then_some(encoding).ok_or(())
    }
}
