//! What the command and the Python package need of this crate. It is internal, with no stable interface.

use std::fs::File;
use std::io;
use std::path::Path;

pub use halograph_graph::{
    ARRAYS, Cell, Dataset, MixedColumn, Partition, Progress, ROLES, Status, Stop, UNLABELLED,
    localise, printable, write_table,
};
use halograph_tensor::{Disk, Home, Place, Table};

pub use crate::applied::OWN_DATA;
use crate::checkpoint::Checkpoint;
use crate::checkpoint::Encoding;
use crate::plan::Purpose;
pub use crate::predict::{Cells, columns, rows};
use crate::setup::{self, Setup};
use crate::{Device, Error, Event, History, Result, Settings, download, file};

/// Rewrites a `table` that came from memory as this `setting`, without the values that `model` ignores.
pub fn forget_ignored(model: &Path, setting: &str, table: &Path) -> Result<()> {
    let schema = Checkpoint::load(model)?.schema;
    if !schema.ignores_any(setting) {
        return Ok(());
    }
    file::replace(table, |out| {
        let is_ignored = |column: &str| schema.ignores(setting, column);
        halograph_graph::hide_columns(File::open(table)?, is_ignored, out).map_err(io::Error::other)
    })
}

/// Cuts the graph at `data` as training with these `settings` would.
pub fn partition(
    data: &Path,
    settings: &Settings,
    mut tell: impl FnMut(Event) + Send,
) -> Result<Partition> {
    let config = &settings.resolve()?;
    let parts = config.num_parts.ok_or_else(|| Error::bad_input("num_parts must be a number"))?;
    setup::on_threads(config, || {
        let setup = Setup::new(config, None, Purpose::Logits, &mut tell)?;
        let graphs = setup.open(data, &Encoding::default(), &mut tell)?;
        let [graph] = &graphs[..] else {
            return Err(Error::bad_input("has three graphs; give one of them").in_file(data));
        };
        let room = setup.budget.room(setup.budget.usable());
        Ok(setup::partition(graph, parts, config.partitioner, &room)?)
    })
}

/// The graphs of the data set `name`, which is downloaded if it is not below `root`.
pub fn benchmark(
    root: &Path,
    name: &str,
    settings: &Settings,
    mut tell: impl FnMut(Event) + Send,
) -> Result<Vec<Dataset>> {
    let (config, data) = (&settings.resolve()?, download::locate(root, name, &mut tell)?);
    setup::on_threads(config, || {
        Setup::new(config, None, Purpose::Logits, &mut tell)?.open(
            &data,
            &Encoding::default(),
            &mut tell,
        )
    })
}

/// A history on the host with the `history_dtype` of `settings`, in memory or in a file in `folder`.
pub fn history(shape: [usize; 2], settings: &Settings, folder: Option<&Path>) -> Result<History> {
    let (Device(cpu), dtype) = (&Device::cpu(), settings.resolve()?.history_dtype);
    let disk = folder.map(|folder| Disk::new(folder, cpu)).transpose()?;
    let home = disk.map_or(Home::Memory(Place::Device), Home::File);
    History::made(shape, |nodes, width| Table::at(cpu, &home, dtype, nodes, width))
}
