//! What the data means: each column's role and kind, how its text is parsed, and what was fitted.
//!
//! A [`Description`] is inferred from whole columns, in ways that the order of the rows cannot
//! change. [`fit`] then adds scales and vocabularies from the training rows, which makes a [`Schema`].

mod counts;
mod database;
mod description;
mod distinct;
mod fit;
mod fitted;
mod kinds;
mod migrate;
mod moments;
mod parser;
mod printing;
mod profile;
mod task;

pub(crate) use self::database::{
    DatabaseSchema, Derived, Hop, LATEST, Link, MOST_RELATIONS, Names, Past, RECENT_DAYS,
    Reference, TableDescription, TypeFeatures,
};
pub use self::database::{GraphTypes, Relation};
pub use self::description::{BlankSource, ColumnKind, RowOrder};
pub(crate) use self::description::{
    ColumnSpec, Description, NodesBy, OwnEnd, Role, TableSpec, Which, word,
};
pub(crate) use self::distinct::Distinct;
pub(crate) use self::fit::{SHARED, Unfitted, fit};
pub(crate) use self::fitted::{Column, FILE_COLUMN, FeatureFile, Fitted, bucket};
pub use self::fitted::{Ends, LabelEncoding, Schema};
pub(crate) use self::kinds::{Inferred, infer_kinds};
pub(crate) use self::moments::Moments;
pub(crate) use self::parser::{BY_OTHERS, Convention, Evidence, Open, Parser, Reads, settle};
pub use self::printing::Reasons;
pub(crate) use self::printing::name_order;
pub(crate) use self::profile::Profile;
pub use self::task::LabelKind;
pub(crate) use self::task::MAX_CLASSES;
