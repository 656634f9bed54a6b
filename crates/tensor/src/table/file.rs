//! A table in a scratch file, which is read ahead and written behind.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Write;
use super::disk::Disk;
use super::halos::{HaloFile, Halos};
use super::queue::Task;
use super::rows::Rows;
use crate::base::{Error, Result};
use crate::storage::{Matrix, NodeList};

pub(super) struct RowFile {
    disk: Arc<Disk>,
    rows: Arc<Rows>,
    /// Of the batches that were announced last. Only the disk's queue takes its lock.
    halos: Option<Arc<Mutex<HaloFile>>>,
    /// The lock lets threads share a table that they only read.
    last_write: Mutex<Option<Task<()>>>,
}

impl RowFile {
    pub fn new(disk: &Arc<Disk>, count: usize, words: usize) -> Result<Self> {
        let rows = Rows::new(&disk.folder, count, words);
        let rows = rows.map_err(|cause| Error::scratch(&disk.folder, cause))?.into();
        Ok(Self { disk: disk.clone(), rows, halos: None, last_write: Mutex::default() })
    }

    pub fn announce(&mut self, halos: Halos, bytes: u64) {
        let room = (bytes as usize / (4 * self.rows.words)).min(self.rows.count);
        self.halos = Some(Arc::new(HaloFile::new(&self.disk, halos, room).into()));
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
        let own = nodes.own().clamp(rows.start, rows.end) - rows.start;
        let ids = nodes.ids().slice(rows).to_vec(nodes.device())?;
        let file = self.rows.clone();
        let halos = self.halos.clone().filter(|_| own < ids.len());
        let mut out = Matrix::scratch(&self.disk.host, ids.len(), file.words)?;
        Ok(self.disk.start(move || {
            let (own_rows, halo_rows) = out.view_mut().host().split_at_mut(own * file.words);
            file.read(&ids[..own], own_rows)?;
            match halos {
                Some(halos) => halos.lock().unwrap().read(&file, &ids[own..], halo_rows)?,
                None => file.read(&ids[own..], halo_rows)?,
            }
            Ok(out)
        }))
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
        // Sums would have to be read back for the halos that wait, so those are given up.
        self.halos.take_if(|_| adds);
        let halos = self.halos.clone();
        *self.last_write.get_mut().unwrap() = Some(self.disk.start(move || {
            let (own_rows, halo_rows) =
                values.view().head(ids.len()).host().split_at(own * file.words);
            if !adds {
                return replace(&file, halos.as_deref(), &ids, own_rows);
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

fn replace(
    file: &Rows,
    halos: Option<&Mutex<HaloFile>>,
    ids: &[u32],
    rows: &[f32],
) -> io::Result<()> {
    file.spans(ids, 0).try_for_each(|(ids, values)| {
        let (run, rows) = (ids[0]..ids[0] + ids.len() as u32, &rows[values]);
        file.write_run(run.start as usize, rows)?;
        halos.map_or(Ok(()), |halos| halos.lock().unwrap().waiting.update(run, rows))
    })
}
