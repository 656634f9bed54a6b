//! What this crate's tests share with those of the crates above it.

use crate::base::Key;
use crate::storage::Device;
pub use crate::storage::cuda::{Emulator, Observer, Traffic, compile_kernels};
pub use crate::table::ranks::threads::on_ranks;

/// The first real GPU if `HALOGRAPH_TEST_GPU` is set, and otherwise an emulator with this seed.
pub fn gpu(seed: u64) -> Device {
    thread_local! {
        static HARDWARE: Device = Device::cuda(0, None).expect("HALOGRAPH_TEST_GPU is set");
    }
    match std::env::var_os("HALOGRAPH_TEST_GPU") {
        Some(_) => HARDWARE.with(Device::clone),
        None => Emulator { seed, ..Emulator::default() }.device().expect("the emulator starts"),
    }
}

/// `random` of scripts/make_fixtures.py.
pub fn random(seed: u64, count: usize) -> Vec<f32> {
    (0..count as u64).map(|i| Key::new(seed).symmetric(i)).collect()
}

/// `sparse` of scripts/make_fixtures.py, with its zeros.
pub fn mostly_zeros(seed: u64, rows: usize, cols: usize) -> Vec<f32> {
    let draws = random(seed, rows * cols).into_iter().zip(random(seed + 1, rows * cols));
    let kept = |i: usize, draw: f32| i < cols || draw > 0.75 && i < (rows - 1) * cols;
    draws.enumerate().map(|(i, (value, draw))| if kept(i, draw) { value } else { 0.0 }).collect()
}

/// Panics unless each value is within `tolerance` of the expected one, as a share of the largest.
#[track_caller]
pub fn assert_close(values: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    assert_eq!(values.len(), expected.len(), "{what}: the lengths differ");
    let bound = tolerance * expected.iter().fold(1e-3f32, |most, value| most.max(value.abs()));
    for (i, (value, expected)) in values.iter().zip(expected).enumerate() {
        assert!((value - expected).abs() <= bound, "{what}: value {i} is {value}, not {expected}");
    }
}
