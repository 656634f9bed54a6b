//! What a job asks of the reader.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use crate::dataset::Cleaning;
use crate::schema::{BlankSource, ColumnKind, Description, LabelKind, RowOrder, Schema};
use crate::source::Charset;
use crate::text::{DateOrder, Mark};

/// The settings that say which tables to read, and how. What is `None` or empty is inferred.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each is the setting of its name")]
pub struct Tables {
    pub edges: Option<PathBuf>,
    pub nodes: Option<PathBuf>,
    pub schema: Option<PathBuf>,
    pub source: Option<String>,
    pub target: Option<String>,
    pub weight: Option<String>,
    pub time: Option<String>,
    pub id: Option<String>,
    pub label: Vec<String>,
    pub features: Vec<String>,
    pub ignore: Vec<String>,
    pub kinds: Vec<(String, ColumnKind)>,
    pub unlabelled: Vec<String>,
    pub split_column: Option<String>,
    /// `train_ids`, `val_ids` and `test_ids`.
    pub sets: [Option<PathBuf>; 3],
    /// `val_edges` and `test_edges`.
    pub held_edges: [Option<PathBuf>; 2],
    pub decimal: Option<Mark>,
    pub dates: Option<DateOrder>,
    pub charset: Option<Charset>,
    pub first_row: Option<usize>,
    pub row_order: Option<RowOrder>,
    pub bipartite: Option<bool>,
    pub blank_source: Option<BlankSource>,
    pub database: DatabaseSettings,
    pub stored: Stored,
}

/// What a live graph has stored of its tables. Each of their rows was checked, so no guess may drop or refuse one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored(pub(crate) Option<Box<Description>>);

/// The settings that only a database has.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each is the setting of its name")]
pub struct DatabaseSettings {
    pub link: Option<String>,
    pub questions: Option<PathBuf>,
    pub ask: Option<String>,
    /// The setting `for`.
    pub entity: Option<String>,
    pub within: Option<Duration>,
    pub at: Option<String>,
    pub keys: Vec<String>,
    pub references: Vec<String>,
    pub times: Vec<String>,
}

/// Which data to read, and all that shapes it.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// A data set's folder or file. It is empty where `tables` names all files.
    pub path: &'a Path,
    /// What is done to the edges.
    pub cleaning: Cleaning,
    /// What the labels of tables are read for.
    pub task: Option<LabelKind>,
    /// Draws the split that tables leave open. Their schema is fitted on its training rows.
    pub seed: u64,
    /// The settings for tables.
    pub tables: &'a Tables,
    /// A trained model's. Tables then become features as it says, and nothing is fitted.
    pub schema: Option<&'a Schema>,
    /// Whether the labels and the split of tables are read, as they are not for a prediction.
    pub reads_labels: bool,
    /// Whether the edges are what is to be learned. Nothing is then made from them, and no label is read.
    pub for_links: bool,
    /// Whether a model is only applied, so that no edge is held back for being late.
    pub predicts: bool,
    /// Whether the edges of tables are summarised for each node, with their other columns.
    pub summarises_edges: bool,
    /// An SQL database is read anew, unless it was last read under this number.
    pub snapshot: Option<u64>,
}

impl<'a> Request<'a> {
    /// For training on the data at `path`, with all else left to be inferred.
    pub fn new(path: &'a Path, directed: bool) -> Self {
        static NO_SETTINGS: LazyLock<Tables> = LazyLock::new(Tables::default);
        let cleaning = Cleaning::new(directed);
        let tables = &*NO_SETTINGS;
        Request {
            path,
            cleaning,
            task: None,
            seed: 0,
            tables,
            schema: None,
            reads_labels: true,
            for_links: false,
            predicts: false,
            summarises_edges: false,
            snapshot: None,
        }
    }
}
