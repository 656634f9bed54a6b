use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use halograph_tensor::{MemoryKind, NodeList, Table, Var};

use crate::base::{Device, Error, Result, Tensor};

/// The latest embedding of each node at one layer: N rows of D values, zero at first.
///
/// A wrong shape or an id out of range is an error that changes nothing.
///
/// ```
/// use halograph::{Device, History, Tensor};
///
/// let cpu = Device::cpu();
/// let mut history = History::new(&cpu, 5, 2)?;
/// history.push(&Tensor::new(&cpu, &[2, 2], &[1.0, 2.0, 3.0, 4.0])?, &[4, 0])?;
/// assert_eq!(history.pull(&[0, 1, 4])?.to_vec()?, [3.0, 4.0, 0.0, 0.0, 1.0, 2.0]);
/// assert_eq!(history.to_string(), "History(5 × 2, stored on cpu, delivered to cpu)");
/// # Ok::<(), halograph::Error>(())
/// ```
pub struct History {
    table: Table,
}

impl History {
    /// A history that is stored on `device`.
    pub fn new(device: &Device, nodes: usize, width: usize) -> Result<Self> {
        Self::at(MemoryKind::Device, device, nodes, width)
    }

    /// A history that is stored on the host, and whose rows are delivered to `device`. On a GPU,
    /// pulls and pushes return before their rows have moved, and still take effect in order.
    pub fn on_host(device: &Device, nodes: usize, width: usize) -> Result<Self> {
        Self::at(MemoryKind::Host, device, nodes, width)
    }

    fn at(place: MemoryKind, device: &Device, nodes: usize, width: usize) -> Result<Self> {
        Self::made([nodes, width], |nodes, width| Table::new(&device.0, place, nodes, width))
    }

    pub(crate) fn made(
        [nodes, width]: [usize; 2],
        table: impl FnOnce(usize, usize) -> halograph_tensor::Result<Table>,
    ) -> Result<Self> {
        if u32::try_from(nodes).is_err() || !(1..=1 << 24).contains(&width) {
            return Err(Error::bad_input(format!(
                "a history has fewer than 2³² rows and from 1 to 2²⁴ columns, not {nodes} × {width}"
            )));
        }
        Ok(Self { table: table(nodes, width)? })
    }

    /// N, the number of rows.
    pub fn nodes(&self) -> usize {
        self.table.shape().0
    }

    /// D, the number of values in a row.
    pub fn width(&self) -> usize {
        self.table.shape().1
    }

    /// Sets every row to zero.
    pub fn reset(&mut self) -> Result<()> {
        Ok(self.table.reset()?)
    }

    /// A copy of all rows.
    pub fn pull_all(&self) -> Result<Tensor> {
        self.read(&self.all_ids(), self.nodes())
    }

    /// A copy of the rows `ids`, in that order.
    pub fn pull(&self, ids: &[u32]) -> Result<Tensor> {
        self.read(ids, 0)
    }

    /// Replaces all rows.
    pub fn push_all(&mut self, rows: &Tensor) -> Result<()> {
        self.push(rows, &self.all_ids())
    }

    /// Replaces row `ids[i]` with row `i` of `rows`. Where an id stands twice, its last row wins.
    pub fn push(&mut self, rows: &Tensor, ids: &[u32]) -> Result<()> {
        self.check(rows, ids.len())?;
        let mut rows = rows.matrix.clone();
        let mut nodes = self.list(ids, ids.len())?;
        if !ids.is_sorted_by(|a, b| a < b) {
            // Rows are written side by side, so two for one id would race.
            let last: HashMap<u32, u32> = ids.iter().copied().zip(0..).collect();
            let (ids, kept): (Vec<_>, Vec<_>) = last.into_iter().unzip();
            let kept = NodeList::new(self.table.device(), &kept, 0, rows.rows())?;
            rows = Var::in_table(&rows, &Arc::new(kept))?.matrix()?;
            nodes = self.list(&ids, ids.len())?;
        }
        Ok(self.table.push(&Var::new(rows, &nodes)?)?)
    }

    /// Replaces runs of rows, each given as (offset, count), with the rows of `rows` in turn.
    pub fn push_runs(&mut self, rows: &Tensor, runs: &[(usize, usize)]) -> Result<()> {
        let nodes = self.nodes();
        if let Some((offset, count)) = runs.iter().find(|run| run.0.saturating_add(run.1) > nodes) {
            return Err(Error::bad_input(format!(
                "the run of {count} rows from {offset} is out of range for a history of {nodes} rows"
            )));
        }
        self.check(rows, runs.iter().map(|run| run.1).sum())?;
        let ids = runs.iter().flat_map(|&(offset, count)| offset as u32..(offset + count) as u32);
        self.push(rows, &ids.collect::<Vec<_>>())
    }

    fn all_ids(&self) -> Vec<u32> {
        (0..self.nodes() as u32).collect()
    }

    fn read(&self, ids: &[u32], in_runs: usize) -> Result<Tensor> {
        let pull = self.table.pull(&self.list(ids, in_runs)?)?;
        Ok(Tensor::from_matrix(self.table.deliver(pull, None)?.matrix()?))
    }

    fn list(&self, ids: &[u32], own: usize) -> Result<Arc<NodeList>> {
        let nodes = self.nodes();
        if let Some(id) = ids.iter().find(|&&id| id as usize >= nodes) {
            let cause = format!("id {id} is out of range for a history of {nodes} rows");
            return Err(Error::bad_input(cause));
        }
        Ok(Arc::new(NodeList::new(self.table.device(), ids, own, nodes)?))
    }

    fn check(&self, rows: &Tensor, count: usize) -> Result<()> {
        let expected = [count, self.width()];
        let shape = rows.shape();
        let device = self.table.device();
        if shape != expected {
            let cause =
                format!("this push needs rows of the shape {expected:?}, but got {shape:?}");
            return Err(Error::bad_input(cause));
        }
        if !device.shares_memory_with(rows.matrix.device()) {
            let cause = format!("this push needs rows on the history's {device}, but got {rows:?}");
            return Err(Error::bad_input(cause));
        }
        Ok(())
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (nodes, width) = self.table.shape();
        let device = self.table.device();
        let stored = if self.table.is_on_device() { device.to_string() } else { "cpu".into() };
        write!(f, "History({nodes} × {width}, stored on {stored}, delivered to {device})")
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests;
