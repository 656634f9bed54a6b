//! From a budget to the parts, the batch size, and the place of the graph and of each table.
//!
//! Batches come first, since they decide how a model learns: they are the usual ones, or as near as
//! fits. The graph and the tables then fill the device, then the host, and the rest goes to files.
//! What a batch's matrices take is an estimate; [`Plan::pool`] holds where that falls short.

mod batches;
mod budget;
mod demand;
mod fit;
mod size;

use halograph_graph::PartSize;

pub(crate) use self::budget::ProcessBudget;
pub(crate) use self::demand::MemoryDemand;
pub(crate) use self::size::{DataSize, Purpose, Workload};
use crate::config::HistoryPlace;
use crate::engine::{Item, StoragePlan, Tier};

/// `num_parts` or `batch_size`.
#[derive(Clone, Copy)]
pub(crate) struct Requested {
    pub value: Option<usize>,
    /// Whether the user asked for it. One from a preset or a model file yields to the budget.
    pub is_explicit: bool,
}

pub(crate) struct Plan {
    pub storage: StoragePlan,
    /// The most that the host's short-lived matrices may take. Past it they are paged.
    pub pool: u64,
    /// The host's memory that the graph, the tables and a batch are expected to take.
    pub memory: u64,
    /// A typical batch.
    pub batch: PartSize,
    /// What the largest batch is expected to page.
    pub paged: u64,
}

impl Plan {
    pub fn disk(&self) -> u64 {
        self.storage.bytes_at(Tier::File) + self.paged
    }

    /// Gives the halos some of so many `spare` bytes of the disk, unless all files will stay in the
    /// system's `cache`. It keeps the tables that are read most, so those may do without.
    pub fn place_halos(&mut self, cache: u64, spare: u64) {
        let in_files = |is_kind: fn(Item) -> bool| {
            let placed =
                self.storage.0.iter().filter(move |it| it.2 == Tier::File && is_kind(it.0));
            placed.map(|placed| placed.1)
        };
        let inputs = in_files(|item| matches!(item, Item::Input(_) | Item::Ids));
        let histories = || in_files(|item| matches!(item, Item::History(_)));
        // Training reads all histories at once, but little of the last.
        let in_training = histories().sum::<u64>() - histories().next_back().unwrap_or(0);
        let at_once = inputs.chain(histories()).fold(in_training, u64::max);
        // A third of the cache holds what only passes through.
        let of_all = at_once > cache / 3 * 2;
        let bytes = at_once.min(spare / 2);
        if bytes > 0 && (of_all || self.storage.bytes_at(Tier::File) > cache) {
            self.storage.0.push((Item::Halos { of_all }, bytes, Tier::File));
        }
    }
}

/// The parts that a graph was cut into, or is expected to be.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    count: usize,
    /// Larger than three in four, so that a hub does not decide the size of all batches.
    typical: PartSize,
    /// What the largest has beyond that.
    hub: PartSize,
    /// The entries between parts.
    pub cut: u64,
}

impl Parts {
    pub fn of(sizes: &[PartSize]) -> Self {
        let ranked = |rank: usize| {
            let pick = |field: fn(&PartSize) -> u64| {
                *Vec::from_iter(sizes.iter().map(field)).select_nth_unstable(rank).1
            };
            let own = pick(|part| part.own as u64) as usize;
            let halo = pick(|part| part.halo as u64) as usize;
            PartSize { own, halo, entries: pick(|part| part.entries), cut: 0 }
        };
        let typical = ranked((sizes.len() - 1) * 3 / 4);
        let most = ranked(sizes.len() - 1);
        let own = most.own - typical.own;
        let halo = most.halo - typical.halo;
        let hub = PartSize { own, halo, entries: most.entries - typical.entries, cut: 0 };
        Self { count: sizes.len(), typical, hub, cut: sizes.iter().map(|part| part.cut).sum() }
    }
}

/// Plans for one graph.
pub(crate) struct Planner {
    pub demand: MemoryDemand,
    pub history_place: HistoryPlace,
    /// The bytes that batches, the graph and tables may take on the host, and on a GPU.
    pub host: u64,
    pub device: Option<u64>,
    /// Those that share the parts.
    pub ranks: usize,
    pub num_parts: Requested,
    pub batch_size: Requested,
}
