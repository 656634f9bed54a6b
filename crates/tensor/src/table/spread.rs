//! A table whose rows are spread over ranks. Each keeps its own range, as a table of any other kind.
//!
//! Another rank's rows are read and added to as they are in that rank's next round. So ranks wait
//! for each other before they change or drop rows that may still be asked for.

use std::sync::{Arc, Mutex};

use super::{Store, Table, Write};
use crate::base::{Result, ensure};
use crate::storage::{Lane, Matrix, NodeList, ViewMut};
use crate::table::Ranks;
use crate::table::ranks::{Request, runs};

pub(super) struct Spread {
    ranks: Ranks,
    /// Where each rank's rows start, and the last one's end.
    bounds: Arc<[u32]>,
    number: u32,
    pub shard: Arc<Mutex<Table>>,
}

impl Spread {
    pub fn new(ranks: &Ranks, bounds: &Arc<[u32]>, shard: Table) -> Self {
        let shard = Arc::new(Mutex::new(shard));
        let number = ranks.with(|rounds| rounds.register(&shard)).unwrap_or(0);
        Self { ranks: ranks.clone(), bounds: bounds.clone(), number, shard }
    }

    /// For each rank, its rows among `ids` by its own count, and their places.
    fn by_rank(&self, ids: &[u32]) -> Vec<(Vec<u32>, Vec<usize>)> {
        let mut rows = vec![(Vec::new(), Vec::new()); self.ranks.count()];
        for (place, &id) in ids.iter().enumerate() {
            let rank = self.bounds.partition_point(|&bound| bound <= id) - 1;
            rows[rank].0.push(id - self.bounds[rank]);
            rows[rank].1.push(place);
        }
        rows
    }

    pub fn pull(&self, ids: &[u32]) -> Result<Matrix> {
        let mut rows = self.by_rank(ids);
        let shard = self.shard.lock().unwrap();
        let (own, places) = std::mem::take(&mut rows[self.ranks.rank()]);
        let mut out = Matrix::scratch(&shard.device, ids.len(), shard.shape.1)?;
        shard.rows_into(&own, &places, out.view_mut())?;
        drop(shard);
        if own.len() < ids.len() {
            let request = Request { table: self.number, device: &out.device().clone(), rows };
            self.ranks.with(|rounds| rounds.read(&request, out.view_mut())).transpose()?;
        }
        Ok(out)
    }

    pub fn write(&self, Write { mut values, nodes, rows, adds }: Write) -> Result<()> {
        let device = &values.device().clone();
        let ids = nodes.in_graph().ids().slice(rows.clone()).to_vec(device)?;
        let mut others = self.by_rank(&ids);
        let (own, places) = std::mem::take(&mut others[self.ranks.rank()]);
        if own.len() < ids.len() {
            ensure!(adds, "push", "a rank replaces only its own rows");
            // Own nodes ascend, and all others' are in the halo, which does too.
            let request = Request { table: self.number, device, rows: others };
            self.ranks.with(|rounds| rounds.add(&request, values.view())).transpose()?;
            values =
                values.gathered(&Vec::from_iter(places.iter().map(|&place| place as u32)))?.into();
        }
        let mut shard = self.shard.lock().unwrap();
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
