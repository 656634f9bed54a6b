//! A table whose rows are spread over ranks. Each keeps its own range, as a table of any other kind.
//!
//! Another rank's rows are read and added to as they are in that rank's next round. So ranks wait
//! for each other before they change or drop rows that may still be asked for.
//!
//! Pulls and writes go through the rank's queue, so rows travel while it computes. The queue keeps
//! their order, and with that every bit of what is read.

use std::sync::{Arc, Mutex};

use super::queue::Task;
use super::ranks::{Request, Rounds, runs};
use super::{Ranks, Store, Table, Write};
use crate::base::{Result, ensure};
use crate::storage::{Device, Lane, Matrix, NodeList, ViewMut};

pub(super) struct Spread {
    ranks: Ranks,
    device: Device,
    words: usize,
    shard: Shard,
    /// The lock lets threads share a table that they only read.
    last_write: Mutex<Option<Task<()>>>,
}

/// This rank's rows.
#[derive(Clone)]
struct Shard {
    rank: usize,
    /// Where each rank's rows start, and the last one's end.
    bounds: Arc<[u32]>,
    number: u32,
    table: Arc<Mutex<Table>>,
}

impl Spread {
    pub fn new(ranks: &Ranks, bounds: &Arc<[u32]>, table: Table) -> Result<Self> {
        let device = table.device.clone();
        let words = table.shape.1;
        let table = Arc::new(Mutex::new(table));
        let number = ranks.with(|rounds| Ok(rounds.register(&table)))?;
        let shard = Shard { rank: ranks.rank(), bounds: bounds.clone(), number, table };
        Ok(Self { ranks: ranks.clone(), device, words, shard, last_write: Mutex::default() })
    }

    pub fn pull(&self, ids: Vec<u32>) -> Result<Task<Matrix>> {
        let mut out = Matrix::scratch(&self.device, ids.len(), self.words)?;
        let shard = self.shard.clone();
        self.ranks
            .start(&self.device, move |rounds| shard.read(rounds, &ids, &mut out).map(|()| out))
    }

    /// Returns once the write before has ended, so that rows never pile up in the queue.
    pub fn write(&mut self, write: Write) -> Result<()> {
        let last = self.last_write.get_mut().unwrap();
        last.take().map_or(Ok(()), Task::wait)?;
        let shard = self.shard.clone();
        *last = Some(self.ranks.start(&self.device, move |rounds| shard.write(rounds, write))?);
        Ok(())
    }

    pub fn reset(&mut self) -> Result<()> {
        self.ranks.with(|_| self.shard.table.lock().unwrap().reset())
    }
}

/// In the rounds that are still queued, other ranks may ask for these rows.
impl Drop for Spread {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // A failure stays in the queue, for whoever waits next.
            let _ = self.ranks.with(|_| Ok(()));
        }
    }
}

impl Shard {
    /// For each rank, its rows among `ids` by its own count, and their places.
    fn by_rank(&self, ids: &[u32]) -> Vec<(Vec<u32>, Vec<usize>)> {
        let mut rows = vec![(Vec::new(), Vec::new()); self.bounds.len() - 1];
        for (place, &id) in ids.iter().enumerate() {
            let rank = self.bounds.partition_point(|&bound| bound <= id) - 1;
            rows[rank].0.push(id - self.bounds[rank]);
            rows[rank].1.push(place);
        }
        rows
    }

    fn read(&self, rounds: &mut Rounds, ids: &[u32], out: &mut Matrix) -> Result<()> {
        let mut rows = self.by_rank(ids);
        let (own, places) = std::mem::take(&mut rows[self.rank]);
        self.table.lock().unwrap().rows_into(&own, &places, out.view_mut())?;
        if own.len() < ids.len() {
            let request = Request { table: self.number, device: &out.device().clone(), rows };
            rounds.read(&request, out.view_mut())?;
        }
        Ok(())
    }

    fn write(
        &self,
        rounds: &mut Rounds,
        Write { mut values, nodes, rows, adds }: Write,
    ) -> Result<()> {
        let device = &values.device().clone();
        let ids = nodes.in_graph().ids().slice(rows.clone()).to_vec(device)?;
        let mut others = self.by_rank(&ids);
        let (own, places) = std::mem::take(&mut others[self.rank]);
        if own.len() < ids.len() {
            ensure!(adds, "push", "a rank replaces only its own rows");
            // Own nodes ascend, and all others' are in the halo, which does too.
            let request = Request { table: self.number, device, rows: others };
            rounds.add(&request, values.view())?;
            values =
                values.gathered(&Vec::from_iter(places.iter().map(|&place| place as u32)))?.into();
        }
        let mut shard = self.table.lock().unwrap();
        let first_of_halo = nodes.own().saturating_sub(rows.start);
        let nodes = NodeList::new(
            device,
            &own,
            places.partition_point(|&place| place < first_of_halo),
            shard.shape.0,
        )?;
        shard.store(Write { values, nodes: nodes.into(), rows: 0..own.len(), adds })
    }
}

/// What is asked of a shard.
impl Table {
    /// Writes the rows `ids` to their `places` in `out`.
    fn rows_into(&self, ids: &[u32], places: &[usize], mut out: ViewMut) -> Result<()> {
        let (from, ids) = match &self.store {
            Store::Device(matrix) => (matrix.clone(), Some(Matrix::new(&self.device, ids, 1)?)),
            _ => (self.fetch(ids)?.matrix()?, None),
        };
        runs(places, 1).try_for_each(|(run, listed)| {
            let ids = ids.as_ref().map(|ids| ids.view().slice(listed.clone()));
            let from = if ids.is_some() { from.view() } else { from.view().slice(listed) };
            self.device.backend.gather(Lane::Compute, from, ids, None, out.reborrow().slice(run))
        })
    }

    /// The same on the host, in order.
    pub(crate) fn read_into(&self, ids: &[u32], out: &mut [f32]) -> Result<()> {
        if self.device.gpu().is_none() {
            return self.rows_into(
                ids,
                &Vec::from_iter(0..ids.len()),
                ViewMut::on_host(out, self.shape.1),
            );
        }
        self.read(ids).map(|rows| out.copy_from_slice(&rows))
    }

    /// `ids` ascend.
    pub(crate) fn add_at(&mut self, ids: &[u32], values: Matrix) -> Result<()> {
        self.add(&NodeList::new(&self.device, ids, 0, self.shape.0)?.into(), 0, values)
    }
}
