//! Whether batches fit, and where the graph and the tables go beside them.

use halograph_graph::PartSize;

use super::{DataSize, Parts, Plan, Planner};
use crate::config::HistoryPlace;
use crate::engine::{Item, StoragePlan, Tier};

/// The bytes of a typical batch.
struct Needs {
    /// Its matrices on a GPU, which cannot page, and so needs room for a hub too.
    device: u64,
    /// Its matrices on the host.
    pooled: u64,
    /// Its lists on the host, and a hub's. They cannot be paged.
    lists: u64,
}

impl Needs {
    fn host(&self) -> u64 {
        self.pooled + self.lists
    }
}

impl Planner {
    /// The plan in which a typical batch fits, if there is one.
    pub(super) fn fit(&self, parts: &Parts, batch_size: usize) -> Option<Plan> {
        [true, false].into_iter().find_map(|resident| {
            let needs = self.needs(parts, batch_size, resident);
            let device = self.device.unwrap_or(0).checked_sub(needs.device)?;
            let mut storage = self.fill(parts, device, self.host.checked_sub(needs.host())?);
            if self.device.is_some() && self.ranks == 1 {
                let free = device + self.demand.only_training(&self.batch(parts, batch_size));
                self.place_in_flight(&mut storage, free);
            }
            let is_resident =
                self.ranks == 1 && storage.0.iter().all(|placed| placed.2 == Tier::Device);
            let holds = !resident || is_resident;
            holds.then(|| self.around(storage, parts, batch_size, &needs))
        })
    }

    /// Of so many bytes of a GPU that are `free` in inference but for `storage`, some take the
    /// history that a stage reads and the one that it writes, or else one of them.
    fn place_in_flight(&self, storage: &mut StoragePlan, free: u64) {
        let room = free.saturating_sub(storage.bytes_at(Tier::Device));
        let crossing = self.demand.read_again.iter().enumerate().map(|(stage, &is_read)| {
            let item = Item::History(stage);
            if is_read && storage.of(item) != Tier::Device { storage.bytes_of(item) } else { 0 }
        });
        let crossing = Vec::from_iter(crossing);
        let choices =
            crossing.windows(2).map(|two| two[0] + two[1]).chain(crossing.iter().copied());
        // The pool asks for a sixteenth more.
        if let Some(bytes @ 1..) = choices.filter(|bytes| bytes + bytes / 16 <= room).max() {
            storage.0.push((Item::InFlight, bytes, Tier::Device));
        }
    }

    /// The plan that fits, or else one that leaves the batches all the room that they can use.
    pub fn plan(&self, parts: &Parts, batch_size: usize) -> Plan {
        self.fit(parts, batch_size).unwrap_or_else(|| {
            let needs = self.needs(parts, batch_size, false);
            self.around(
                self.fill(parts, 0, self.host.saturating_sub(needs.host())),
                parts,
                batch_size,
                &needs,
            )
        })
    }

    /// Whether the host has room for these batches. A GPU that has none says so when it is full.
    pub fn fits_host(&self, parts: &Parts, batch_size: usize) -> bool {
        self.fit(parts, batch_size).is_some()
            || self.needs(parts, batch_size, false).host() <= self.host
    }

    /// The least memory on the host that they fit in.
    pub fn least_host(mut self, parts: &Parts, batch_size: usize) -> u64 {
        // With more memory, the data set may stay in it while the engine is built.
        let size = &mut self.demand.size;
        size.held = size.held.max(size.data_bytes());
        let mut low = 0;
        let mut high = self.needs(parts, batch_size, false).host();
        while low < high {
            self.host = low.midpoint(high);
            let fits = self.fits_host(parts, batch_size);
            (low, high) = if fits { (low, self.host) } else { (self.host + 1, high) };
        }
        high
    }

    /// The host's memory that they take even if all their matrices are paged.
    pub fn unpageable(&self, parts: &Parts, batch_size: usize) -> u64 {
        self.needs(parts, batch_size, false).lists
    }

    /// A batch of typical parts that share no neighbours.
    fn batch(&self, parts: &Parts, batch_size: usize) -> PartSize {
        let DataSize { nodes, entries, .. } = self.demand.size;
        let part = parts.typical;
        let own = (part.own * batch_size).min(nodes as usize);
        let halo = (part.halo * batch_size).min(nodes as usize - own);
        PartSize { own, halo, entries: (part.entries * batch_size as u64).min(entries), cut: 0 }
    }

    fn needs(&self, parts: &Parts, batch_size: usize, resident: bool) -> Needs {
        let demand = &self.demand;
        let batch = &self.batch(parts, batch_size);
        let hub = &parts.hub;
        let (travelling, block) =
            if resident { (0, 0) } else { (demand.travelling(batch), demand.block(batch, true)) };
        // Two blocks are matrices while the next batch is prepared, and two are on their way there.
        let all = demand.computing(batch) + travelling + block * 3 / 2;
        let lists = 2 * block + demand.block(hub, !resident);
        // Three lists of nodes may each have a position for every node.
        let all = all + 12 * demand.size.nodes;
        match self.device {
            Some(_) => Needs {
                device: all + demand.computing(hub) + demand.travelling(hub),
                pooled: travelling,
                lists,
            },
            None => Needs { device: 0, pooled: all, lists },
        }
    }

    /// The pool gets all that `storage` and the lists leave.
    fn around(
        &self,
        storage: StoragePlan,
        parts: &Parts,
        batch_size: usize,
        needs: &Needs,
    ) -> Plan {
        let stored =
            storage.bytes_at(if self.device.is_some() { Tier::Host } else { Tier::Device });
        let pool = self.host.saturating_sub(stored + needs.lists);
        let computing = if self.device.is_some() { 0 } else { self.demand.computing(&parts.hub) };
        let largest = needs.pooled + computing + self.demand.travelling(&parts.hub);
        // The estimates have a margin, so a batch that is a little larger than most is not paged.
        let paged = if largest / 5 * 4 > pool { largest } else { 0 };
        let memory = stored + needs.lists + largest.min(pool);
        Plan { storage, pool, memory, batch: self.batch(parts, batch_size), paged }
    }

    /// The most that one rank holds of an item of so many `bytes`.
    fn held(&self, parts: &Parts, item: Item, bytes: u64) -> u64 {
        let size = &self.demand.size;
        let count = parts.count.div_ceil(self.ranks) as f64;
        let share = |of_part: u64, of_all: u64| {
            (bytes as f64 * (count * of_part as f64 / of_all as f64).min(1.0)) as u64
        };
        match item {
            _ if self.ranks == 1 => bytes,
            // Its rows are kept both ways, with offsets for all nodes, and with its halo's sparse features.
            Item::Graph => {
                2 * share(parts.typical.entries + parts.hub.entries + 1, size.entries + 1)
                    + 16 * size.nodes
                    + size.sparse_bytes()
            }
            _ => share((parts.typical.own + parts.hub.own) as u64, size.nodes),
        }
    }

    /// Gives each item in turn the fastest tier that has room for it.
    fn fill(&self, parts: &Parts, mut device: u64, mut host: u64) -> StoragePlan {
        // The graph and the features are laid out while the data set still holds its memory.
        let mut while_building = self.host.saturating_sub(self.demand.size.held);
        let items = self.demand.items.iter().map(|&(item, bytes)| {
            let bytes = self.held(parts, item, bytes);
            let requested = if matches!(item, Item::History(_)) {
                self.history_place
            } else {
                HistoryPlace::Auto
            };
            let on_gpu = self.device.is_some()
                && (requested == HistoryPlace::Device
                    || requested == HistoryPlace::Auto && bytes <= device);
            let building = match item {
                Item::Graph => bytes + if on_gpu { 0 } else { bytes / 2 },
                Item::Input(_) if !on_gpu => bytes,
                _ => 0,
            };
            let tier = match while_building.checked_sub(building) {
                Some(left) if on_gpu || bytes <= host => {
                    let free = if on_gpu { &mut device } else { &mut host };
                    *free = free.saturating_sub(bytes);
                    while_building =
                        if on_gpu { while_building } else { left + building.saturating_sub(bytes) };
                    if on_gpu || self.device.is_none() { Tier::Device } else { Tier::Host }
                }
                _ => Tier::File,
            };
            (item, bytes, tier)
        });
        StoragePlan(items.collect())
    }
}
