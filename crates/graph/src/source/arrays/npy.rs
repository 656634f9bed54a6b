//! NumPy arrays, read as a stream of numbers whatever their type and memory order.
//!
//! npyz parses the header. It reads values one by one and of one type, so they are decoded here.

use std::fmt::Display;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use half::f16;
use npyz::{DType, NpyHeader, Order};

use crate::base::{Error, MemoryBudget, Progress, Result};
use crate::source::location;

/// The bytes before a header's text.
const PREAMBLE: usize = 10;
const MAX_HEADER: u64 = 1 << 16;
/// Values decoded at a time: few enough to stay in cache.
const CHUNK: usize = 1 << 14;

/// Every type decodes to `f64`, which holds each `f32` and each valid id exactly.
type Decode = fn(&[u8], &mut [f64]);

/// An array whose header is checked and whose values are still to be read.
pub(crate) struct Array<'a> {
    pub file: String,
    pub shape: Vec<usize>,
    pub column_major: bool,
    value_size: usize,
    decode: Decode,
    reader: Box<dyn Read + 'a>,
}

impl<'a> Array<'a> {
    pub fn of_file(path: &Path) -> Result<Self> {
        Self::within_budget(path, &MemoryBudget::unlimited())
    }

    /// The file may be in an archive.
    pub fn within_budget(path: &Path, budget: &MemoryBudget) -> Result<Self> {
        let file = location::open(path, budget)?;
        let size = file.metadata().map_err(|error| Error::io(path.display(), error))?.len();
        Self::open(path.display().to_string(), file, size)
    }

    /// Reads the header of an `.npy` file of `size` bytes.
    pub fn open(file: String, reader: impl Read + 'a, size: u64) -> Result<Self> {
        let mut reader = BufReader::new(reader);
        let header = Header::read(&file, &mut reader)?;
        let rest = size.saturating_sub(header.bytes);
        Self::new(file, &header.dtype, header.shape, header.column_major, reader, rest)
    }

    /// The strings of a vector of NumPy's type `U`, if that is what the file holds.
    pub fn texts(reader: impl Read + 'a, size: u64) -> Option<Vec<String>> {
        let mut reader = BufReader::new(reader);
        let header = Header::read("", &mut reader).ok()?;
        let &[count] = &header.shape[..] else { return None };
        let (order, length) = header.dtype.split_once('U')?;
        let length = length.parse().ok().filter(|&length| length > 0)?;
        let rest = size.saturating_sub(header.bytes);
        let points = Self::new(
            String::new(),
            &format!("{order}u4"),
            vec![count, length],
            false,
            reader,
            rest,
        );
        let chars =
            points.ok()?.collect(|_, point| char::from_u32(point as u32).ok_or_else(String::new));
        let unpadded = |text: &[char]| text.iter().take_while(|&&c| c != '\0').collect();
        Some(chars.ok()?.chunks(length).map(unpadded).collect())
    }

    /// An array of a `dtype` such as `<f4`, over a reader with `size` bytes left.
    pub fn new(
        file: String,
        dtype: &str,
        shape: Vec<usize>,
        column_major: bool,
        reader: impl Read + 'a,
        size: u64,
    ) -> Result<Self> {
        // The type of no values does not matter.
        let Some((value_size, decode)) = decoder(if shape.contains(&0) { "u1" } else { dtype })
        else {
            let held = if dtype.contains('O') {
                "Python objects".into()
            } else {
                format!("values of the type {dtype}")
            };
            return Err(Error::invalid(
                file,
                format!("holds {held}; save plain numbers, as with .astype(\"float32\")"),
            ));
        };
        // Callers allocate from the shape, so it must not promise more than there is.
        let needed =
            shape.iter().try_fold(value_size, |product, &length| product.checked_mul(length));
        if needed.is_none_or(|needed| needed as u64 > size) {
            return Err(Error::cut_short(file));
        }
        Ok(Array { file, shape, column_major, value_size, decode, reader: Box::new(reader) })
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::invalid(&self.file, cause)
    }

    /// The error for an array that should have had the shape `expected`.
    pub fn misshapen(&self, expected: &str) -> Error {
        self.error(format!("has the shape {:?}, but must be {expected}", self.shape))
    }

    /// The rows and columns. A vector is one column.
    pub fn matrix(&self) -> Result<(usize, usize)> {
        match self.shape[..] {
            [rows] => Ok((rows, 1)),
            [rows, columns] => Ok((rows, columns)),
            _ => Err(self.misshapen("a vector or a matrix")),
        }
    }

    /// Visits all values in storage order, a piece at a time.
    pub fn stream(mut self, mut visit: impl FnMut(&[f64]) -> Result<()>) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut left: usize = self.shape.iter().product();
        let step = Progress::reading(self.file.as_ref(), left as u64);
        let mut bytes = vec![0; left.min(CHUNK) * self.value_size];
        let mut values = vec![0.0; left.min(CHUNK)];
        while left > 0 {
            let count = left.min(CHUNK);
            left -= count;
            let bytes = &mut bytes[..count * self.value_size];
            self.reader.read_exact(bytes).map_err(|error| Error::io(&self.file, error))?;
            (self.decode)(bytes, &mut values);
            visit(&values[..count])?;
            step.advance(count as u64);
        }
        // An archive compares its checksum when a read meets the end.
        self.reader.read(&mut [0]).map(drop).map_err(|error| Error::io(&self.file, error))
    }

    pub fn stream_floats(self, mut visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let mut floats = Vec::new();
        self.stream(|values| {
            floats.clear();
            floats.extend(values.iter().map(|&value| value as f32));
            visit(&floats)
        })
    }

    /// Calls `visit(row, column, value)` in storage order. Its error is the cause of the file's.
    pub fn visit(
        self,
        mut visit: impl FnMut(usize, usize, f64) -> Result<(), String>,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let file = self.file.clone();
        let column_major = self.column_major;
        let (rows, columns) = self.matrix()?;
        let line = if column_major { rows } else { columns };
        let (mut outer, mut inner) = (0, 0);
        self.stream(|values| {
            for &value in values {
                let (row, column) = if column_major { (inner, outer) } else { (outer, inner) };
                visit(row, column, value).map_err(|cause| Error::invalid(&file, cause))?;
                inner += 1;
                if inner == line {
                    (outer, inner) = (outer + 1, 0);
                }
            }
            Ok(())
        })
    }

    /// All values in row-major order, through `convert(row, value)`.
    pub fn collect<T: Clone + Default>(
        self,
        convert: impl Fn(usize, f64) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        let (rows, columns) = if self.is_empty() { (0, 0) } else { self.matrix()? };
        let mut values = vec![T::default(); rows * columns];
        self.visit(|row, column, value| {
            convert(row, value).map(|value| values[row * columns + column] = value)
        })?;
        Ok(values)
    }

    pub fn floats(self) -> Result<Vec<f32>> {
        self.collect(|_, value| Ok(value as f32))
    }
}

/// Checks that an `.npy` file has all the values that its header promises.
pub fn check_array(path: &Path) -> Result<()> {
    Array::of_file(path).map(drop)
}

struct Header {
    dtype: String,
    shape: Vec<usize>,
    column_major: bool,
    /// Where the values start.
    bytes: u64,
}

impl Header {
    fn read(file: &str, reader: &mut impl BufRead) -> Result<Header> {
        let mut text = vec![0; PREAMBLE];
        reader.read_exact(&mut text).map_err(|error| Error::io(file, error))?;
        reader
            .take(MAX_HEADER)
            .read_until(b'\n', &mut text)
            .map_err(|error| Error::io(file, error))?;
        // Python 2 ends long integers with an L, which NumPy reads and npyz does not.
        text[PREAMBLE..].iter_mut().filter(|byte| **byte == b'L').for_each(|byte| *byte = b' ');
        let header = NpyHeader::from_reader(&text[..]).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => Error::cut_short(file),
            _ => Error::invalid(file, "is not an .npy array; write it with numpy.save"),
        })?;
        Ok(Header {
            dtype: match header.dtype() {
                DType::Plain(plain) => plain.to_string(),
                _ => "record".into(),
            },
            shape: header.shape().iter().map(|&length| length as usize).collect(),
            column_major: header.order() == Order::Fortran,
            bytes: text.len() as u64,
        })
    }
}

/// The size of a value of this type, and its decoder.
fn decoder(dtype: &str) -> Option<(usize, Decode)> {
    macro_rules! decoder {
        ($type:ty, $widen:expr) => {
            if dtype.starts_with('>') {
                decoder!($type, $widen, from_be_bytes)
            } else {
                decoder!($type, $widen, from_le_bytes)
            }
        };
        ($type:ty, $widen:expr, $from_bytes:ident) => {{
            let decode: Decode = |bytes, values| {
                for (value, &bytes) in values.iter_mut().zip(bytes.as_chunks().0) {
                    *value = $widen(<$type>::$from_bytes(bytes));
                }
            };
            (size_of::<$type>(), decode)
        }};
    }
    Some(match dtype.trim_start_matches(['<', '>', '|', '=']) {
        "b1" => decoder!(u8, |byte| f64::from(byte != 0)),
        "u1" => decoder!(u8, f64::from),
        "u2" => decoder!(u16, f64::from),
        "u4" => decoder!(u32, f64::from),
        "u8" => decoder!(u64, |value| value as f64),
        "i1" => decoder!(i8, f64::from),
        "i2" => decoder!(i16, f64::from),
        "i4" => decoder!(i32, f64::from),
        "i8" => decoder!(i64, |value| value as f64),
        "f2" => decoder!(f16, f64::from),
        "f4" => decoder!(f32, f64::from),
        "f8" => decoder!(f64, f64::from),
        _ => return None,
    })
}
