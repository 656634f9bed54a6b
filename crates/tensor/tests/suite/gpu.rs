use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::sync::Arc;

use halograph_tensor::testing::{self, Emulator, compile_kernels};
use halograph_tensor::{
    Error, KernelSet, Matrix, MemoryKind, NodeList, Parameter, Precision, Tape, Var,
};

#[test]
fn every_kernel_compiles_with_the_real_nvrtc_and_is_kept_for_its_architecture() {
    let cache = tempfile::tempdir().unwrap();
    let mut all = BTreeSet::new();
    assert!(KernelSet::Common.kernels().any(|kernel| kernel == "sparse_multiply"));
    for (set, architecture) in
        KernelSet::ALL.into_iter().flat_map(|set| [(set, "sm_75"), (set, "sm_90")])
    {
        let compile = || compile_kernels(set, architecture, Some(cache.path().into()));
        let code = match compile() {
            Err(missing @ Error::MissingLibrary { .. }) if std::env::var_os("CI").is_none() => {
                return writeln!(std::io::stderr(), "SKIPPED the NVRTC test: {missing}").unwrap();
            }
            result => result.unwrap(),
        };
        assert!(code.starts_with(b"\x7fELF") && set.kernels().count() > 0);
        for section in set.kernels().map(|kernel| format!(".text.{kernel}\0")) {
            assert!(
                code.windows(section.len()).any(|bytes| bytes == section.as_bytes()),
                "{section}"
            );
        }
        assert!(compile().unwrap() == code && all.insert(code));
        assert_eq!(fs::read_dir(cache.path()).unwrap().count(), all.len());
    }
}

#[test]
fn a_sound_gpu_passes_the_self_check_in_every_precision() {
    assert!(testing::gpu(0).self_check(KernelSet::ALL).unwrap() < 1e-5);
    for precision in [Precision::Tf32, Precision::Bf16] {
        let Some(device) = testing::gpu(0).in_precision(precision) else { continue };
        device.check_products().unwrap();
        assert!(device.self_check([KernelSet::Attention]).unwrap() < 1e-5);
    }
}

#[test]
fn the_check_of_a_set_notices_any_of_its_kernels_that_does_nothing_and_compiles_no_other_set() {
    for set in KernelSet::ALL {
        for kernel in set.kernels() {
            let faulty = Emulator { without_kernel: Some(kernel), ..Emulator::default() };
            let result = faulty.device().unwrap().self_check([set]);
            assert!(matches!(result, Err(Error::SelfCheck { .. })), "without {kernel}: {result:?}");
        }
        let (device, observer) = Emulator::default().observed().unwrap();
        device.self_check([set]).unwrap();
        let used = BTreeSet::from_iter(observer.take().kernels.into_iter().map(KernelSet::of));
        assert_eq!(used, [KernelSet::Common, set].into());
    }
}

#[test]
fn the_check_of_products_notices_tensor_cores_that_do_nothing() {
    for precision in [Precision::Tf32, Precision::Bf16] {
        let faulty = Emulator { without_products: Some(precision), ..Emulator::default() };
        let exact = faulty.device().unwrap();
        exact.check_products().unwrap();
        let result = exact.in_precision(precision).unwrap().check_products();
        assert!(matches!(result, Err(Error::SelfCheck { .. })), "{precision:?}: {result:?}");
    }
}

#[test]
fn a_precision_rounds_the_factors_of_a_product_and_not_its_sum() {
    let [tf32, bf16, tiny] = [10, 7, 16].map(|bits| 0.5f32.powi(bits));
    let factors = [1.0 + tf32 / 4.0, 1.0 + tf32, 1.0 + 0.75 * bf16, tiny];
    for (precision, expected) in [
        (Precision::F32, 3.0 + 1.25 * tf32 + 0.75 * bf16 + tiny),
        (Precision::Tf32, 3.0 + tf32 + 0.75 * bf16 + tiny),
        (Precision::Bf16, 3.0 + bf16 + tiny),
    ] {
        let device = &Emulator::default().device().unwrap().in_precision(precision).unwrap();
        let row = |values: [f32; 4]| Arc::new(Matrix::new(device, &values, 4).unwrap());
        let x = Var::new(row(factors), &NodeList::new(device, &[0], 1, 1).unwrap().into()).unwrap();
        let sum = Tape::new(false).linear(x, &Parameter { index: 0, value: row([1.0; 4]) }, None);
        assert_eq!(sum.unwrap().to_vec().unwrap(), [expected], "{precision:?}");
    }
}

#[test]
fn a_full_device_gives_up_its_spare_memory_and_then_says_what_to_do() {
    let device = Emulator { bytes: 3 << 20, ..Emulator::default() }.device().unwrap();
    drop(Matrix::new(&device, &vec![1.0f32; 1 << 18], 1).unwrap());
    drop(Matrix::new(&device, &vec![1.0f32; 5 << 17], 1).unwrap());
    let message =
        Matrix::<f32>::zeros(&device, MemoryKind::Device, 1 << 20, 1).err().unwrap().to_string();
    assert!(
        message.contains("GPU's memory is full: 4 MiB") && message.contains("num_parts"),
        "{message}"
    );
}
