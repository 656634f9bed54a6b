//! Compiles the kernels for the GPU at hand, so that building halograph needs no CUDA toolkit.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use super::cache;
use super::libraries::{Loaded, Wanted, call};
use super::sets::{KernelSet, PRELUDE};
use crate::base::{Error, Result};

pub(super) const NVRTC: Wanted = Wanted {
    name: "nvrtc",
    companion: "libnvrtc-builtins.so",
    folder: "cuda_nvrtc",
    packages: ["nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"],
};

type Program = *mut c_void;

const STANDARD: &str = "--std=c++17";

/// An NVRTC, and what it compiles for.
pub(super) struct Compiler {
    pub nvrtc: Loaded,
    /// Such as `sm_90`.
    pub architecture: String,
    pub cache: Option<PathBuf>,
}

impl Compiler {
    /// Machine code. Unlike PTX, it also loads on a driver that is a minor version older than the compiler.
    pub fn code(&self, set: KernelSet) -> Result<Vec<u8>> {
        let Self { nvrtc, architecture, cache } = self;
        let source = [PRELUDE, set.source()].concat();
        let (mut major, mut minor): (c_int, c_int) = (0, 0);
        // SAFETY: the types are those of nvrtc.h.
        unsafe {
            call!(nvrtc, nvrtcVersion(&raw mut major => *mut c_int, &raw mut minor => *mut c_int))?;
        }
        let key = format!("{major}.{minor} {architecture} {STANDARD}\n{source}");
        cache::kept(cache.as_deref(), &key, || compile(nvrtc, &source, architecture))
    }
}

fn compile(nvrtc: &Loaded, source: &str, architecture: &str) -> Result<Vec<u8>> {
    let text = |text: &str| CString::new(text).expect("there is no NUL in it");
    let source = text(source);
    let options = [text(&format!("--gpu-architecture={architecture}")), text(STANDARD)];
    let options = options.each_ref().map(|option| option.as_ptr());
    let (mut program, mut size): (Program, usize) = (null_mut(), 0);
    // SAFETY: the types are those of nvrtc.h, the strings outlive the calls, and each buffer has
    // the size that NVRTC asked for.
    unsafe {
        call!(nvrtc, nvrtcCreateProgram(
            &raw mut program => *mut Program, source.as_ptr() => *const c_char,
            c"halograph.cu".as_ptr() => *const c_char, 0 => c_int,
            null() => *const c_void, null() => *const c_void
        ))?;
        let compiled = call!(nvrtc, nvrtcCompileProgram(
            program => Program, 2 => c_int, options.as_ptr() => *const *const c_char
        ));
        let result = if compiled.is_ok() {
            call!(nvrtc, nvrtcGetCUBINSize(program => Program, &raw mut size => *mut usize))?;
            let mut code = vec![0; size];
            call!(nvrtc, nvrtcGetCUBIN(program => Program, code.as_mut_ptr() => *mut u8))?;
            Ok(code)
        } else {
            call!(nvrtc, nvrtcGetProgramLogSize(program => Program, &raw mut size => *mut usize))?;
            let mut log = vec![0; size];
            call!(nvrtc, nvrtcGetProgramLog(program => Program, log.as_mut_ptr() => *mut u8))?;
            let cause = format!(
                "{} cannot compile for {architecture}; install a version that knows this GPU, or \
                 use device=cpu. It says: {}",
                nvrtc.path.display(),
                String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n'])
            );
            Err(Error::Gpu { call: "NVRTC", cause })
        };
        call!(nvrtc, nvrtcDestroyProgram(&raw mut program => *mut Program))?;
        result
    }
}

/// Compiles with the real NVRTC, which needs no GPU.
#[cfg(feature = "emulator")]
pub fn compile_kernels(
    set: KernelSet,
    architecture: &str,
    cache: Option<PathBuf>,
) -> Result<Vec<u8>> {
    NVRTC.load(13, |nvrtc| {
        Compiler { nvrtc, architecture: architecture.into(), cache: cache.clone() }.code(set)
    })
}
