//! Matrix products. cuBLAS rounds their factors only when asked to, and may then choose not to.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::CUstream;

use super::driver::Gemm;
use super::libraries::{Loaded, Wanted, call};
use crate::base::{Error, Precision, Result, ensure};

pub(super) const CUBLAS: Wanted = Wanted {
    name: "cublas",
    companion: "libcublasLt.so",
    folder: "cublas",
    packages: ["nvidia-cublas-cu12", "nvidia-cublas"],
};

type Handle = *mut c_void;

/// `CUDA_R_32F` and `CUBLAS_GEMM_DEFAULT`.
const FLOATS: c_int = 0;
const ANY_ALGORITHM: c_int = -1;
/// `CUBLAS_COMPUTE_32F_FAST_TF32` and `CUBLAS_COMPUTE_32F_FAST_16BF`.
const IN_TF32: c_int = 77;
const IN_BF16: c_int = 75;

pub(super) struct Cublas {
    pub library: Loaded,
    handle: Handle,
}

impl Cublas {
    /// # Safety
    /// `stream` must belong to the current context, and outlive the result.
    pub unsafe fn new(library: Loaded, stream: CUstream) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the types are those of cublas_api.h.
        unsafe {
            call!(library, cublasCreate_v2(&raw mut handle => *mut Handle)).map_err(explained)?;
            call!(library, cublasSetStream_v2(handle => Handle, stream => CUstream))?;
        }
        Ok(Self { library, handle })
    }

    /// # Safety
    /// As for `Driver::gemm`.
    pub unsafe fn gemm(&self, Gemm { m, n, k, a, b, beta, c, precision }: Gemm) -> Result<()> {
        ensure!(m.max(n).max(k) < 1 << 31, "product", "a batch must have fewer than 2³¹ nodes");
        let rounding = match precision {
            Precision::F32 => None,
            Precision::Tf32 => Some(IN_TF32),
            Precision::Bf16 => Some(IN_BF16),
        };
        // SAFETY: the types are those of cublas_api.h, where an operation is 1 to transpose. The
        // scalars are read before the call returns.
        let called = unsafe {
            match rounding {
                None => call!(self.library, cublasSgemm_v2(
                    self.handle => Handle, a.2.into() => c_int, b.2.into() => c_int,
                    m as _ => c_int, n as _ => c_int, k as _ => c_int, &1.0 => &f32,
                    a.0 => u64, a.1 as _ => c_int, b.0 => u64, b.1 as _ => c_int,
                    &beta => &f32, c => u64, m as _ => c_int
                )),
                Some(rounding) => call!(self.library, cublasGemmEx(
                    self.handle => Handle, a.2.into() => c_int, b.2.into() => c_int,
                    m as _ => c_int, n as _ => c_int, k as _ => c_int, &1.0 => &f32,
                    a.0 => u64, FLOATS => c_int, a.1 as _ => c_int,
                    b.0 => u64, FLOATS => c_int, b.1 as _ => c_int,
                    &beta => &f32, c => u64, FLOATS => c_int, m as _ => c_int,
                    rounding => c_int, ANY_ALGORITHM => c_int
                )),
            }
        };
        called.map_err(explained)
    }
}

/// `CUBLAS_STATUS_NOT_INITIALIZED` and `CUBLAS_STATUS_ALLOC_FAILED` both come of a full device.
fn explained(error: Error) -> Error {
    match error {
        Error::Gpu { call, cause } if cause == "status 1" || cause == "status 3" => {
            let advice = "its memory is most likely full; stop other programs that use it, use smaller \
                          batches, or use device=cpu";
            Error::Gpu { call, cause: format!("{cause}: {advice}") }
        }
        other => other,
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        let _ = unsafe { call!(self.library, cublasDestroy_v2(self.handle => Handle)) };
    }
}
