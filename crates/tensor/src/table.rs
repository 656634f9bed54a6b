//! One row for each node, and the order in which rows travel between the host and a GPU.
//!
//! A table on the device is read and written on the compute lane, and needs no more. A table on
//! the host is read on the pull lane and written on the push lane, beside the computing. Six waits
//! keep that right, one for each ordered pair of lanes; they are numbered below.

use std::sync::{Arc, Mutex};

use crate::backend::Event;
use crate::error::ensure;
use crate::var::{Data, Rest};
use crate::{Device, Lane, Matrix, NodeList, Place, Result, Var};

/// A matrix with one row for each node of a graph, zero at first.
pub struct Table {
    matrix: Arc<Matrix>,
    last_pull: Mutex<Option<Event>>,
    /// The end of the latest push, and what it reads until then.
    last_push: Option<(Event, Arc<Matrix>, Arc<NodeList>)>,
}

impl Table {
    /// A table of zeros, stored at `place`, whose rows are delivered to `device`.
    pub fn new(device: &Device, place: Place, nodes: usize, cols: usize) -> Result<Self> {
        let matrix = Arc::new(Matrix::zeros(device, place, nodes, cols)?);
        Ok(Self { matrix, last_pull: Mutex::default(), last_push: None })
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.matrix.rows(), self.matrix.cols())
    }

    /// Where the rows are stored.
    pub fn place(&self) -> Place {
        self.matrix.place()
    }

    /// Where the rows are delivered.
    pub fn device(&self) -> &Device {
        self.matrix.device()
    }

    /// Sets every row to zero.
    pub fn reset(&mut self) -> Result<()> {
        self.device().synchronize()?;
        writable(&mut self.matrix)?.clear()
    }

    /// All rows, after every push so far.
    pub fn to_vec(&self) -> Result<Vec<f32>> {
        self.device().synchronize()?;
        self.matrix.to_vec()
    }

    /// Starts to bring the rows of all `nodes` to the device.
    pub fn pull(&self, nodes: &Arc<NodeList>) -> Result<Pull> {
        self.pull_from(0, nodes)
    }

    /// Starts to bring the rows of the halo of `nodes` to the device.
    pub fn pull_halo(&self, nodes: &Arc<NodeList>) -> Result<Pull> {
        self.pull_from(nodes.own(), nodes)
    }

    fn pull_from(&self, first: usize, nodes: &Arc<NodeList>) -> Result<Pull> {
        self.check(nodes)?;
        let (device, count) = (self.matrix.device(), nodes.count() - first);
        let mut pull = Pull { nodes: nodes.clone(), first, arrival: None };
        if self.place() == Place::Device {
            return Ok(pull);
        }
        let (backend, table) = (&device.backend, self.matrix.view());
        let mut rows = Matrix::scratch(device, count, table.cols)?;
        // 1. The ids are uploaded, and the last user of `rows` is done.
        backend.wait(Lane::Pull, backend.record(Lane::Compute)?)?;
        if let Some((pushed, ..)) = self.last_push {
            // 2. A pull never misses an earlier push.
            backend.wait(Lane::Pull, pushed)?;
        }
        if first == 0 {
            for (to, from) in nodes.runs() {
                backend.copy(Lane::Pull, table.slice(from), rows.view_mut().slice(to))?;
            }
        }
        let halo = nodes.ids().slice(nodes.own()..nodes.count());
        let out = rows.view_mut().slice(nodes.own() - first..count);
        backend.gather(Lane::Pull, table, Some(halo), None, out)?;
        let mut last_pull = self.last_pull.lock().unwrap();
        let arrived = *last_pull.insert(backend.record(Lane::Pull)?);
        pull.arrival = Some((arrived, Arc::new(rows)));
        Ok(pull)
    }

    /// Finishes a pull from this table. `own` gives the rows that a pull of the halo left out;
    /// gradients flow to them alone.
    ///
    /// A table on the device is read only now, so the rows of a pull that is under way must not be
    /// pushed, and the result must be dropped before the next push.
    pub fn deliver(&self, pull: Pull, own: Option<Var>) -> Result<Var> {
        self.check(&pull.nodes)?;
        let (rows, cols) = own.as_ref().map_or((0, self.matrix.cols()), Var::shape);
        let expected = (pull.first, self.matrix.cols());
        ensure!(
            (rows, cols) == expected,
            "pull",
            "expected {expected:?} own rows, got {:?}",
            (rows, cols)
        );
        pull.wait()?;
        let rest = match &pull.arrival {
            Some((_, rows)) => Rest::Delivered(rows.clone()),
            None => Rest::InTable(self.matrix.clone()),
        };
        let slot = own.as_ref().and_then(|own| own.slot);
        let head = own.map(|own| own.matrix()).transpose()?.map(|matrix| (matrix, rows));
        let data = match (head, rest) {
            (Some((all, rows)), _) if rows == pull.nodes.count() => Data::Dense(all),
            (None, Rest::Delivered(all)) => Data::Dense(all),
            (head, rest) => Data::Joined { head, rest },
        };
        Ok(Var { data, nodes: pull.nodes.clone(), rows: pull.nodes.count(), cols, slot })
    }

    /// Writes the own rows of `x` to their nodes.
    pub fn push(&mut self, x: &Var) -> Result<()> {
        self.check(&x.nodes)?;
        let (own, cols) = (x.nodes.own(), self.matrix.cols());
        let fits = x.rows >= own && x.cols == cols;
        ensure!(fits, "push", "expected {own} × {cols} values, got {} × {}", x.rows, x.cols);
        let (rows, backend) = (x.matrix()?, self.device().backend.clone());
        let (place, table) = (self.place(), writable(&mut self.matrix)?.view_mut());
        if place == Place::Device {
            return backend.scatter(Lane::Compute, rows.view().head(own), &x.nodes, table);
        }
        // 3. The rows are computed.
        backend.wait(Lane::Push, backend.record(Lane::Compute)?)?;
        if let Some(pulled) = *self.last_pull.get_mut().unwrap() {
            // 4. A pull never sees a later push.
            backend.wait(Lane::Push, pulled)?;
        }
        backend.scatter(Lane::Push, rows.view().head(own), &x.nodes, table)?;
        let push = (backend.record(Lane::Push)?, rows, x.nodes.clone());
        match self.last_push.replace(push) {
            // 5. The rows of the push before have left, before their memory is used again.
            Some((pushed, ..)) => backend.wait(Lane::Compute, pushed),
            None => Ok(()),
        }
    }

    /// The rows, as a constant for [`Var::in_table`].
    pub fn freeze(self) -> Result<Arc<Matrix>> {
        self.device().synchronize()?;
        Ok(self.matrix.clone())
    }

    fn check(&self, nodes: &NodeList) -> Result<()> {
        let (listed, rows) = (nodes.universe(), self.matrix.rows());
        ensure!(listed == rows, "table", "it has {rows} rows, but the graph has {listed} nodes");
        Ok(())
    }
}

fn writable(matrix: &mut Arc<Matrix>) -> Result<&mut Matrix> {
    ensure!(Arc::strong_count(matrix) == 1, "table", "it cannot change while its rows are in use");
    Ok(Arc::get_mut(matrix).expect("there is no other reference"))
}

impl Drop for Table {
    fn drop(&mut self) {
        if let Some((pushed, ..)) = self.last_push {
            // Wait 5. If the device has failed, its next use reports that.
            let _ = self.device().backend.wait(Lane::Compute, pushed);
        }
    }
}

/// Rows on their way to the device, for [`Table::deliver`].
pub struct Pull {
    nodes: Arc<NodeList>,
    first: usize,
    arrival: Option<(Event, Arc<Matrix>)>,
}

impl Pull {
    fn wait(&self) -> Result<()> {
        match &self.arrival {
            // 6. The rows have arrived, before they are read or their memory is used again.
            Some((arrived, rows)) => rows.device().backend.wait(Lane::Compute, *arrived),
            None => Ok(()),
        }
    }
}

impl Drop for Pull {
    fn drop(&mut self) {
        // If the device has failed, its next use reports that.
        let _ = self.wait();
    }
}
