//! A GPU's table in pinned host memory, and the order in which its rows cross the bus.
//!
//! It is read on the pull lane and written on the push lane, beside the computing. Six waits keep
//! that right, one for each ordered pair of lanes; they are numbered below.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Write;
use crate::base::Result;
use crate::storage::backend::Event;
use crate::storage::{Lane, Matrix, NodeList};

pub(super) struct Pinned {
    matrix: Matrix,
    last_pull: Mutex<Option<Event>>,
    /// The end of the latest write, and what it reads until then.
    last_write: Option<(Event, Write)>,
}

impl Pinned {
    pub fn new(matrix: Matrix) -> Self {
        Self { matrix, last_pull: Mutex::default(), last_write: None }
    }

    pub fn reset(&mut self) -> Result<()> {
        self.matrix.device().synchronize()?;
        self.matrix.clear()
    }

    /// `rows` start with the first own node or in the halo.
    pub fn pull(&self, nodes: &NodeList, rows: Range<usize>) -> Result<Crossing> {
        let device = self.matrix.device();
        let table = self.matrix.view();
        let backend = &device.backend;
        let mut out = Matrix::scratch(device, rows.len(), table.cols)?;
        // 1. The ids are uploaded, and the last user of `out` is done.
        backend.wait(Lane::Pull, backend.record(Lane::Compute)?)?;
        if let Some((written, _)) = self.last_write {
            // 2. A pull never misses an earlier write.
            backend.wait(Lane::Pull, written)?;
        }
        if rows.start == 0 {
            for (to, from) in nodes.runs() {
                backend.copy(Lane::Pull, table.slice(from), out.view_mut().slice(to))?;
            }
        }
        let first = nodes.own().max(rows.start);
        let halo = nodes.ids().slice(first..rows.end);
        let rest = out.view_mut().slice(first - rows.start..rows.len());
        backend.gather(Lane::Pull, table, Some(halo), None, rest)?;
        let arrived = *self.last_pull.lock().unwrap().insert(backend.record(Lane::Pull)?);
        Ok(Crossing { arrived, rows: out.into() })
    }

    pub fn write(&mut self, write: Write) -> Result<()> {
        let backend = self.matrix.device().backend.clone();
        // 3. The rows are computed.
        backend.wait(Lane::Push, backend.record(Lane::Compute)?)?;
        if let Some(pulled) = *self.last_pull.get_mut().unwrap() {
            // 4. A pull never sees a later write.
            backend.wait(Lane::Push, pulled)?;
        }
        write.apply(Lane::Push, self.matrix.view_mut())?;
        match self.last_write.replace((backend.record(Lane::Push)?, write)) {
            // 5. The rows of the write before have left, before their memory is used again.
            Some((written, _)) => backend.wait(Lane::Compute, written),
            None => Ok(()),
        }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Some((written, _)) = self.last_write {
            // Wait 5. If the device has failed, its next use reports that.
            let _ = self.matrix.device().backend.wait(Lane::Compute, written);
        }
    }
}

/// Rows on the bus.
pub(super) struct Crossing {
    arrived: Event,
    rows: Arc<Matrix>,
}

impl Crossing {
    pub fn arrive(&self) -> Result<Arc<Matrix>> {
        // 6. The rows have arrived, before they are read or their memory is used again.
        self.rows.device().backend.wait(Lane::Compute, self.arrived)?;
        Ok(self.rows.clone())
    }
}

impl Drop for Crossing {
    fn drop(&mut self) {
        // If the device has failed, its next use reports that.
        let _ = self.arrive();
    }
}
