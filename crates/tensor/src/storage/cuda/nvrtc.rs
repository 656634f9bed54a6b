//! Compiles the kernels when a GPU is opened, so that building halograph needs no CUDA toolkit.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use super::SOURCE;
use super::libraries::{Loaded, Wanted, call};
use crate::base::{Error, Result};

pub(super) const NVRTC: Wanted = Wanted {
    name: "nvrtc",
    companion: "libnvrtc-builtins.so",
    folder: "cuda_nvrtc",
    packages: ["nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"],
};

type Program = *mut c_void;

/// Machine code for `architecture`, such as `sm_90`. Unlike PTX, it also loads on a driver that is
/// a minor version older than the compiler.
pub(super) fn compile(nvrtc: &Loaded, architecture: &str) -> Result<Vec<u8>> {
    let text = |text: String| CString::new(text).expect("there is no NUL in it");
    let source = text(SOURCE.into());
    let target = text(format!("--gpu-architecture={architecture}"));
    let options = [target.as_ptr(), c"--std=c++17".as_ptr()];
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

/// Compiles with the real NVRTC, which needs no GPU. Gives the machine code, and the names of the
/// kernels that it must hold.
#[cfg(feature = "emulator")]
pub fn compile_kernels(architecture: &str) -> Result<(Vec<u8>, Vec<&'static str>)> {
    Ok((NVRTC.load(13, |nvrtc| compile(&nvrtc, architecture))?, super::kernel_names().collect()))
}
