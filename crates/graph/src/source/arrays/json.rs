//! JSON files, of which a large object or list is read an entry at a time.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::base::{Error, MemoryBudget, Result};
use crate::source::input::{Input, Text};

/// The whole file. `what` says what it should hold.
pub(crate) fn read<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T> {
    serde_json::from_reader(decoded(path)?).map_err(|error| unfit(path, what, error))
}

/// Visits each value of the file's one object with its key, or of its one list.
pub(crate) fn each<T: DeserializeOwned>(
    path: &Path,
    what: &str,
    visit: impl FnMut(Option<&str>, T) -> Result<()>,
) -> Result<()> {
    each_in(decoded(path)?, path, what, visit)
}

/// The same in the `text` of a file.
pub(crate) fn each_in<T: DeserializeOwned>(
    text: Text,
    path: &Path,
    what: &str,
    mut visit: impl FnMut(Option<&str>, T) -> Result<()>,
) -> Result<()> {
    let mut input = serde_json::Deserializer::from_reader(text);
    let mut failure = Ok(());
    let goes_on =
        |key: Option<&str>, value| visit(key, value).map_err(|error| failure = Err(error)).is_ok();
    let read = input.deserialize_any(Entries(goes_on, PhantomData)).and_then(|()| input.end());
    failure.and(read.map_err(|error| unfit(path, what, error)))
}

fn decoded(path: &Path) -> Result<Text> {
    Input::open(path, None, &MemoryBudget::unlimited())?.text()
}

fn unfit(path: &Path, what: &str, error: serde_json::Error) -> Error {
    match error.is_eof() {
        true => Error::cut_short(path.display()),
        false => Error::invalid(path.display(), format!("must hold {what}: {error}")),
    }
}

struct Entries<F, T>(F, PhantomData<T>);

impl<'de, T: DeserializeOwned, F: FnMut(Option<&str>, T) -> bool> Visitor<'de> for Entries<F, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry::<String, T>()? {
            self.0(Some(&key), value).then_some(()).ok_or_else(|| de::Error::custom("refused"))?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(value) = list.next_element()? {
            self.0(None, value).then_some(()).ok_or_else(|| de::Error::custom("refused"))?;
        }
        Ok(())
    }
}
