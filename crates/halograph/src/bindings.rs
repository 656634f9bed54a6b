//! What the command and the Python package need of this crate. It is internal, with no stable interface.

use std::fs::File;
use std::io;
use std::path::Path;

pub use halograph_graph::{
    ARRAYS, Cancellation, Cell, Dataset, MixedColumn, Partition, Progress, ROLES, Status,
    UNLABELLED, localise, printable, without_password, write_table,
};
use halograph_tensor::{Disk, MemoryKind, Table, TableStorage};

use crate::base::{Device, Error, Event, Result, file};
use crate::checkpoint::{Checkpoint, Encoding};
use crate::history::History;
pub use crate::objectives::Cells;
use crate::plan::Purpose;
pub use crate::predict::{columns, rows};
use crate::settings::Settings;
pub use crate::setup::OWN_DATA;
use crate::setup::Setup;
use crate::{download, setup, train};

/// Rewrites a `table` that came from memory under the name `setting`, without the values that `model` ignores.
pub fn forget_ignored(model: &Path, setting: &str, table: &Path) -> Result<()> {
    let Checkpoint { schema, config, .. } = Checkpoint::load(&train::widest_reader(model))?;
    // The labels of a resumed run are made again.
    let ask = config.tables.ask.unwrap_or_default().to_lowercase();
    if !schema.ignores_any(setting) {
        return Ok(());
    }
    file::replace(table, |out| {
        let is_ignored =
            |column: &str| schema.ignores(setting, column) && !ask.contains(&column.to_lowercase());
        halograph_graph::hide_columns(File::open(table)?, is_ignored, out).map_err(io::Error::other)
    })
}

/// Cuts the graph at `data` as training with these `settings` would.
pub fn partition(
    data: &Path,
    settings: &Settings,
    mut emit: impl FnMut(Event) + Send,
) -> Result<Partition> {
    let config = &settings.resolve()?;
    let parts =
        config.batches.num_parts.ok_or_else(|| Error::bad_input("num_parts must be a number"))?;
    setup::on_threads(&config.machine, || {
        let mut setup = Setup::new(config, None, Purpose::Logits, &mut emit)?;
        let graphs = setup.open(data, &Encoding::default(), &mut emit)?;
        let [graph] = &graphs[..] else {
            return Err(Error::bad_input("has three graphs; give one of them").in_file(data));
        };
        let allowance = setup.budget.share(setup.budget.usable());
        Ok(setup::partition(graph, parts, config.batches.partitioner, &allowance)?)
    })
}

/// The graphs of the data set `name`, which is downloaded if it is not below `root`.
pub fn benchmark(
    root: &Path,
    name: &str,
    settings: &Settings,
    mut emit: impl FnMut(Event) + Send,
) -> Result<Vec<Dataset>> {
    let config = &settings.resolve()?;
    let data = download::locate(root, name, &mut emit)?;
    setup::on_threads(&config.machine, || {
        Setup::new(config, None, Purpose::Logits, &mut emit)?.open(
            &data,
            &Encoding::default(),
            &mut emit,
        )
    })
}

/// A history on the host with the `history_dtype` of `settings`, in memory or in a file in `folder`.
pub fn history(shape: [usize; 2], settings: &Settings, folder: Option<&Path>) -> Result<History> {
    let Device(cpu) = &Device::cpu();
    let dtype = settings.resolve()?.machine.history_dtype;
    let disk = folder.map(|folder| Disk::new(folder, cpu)).transpose()?;
    let storage = disk.map_or(TableStorage::Memory(MemoryKind::Device), TableStorage::File);
    History::made(shape, |nodes, width| Table::at(cpu, &storage, dtype, nodes, width))
}
