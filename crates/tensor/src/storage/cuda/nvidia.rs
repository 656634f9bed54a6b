//! The [`Driver`] for real hardware.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};

use super::cublas::{CUBLAS, Cublas};
use super::driver::{Driver, Gemm};
use super::launch::{Arg, Grid};
use super::nvrtc::{Compiler, NVRTC};
use super::{GpuInfo, KernelSet};
use crate::base::{Error, Result};
use crate::storage::backend::Event;
use crate::storage::{Lane, MemoryKind};

/// The CUDA events of a lane, used in turn. One that has been recorded again marks a later point
/// of the same lane, so waiting for it is still enough.
const EVENTS: usize = 256;

pub(super) struct Nvidia {
    state: Mutex<State>,
    context: Arc<CudaContext>,
    compiler: Compiler,
}

struct State {
    /// Of the sets that have been launched.
    modules: Vec<sys::CUmodule>,
    kernels: HashMap<&'static str, sys::CUfunction>,
    lanes: Vec<Stream>,
    cublas: Option<Cublas>,
}

struct Stream {
    stream: sys::CUstream,
    events: Vec<sys::CUevent>,
    recorded: usize,
}

// SAFETY: CUDA's handles may be used from any thread on which their context is current.
unsafe impl Send for State {}

fn failed(call: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::Gpu {
            call,
            cause: "its memory is full; stop other programs that use it, or use device=cpu".into(),
        },
        _ => Error::Gpu { call, cause: error.to_string() },
    }
}

pub(crate) fn count() -> Result<usize> {
    // SAFETY: this only tries to load the driver, whose initialisers have no preconditions.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoGpu("no NVIDIA driver is installed".into()));
    }
    let count = result::init().and_then(|()| result::device::get_count());
    Ok(count.map_err(|e| Error::NoGpu(format!("the NVIDIA driver finds no GPU: {e}")))? as usize)
}

/// The driver's CUDA version, as 1000 × major + 10 × minor, if GPU `ordinal` is there.
fn driver_version(ordinal: usize) -> Result<i32> {
    let count = count()?;
    if ordinal >= count {
        return Err(Error::NoGpu(format!("there is no cuda:{ordinal}; this machine has {count}")));
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result().map_err(failed("version"))?;
    Ok(version)
}

/// The version as people write it, if it is new enough.
fn supported(version: i32) -> Result<String> {
    let driver = format!("{}.{}", version / 1000, version % 1000 / 10);
    if version < 12_000 { Err(Error::OldDriver { driver, needed: "12.0" }) } else { Ok(driver) }
}

impl Nvidia {
    pub fn open(ordinal: usize, cache: Option<&Path>) -> Result<(Self, GpuInfo)> {
        let version = driver_version(ordinal)?;
        let driver = supported(version)?;
        let context = CudaContext::new(ordinal).map_err(failed("opening"))?;
        let (major, minor) = context.compute_capability().map_err(failed("opening"))?;
        let architecture = format!("sm_{major}{minor}");
        let has_tensor_cores = major >= 8;
        let (code, compiler) = NVRTC.load(version / 1000, |nvrtc| {
            let compiler = Compiler {
                nvrtc,
                architecture: architecture.clone(),
                cache: cache.map(Path::to_owned),
            };
            Ok((compiler.code(KernelSet::Common)?, compiler))
        })?;
        let nvrtc = &compiler.nvrtc.path;
        let mut state = State::new().map_err(failed("opening"))?;
        state.load(KernelSet::Common, &code)?;
        // cuBLAS must know the GPU too, so it is no newer than the NVRTC that does.
        let major =
            if nvrtc.extension().is_some_and(|end| end == "12") { 12 } else { version / 1000 };
        let stream = state.stream(Lane::Compute);
        // SAFETY: the stream is of this context, and `drop` releases cuBLAS before it.
        let cublas = CUBLAS.load(major, |library| unsafe { Cublas::new(library, stream) })?;
        let mut uuid = sys::CUuuid { bytes: [0; 16] };
        // SAFETY: the pointer is to a live value, and the device is open.
        let asked = unsafe { sys::cuDeviceGetUuid_v2(&raw mut uuid, context.cu_device()) };
        asked.result().map_err(failed("opening"))?;
        let info = GpuInfo {
            ordinal,
            uuid: bytemuck::cast(uuid.bytes),
            name: context.name().map_err(failed("opening"))?,
            architecture,
            has_tensor_cores,
            total_bytes: result::mem_get_info().map_err(failed("opening"))?.1,
            driver,
            nvrtc: nvrtc.display().to_string(),
            cublas: cublas.library.path.display().to_string(),
        };
        state.cublas = Some(cublas);
        Ok((Self { state: Mutex::new(state), context, compiler }, info))
    }

    /// The handles, with their context current on this thread.
    fn enter(&self) -> Result<MutexGuard<'_, State>> {
        self.context.bind_to_thread().map_err(failed("binding a thread"))?;
        Ok(self.state.lock().unwrap())
    }
}

impl State {
    fn new() -> Result<Self, DriverError> {
        // The few blocks that move rows go before the many that compute.
        let (low, high) = result::stream::get_priority_range()?;
        let lanes = [low, high, high].into_iter().map(|priority| {
            let kind = result::stream::StreamKind::NonBlocking;
            let event = |_| result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
            Ok(Stream {
                stream: result::stream::create_with_priority(kind, priority)?,
                events: (0..EVENTS).map(event).collect::<Result<_, _>>()?,
                recorded: 0,
            })
        });
        let lanes = lanes.collect::<Result<_, DriverError>>()?;
        Ok(Self { modules: Vec::new(), kernels: HashMap::new(), lanes, cublas: None })
    }

    fn load(&mut self, set: KernelSet, code: &[u8]) -> Result<()> {
        let failed = failed("loading the kernels");
        // SAFETY: `code` is a whole cubin.
        let module = unsafe { result::module::load_data(code.as_ptr().cast()) }.map_err(&failed)?;
        self.modules.push(module);
        for name in set.kernels() {
            let symbol = CString::new(name).expect("there is no NUL in a name");
            // SAFETY: the module is loaded.
            let function = unsafe { result::module::get_function(module, symbol) };
            self.kernels.insert(name, function.map_err(&failed)?);
        }
        Ok(())
    }

    fn stream(&self, lane: Lane) -> sys::CUstream {
        self.lanes[lane as usize].stream
    }

    fn event(&self, event: Event) -> sys::CUevent {
        self.lanes[event.lane as usize].events[event.serial % EVENTS]
    }
}

impl Driver for Nvidia {
    fn allocate(&self, bytes: usize, place: MemoryKind) -> Result<u64> {
        let _state = self.enter()?;
        // SAFETY: the host reads new memory only after a copy has filled it. Host memory is not
        // write-combined, which would make those reads very slow.
        let address = unsafe {
            match place {
                MemoryKind::Device => result::malloc_sync(bytes),
                MemoryKind::Host => result::malloc_host(bytes, 0).map(|address| address as u64),
            }
        };
        address.map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => place.full(bytes),
            _ => failed("allocating")(error),
        })
    }

    unsafe fn free(&self, address: u64, place: MemoryKind) {
        // After a failure nothing can be freed, and the failure is reported elsewhere.
        // SAFETY: the caller owns the allocation, and no queued work is left.
        let _ = self.synchronize().map(|()| unsafe {
            match place {
                MemoryKind::Device => result::free_sync(address),
                MemoryKind::Host => result::free_host(address as *mut c_void),
            }
        });
    }

    fn free_bytes(&self) -> Result<usize> {
        let _state = self.enter()?;
        Ok(result::mem_get_info().map_err(failed("asking for free memory"))?.0)
    }

    unsafe fn copy(&self, lane: Lane, from: u64, to: u64, bytes: usize) -> Result<()> {
        let stream = self.enter()?.stream(lane);
        // SAFETY: the caller vouches for the addresses.
        unsafe { sys::cuMemcpyAsync(to, from, bytes, stream) }.result().map_err(failed("a copy"))
    }

    unsafe fn launch(
        &self,
        lane: Lane,
        kernel: &'static str,
        grid: Grid,
        args: &[Arg],
    ) -> Result<()> {
        let mut state = self.enter()?;
        if !state.kernels.contains_key(kernel) {
            let set = KernelSet::of(kernel);
            state.load(set, &self.compiler.code(set)?)?;
        }
        let mut args: Vec<_> =
            args.iter().map(|arg| arg.words.as_ptr().cast_mut().cast()).collect();
        let [blocks, threads] = [grid.blocks, grid.threads].map(|[x, y]| (x, y, 1));
        let function = state.kernels[kernel];
        let stream = state.stream(lane);
        // SAFETY: the caller vouches for the arguments, which are copied before this returns.
        unsafe { result::launch_kernel(function, blocks, threads, 0, stream, &mut args) }
            .map_err(failed(kernel))
    }

    unsafe fn gemm(&self, gemm: Gemm) -> Result<()> {
        // SAFETY: the caller vouches for the addresses.
        unsafe { self.enter()?.cublas.as_ref().expect("it is there until the drop").gemm(gemm) }
    }

    fn record(&self, lane: Lane) -> Result<Event> {
        let mut state = self.enter()?;
        let event = Event { lane, serial: state.lanes[lane as usize].recorded };
        state.lanes[lane as usize].recorded += 1;
        // SAFETY: both handles are live.
        unsafe { result::event::record(state.event(event), state.stream(lane)) }
            .map_err(failed("recording an event"))?;
        Ok(event)
    }

    fn wait(&self, lane: Lane, event: Event) -> Result<()> {
        let state = self.enter()?;
        let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: both handles are live.
        unsafe { result::stream::wait_event(state.stream(lane), state.event(event), flags) }
            .map_err(failed("ordering two streams"))
    }

    fn finish(&self, event: Event) -> Result<()> {
        let event = self.enter()?.event(event);
        // SAFETY: the handle is live.
        unsafe { result::event::synchronize(event) }.map_err(failed("queued work"))
    }

    fn synchronize(&self) -> Result<()> {
        self.context.synchronize().map_err(failed("queued work"))
    }
}

impl Drop for Nvidia {
    fn drop(&mut self) {
        let Ok(mut state) = self.synchronize().and_then(|()| self.enter()) else { return };
        state.cublas = None;
        // SAFETY: the handles are ours and idle, and are not used again.
        unsafe {
            for lane in &state.lanes {
                lane.events.iter().for_each(|&event| _ = result::event::destroy(event));
                _ = result::stream::destroy(lane.stream);
            }
            state.modules.iter().for_each(|&module| _ = result::module::unload(module));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_driver_before_cuda_12_is_refused_with_its_version() {
        assert_eq!(super::supported(12_040).unwrap(), "12.4");
        let message = super::supported(11_080).unwrap_err().to_string();
        assert!(
            message.contains("CUDA 11.8") && message.contains("Update the driver"),
            "{message}"
        );
    }
}
