//! From files to Arrow batches, and from those to cells. It knows nothing of graphs but what a
//! header may say.

mod arrays;
mod arrow;
pub(crate) mod catalog;
mod cell;
mod code;
mod formats;
mod input;
pub(crate) mod location;
mod mixed;
mod parts;
mod table;
mod writer;

pub(crate) use self::arrays::{
    Array, Pickle, Store, json, read_features, read_matrix, stream_rows,
};
pub(crate) use self::arrow::{Cells, Declared, LONGEST_VECTOR};
pub use self::cell::Cell;
pub(crate) use self::code::{BLANK, content_code, joint_code};
pub(crate) use self::formats::{Batch, Hints, Options, each_field, has_record, sheets};
pub use self::input::Charset;
pub use self::mixed::MixedColumn;
pub(crate) use self::parts::files;
pub(crate) use self::table::{Row, Table};
pub(crate) use self::writer::RowWriter;
pub use self::writer::{hide_columns, write_table};
pub use arrays::check_array;
