use std::io::Write;

use halograph_tensor::testing::{self, Emulator, compile_kernels};
use halograph_tensor::{Error, Matrix, MemoryKind};

#[test]
fn every_kernel_compiles_with_the_real_nvrtc() {
    for architecture in ["sm_75", "sm_90"] {
        let (code, kernels) = match compile_kernels(architecture) {
            Err(missing @ Error::MissingLibrary { .. }) if std::env::var_os("CI").is_none() => {
                return writeln!(std::io::stderr(), "SKIPPED the NVRTC test: {missing}").unwrap();
            }
            result => result.unwrap(),
        };
        assert!(code.starts_with(b"\x7fELF") && kernels.contains(&"sparse_multiply"));
        for section in kernels.iter().map(|kernel| format!(".text.{kernel}\0")) {
            assert!(
                code.windows(section.len()).any(|bytes| bytes == section.as_bytes()),
                "{section}"
            );
        }
    }
}

#[test]
fn a_sound_gpu_passes_the_self_check() {
    assert!(testing::gpu(0).self_check().unwrap() < 1e-5);
}

#[test]
fn the_self_check_notices_any_kernel_that_does_nothing() {
    for kernel in Emulator::kernels() {
        let faulty = Emulator { without_kernel: Some(kernel), ..Emulator::default() };
        let result = faulty.device().unwrap().self_check();
        assert!(matches!(result, Err(Error::SelfCheck { .. })), "without {kernel}: {result:?}");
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
