//! A table in a scratch file, which is read ahead and written behind.
//!
//! The file is not mapped: mapped pages count as resident memory, and a full disk would be a signal.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytemuck::{cast_slice, cast_slice_mut};
use positioned_io::{RandomAccessFile, ReadAt, WriteAt};
use rayon::prelude::*;

use super::Write;
use super::disk::{Disk, Task};
use crate::base::{Error, Result};
use crate::storage::cpu::paged;
use crate::storage::{Matrix, NodeList};

/// Rows this many bytes apart share a read, since a call costs about as much as copying that.
const NEAR: usize = 4096;
/// The most rows, and bytes of them, that one thread takes at a time.
const PIECE: (usize, usize) = (256, 1 << 20);

pub(super) struct RowFile {
    disk: Arc<Disk>,
    rows: Arc<Rows>,
    /// The lock lets threads share a table that they only read.
    last_write: Mutex<Option<Task<()>>>,
}

struct Rows {
    file: RandomAccessFile,
    count: usize,
    words: usize,
    /// Writers would spin on the kernel's own lock of the file; on this one they sleep.
    writing: Mutex<()>,
}

impl RowFile {
    pub fn new(disk: &Arc<Disk>, count: usize, words: usize) -> Result<Self> {
        let open =
            || RandomAccessFile::try_new(paged::unnamed_file(&disk.folder, 4 * count * words)?);
        let file = open().map_err(|cause| Error::scratch(&disk.folder, cause))?;
        let rows = Arc::new(Rows { file, count, words, writing: Mutex::default() });
        Ok(Self { disk: disk.clone(), rows, last_write: Mutex::default() })
    }

    /// The old file goes before the new one comes, so the disk needs room for one.
    pub fn reset(&mut self) -> Result<()> {
        self.finish_write()?;
        let disk = self.disk.clone();
        let count = self.rows.count;
        let words = self.rows.words;
        *self = Self::new(&disk, 0, words)?;
        *self = Self::new(&disk, count, words)?;
        Ok(())
    }

    pub fn pull(&self, nodes: &NodeList, rows: Range<usize>) -> Result<Task<Matrix>> {
        let ids = nodes.ids().slice(rows).to_vec(nodes.device())?;
        let file = self.rows.clone();
        let mut out = Matrix::scratch(&self.disk.host, ids.len(), file.words)?;
        Ok(self.disk.start(move || file.read(&ids, out.view_mut().host()).map(|()| out)))
    }

    /// Returns once the write before has ended, so that rows never pile up in the queue.
    pub fn write(&mut self, Write { mut values, nodes, rows, adds }: Write) -> Result<()> {
        self.finish_write()?;
        let own = nodes.own().clamp(rows.start, rows.end) - rows.start;
        let ids = nodes.in_graph().ids().slice(rows).to_vec(nodes.device())?;
        if values.device().gpu().is_some() {
            values =
                Matrix::download(&self.disk.host, values.device(), values.view().head(ids.len()))?
                    .into();
        }
        let file = self.rows.clone();
        *self.last_write.get_mut().unwrap() = Some(self.disk.start(move || {
            let (own_rows, halo_rows) =
                values.view().head(ids.len()).host().split_at(own * file.words);
            if !adds {
                return file.replace(&ids, own_rows);
            }
            file.add(&ids[..own], own_rows)?;
            file.add(&ids[own..], halo_rows)
        }));
        Ok(())
    }

    fn finish_write(&mut self) -> Result<()> {
        self.last_write.get_mut().unwrap().take().map_or(Ok(()), Task::wait)
    }
}

impl Rows {
    fn read(&self, ids: &[u32], out: &mut [f32]) -> io::Result<()> {
        let pieces =
            ids.par_chunks(self.piece()).zip(out.par_chunks_mut(self.piece() * self.words));
        pieces.try_for_each_init(Vec::new, |buffer, (ids, out)| {
            paged::touched(size_of_val(out));
            self.spans(ids, NEAR).try_for_each(|(ids, values)| {
                if (ids[ids.len() - 1] - ids[0]) as usize + 1 == ids.len() {
                    return self
                        .file
                        .read_exact_at(self.offset(ids[0]), cast_slice_mut(&mut out[values]));
                }
                let span = self.read_span(ids, buffer)?;
                for (id, out) in ids.iter().zip(out[values].chunks_mut(self.words)) {
                    out.copy_from_slice(&span[(id - ids[0]) as usize * self.words..][..self.words]);
                }
                Ok(())
            })
        })
    }

    fn replace(&self, ids: &[u32], rows: &[f32]) -> io::Result<()> {
        let piece = (PIECE.1 / (4 * self.words)).max(1);
        ids.chunks(piece).zip(rows.chunks(piece * self.words)).try_for_each(|(ids, rows)| {
            paged::touched(size_of_val(rows));
            self.spans(ids, 0).try_for_each(|(ids, values)| self.write_at(ids[0], &rows[values]))
        })
    }

    /// `ids` ascend, so no two threads' spans overlap.
    fn add(&self, ids: &[u32], rows: &[f32]) -> io::Result<()> {
        let pieces = ids.par_chunks(self.piece()).zip(rows.par_chunks(self.piece() * self.words));
        pieces.try_for_each_init(Vec::new, |buffer, (ids, rows)| {
            paged::touched(size_of_val(rows));
            self.spans(ids, NEAR).try_for_each(|(ids, values)| {
                let span = self.read_span(ids, buffer)?;
                for (id, row) in ids.iter().zip(rows[values].chunks(self.words)) {
                    let sums = &mut span[(id - ids[0]) as usize * self.words..];
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                }
                self.write_at(ids[0], span)
            })
        })
    }

    /// Cuts `ids` where they fall, or skip more than `gap` bytes. Each piece comes with the place
    /// of its values among those of all `ids`.
    fn spans<'a>(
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
        self.file.read_exact_at(self.offset(ids[0]), cast_slice_mut(&mut buffer[..length]))?;
        Ok(&mut buffer[..length])
    }

    fn write_at(&self, id: u32, rows: &[f32]) -> io::Result<()> {
        let _turn = self.writing.lock().unwrap();
        (&self.file).write_all_at(self.offset(id), cast_slice(rows))
    }

    fn offset(&self, id: u32) -> u64 {
        u64::from(id) * 4 * self.words as u64
    }

    fn piece(&self) -> usize {
        (PIECE.1 / (4 * self.words)).clamp(1, PIECE.0)
    }
}
