//! Rows in a scratch file. Those that lie near each other share a read.
//!
//! The file is not mapped: mapped pages count as resident memory, and a full disk would be a signal.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use bytemuck::{cast_slice, cast_slice_mut};
use positioned_io::{RandomAccessFile, ReadAt, WriteAt};
use rayon::prelude::*;
use tempfile::NamedTempFile;

use crate::storage::cpu::paged;

/// Rows this many bytes apart share a read, since a call costs about as much as copying that.
const NEAR: usize = 4096;
/// The most rows, and bytes of them, that one thread takes at a time.
const PIECE: (usize, usize) = (256, 1 << 20);

pub(super) struct Rows {
    file: RandomAccessFile,
    /// The same file, in which the system reads ahead. Its cache then handles far fewer pages.
    for_runs: File,
    pub count: usize,
    pub words: usize,
    /// Writers would spin on the kernel's own lock of the file; on this one they sleep.
    writing: Mutex<()>,
}

impl Rows {
    pub fn new(folder: &Path, count: usize, words: usize) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let named = NamedTempFile::new_in(folder)?;
        let for_runs = named.reopen()?;
        let file = named.into_file();
        file.set_len(4 * (count * words) as u64)?;
        let file = RandomAccessFile::try_new(file)?;
        Ok(Self { file, for_runs, count, words, writing: Mutex::default() })
    }

    /// The rows from `first` on.
    pub fn read_run(&self, first: usize, out: &mut [f32]) -> io::Result<()> {
        out.chunks_mut(PIECE.1 / 4).enumerate().try_for_each(|(number, out)| {
            paged::touched(size_of_val(out));
            self.for_runs
                .read_exact_at(self.offset(first) + (number * PIECE.1) as u64, cast_slice_mut(out))
        })
    }

    pub fn write_run(&self, first: usize, rows: &[f32]) -> io::Result<()> {
        let _turn = self.writing.lock().unwrap();
        rows.chunks(PIECE.1 / 4).enumerate().try_for_each(|(number, rows)| {
            paged::touched(size_of_val(rows));
            (&self.file)
                .write_all_at(self.offset(first) + (number * PIECE.1) as u64, cast_slice(rows))
        })
    }

    pub fn read(&self, ids: &[u32], out: &mut [f32]) -> io::Result<()> {
        if self.spans(ids, 0).nth(ids.len() / self.piece()).is_none() {
            let mut runs = self.spans(ids, 0);
            return runs
                .try_for_each(|(ids, values)| self.read_run(ids[0] as usize, &mut out[values]));
        }
        let pieces =
            ids.par_chunks(self.piece()).zip(out.par_chunks_mut(self.piece() * self.words));
        pieces.try_for_each_init(Vec::new, |buffer, (ids, out)| {
            paged::touched(size_of_val(out));
            self.spans(ids, NEAR).try_for_each(|(ids, values)| {
                if (ids[ids.len() - 1] - ids[0]) as usize + 1 == ids.len() {
                    return self.file.read_exact_at(
                        self.offset(ids[0] as usize),
                        cast_slice_mut(&mut out[values]),
                    );
                }
                let span = self.read_span(ids, buffer)?;
                for (id, out) in ids.iter().zip(out[values].chunks_mut(self.words)) {
                    out.copy_from_slice(&span[(id - ids[0]) as usize * self.words..][..self.words]);
                }
                Ok(())
            })
        })
    }

    /// `ids` ascend, so no two threads' spans overlap.
    pub fn add(&self, ids: &[u32], rows: &[f32]) -> io::Result<()> {
        let pieces = ids.par_chunks(self.piece()).zip(rows.par_chunks(self.piece() * self.words));
        pieces.try_for_each_init(Vec::new, |buffer, (ids, rows)| {
            paged::touched(size_of_val(rows));
            self.spans(ids, NEAR).try_for_each(|(ids, values)| {
                let span = self.read_span(ids, buffer)?;
                for (id, row) in ids.iter().zip(rows[values].chunks(self.words)) {
                    let sums = &mut span[(id - ids[0]) as usize * self.words..];
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                }
                self.write_run(ids[0] as usize, span)
            })
        })
    }

    /// Cuts `ids` where they fall, or skip more than `gap` bytes. Each piece comes with the place
    /// of its values among those of all `ids`.
    pub fn spans<'a>(
        &self,
        ids: &'a [u32],
        gap: usize,
    ) -> impl Iterator<Item = (&'a [u32], Range<usize>)> {
        let words = self.words;
        let most = 1 + (gap / (4 * self.words)) as u32;
        let mut end = 0;
        ids.chunk_by(move |a, b| a < b && b - a <= most).map(move |ids| {
            end += ids.len() * words;
            (ids, end - ids.len() * words..end)
        })
    }

    /// All rows from the first of `ids` to the last.
    fn read_span<'a>(&self, ids: &[u32], buffer: &'a mut Vec<f32>) -> io::Result<&'a mut [f32]> {
        let length = ((ids[ids.len() - 1] - ids[0]) as usize + 1) * self.words;
        buffer.resize(length.max(buffer.len()), 0.0);
        self.file
            .read_exact_at(self.offset(ids[0] as usize), cast_slice_mut(&mut buffer[..length]))?;
        Ok(&mut buffer[..length])
    }

    fn offset(&self, row: usize) -> u64 {
        row as u64 * 4 * self.words as u64
    }

    /// The rows that are handled at a time.
    pub fn piece(&self) -> usize {
        (PIECE.1 / (4 * self.words)).clamp(1, PIECE.0)
    }
}
