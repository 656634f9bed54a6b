//! A run's own files: a mark, a version, fields in a fixed order, and a checksum of all
//! that. They are streamed, since they may be far larger than the memory.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufReader, ErrorKind, Read, Seek, Take, Write};
use std::path::{Path, PathBuf};

use twox_hash::XxHash3_64;

use crate::base::file::replace;
use crate::base::{Error, NamedTensor, Result};

const MARK: [u8; 16] = *b"halograph resume";
/// Raise this with any change to the fields, or to what a run computes from them, and migrate the
/// earlier ones where they are read.
pub(crate) const VERSION: u64 = 2;

/// Counts and hashes what is written through it.
pub(crate) struct Hashed<W> {
    pub inner: W,
    length: u64,
    hasher: XxHash3_64,
}

impl<W> Hashed<W> {
    pub fn new(inner: W) -> Self {
        Hashed { inner, length: 0, hasher: XxHash3_64::new() }
    }

    /// The length so far, and its checksum.
    pub fn sum(&self) -> [u64; 2] {
        [self.length, self.hasher.finish()]
    }

    /// Goes on with another writer.
    pub fn onto<V>(self, inner: V) -> Hashed<V> {
        Hashed { inner, length: self.length, hasher: self.hasher }
    }
}

impl Hashed<io::Sink> {
    /// Sums the next `length` bytes of `input`, or as many as it has.
    pub fn of(input: impl Read, length: u64) -> io::Result<Self> {
        let mut summed = Hashed::new(io::sink());
        io::copy(&mut BufReader::with_capacity(1 << 16, input.take(length)), &mut summed)?;
        Ok(summed)
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.write(&bytes[..written]);
        self.length += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Replaces `path` atomically with the `fields`.
pub(crate) fn write(
    path: &Path,
    fields: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    replace(path, |file| {
        let mut out = Hashed::new(file);
        out.write_all(&MARK)?;
        VERSION.put(&mut out)?;
        fields(&mut out)?;
        out.sum()[1].put(out.inner)
    })
}

/// A file whose checksum holds, and how far it has been read.
pub(crate) struct ChecksummedFile {
    pub version: u64,
    path: PathBuf,
    /// What to do if it is damaged.
    advice: &'static str,
    fields: Take<BufReader<File>>,
}

impl ChecksummedFile {
    /// `None` if there is no such file.
    pub fn open(path: &Path, advice: &'static str) -> Result<Option<ChecksummedFile>> {
        let verified = || {
            let mut file = File::open(path)?;
            let length = file.metadata()?.len().saturating_sub(8);
            let [_, checksum] = Hashed::of(&file, length)?.sum();
            ensure(u64::get(&mut file)? == checksum)?;
            file.rewind()?;
            let mut fields = BufReader::new(file).take(length);
            let mut mark = [0; MARK.len()];
            fields.read_exact(&mut mark)?;
            ensure(mark == MARK)?;
            io::Result::Ok((u64::get(&mut fields)?, fields))
        };
        match verified() {
            Ok((version @ 1..=VERSION, fields)) => {
                Ok(Some(ChecksummedFile { version, path: path.into(), advice, fields }))
            }
            Ok((version, _)) => Err(Error::bad_input(format!(
                "has the format {version}, and this halograph reads up to {VERSION}; use the \
                 version that started the run"
            ))
            .in_file(path)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(unreadable(path, advice, cause)),
        }
    }

    /// Reads the next fields.
    pub fn read<T>(&mut self, fields: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T> {
        fields(&mut self.fields).map_err(|cause| unreadable(&self.path, self.advice, cause))
    }

    /// Reads all fields that are left.
    pub fn finish<T>(mut self, fields: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T> {
        self.read(|input| {
            let value = fields(input)?;
            ensure(input.read(&mut [0])? == 0).map(|()| value)
        })
    }
}

fn unreadable(path: &Path, advice: &str, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::InvalidData | ErrorKind::UnexpectedEof => {
            Error::bad_input(format!("is damaged; {advice}"))
        }
        _ => Error::failure(format!("cannot be loaded: {cause}")),
    }
    .in_file(path)
}

/// The file is damaged unless this `holds`.
pub(crate) fn ensure(holds: bool) -> io::Result<()> {
    holds.then_some(()).ok_or_else(|| damaged(()))
}

/// The error for a field that has no meaning.
pub(crate) fn damaged<T>(_cause: T) -> io::Error {
    ErrorKind::InvalidData.into()
}

/// A value that is stored to the bit. Numbers are little-endian, and a list starts with its length.
pub(crate) trait Field: Sized {
    fn put(&self, out: &mut dyn Write) -> io::Result<()>;
    fn get(input: &mut dyn Read) -> io::Result<Self>;

    fn put_all(items: &[Self], out: &mut dyn Write) -> io::Result<()> {
        items.iter().try_for_each(|item| item.put(out))
    }

    /// Memory grows with what is read, and never on the word of `count`.
    fn get_all(count: usize, input: &mut dyn Read) -> io::Result<Vec<Self>> {
        (0..count).map(|_| Self::get(input)).collect()
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn put(&self, out: &mut dyn Write) -> io::Result<()> {
                out.write_all(&self.to_le_bytes())
            }

            fn get(input: &mut dyn Read) -> io::Result<Self> {
                let mut bytes = [0; size_of::<Self>()];
                input.read_exact(&mut bytes).map(|()| Self::from_le_bytes(bytes))
            }

            fn put_all(items: &[Self], out: &mut dyn Write) -> io::Result<()> {
                items.chunks(1 << 14).try_for_each(|chunk| {
                    let bytes = Vec::from_iter(chunk.iter().map(|item| item.to_le_bytes()));
                    out.write_all(bytes.as_flattened())
                })
            }
        }
    )*};
}

numbers!(u8, i32, u64, f32, f64);

impl Field for bool {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        u8::from(*self).put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        Ok(u8::get(input)? != 0)
    }
}

impl Field for usize {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        (*self as u64).put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        u64::get(input)?.try_into().map_err(damaged)
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.len().put(out)?;
        T::put_all(self, out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        T::get_all(usize::get(input)?, input)
    }
}

impl<T: Field> Field for Option<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.is_some().put(out)?;
        T::put_all(self.as_slice(), out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        bool::get(input)?.then(|| T::get(input)).transpose()
    }
}

impl Field for String {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.as_bytes().to_vec().put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        String::from_utf8(Vec::get(input)?).map_err(damaged)
    }
}

/// Makes a struct a [`Field`]: all of its own, in this order.
macro_rules! fields {
    ($type:ident: $($field:ident),*) => {
        impl $crate::formats::checksummed::Field for $type {
            fn put(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
                $($crate::formats::checksummed::Field::put(&self.$field, out)?;)*
                Ok(())
            }

            fn get(input: &mut dyn std::io::Read) -> std::io::Result<Self> {
                Ok($type { $($field: $crate::formats::checksummed::Field::get(input)?),* })
            }
        }
    };
}
pub(crate) use fields;

fields!(NamedTensor: name, shape, values);

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn load(path: &Path) -> Result<Vec<Option<f64>>> {
        ChecksummedFile::open(path, "advice")?.unwrap().finish(Field::get)
    }

    #[test]
    fn a_change_to_any_byte_and_a_cut_at_any_length_are_found() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("state");
        let values = vec![Some(0.1 + 0.2), None];
        write(path, |out| values.put(out)).unwrap();
        assert_eq!(load(path).unwrap(), values);
        let whole = fs::read(path).unwrap();
        assert_eq!(whole.len(), 16 + 8 + (8 + 9 + 1) + 8);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for bytes in [&flipped, &whole[..at]] {
                fs::write(path, bytes).unwrap();
                assert!(load(path).unwrap_err().to_string().ends_with("is damaged; advice"));
            }
        }
    }

    #[test]
    fn a_length_that_lies_and_another_version_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("state");
        write(path, |out| (1u64 << 60).put(out)).unwrap();
        assert!(load(path).unwrap_err().is_bad_input());

        let head = [&MARK[..], &3u64.to_le_bytes()].concat();
        fs::write(path, [&head[..], &XxHash3_64::oneshot(&head).to_le_bytes()].concat()).unwrap();
        assert!(load(path).unwrap_err().to_string().contains("has the format 3"));
    }
}
