//! From files to Arrow batches, and from those to cells. It knows nothing of graphs but what a
//! header may say.

mod arrays;
mod arrow;
pub(crate) mod catalog;
mod cell;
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
pub(crate) use self::formats::{Batch, Hints, Options, sheets};
pub use self::input::Charset;
pub use self::mixed::MixedColumn;
pub(crate) use self::parts::files;
pub(crate) use self::table::{Row, Table};
pub use self::writer::{hide_columns, write_table};
pub use arrays::check_array;
