//! Arrays in files, read and written by position. A mapped file would count as resident memory.

use std::fs::{self, File};
use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::error::{Error, Result};

const _: () = assert!(cfg!(target_endian = "little"), "files hold arrays as memory does");

/// Reading over a gap of this many bytes costs no more than a second call.
const GAP: u64 = 4096;

/// An open file.
#[derive(Debug)]
pub(crate) struct Disk {
    file: File,
    /// What errors name: the file, or the folder of one without a name.
    path: PathBuf,
}

impl Disk {
    pub fn new(file: File, path: &Path) -> Arc<Disk> {
        Arc::new(Disk { file, path: path.into() })
    }

    /// A file without a name in `folder`.
    pub fn scratch(folder: &Path) -> Result<Arc<Disk>> {
        Ok(Disk::new(scratch_file(folder)?, folder))
    }

    /// The array that starts at byte `start`.
    pub fn array<T>(self: &Arc<Self>, start: u64) -> FileArray<T> {
        FileArray { disk: self.clone(), start, item: PhantomData }
    }
}

/// An array in a file. Its owner knows its length.
#[derive(Clone, Debug)]
pub(crate) struct FileArray<T> {
    disk: Arc<Disk>,
    start: u64,
    item: PhantomData<T>,
}

impl<T: Pod> FileArray<T> {
    /// An empty array, in a file of its own without a name.
    pub fn scratch(folder: &Path) -> Result<Self> {
        Ok(Disk::scratch(folder)?.array(0))
    }

    pub fn read(&self, at: u64, items: &mut [T]) -> Result<()> {
        read_at(&self.disk.file, cast_slice_mut(items), self.byte(at))
            .map_err(|error| Error::io(self.disk.path.display(), error))
    }

    /// Reads `span` into the start of `buffer`, which grows as needed.
    pub fn read_span<'a>(&self, span: Range<u64>, buffer: &'a mut Vec<T>) -> Result<&'a mut [T]> {
        let count = (span.end - span.start) as usize;
        if buffer.len() < count {
            *buffer = Vec::new();
            buffer.resize(count, T::zeroed());
        }
        self.read(span.start, &mut buffer[..count])?;
        Ok(&mut buffer[..count])
    }

    /// Calls `visit(index, items)` for each of `spans`, which ascend by their start. Near ones
    /// share a read of at most `buffer` bytes.
    pub fn read_spans<I: Copy>(
        &self,
        spans: impl Iterator<Item = (I, Range<u64>)> + Clone,
        buffer: usize,
        mut visit: impl FnMut(I, &[T]),
    ) -> Result<()> {
        let size = size_of::<T>() as u64;
        let mut spans = spans.filter(|(_, span)| !span.is_empty());
        let mut items = Vec::new();
        while let Some((_, mut all)) = spans.clone().next() {
            let mut count = 1;
            for (_, span) in spans.clone().skip(1) {
                if span.start > all.end + GAP / size
                    || (span.end - all.start) * size > buffer as u64
                {
                    break;
                }
                all.end = all.end.max(span.end);
                count += 1;
            }
            let items = self.read_span(all.clone(), &mut items)?;
            for (index, span) in spans.by_ref().take(count) {
                let [start, end] = [span.start, span.end].map(|at| (at - all.start) as usize);
                visit(index, &items[start..end]);
            }
        }
        Ok(())
    }

    pub fn write(&self, at: u64, items: &[T]) -> Result<()> {
        write_at(&self.disk.file, cast_slice(items), self.byte(at))
            .map_err(|error| Error::unwritable(&self.disk.path, error))
    }

    /// The error for content that cannot be what was written.
    pub fn damaged(&self) -> Error {
        Error::damaged(&self.disk.path)
    }

    fn byte(&self, at: u64) -> u64 {
        self.start + at * size_of::<T>() as u64
    }
}

/// Reads a stretch of a file that others read too, each at a position of its own.
pub(crate) struct Stretch {
    pub file: Arc<File>,
    pub left: Range<u64>,
}

impl io::Read for Stretch {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = (self.left.end - self.left.start).min(bytes.len() as u64);
        read_at(&self.file, &mut bytes[..count as usize], self.left.start)?;
        self.left.start += count;
        Ok(count as usize)
    }
}

/// A new file without a name in `folder`.
pub(super) fn scratch_file(folder: &Path) -> Result<File> {
    let file = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    file.map_err(|error| Error::unwritable(folder, error))
}

/// With its size.
pub(crate) fn open_file(path: &Path) -> io::Result<(File, u64)> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    Ok((file, size))
}

#[cfg(unix)]
fn read_at(file: &File, bytes: &mut [u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, at)
}

#[cfg(unix)]
fn write_at(file: &File, bytes: &[u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, at)
}

#[cfg(windows)]
fn read_at(file: &File, bytes: &mut [u8], at: u64) -> io::Result<()> {
    io::Read::read_exact(&mut At(file, at), bytes)
}

#[cfg(windows)]
fn write_at(file: &File, bytes: &[u8], at: u64) -> io::Result<()> {
    io::Write::write_all(&mut At(file, at), bytes)
}

/// A file with a position of its own.
#[cfg(windows)]
struct At<'a>(&'a File, u64);

#[cfg(windows)]
impl io::Read for At<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        std::os::windows::fs::FileExt::seek_read(self.0, bytes, self.1)
            .inspect(|&count| self.1 += count as u64)
    }
}

#[cfg(windows)]
impl io::Write for At<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        std::os::windows::fs::FileExt::seek_write(self.0, bytes, self.1)
            .inspect(|&count| self.1 += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
