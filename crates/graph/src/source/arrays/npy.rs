//! NumPy arrays, read as a stream of numbers whatever their type and memory order.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use half::f16;

use crate::base::{Error, Progress, Result, Room};
use crate::source::location;

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER: usize = 1 << 16;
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
        Self::in_room(path, &Room::unlimited())
    }

    /// The file may be in an archive.
    pub fn in_room(path: &Path, room: &Room) -> Result<Self> {
        let file = location::open(path, room)?;
        let size = file.metadata().map_err(|error| Error::io(path.display(), error))?.len();
        Self::open(path.display().to_string(), file, size)
    }

    /// Reads the header of an `.npy` file of `size` bytes.
    pub fn open(file: String, mut reader: impl Read + 'a, size: u64) -> Result<Self> {
        let (dtype, column_major, shape, rest) = Self::header(&file, &mut reader, size)?;
        Self::new(file, &dtype, shape, column_major, reader, rest)
    }

    /// The strings of a vector of NumPy's type `U`, if that is what the file holds.
    pub fn texts(mut reader: impl Read + 'a, size: u64) -> Option<Vec<String>> {
        let (dtype, _, shape, rest) = Self::header("", &mut reader, size).ok()?;
        let (&[count], Some((order, Ok(length @ 1..)))) =
            (&shape[..], dtype.split_once('U').map(|(order, length)| (order, length.parse())))
        else {
            return None;
        };
        let signs = Self::new(
            String::new(),
            &format!("{order}u4"),
            vec![count, length],
            false,
            reader,
            rest,
        )
        .ok()?;
        let signs =
            signs.collect(|_, sign| char::from_u32(sign as u32).ok_or_else(String::new)).ok()?;
        Some(
            signs
                .chunks(length)
                .map(|text| text.iter().take_while(|&&sign| sign != '\0').collect())
                .collect(),
        )
    }

    /// The type, whether it is column-major, the shape, and the bytes that are left.
    fn header(
        file: &str,
        reader: &mut impl Read,
        size: u64,
    ) -> Result<(String, bool, Vec<usize>, u64)> {
        let mut read = |count: usize| {
            let mut bytes = vec![0; count];
            reader.read_exact(&mut bytes).map(|()| bytes).map_err(|error| Error::io(file, error))
        };
        let foreign = || Error::invalid(file, "is not an .npy array; write it with numpy.save");
        let length_size = match read(MAGIC.len() + 2)?.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => return Err(foreign()),
        };
        let length = read(length_size)?
            .iter()
            .rev()
            .fold(0, |length, &byte| length << 8 | usize::from(byte));
        if length > MAX_HEADER {
            return Err(foreign());
        }
        let header = read(length)?;
        let header = String::from_utf8_lossy(&header);
        let (dtype, column_major, shape) = parse_header(&header).ok_or_else(foreign)?;
        let rest = size.saturating_sub((MAGIC.len() + 2 + length_size + length) as u64);
        Ok((dtype.into(), column_major, shape, rest))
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
        let (mut bytes, mut values) =
            (vec![0; left.min(CHUNK) * self.value_size], vec![0.0; left.min(CHUNK)]);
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
        let (file, column_major, (rows, columns)) =
            (self.file.clone(), self.column_major, self.matrix()?);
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

/// Reads `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }`.
fn parse_header(header: &str) -> Option<(&str, bool, Vec<usize>)> {
    let field = |name| Some(header.split_once(name)?.1.split_once(':')?.1.trim_start());
    let dtype = field("descr")?
        .strip_prefix(['\'', '"'])
        .map_or(Some("record"), |rest| rest.split(['\'', '"']).next())?;
    let lengths = field("shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
    // Python 2 ends long integers with an L.
    let shape = lengths
        .filter(|length| !length.is_empty())
        .map(|length| length.trim_end_matches('L').parse().ok());
    Some((dtype, field("fortran_order")?.starts_with("True"), shape.collect::<Option<_>>()?))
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
