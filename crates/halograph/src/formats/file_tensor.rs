//! A matrix that stays in a file, as it may be larger than the memory.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::sync::Arc;

use halograph_graph::MemoryBudget;
use positioned_io::{Cursor, RandomAccessFile, ReadAt};

use super::checksummed::{Field, ensure};
use crate::base::file::unwritable;
use crate::base::{Error, Result, cache};

/// The bytes that are copied at a time.
const PIECE: usize = 1 << 20;

/// Little-endian f32, row after row. Clones share the file, which stays readable if its name goes.
#[derive(Clone)]
pub(crate) struct FileTensor {
    file: Arc<RandomAccessFile>,
    offset: u64,
    pub shape: [usize; 2],
}

impl FileTensor {
    pub fn at(file: File, offset: u64, shape: [usize; 2]) -> io::Result<FileTensor> {
        Ok(FileTensor { file: RandomAccessFile::try_new(file)?.into(), offset, shape })
    }

    /// The rows of all `bands`, in a scratch file.
    pub fn collect(
        shape: [usize; 2],
        bands: impl Iterator<Item = Result<Vec<f32>>>,
    ) -> Result<FileTensor> {
        let failed = |cause| unwritable(&cache::scratch(), cause);
        let mut out = BufWriter::new(scratch_file()?);
        for band in bands {
            f32::put_all(&band?, &mut out).map_err(failed)?;
        }
        let file = out.into_inner().map_err(|cause| failed(cause.into_error()))?;
        FileTensor::at(file, 0, shape).map_err(failed)
    }

    pub fn bytes(&self) -> u64 {
        4 * self.shape[0] as u64 * self.shape[1] as u64
    }

    /// Shows `visit` its bytes, a piece at a time.
    pub fn scan(&self, mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut input = Cursor::new_pos(&*self.file, self.offset);
        let mut buffer = vec![0; PIECE];
        for first in (0..self.bytes()).step_by(PIECE) {
            let piece = &mut buffer[..(self.bytes() - first).min(PIECE as u64) as usize];
            input.read_exact(piece)?;
            visit(piece)?;
        }
        Ok(())
    }

    /// Those at these `places`, with zeros for one past the end.
    pub fn rows(&self, places: &[u32]) -> Result<Vec<f32>> {
        let [count, width] = self.shape;
        let mut words = vec![[0; 4]; places.len() * width];
        let mut rest = &mut words[..];
        for run in places.chunk_by(|&a, &b| a.checked_add(1) == Some(b) && (b as usize) < count) {
            let out =
                rest.split_off_mut(..run.len() * width).expect("there is a row for each place");
            if (run[0] as usize) < count {
                let read = self.file.read_exact_at(
                    self.offset + 4 * width as u64 * u64::from(run[0]),
                    out.as_flattened_mut(),
                );
                read.map_err(|cause| {
                    Error::failure(format!("cannot read the learned rows: {cause}"))
                })?;
            }
        }
        Ok(words.into_iter().map(f32::from_le_bytes).collect())
    }
}

fn scratch_file() -> Result<File> {
    Ok(MemoryBudget { scratch: cache::scratch(), ..MemoryBudget::unlimited() }.scratch_file()?)
}

impl Field for FileTensor {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        usize::put_all(&self.shape, out)?;
        self.scan(|bytes| out.write_all(bytes))
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        let shape = [usize::get(input)?, usize::get(input)?];
        let bytes = shape[0].saturating_mul(shape[1]).saturating_mul(4) as u64;
        let mut file = scratch_file().map_err(io::Error::other)?;
        ensure(io::copy(&mut input.take(bytes), &mut file)? == bytes)?;
        FileTensor::at(file, 0, shape)
    }
}
