//! A GPU in software, on which the whole backend is tested without hardware.
//!
//! Its lanes are queues that fall behind the host and each other by random amounts, and keep no
//! order but the one that events ask for. All of it runs on the calling thread, so a seed repeats.

mod kernels;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use memmap2::MmapMut;

use super::driver::{Driver, Gemm};
use super::launch::{Arg, Grid};
use super::{Cuda, GpuInfo};
use crate::base::{Key, Result};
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
}

impl Default for Emulator {
    fn default() -> Self {
        Self { seed: 0, bytes: 1 << 32, without_wait: None, without_kernel: None }
    }
}

impl Emulator {
    /// Starts the GPU.
    pub fn device(self) -> Result<Device> {
        let info =
            GpuInfo { name: "emulator".into(), total_bytes: self.bytes, ..Default::default() };
        let driver = Emulated { settings: self, state: Mutex::default() };
        Cuda::new(Arc::new(driver), info).map(Device::new)
    }

    /// The name of every kernel.
    pub fn kernels() -> impl Iterator<Item = &'static str> {
        super::kernel_names()
    }
}

struct Emulated {
    settings: Emulator,
    state: Mutex<State>,
}

enum Task {
    Run(Box<dyn FnOnce() + Send>),
    Wait(Event),
}

#[derive(Default)]
struct State {
    memory: HashMap<u64, (MmapMut, MemoryKind)>,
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
        let args = args.to_vec();
        // SAFETY: the caller vouches for the arguments.
        self.run(lane, move || unsafe { kernels::launch(kernel, grid, &args) })
    }

    unsafe fn gemm(&self, gemm: Gemm) -> Result<()> {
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
        self.state.lock().unwrap().reach(event);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        LANES.into_iter().try_for_each(|lane| self.finish(self.record(lane)?))
    }
}
