//! What a piece of text can mean: a number, a date, an id, a list, or a column's role.

mod date;
mod key;
mod list;
pub(crate) mod names;
mod number;

pub use self::date::DateOrder;
pub(crate) use self::date::{DAY, Moment, SECOND, dates};
pub(crate) use self::key::{canonical, is_canonical, is_padded, is_rounded, value, whole_number};
pub(crate) use self::list::{is_bracketed, is_list, items, quoted_items, words};
pub use self::number::Mark;
pub(crate) use self::number::{
    flag, is_missing, is_null, is_number, is_sql_null, numbers, spelled_number,
};
