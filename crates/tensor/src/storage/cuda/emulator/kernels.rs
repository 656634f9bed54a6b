//! The real kernel sources, built with the host's C++ compiler.

use std::process::Command;
use std::sync::LazyLock;

use libloading::Library;

use crate::base::Precision;
use crate::storage::cuda::driver::Gemm;
use crate::storage::cuda::launch::{Arg, Grid};
use crate::storage::cuda::sets::{KernelSet, PRELUDE};

static KERNELS: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let source = folder.path().join("kernels.cpp");
    let library = folder.path().join("kernels.so");
    let kernels = KernelSet::ALL.into_iter().flat_map(KernelSet::kernels);
    let exports: String = kernels.map(|name| format!("EXPORT({name})\n")).collect();
    let sets = KernelSet::ALL.map(KernelSet::source).concat();
    std::fs::write(&source, [include_str!("shim.hpp"), PRELUDE, &sets, &exports].concat())
        .expect("a write");
    // A GPU faults on a misaligned wide load, so the emulator does too. A fortified `longjmp`
    // would refuse to change stacks.
    let flags = "-std=c++17 -O1 -shared -fPIC -fno-strict-aliasing -fsanitize=alignment,bounds \
                 -fsanitize-undefined-trap-on-error -U_FORTIFY_SOURCE -o";
    let status =
        Command::new("c++").args(flags.split_whitespace()).args([&library, &source]).status();
    assert!(status.expect("the emulator needs `c++`").success(), "the kernels do not compile");
    // SAFETY: the library is our own, and has no initialisers with preconditions.
    unsafe { Library::new(&library) }.expect("the kernels load")
});

/// # Safety
/// As for `Driver::launch`.
pub(super) unsafe fn launch(kernel: &str, grid: Grid, args: &[Arg]) {
    type Launch = unsafe extern "C" fn(&[[u32; 2]; 2], *const Arg, usize);
    // SAFETY: that is the type that `EXPORT` gives, and the caller vouches for the addresses.
    unsafe {
        let launch = KERNELS.get::<Launch>(format!("launch_{kernel}")).expect("a kernel's name");
        launch(&[grid.blocks, grid.threads], args.as_ptr(), args.len());
    }
}

/// BLAS's `sgemm`, by its definition, on factors that are rounded as far as cuBLAS may.
///
/// # Safety
/// As for `Driver::gemm`.
pub(super) unsafe fn gemm(Gemm { m, n, k, a, b, beta, c, precision }: Gemm) {
    let lost = (precision.step() / Precision::F32.step()) as u32;
    let rounded = |factor: f32| match factor.is_nan() {
        true => factor,
        false => f32::from_bits((factor.to_bits() + lost / 2) & !(lost - 1)),
    };
    let at = |(address, leading, transposed): (u64, usize, bool), row: usize, col: usize| {
        let (row, col) = if transposed { (col, row) } else { (row, col) };
        assert!(row < leading, "cuBLAS would refuse this leading dimension");
        (address as *mut f32).wrapping_add(row + col * leading)
    };
    for (i, j) in (0..n).flat_map(|j| (0..m).map(move |i| (i, j))) {
        // SAFETY: the caller vouches for the sizes.
        unsafe {
            let sum: f32 = (0..k).map(|l| rounded(*at(a, i, l)) * rounded(*at(b, l, j))).sum();
            let out = at((c, m, false), i, j);
            *out = if beta == 0.0 { sum } else { sum + beta * *out };
        }
    }
}
