//! An array that grows at its end, in memory or in a file.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use bytemuck::Pod;

use super::budget::MemoryBudget;
use super::cancellation::Cancellation;
use super::disk::{Disk, FileArray};
use super::error::{Error, Result};

/// Where new arrays go.
#[derive(Clone, Copy)]
pub(crate) enum Destination<'a> {
    Memory,
    /// Files without a name.
    Scratch,
    /// Named files in this folder.
    Folder(&'a Path),
}

impl Destination<'_> {
    /// The place for what is needed only on the way here.
    pub fn passing(self) -> Self {
        if let Destination::Memory = self { Destination::Memory } else { Destination::Scratch }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Values<T> {
    Memory(Vec<T>),
    /// With its length.
    File(FileArray<T>, u64),
}

impl<T: Pod> Values<T> {
    /// An empty array for about `capacity` values. In a folder, it replaces the file `name`.
    pub fn new(
        destination: Destination,
        name: &str,
        capacity: u64,
        budget: &MemoryBudget,
    ) -> Result<Self> {
        let file = match destination {
            Destination::Memory => return Ok(Self::Memory(Vec::with_capacity(capacity as usize))),
            Destination::Scratch => FileArray::scratch(&budget.scratch)?,
            Destination::Folder(folder) => {
                // Whoever has the old file open keeps its content.
                _ = fs::remove_file(folder.join(name));
                let file = File::create_new(folder.join(name));
                Disk::new(file.map_err(|error| Error::unwritable(folder, error))?, folder).array(0)
            }
        };
        Ok(Self::File(file, 0))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(values) => values.len() as u64,
            Self::File(_, len) => *len,
        }
    }

    pub fn resident_bytes(&self) -> usize {
        if let Self::Memory(values) = self { size_of_val(&values[..]) } else { 0 }
    }

    pub fn push(&mut self, items: &[T]) -> Result<()> {
        Cancellation::check()?;
        match self {
            Self::Memory(values) => values.extend_from_slice(items),
            Self::File(file, len) => {
                file.write(*len, items)?;
                *len += items.len() as u64;
            }
        }
        Ok(())
    }

    /// Replaces each value where it lies.
    pub fn update(&mut self, change: impl Fn(T) -> T) -> Result<()> {
        let apply = |values: &mut [T]| values.iter_mut().for_each(|value| *value = change(*value));
        match self {
            Self::Memory(values) => apply(values),
            Self::File(file, len) => {
                let mut buffer = Vec::new();
                for piece in pieces(0..*len, 1 << 16) {
                    Cancellation::check()?;
                    let values = file.read_span(piece.clone(), &mut buffer)?;
                    apply(values);
                    file.write(piece.start, values)?;
                }
            }
        }
        Ok(())
    }

    /// The values of `span`, where they lie or else in `buffer`.
    pub fn get<'a>(&'a self, span: Range<u64>, buffer: &'a mut Vec<T>) -> Result<&'a [T]> {
        match self {
            Self::Memory(values) => Ok(&values[span.start as usize..span.end as usize]),
            Self::File(file, _) => Ok(file.read_span(span, buffer)?),
        }
    }
}

/// Cuts `span` into pieces of `size`, or at least of 1. The last may be shorter.
pub(crate) fn pieces(span: Range<u64>, size: usize) -> impl Iterator<Item = Range<u64>> {
    let (size, end) = (size.max(1), span.end);
    span.step_by(size).map(move |start| start..end.min(start + size as u64))
}

/// Appends to many stretches of one file at once, each through a buffer of its own.
pub(crate) struct Buckets<'a, T> {
    file: &'a FileArray<T>,
    /// Each bucket's next position in the file, and how much of its buffer is filled.
    ends: Vec<(u64, usize)>,
    buffers: Vec<T>,
    size: usize,
}

impl<'a, T: Pod> Buckets<'a, T> {
    /// Buckets that start at `starts`, with buffers of `items` in all.
    pub fn new(file: &'a FileArray<T>, starts: impl Iterator<Item = u64>, items: usize) -> Self {
        let ends: Vec<_> = starts.map(|start| (start, 0)).collect();
        let size = (items / ends.len().max(1)).min(1 << 16);
        Buckets { file, buffers: vec![T::zeroed(); size * ends.len()], ends, size }
    }

    #[inline(always)]
    pub fn push(&mut self, bucket: usize, items: &[T]) -> Result<()> {
        let filled = &mut self.ends[bucket].1;
        if *filled + items.len() > self.size {
            return self.write(bucket, items);
        }
        self.buffers[bucket * self.size + *filled..][..items.len()].copy_from_slice(items);
        *filled += items.len();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        (0..self.ends.len()).try_for_each(|bucket| self.write(bucket, &[]))
    }

    /// Writes out a bucket's buffer, and then `more`.
    #[cold]
    fn write(&mut self, bucket: usize, more: &[T]) -> Result<()> {
        let (at, filled) = &mut self.ends[bucket];
        for items in [&self.buffers[bucket * self.size..][..std::mem::take(filled)], more] {
            self.file.write(*at, items)?;
            *at += items.len() as u64;
        }
        Ok(())
    }
}
