//! A GPU in software, on which the whole backend is tested without hardware.
//!
//! Its lanes are queues that fall behind the host and each other by random amounts, and keep no
//! order but the one that events ask for. All of it runs on the calling thread, so a seed repeats.

mod kernels;
mod traffic;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use memmap2::MmapMut;

pub use self::traffic::{Observer, Traffic};
use super::driver::{Driver, Gemm};
use super::launch::{Arg, Grid};
use super::{Cuda, GpuInfo, KernelSet};
use crate::base::{Key, Precision, Result};
use crate::storage::backend::Event;
use crate::storage::{Device, Lane, MemoryKind};

const LANES: [Lane; 3] = [Lane::Compute, Lane::Pull, Lane::Push];

/// The settings of a GPU in software.
#[derive(Clone, Copy, Debug)]
pub struct Emulator {
    /// Decides how far each lane falls behind.
    pub seed: u64,
    /// The size of the device's memory.
    pub bytes: usize,
    /// A fault: the first lane never waits for the second.
    pub without_wait: Option<(Lane, Lane)>,
    /// A fault: this kernel does nothing.
    pub without_kernel: Option<&'static str>,
    /// A fault: products in this precision do nothing.
    pub without_products: Option<Precision>,
}

impl Default for Emulator {
    fn default() -> Self {
        Self {
            seed: 0,
            bytes: 1 << 32,
            without_wait: None,
            without_kernel: None,
            without_products: None,
        }
    }
}

impl Emulator {
    /// Starts the GPU.
    pub fn device(self) -> Result<Device> {
        Ok(self.observed()?.0)
    }

    /// The same, with what counts its work.
    pub fn observed(self) -> Result<(Device, Observer)> {
        self.start().map(|(cuda, observer)| (Device::new(cuda), observer))
    }

    /// What stands in for every GPU of a command, if `HALOGRAPH_EMULATE_GPU` is set. Its value may
    /// name a kernel that does nothing.
    pub(super) fn from_environment() -> Option<Self> {
        let broken = std::env::var("HALOGRAPH_EMULATE_GPU").ok()?;
        let mut kernels = KernelSet::ALL.into_iter().flat_map(KernelSet::kernels);
        Some(Self { without_kernel: kernels.find(|&name| name == broken), ..Self::default() })
    }

    pub(super) fn start(self) -> Result<(Cuda, Observer)> {
        let info = GpuInfo {
            name: "emulator".into(),
            has_tensor_cores: true,
            total_bytes: self.bytes,
            ..Default::default()
        };
        let observer = Observer::default();
        let driver =
            Emulated { settings: self, state: Mutex::default(), observer: observer.clone() };
        Ok((Cuda::new(Arc::new(driver), info)?, observer))
    }
}

struct Emulated {
    settings: Emulator,
    state: Mutex<State>,
    observer: Observer,
}

enum Task {
    Run(Box<dyn FnOnce() + Send>),
    Wait(Event),
}

#[derive(Default)]
struct State {
    memory: BTreeMap<u64, (MmapMut, MemoryKind)>,
    queues: [VecDeque<Task>; 3],
    done: [usize; 3],
    draws: u64,
}

impl State {
    fn end(&self, lane: Lane) -> Event {
        Event { lane, serial: self.done[lane as usize] + self.queues[lane as usize].len() }
    }

    fn reach(&mut self, Event { lane, serial }: Event) {
        while self.done[lane as usize] < serial {
            match self.queues[lane as usize].pop_front().expect("the event was recorded") {
                Task::Run(work) => work(),
                Task::Wait(event) => self.reach(event),
            }
            self.done[lane as usize] += 1;
        }
    }

    fn is_on_host(&self, address: u64) -> bool {
        let found = self.memory.range(..=address).next_back();
        found.is_some_and(|(_, (_, place))| *place == MemoryKind::Host)
    }

    fn used(&self) -> usize {
        let on_device = self.memory.values().filter(|(_, place)| *place == MemoryKind::Device);
        on_device.map(|(pages, _)| pages.len()).sum()
    }
}

impl Emulated {
    fn queue(&self, lane: Lane, task: Task) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        let key = Key::new(self.settings.seed);
        state.queues[lane as usize].push_back(task);
        for lane in LANES {
            // Each lane is eager, slow or idle until something waits for it.
            let odds = [1, 8, u64::MAX][(self.settings.seed / 3u64.pow(lane as u32) % 3) as usize];
            state.draws += 1;
            if key.child(state.draws).0.is_multiple_of(odds) {
                let end = state.end(lane);
                state.reach(end);
            }
        }
        Ok(())
    }

    fn count_on_bus(&self, lane: Lane, bytes: usize) {
        match lane {
            Lane::Compute => {}
            Lane::Pull => self.observer.counts().pulled += bytes,
            Lane::Push => self.observer.counts().pushed += bytes,
        }
    }

    fn run(&self, lane: Lane, work: impl FnOnce() + Send + 'static) -> Result<()> {
        self.queue(lane, Task::Run(Box::new(work)))
    }
}

impl Driver for Emulated {
    fn allocate(&self, bytes: usize, place: MemoryKind) -> Result<u64> {
        let mut state = self.state.lock().unwrap();
        if place == MemoryKind::Device && state.used() + bytes > self.settings.bytes {
            return Err(place.full(bytes));
        }
        let mut pages = MmapMut::map_anon(bytes).map_err(|_| place.full(bytes))?;
        let address = pages.as_mut_ptr() as u64;
        self.observer.counts().allocations += 1;
        state.memory.insert(address, (pages, place));
        Ok(address)
    }

    unsafe fn free(&self, address: u64, _: MemoryKind) {
        let _ = self.synchronize();
        self.state.lock().unwrap().memory.remove(&address).expect("it was allocated");
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(self.settings.bytes - self.state.lock().unwrap().used())
    }

    unsafe fn copy(&self, lane: Lane, from: u64, to: u64, bytes: usize) -> Result<()> {
        self.count_on_bus(lane, bytes);
        if lane == Lane::Compute && self.state.lock().unwrap().is_on_host(to) {
            self.observer.counts().fetched += bytes;
        }
        // SAFETY: the caller vouches for the addresses.
        self.run(lane, move || unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) })
    }

    unsafe fn launch(
        &self,
        lane: Lane,
        kernel: &'static str,
        grid: Grid,
        args: &[Arg],
    ) -> Result<()> {
        if self.settings.without_kernel == Some(kernel) {
            return Ok(());
        }
        self.observer.counts().kernels.push(kernel);
        // A pull gathers into its last argument, and a push scatters its first.
        let [_, rows, cols, ..] = args[if lane == Lane::Pull { args.len() - 1 } else { 0 }].words;
        self.count_on_bus(lane, 4u64.wrapping_mul(rows).wrapping_mul(cols) as usize);
        let args = args.to_vec();
        // SAFETY: the caller vouches for the arguments.
        self.run(lane, move || unsafe { kernels::launch(kernel, grid, &args) })
    }

    unsafe fn gemm(&self, gemm: Gemm) -> Result<()> {
        if self.settings.without_products == Some(gemm.precision) {
            return Ok(());
        }
        // SAFETY: the caller vouches for the addresses.
        self.run(Lane::Compute, move || unsafe { kernels::gemm(gemm) })
    }

    fn record(&self, lane: Lane) -> Result<Event> {
        Ok(self.state.lock().unwrap().end(lane))
    }

    fn wait(&self, lane: Lane, event: Event) -> Result<()> {
        if self.settings.without_wait == Some((lane, event.lane)) {
            return Ok(());
        }
        self.queue(lane, Task::Wait(event))
    }

    fn finish(&self, event: Event) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        let is_all = event.lane == Lane::Compute && event.serial == state.end(event.lane).serial;
        self.observer.counts().stalls += usize::from(is_all);
        state.reach(event);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        LANES.into_iter().try_for_each(|lane| self.finish(self.record(lane)?))
    }
}
