//! The halos of the next batches, side by side in a file of their own.
//!
//! A halo's rows lie all over a table, and a disk reads 32 KiB in the time that it takes to find
//! one. So one pass over the table deals its rows out to many halos, and each is then one read.
//! A row that is written meanwhile goes to the halos that wait too, so a pull sees what it would
//! see in the table.

use std::collections::VecDeque;
use std::io;
use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::disk::Disk;
use super::rows::Rows;
use crate::storage::Matrix;
use crate::storage::cpu::paged;

/// What a read at random costs, in bytes of a long one.
const SEEK: usize = 32 << 10;
/// The bytes of the table that are dealt out at a time, by each of so many threads.
const DEALT: (usize, usize) = (4 << 20, 2);

/// The ascending halo of each batch, in the order of their pulls.
pub type Halos = Box<dyn Iterator<Item = io::Result<Vec<u32>>> + Send>;

pub(super) struct HaloFile {
    disk: Arc<Disk>,
    upcoming: Peekable<Halos>,
    /// The most rows of the file.
    room: usize,
    pub waiting: Waiting,
}

/// The halos that have yet to be pulled, of those that were taken together.
#[derive(Default)]
pub(super) struct Waiting {
    /// Each with its first row in the file. Their ids count within the limit of the host's matrices.
    halos: VecDeque<(Matrix<u32>, usize)>,
    /// It is absent if they have too few rows to be worth a pass.
    file: Option<Rows>,
}

impl HaloFile {
    pub fn new(disk: &Arc<Disk>, halos: Halos, room: usize) -> Self {
        let upcoming: Halos =
            Box::new(halos.filter(|halo| !halo.as_ref().is_ok_and(Vec::is_empty)));
        Self {
            disk: disk.clone(),
            upcoming: upcoming.peekable(),
            room,
            waiting: Waiting::default(),
        }
    }

    /// Fills `out` with the rows `ids` of `table`, which are mostly the next halo.
    pub fn read(&mut self, table: &Rows, ids: &[u32], out: &mut [f32]) -> io::Result<()> {
        let is_next = |next: &io::Result<Vec<u32>>| next.as_ref().map_or(true, |next| next == ids);
        if self.waiting.halos.is_empty() && self.upcoming.peek().is_some_and(is_next) {
            self.fill(table)?;
        }
        let next = self.waiting.halos.pop_front_if(|(next, _)| next.view().host() == ids);
        match next.zip(self.waiting.file.as_ref()) {
            Some(((_, first), file)) => file.read_run(first, out)?,
            None => table.read(ids, out)?,
        }
        if self.waiting.halos.is_empty() {
            self.waiting.file = None;
        }
        Ok(())
    }

    /// Takes as many halos as there is room for, and at least one.
    fn fill(&mut self, table: &Rows) -> io::Result<()> {
        let mut total = 0;
        while let Some(ids) = self
            .upcoming
            .next_if(|ids| total == 0 || total + ids.as_ref().map_or(0, Vec::len) <= self.room)
        {
            let ids = Matrix::new(&self.disk.host, &ids?, 1).map_err(io::Error::other)?;
            total += ids.rows();
            let first = total - ids.rows();
            self.waiting.halos.push_back((ids, first));
        }
        let row_bytes = 4 * table.words;
        if total > self.room || total * SEEK <= (table.count + 2 * total) * row_bytes {
            return Ok(());
        }
        self.waiting.file = Some(Rows::new(&self.disk.folder, total, table.words)?);
        let step = (DEALT.0 / row_bytes).clamp(1, table.count);
        let share = table.count.div_ceil(DEALT.1);
        let Self { disk, waiting, .. } = &*self;
        (0..DEALT.1).into_par_iter().try_for_each(|thread| {
            let mut buffer =
                Matrix::scratch(&disk.host, step, table.words).map_err(io::Error::other)?;
            let end = table.count.min((thread + 1) * share);
            (thread * share..end).step_by(step).try_for_each(|first| {
                let last = end.min(first + step);
                let rows = buffer.view_mut().slice(0..last - first).host();
                table.read_run(first, rows)?;
                waiting.update(first as u32..last as u32, rows)
            })
        })
    }
}

impl Waiting {
    /// Hands the `rows` of a `run` of the table to each halo that has some of them.
    pub fn update(&self, run: Range<u32>, rows: &[f32]) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let words = file.words;
        let mut picked = Vec::new();
        for (ids, first) in &self.halos {
            let ids = ids.view().host();
            let [start, end] =
                [run.start, run.end].map(|bound| ids.partition_point(|&id| id < bound));
            paged::touched(4 * (words + 1) * (end - start));
            for (place, ids) in
                (first + start..).step_by(file.piece()).zip(ids[start..end].chunks(file.piece()))
            {
                picked.clear();
                for id in ids {
                    picked.extend_from_slice(&rows[(id - run.start) as usize * words..][..words]);
                }
                file.write_run(place, &picked)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Device;

    #[test]
    fn the_halos_that_fit_are_read_from_their_own_file_and_the_next_from_the_table()
    -> io::Result<()> {
        let folder = &std::env::temp_dir();
        let table = Rows::new(folder, 4, 1)?;
        table.write_run(0, &[0.0, 1.0, 2.0, 3.0])?;
        let halos = [vec![1, 3], vec![0, 3], vec![2]];
        let disk = Disk::new(folder, &Device::cpu()).unwrap();
        let mut file = HaloFile::new(&disk, Box::new(halos.clone().into_iter().map(Ok)), 4);
        let mut seen = Vec::new();
        for ids in halos {
            let mut rows = vec![f32::NAN; ids.len()];
            file.read(&table, &ids, &mut rows)?;
            seen.push(rows);
            // The halos are not told of this.
            table.write_run(0, &[9.0; 4])?;
        }
        assert_eq!(seen, [vec![1.0, 3.0], vec![0.0, 3.0], vec![9.0]]);
        Ok(())
    }
}
