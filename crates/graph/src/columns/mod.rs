//! From the columns of one table to features, labels and a split. Who its rows are is settled elsewhere.

mod annotated;
mod conventions;
mod encode;
mod feature_columns;
mod join;
mod label_columns;
mod label_survey;
mod labels;
mod node_table;
mod reader;
mod report;
mod settings;
mod splits;

pub(crate) use self::annotated::Annotated;
pub(crate) use self::encode::{CellEncoder, Encoder, standardised};
pub(crate) use self::feature_columns::{Profiles, usable};
pub(crate) use self::join::{Part, PartWriter, join};
pub(crate) use self::label_columns::forbidden_names;
pub(crate) use self::label_survey::Unlabelled;
pub(crate) use self::labels::Targets;
pub(crate) use self::node_table::{NodeTable, unfit_id};
pub(crate) use self::reader::{ColumnReader, Unmatched};
pub(crate) use self::report::{Cases, Report};
pub use self::settings::{DatabaseSettings, Request, Stored, Tables};
pub(crate) use self::splits::{Use, mark_split_columns, marked, mask_of, split_rule};
