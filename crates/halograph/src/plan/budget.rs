//! The memory and the disk space that a job may take.

use std::path::PathBuf;

use halograph_graph::MemoryBudget;

use crate::base::cluster::Cluster;
use crate::base::{Bytes, Error, Result, machine};
use crate::config::MachineSettings;

const MIB: u64 = 1 << 20;
/// What the process holds at the start is counted in these steps, so that it does not sway a plan.
const STEP: u64 = 16 * MIB;
/// For code, buffers and the window of paged matrices, and for each thread's stack and tiles.
const RESERVE: (u64, u64) = (20 * MIB, 2 * MIB);
/// One part in so many is left for freed memory that the allocator keeps.
const SLACK: u64 = 32;

pub(crate) struct ProcessBudget {
    /// The bound on the process's resident memory.
    pub total: u64,
    is_set: bool,
    /// What that leaves for the system's cache of files.
    pub system_cache: u64,
    /// What the process held at the start, and any GPU's driver, in whole steps.
    pub held: u64,
    /// Whether a search has measured that for all of its jobs.
    is_held_given: bool,
    /// What no plan can use, with that.
    overhead: u64,
    cache: Option<PathBuf>,
    pub scratch: PathBuf,
}

impl ProcessBudget {
    /// Call it before any data is read, on the job's threads.
    pub fn new(settings: &MachineSettings) -> Self {
        machine::release_unused_memory();
        let held = machine::resident_memory();
        let threads = rayon::current_num_threads() as u64;
        let cluster = Cluster::current();
        // The rest of what is free stays with the system, whose cache serves the scratch files.
        let available = machine::available_memory() / (1 + cluster.neighbours as u64);
        let total = settings.memory.unwrap_or(held + available / 8 * 7);
        let system_cache = available.saturating_add(held).saturating_sub(total);
        let cache = crate::base::cache::folder();
        let scratch = crate::base::cache::scratch();

        let held = held.max(1).next_multiple_of(STEP);
        let overhead = held + RESERVE.0 + RESERVE.1 * threads + cluster.ranks.buffer_bytes() as u64;
        Self {
            total,
            is_set: settings.memory.is_some(),
            system_cache,
            held,
            is_held_given: false,
            overhead,
            cache,
            scratch,
        }
    }

    /// Keeps so many more bytes out of every plan.
    pub fn reserve(&mut self, bytes: u64) {
        self.overhead = self.overhead.saturating_add(bytes);
    }

    /// Adds room for a few small models, as each job of a search is to be given this `held`. To measure
    /// it again would count what the allocator has kept for reuse, and refuse a job like one that has fitted.
    pub fn hold_for_search(&mut self) {
        self.hold_more(STEP);
    }

    /// Takes the process to hold so many bytes, in place of all that is measured.
    pub fn hold(&mut self, bytes: u64) {
        self.overhead = self.overhead - self.held + bytes;
        self.held = bytes;
        self.is_held_given = true;
    }

    /// The process has come to hold so many more `bytes`.
    pub fn hold_more(&mut self, bytes: u64) {
        let bytes = if self.is_held_given { 0 } else { bytes.next_multiple_of(STEP) };
        self.held += bytes;
        self.overhead += bytes;
    }

    /// What data, tables and batches may take.
    pub fn usable(&self) -> u64 {
        (self.total - self.total / SLACK).saturating_sub(self.overhead)
    }

    /// The budget that leaves so many bytes usable.
    pub fn total_for(&self, usable: u64) -> u64 {
        ((usable + self.overhead) * SLACK).div_ceil(SLACK - 1)
    }

    pub fn share(&self, bytes: u64) -> MemoryBudget {
        let bytes = bytes.try_into().unwrap_or(usize::MAX);
        MemoryBudget { bytes, scratch: self.scratch.clone(), cache: self.cache.clone() }
    }

    /// All that is usable, if that is the `least` for `what`.
    pub fn at_least(&self, what: &str, least: u64) -> Result<MemoryBudget> {
        if least > self.usable() {
            Err(self.refuse(what, least, ""))
        } else {
            Ok(self.share(self.usable()))
        }
    }

    /// The error for `what`, which needs so many `usable` bytes.
    pub fn refuse(&self, what: &str, usable: u64, alternative: &str) -> Error {
        let has = Bytes(self.total);
        let needs = Bytes(self.total_for(usable));
        Error::bad_input(match self.is_set {
            true => format!(
                "memory={has} is too little for {what}; set at least memory={needs}{alternative}"
            ),
            false => format!(
                "the {has} of free memory are too little for {what}; free at least {needs}{alternative}"
            ),
        })
    }

    /// Checks that the scratch folder has room for so many bytes.
    pub fn check_disk(&self, bytes: u64) -> Result<()> {
        let unknown = |cause| {
            Error::failure(format!("cannot hold scratch files: {cause}; set HALOGRAPH_CACHE"))
        };
        let free = if bytes > 0 { machine::free_disk(&self.scratch) } else { Ok(0) };
        match free.map_err(|cause| unknown(cause).in_file(&self.scratch))? {
            free if free < bytes => Err(Error::bad_input(format!(
                "has {} free, and this job needs {} there; make room, set HALOGRAPH_CACHE to a folder on \
                 another disk, or raise memory",
                Bytes(free),
                Bytes(bytes)
            ))
            .in_file(&self.scratch)),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;

    #[test]
    fn a_job_of_a_search_counts_the_driver_of_its_gpu_once() {
        let mut settings = Settings::default();
        settings.set("memory", "64GiB").unwrap();
        let machine = settings.resolve().unwrap().machine;
        let mut search = ProcessBudget::new(&machine);
        let at_first = search.usable();
        search.hold_for_search();
        search.hold_more(150 * MIB);
        assert_eq!(at_first - search.usable(), (16 + 160) * MIB);

        let mut job = ProcessBudget::new(&machine);
        job.hold(search.held);
        job.hold_more(150 * MIB);
        assert_eq!(job.usable(), search.usable());
    }
}
