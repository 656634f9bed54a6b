//! From a budget to the parts, the batch size, and the place of the graph and of each table.
//!
//! Batches come first, since they decide how a model learns: they are the usual ones, or as near as
//! fits. The graph and the tables then fill the device, then the host, and the rest goes to files.
//! A batch's memory is an estimate, but the budget does not hang on it: see [`Plan::pool`].

mod budget;
mod demand;
mod placement;

use halograph_graph::{PartSize, Partition, choose_batches};

pub(crate) use self::budget::Budget;
pub(crate) use self::demand::{Demand, Purpose, Size};
pub(crate) use self::placement::{Bytes, Item, Placement, Spot};
use crate::Result;
use crate::settings::{Config, HistoryPlace};

/// Before the graph is cut, a part is taken to have this many halo nodes for each own one.
const GUESSED_HALO: f64 = 3.0;
/// To fit the budget, the graph is cut at most this often, and into parts no smaller than this.
const CUTS: usize = 3;
const SMALLEST_PART: u64 = 64;
/// A smaller batch needs parts from all over the graph, for its gradient to stand for the whole.
const SMALLEST_LONE_PART: usize = 1 << 14;

/// How a graph is cut. With the data and the settings, it decides every bit of a run.
#[derive(Clone)]
pub(crate) struct Batches {
    pub partition: Partition,
    pub batch_size: usize,
}

/// `num_parts` or `batch_size`.
#[derive(Clone, Copy)]
pub(crate) struct Wish {
    pub value: Option<usize>,
    /// Whether the user asked for it. One from a preset or a model file yields to the budget.
    pub is_firm: bool,
}

pub(crate) struct Plan {
    pub placement: Placement,
    /// The most that the host's short-lived matrices may take. Past it they are paged.
    pub pool: u64,
    /// The host's memory that a batch is expected to take.
    pub working: u64,
    /// A typical batch.
    pub batch: PartSize,
    /// What the largest part is expected to page.
    pub paged: u64,
}

impl Plan {
    pub fn disk(&self) -> u64 {
        self.placement.bytes_at(Spot::File) + self.paged
    }
}

/// The parts that a graph was cut into, or is expected to be.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    count: usize,
    /// Larger than three in four, so that a hub does not decide the size of all batches.
    typical: PartSize,
    largest: PartSize,
    /// The entries between parts.
    pub cut: u64,
}

impl Parts {
    pub fn of(sizes: &[PartSize]) -> Self {
        let ranked = |rank: usize| {
            let pick = |field: fn(&PartSize) -> u64| {
                *Vec::from_iter(sizes.iter().map(field)).select_nth_unstable(rank).1
            };
            let (own, halo) =
                (pick(|part| part.own as u64) as usize, pick(|part| part.halo as u64) as usize);
            PartSize { own, halo, entries: pick(|part| part.entries), cut: 0 }
        };
        Self {
            count: sizes.len(),
            typical: ranked((sizes.len() - 1) * 3 / 4),
            largest: ranked(sizes.len() - 1),
            cut: sizes.iter().map(|part| part.cut).sum(),
        }
    }
}

/// Plans for one graph.
pub(crate) struct Planner<'a> {
    pub demand: Demand,
    pub config: &'a Config,
    /// The bytes that batches, the graph and tables may take on the host, and on a GPU.
    pub host: u64,
    pub device: Option<u64>,
    pub num_parts: Wish,
    pub batch_size: Wish,
}

impl Planner<'_> {
    /// Chooses batches that fit if any do. `cut` partitions the graph, and `measure` reads it.
    pub fn batches(
        &self,
        cut: impl Fn(usize) -> Result<Partition>,
        measure: impl Fn(&Partition) -> Result<Parts>,
    ) -> Result<(Batches, Parts)> {
        let (mut count, most) = (self.first_count(), self.most_parts());
        for attempt in 1.. {
            let partition = cut(count)?;
            let parts = measure(&partition)?;
            let batch_size = self.batch_size_for(&parts);
            let is_last = self.num_parts.is_firm || count >= most || attempt == CUTS;
            if is_last || self.fit(&parts, batch_size).is_some() {
                return Ok((Batches { partition, batch_size }, parts));
            }
            // Smaller parts have more halo for their size, hence a step beyond what seems to fit.
            let halo = 1.1 * parts.typical.halo as f64 / parts.typical.own as f64;
            count = self.count_that_fits(count + count / 8 + 1, halo);
        }
        unreachable!("the last attempt returns")
    }

    /// The parts and the batch size to expect, if a part has `halo` halo nodes for each own one.
    pub fn expect(&self, halo: Option<f64>) -> (Parts, usize) {
        let parts = self.even(self.first_count(), halo.unwrap_or(GUESSED_HALO));
        (parts, self.batch_size_for(&parts))
    }

    fn first_count(&self) -> usize {
        let nodes = self.demand.size.nodes as usize;
        let (count, batch_size) =
            choose_batches(nodes, self.num_parts.value, self.batch_size.value);
        let (halo, batch_size) = match self.num_parts.value {
            Some(_) => (0.0, self.smallest_batch()),
            None => (GUESSED_HALO, batch_size),
        };
        if self.num_parts.is_firm || self.fit(&self.even(count, halo), batch_size).is_some() {
            return count;
        }
        // A batch that is one part has far less halo than one of several shuffled parts.
        let (usual, batch_size) =
            choose_batches(nodes, None, self.batch_size.value.filter(|_| self.batch_size.is_firm));
        match self.count_that_fits(usual.div_ceil(batch_size), GUESSED_HALO) {
            fewer if nodes / fewer >= SMALLEST_LONE_PART && !self.batch_size.is_firm => fewer,
            _ => self.count_that_fits(usual.max(count), GUESSED_HALO),
        }
    }

    fn count_that_fits(&self, mut count: usize, halo: f64) -> usize {
        while count < self.most_parts()
            && self.fit(&self.even(count, halo), self.smallest_batch()).is_none()
        {
            count += count / 16 + 1;
        }
        count
    }

    fn most_parts(&self) -> usize {
        (self.demand.size.nodes / SMALLEST_PART) as usize
    }

    fn even(&self, count: usize, halo: f64) -> Parts {
        let part = self.demand.size.even_part(count, halo);
        Parts { count, typical: part, largest: part, cut: 0 }
    }

    fn smallest_batch(&self) -> usize {
        self.batch_size.value.filter(|_| self.batch_size.is_firm).unwrap_or(1)
    }

    fn batch_size_for(&self, parts: &Parts) -> usize {
        let usual = choose_batches(
            self.demand.size.nodes as usize,
            Some(parts.count),
            self.batch_size.value,
        )
        .1;
        let smallest = self.smallest_batch().min(usual);
        (smallest..=usual).rev().find(|&size| self.fit(parts, size).is_some()).unwrap_or(smallest)
    }

    /// A batch of typical parts that share no neighbours.
    fn batch(&self, parts: &Parts, batch_size: usize) -> PartSize {
        let (Size { nodes, entries, .. }, part) = (self.demand.size, parts.typical);
        let own = (part.own * batch_size).min(nodes as usize);
        let halo = (part.halo * batch_size).min(nodes as usize - own);
        PartSize { own, halo, entries: (part.entries * batch_size as u64).min(entries), cut: 0 }
    }

    /// The plan in which a typical batch fits, if there is one.
    fn fit(&self, parts: &Parts, batch_size: usize) -> Option<Plan> {
        let resident = self
            .place(parts, batch_size, true)
            .filter(|plan| plan.placement.0.iter().all(|placed| placed.2 == Spot::Device));
        resident.or_else(|| self.place(parts, batch_size, false))
    }

    /// The plan that fits, or else one that leaves all the room to the batches.
    pub fn plan(&self, parts: &Parts, batch_size: usize) -> Plan {
        self.fit(parts, batch_size).unwrap_or_else(|| {
            let (batch, [_, working, lists]) =
                (self.batch(parts, batch_size), self.needs(parts, batch_size, false));
            let placement =
                self.fill(0, self.device.map_or(0, |_| self.host.saturating_sub(working + lists)));
            let pool = self.host.saturating_sub(lists + placement.bytes_at(Spot::Host));
            Plan {
                placement,
                pool,
                working: self.host.min(working + lists),
                batch,
                paged: self.paged(parts, pool).max(working.saturating_sub(pool)),
            }
        })
    }

    /// Whether the host has room for these batches. A GPU that has none says so when it is full.
    pub fn fits_host(&self, parts: &Parts, batch_size: usize) -> bool {
        self.fit(parts, batch_size).is_some()
            || self.needs(parts, batch_size, false)[1..].iter().sum::<u64>() <= self.host
    }

    /// The least of the host's memory that is room for them.
    pub fn least_host(mut self, parts: &Parts, batch_size: usize) -> u64 {
        // With more memory, the data set may stay in it while the engine is built.
        let size = &mut self.demand.size;
        size.held = size.held.max(size.data_bytes());
        let (mut low, mut high) =
            (0, self.needs(parts, batch_size, false)[1..].iter().sum::<u64>());
        while low < high {
            self.host = low.midpoint(high);
            (low, high) = if self.fits_host(parts, batch_size) {
                (low, self.host)
            } else {
                (self.host + 1, high)
            };
        }
        high
    }

    /// The host's memory that cannot be paged, for the largest part's ids and edges.
    pub fn unpageable(&self, parts: &Parts) -> u64 {
        self.demand.block(&parts.largest).saturating_sub(self.demand.block(&parts.typical))
    }

    /// A batch's matrices on a GPU and on the host, and its lists on the host.
    fn needs(&self, parts: &Parts, batch_size: usize, resident: bool) -> [u64; 3] {
        let (demand, batch) = (&self.demand, &self.batch(parts, batch_size));
        let (travelling, block) =
            if resident { (0, 0) } else { (demand.travelling(batch), demand.block(batch)) };
        let (all, lists) = (
            demand.computing(batch) + travelling + block * 3 / 2,
            2 * block + self.unpageable(parts),
        );
        if self.device.is_some() { [all, travelling, lists] } else { [0, all, lists] }
    }

    fn place(&self, parts: &Parts, batch_size: usize, resident: bool) -> Option<Plan> {
        let [on_device, working, lists] = self.needs(parts, batch_size, resident);
        let device =
            self.device.unwrap_or(0).checked_sub(on_device + self.paged_on_device(parts))?;
        let placement = self.fill(device, self.host.checked_sub(working + lists)?);
        let stored = placement.bytes_at(Spot::Host)
            + if self.device.is_none() { placement.bytes_at(Spot::Device) } else { 0 };
        let pool = self.host.saturating_sub(stored + lists);
        let (batch, paged) = (self.batch(parts, batch_size), self.paged(parts, pool));
        Some(Plan { placement, pool, working: working + lists, batch, paged })
    }

    /// A GPU cannot page, so it needs room for its largest part.
    fn paged_on_device(&self, parts: &Parts) -> u64 {
        let all = |part| self.demand.computing(part) + self.demand.travelling(part);
        self.device.map_or(0, |_| all(&parts.largest) - all(&parts.typical))
    }

    fn paged(&self, parts: &Parts, pool: u64) -> u64 {
        let computing =
            if self.device.is_none() { self.demand.computing(&parts.largest) } else { 0 };
        let all = computing + self.demand.travelling(&parts.largest);
        if all > pool { all } else { 0 }
    }

    /// Gives each item in turn the fastest spot that has room for it.
    fn fill(&self, mut device: u64, mut host: u64) -> Placement {
        // The graph and the features are laid out while the data set still holds its memory.
        let mut while_building = self.host.saturating_sub(self.demand.size.held);
        let items = self.demand.items.iter().map(|&(item, bytes)| {
            let wish = if matches!(item, Item::History(_)) {
                self.config.history_place
            } else {
                HistoryPlace::Auto
            };
            let on_gpu = self.device.is_some()
                && (wish == HistoryPlace::Device || wish == HistoryPlace::Auto && bytes <= device);
            let building = match item {
                Item::Graph => bytes + if on_gpu { 0 } else { bytes / 2 },
                Item::Features if !on_gpu => bytes,
                _ => 0,
            };
            let spot = match while_building.checked_sub(building) {
                Some(left) if on_gpu || bytes <= host => {
                    let room = if on_gpu { &mut device } else { &mut host };
                    *room = room.saturating_sub(bytes);
                    while_building =
                        if on_gpu { while_building } else { left + building.saturating_sub(bytes) };
                    if on_gpu || self.device.is_none() { Spot::Device } else { Spot::Host }
                }
                _ => Spot::File,
            };
            (item, bytes, spot)
        });
        Placement(items.collect())
    }
}
