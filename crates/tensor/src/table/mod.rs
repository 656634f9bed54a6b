//! One row for each node: features, histories, carries and their gradients.
//!
//! Wherever the rows are stored, a pull sees every earlier write and no later one.

mod disk;
mod file;
mod halos;
mod pinned;
mod queue;
pub(crate) mod ranks;
mod rows;
mod spread;

use std::ops::Range;
use std::sync::Arc;

pub use self::disk::Disk;
use self::file::RowFile;
pub use self::halos::Halos;
use self::pinned::{Crossing, Pinned};
use self::queue::Task;
pub use self::ranks::{Failure, Parcels, Ranks, Transport};
use self::spread::Spread;
use crate::base::{Dtype, Result, ensure};
use crate::storage::{Device, Lane, Matrix, MemoryKind, NodeList, ViewMut};
use crate::tape::{Activation, Data, Rest, Var};

/// The mean bytes in a run of nodes from which a GPU gains by a launch for each.
const LONG_RUN: usize = 1 << 20;

/// Where a table's rows are stored.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum TableStorage {
    Memory(MemoryKind),
    File(Arc<Disk>),
}

/// A matrix with one row for each node of a graph, zero at first.
pub struct Table {
    device: Device,
    shape: (usize, usize),
    dtype: Dtype,
    store: Store,
    /// See [`Table::mirror`].
    mirror: Option<Arc<Matrix>>,
}

/// Rows of packed words.
enum Store {
    /// Read and written on the compute lane, which needs no further order.
    Device(Arc<Matrix>),
    Host(Pinned),
    File(RowFile),
    Spread(Spread),
}

/// Rows on their way to the device, for [`Table::deliver`].
pub struct Pull {
    nodes: Arc<NodeList>,
    /// The places in `nodes`.
    rows: Range<usize>,
    way: Way,
}

enum Way {
    Here,
    Bus(Crossing),
    /// From a file, or from other ranks.
    Queued(Task<Matrix>),
}

/// Rows on their way into a table.
struct Write {
    /// Its first rows are for the places `rows` in `nodes`.
    values: Arc<Matrix>,
    nodes: Arc<NodeList>,
    rows: Range<usize>,
    adds: bool,
}

impl Table {
    /// A table of f32 in memory, whose rows are delivered to `device`.
    pub fn new(device: &Device, place: MemoryKind, nodes: usize, cols: usize) -> Result<Self> {
        Self::at(device, &TableStorage::Memory(place), Dtype::F32, nodes, cols)
    }

    /// A table of any kind.
    pub fn at(
        device: &Device,
        storage: &TableStorage,
        dtype: Dtype,
        nodes: usize,
        cols: usize,
    ) -> Result<Self> {
        let words = dtype.words(cols);
        let store = match storage {
            TableStorage::File(disk) => Store::File(RowFile::new(disk, nodes, words)?),
            TableStorage::Memory(place) => match Matrix::zeros(device, *place, nodes, words)? {
                matrix if matrix.place() == MemoryKind::Host => Store::Host(Pinned::new(matrix)),
                matrix => Store::Device(matrix.into()),
            },
        };
        Ok(Self { device: device.clone(), shape: (nodes, cols), dtype, store, mirror: None })
    }

    /// A table of which each of the `ranks` has the rows between two of `bounds`, at its own `storage`.
    pub fn spread(
        device: &Device,
        storage: &TableStorage,
        dtype: Dtype,
        (ranks, bounds): (&Ranks, &Arc<[u32]>),
        cols: usize,
    ) -> Result<Self> {
        let [own, nodes] = [bounds[ranks.rank() + 1] - bounds[ranks.rank()], bounds[ranks.count()]]
            .map(|count| count as usize);
        if ranks.count() == 1 {
            return Self::at(device, storage, dtype, nodes, cols);
        }
        let shard = Self::at(device, storage, Dtype::F32, own, dtype.words(cols))?;
        let store = Store::Spread(Spread::new(ranks, bounds, shard)?);
        Ok(Self { device: device.clone(), shape: (nodes, cols), dtype, store, mirror: None })
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// Whether the rows are stored where they are delivered.
    pub fn is_on_device(&self) -> bool {
        matches!(self.store, Store::Device(_))
    }

    /// Whether they are in a file of this process.
    pub fn is_in_file(&self) -> bool {
        matches!(self.store, Store::File(_))
    }

    /// All rows, to change in place, if they are f32 and on the device.
    pub fn resident(&mut self) -> Option<&mut Matrix> {
        match (&mut self.store, self.dtype) {
            (Store::Device(matrix), Dtype::F32) => Arc::get_mut(matrix),
            _ => None,
        }
    }

    /// Where the rows are delivered.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The bytes of its rows, as they are stored.
    pub fn bytes(&self) -> u64 {
        4 * (self.shape.0 * self.dtype.words(self.shape.1)) as u64
    }

    /// From now on, writes also go to a short-lived copy on the device, and pulls read that. The copy
    /// starts with no values, so every row must be replaced before it is read.
    pub fn mirror(&mut self) -> Result<()> {
        let is_apart = matches!(self.store, Store::Host(_) | Store::File(_));
        ensure!(is_apart, "table", "only one on the host or in a file can be mirrored");
        let words = self.dtype.words(self.shape.1);
        self.mirror = Some(Matrix::scratch(&self.device, self.shape.0, words)?.into());
        Ok(())
    }

    /// Lets go of any such copy. No pull may be under way.
    pub fn end_mirror(&mut self) {
        self.mirror = None;
    }

    /// All rows, if they are where they are delivered.
    fn at_hand(&self) -> Option<&Arc<Matrix>> {
        if let Store::Device(matrix) = &self.store { Some(matrix) } else { self.mirror.as_ref() }
    }

    /// Sets every row to zero.
    pub fn reset(&mut self) -> Result<()> {
        self.end_mirror();
        match &mut self.store {
            Store::Device(matrix) => writable(matrix)?.clear(),
            Store::Host(pinned) => pinned.reset(),
            Store::File(file) => file.reset(),
            Store::Spread(spread) => spread.reset(),
        }
    }

    /// The rows `ids`, on the host.
    pub fn read(&self, ids: &[u32]) -> Result<Vec<f32>> {
        self.fetch(ids)?.to_vec()
    }

    /// The same on the device.
    pub fn fetch(&self, ids: &[u32]) -> Result<Var> {
        let own = if ids.is_sorted() { ids.len() } else { 0 };
        let nodes = Arc::new(NodeList::new(&self.device, ids, own, self.shape.0)?);
        self.deliver(self.pull(&nodes)?, None)
    }

    /// Replaces the rows from `first` on with `values` from the host.
    pub fn write(&mut self, first: usize, values: &[f32]) -> Result<()> {
        let ids = (first..first + values.len() / self.shape.1).map(|id| id as u32);
        self.write_rows(&Vec::from_iter(ids), values)
    }

    /// The same for the rows `ids`, which ascend.
    pub fn write_rows(&mut self, ids: &[u32], values: &[f32]) -> Result<()> {
        let rows = Matrix::new(&self.device, values, self.shape.1)?;
        let nodes = NodeList::new(&self.device, ids, ids.len(), self.shape.0)?;
        self.push(&Var::new(rows.into(), &nodes.into())?)
    }

    /// Tells a table in a file which `halos` will be pulled next, and how many `bytes` of the disk
    /// it may take to read them in long runs. That changes no row of any pull.
    pub fn announce(&mut self, halos: Halos, bytes: u64) {
        if let Store::File(file) = &mut self.store {
            file.announce(halos, bytes);
        }
    }

    /// Starts to bring the rows of all `nodes` to the device.
    pub fn pull(&self, nodes: &Arc<NodeList>) -> Result<Pull> {
        self.pull_rows(nodes, 0..nodes.count())
    }

    /// The same for the own nodes.
    pub fn pull_own(&self, nodes: &Arc<NodeList>) -> Result<Pull> {
        self.pull_rows(nodes, 0..nodes.own())
    }

    /// The same for the halo.
    pub fn pull_halo(&self, nodes: &Arc<NodeList>) -> Result<Pull> {
        self.pull_rows(nodes, nodes.own()..nodes.count())
    }

    /// The same for all but so many `first` nodes, which are none or at least the own ones.
    pub fn pull_after(&self, nodes: &Arc<NodeList>, first: usize) -> Result<Pull> {
        self.pull_rows(nodes, first..nodes.count())
    }

    fn pull_rows(&self, nodes: &Arc<NodeList>, rows: Range<usize>) -> Result<Pull> {
        self.check(nodes)?;
        let way = match &self.store {
            Store::Device(_) => Way::Here,
            _ if self.mirror.is_some() => Way::Here,
            Store::Host(pinned) => Way::Bus(pinned.pull(nodes.in_graph(), rows.clone())?),
            Store::File(file) => Way::Queued(file.pull(nodes.in_graph(), rows.clone())?),
            Store::Spread(spread) => Way::Queued(
                spread.pull(nodes.in_graph().ids().slice(rows.clone()).to_vec(&self.device)?)?,
            ),
        };
        Ok(Pull { nodes: nodes.clone(), rows, way })
    }

    /// Finishes a pull from this table. `own` gives the rows that a pull of the halo left out;
    /// gradients flow to them alone.
    ///
    /// A table on the device is read only now, so the rows of a pull that is under way must not be
    /// written, and the result must be dropped before the next write.
    pub fn deliver(&self, pull: Pull, own: Option<Var>) -> Result<Var> {
        let Pull { nodes, rows, way } = pull;
        let cols = self.shape.1;
        self.check(&nodes)?;
        let given = own.as_ref().map_or((0, cols), Var::shape);
        let needed = (rows.start, cols);
        ensure!(given == needed, "pull", "expected {needed:?} own rows, got {given:?}");
        let packed = match (way, self.at_hand()) {
            (Way::Here, Some(matrix)) => Rest::InTable(matrix.clone()),
            (Way::Bus(crossing), _) => Rest::Delivered(crossing.arrive()?),
            (Way::Queued(task), _) => Rest::Delivered(task.wait()?.moved_to(&self.device)?.into()),
            (Way::Here, _) => unreachable!("a pull is delivered by its own table"),
        };
        let rest = self.unpacked(packed, nodes.in_graph(), rows.clone())?;
        let slot = own.as_ref().and_then(|own| own.slot);
        let is_stored = |own: &Var| match (own.table(), &rest) {
            (Some(theirs), Rest::InTable(table)) => Arc::ptr_eq(theirs, table),
            _ => false,
        };
        let head = own.filter(|own| !is_stored(own)).map(|own| own.matrix()).transpose()?;
        let data = match (head, rest) {
            (Some(all), _) if rows.is_empty() => Data::Dense(all),
            (None, Rest::Delivered(all)) => Data::Dense(all),
            (head, rest) => Data::Joined { head: head.map(|head| (head, rows.start)), rest },
        };
        Ok(Var { data, nodes, rows: rows.end, cols, slot })
    }

    fn unpacked(&self, packed: Rest, nodes: &NodeList, rows: Range<usize>) -> Result<Rest> {
        let (from, ids) = match &packed {
            _ if self.dtype == Dtype::F32 => return Ok(packed),
            Rest::InTable(table) => (table, Some(nodes.ids().slice(rows.clone()))),
            Rest::Delivered(words) => (words, None),
        };
        let mut out = Matrix::scratch(&self.device, rows.len(), self.shape.1)?;
        self.device.backend.unpack(self.dtype, from.view(), ids, out.view_mut())?;
        Ok(Rest::Delivered(out.into()))
    }

    /// Writes the own rows of `x` to their nodes.
    pub fn push(&mut self, x: &Var) -> Result<()> {
        let (own, cols) = (x.nodes.own(), self.shape.1);
        let fits = x.rows >= own && x.cols == cols;
        ensure!(fits, "push", "expected {own} × {cols} values, got {} × {}", x.rows, x.cols);
        if let Some((activation, table)) = self.direct(x)? {
            let mut runs = x.nodes.in_graph().runs();
            return runs
                .try_for_each(|(rows, ids)| activation.write(rows, table.view_mut().slice(ids)));
        }
        let values = self.packed(x)?;
        self.store(Write { values, nodes: x.nodes.clone(), rows: 0..own, adds: false })
    }

    /// Its first rows are the own rows of `x`, as they are stored.
    fn packed(&self, x: &Var) -> Result<Arc<Matrix>> {
        let (values, own) = (x.matrix()?, x.nodes.own());
        if self.dtype == Dtype::F32 {
            return Ok(values);
        }
        let mut words = Matrix::scratch(&self.device, own, self.dtype.words(x.cols))?;
        self.device.backend.pack(self.dtype, values.view().head(own), words.view_mut())?;
        Ok(words.into())
    }

    /// The own rows of `x`, as a pull would give them after a push.
    pub fn rounded(&self, x: Var) -> Result<Var> {
        if self.dtype == Dtype::F32 {
            return Ok(x.own());
        }
        let mut values = Matrix::scratch(&self.device, x.nodes.own(), x.cols)?;
        self.device.backend.unpack(self.dtype, self.packed(&x)?.view(), None, values.view_mut())?;
        Var::new(values.into(), &x.nodes)
    }

    /// [`Self::push`], which gives the own rows back for [`Self::deliver`].
    pub fn push_and_keep(&mut self, x: Var) -> Result<Var> {
        let x = if self.direct(&x)?.is_some() { x } else { x.fetched()? };
        self.push(&x)?;
        let data = match (x.data, &self.store) {
            (Data::Activated(_), Store::Device(table)) => {
                Data::Joined { head: None, rest: Rest::InTable(table.clone()) }
            }
            (data, _) => data,
        };
        Ok(Var { data, ..x }.own())
    }

    /// If `x` is best computed in the table. A GPU takes a launch for each run of nodes.
    fn direct<'a>(&'a mut self, x: &'a Var) -> Result<Option<(&'a Activation, &'a mut Matrix)>> {
        self.check(&x.nodes)?;
        let runs = x.nodes.in_graph().runs().len();
        let are_long = runs <= 1 || 4 * x.nodes.own() * x.cols >= LONG_RUN * runs;
        let is_plain = self.dtype == Dtype::F32 && (self.device.gpu().is_none() || are_long);
        Ok(match (&x.data, &mut self.store) {
            (Data::Activated(activation), Store::Device(table)) if is_plain => {
                Some((activation, writable(table)?))
            }
            _ => None,
        })
    }

    /// Adds `values` to the rows of the nodes from place `first` in `nodes`, whose own nodes and
    /// halo must each ascend. Only a table of f32 can sum.
    pub fn add(&mut self, nodes: &Arc<NodeList>, first: usize, values: Matrix) -> Result<()> {
        let rows = first..first + values.rows();
        let cols = values.cols();
        let fits = rows.end <= nodes.count() && cols == self.shape.1;
        ensure!(fits, "add", "rows {rows:?} of {cols} columns do not fit the table and its nodes");
        let can_sum = self.dtype == Dtype::F32 && nodes.in_graph().ascends();
        ensure!(can_sum, "add", "it needs a table of f32, and ascending nodes");
        self.store(Write { values: values.into(), nodes: nodes.clone(), rows, adds: true })
    }

    fn store(&mut self, write: Write) -> Result<()> {
        self.check(&write.nodes)?;
        if let Some(mirror) = &mut self.mirror {
            write.apply(Lane::Compute, writable(mirror)?.view_mut())?;
        }
        match &mut self.store {
            Store::Device(matrix) => write.apply(Lane::Compute, writable(matrix)?.view_mut()),
            Store::Host(pinned) => pinned.write(write),
            Store::File(file) => file.write(write),
            Store::Spread(spread) => spread.write(write),
        }
    }

    fn check(&self, nodes: &NodeList) -> Result<()> {
        let listed = nodes.in_graph().universe();
        let rows = self.shape.0;
        ensure!(listed == rows, "table", "it has {rows} rows, but the graph has {listed} nodes");
        Ok(())
    }
}

impl Write {
    fn apply(&self, lane: Lane, mut table: ViewMut) -> Result<()> {
        let backend = &self.values.device().backend;
        let nodes = self.nodes.in_graph();
        let values = self.values.view();
        let Range { start, end } = self.rows.clone();
        if !self.adds {
            return backend.scatter(lane, values.head(end), nodes, table);
        }
        let middle = nodes.own().clamp(start, end);
        [start..middle, middle..end].into_iter().filter(|rows| !rows.is_empty()).try_for_each(
            |rows| {
                let from = values.slice(rows.start - start..rows.end - start);
                backend.scatter_add(lane, from, nodes.ids().slice(rows), table.reborrow())
            },
        )
    }
}

fn writable(matrix: &mut Arc<Matrix>) -> Result<&mut Matrix> {
    ensure!(Arc::strong_count(matrix) == 1, "table", "it cannot change while its rows are in use");
    Ok(Arc::get_mut(matrix).expect("there is no other reference"))
}
