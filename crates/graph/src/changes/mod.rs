//! Rows as a user sends them in JSON: which table and column each value is for, and what tells rows apart.

mod body;
mod encoder;
mod labels;
mod layout;
mod picked;
mod records;
mod row;

pub use self::body::{Body, Verb};
pub(crate) use self::encoder::{EdgeEncoder, RowEncoder, check_clear, weight_in};
pub(crate) use self::labels::LabelColumns;
pub(crate) use self::layout::{EDGES, Identity, NODES};
pub use self::layout::{Form, Layout};
pub(crate) use self::picked::Picked;
pub(crate) use self::records::{GivenEdges, Record, RecordShape, RecordWriter, Records};
pub(crate) use self::row::GivenRow;
