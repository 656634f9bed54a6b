//! Compares a device with the CPU, on small training steps that use every kernel of a set.

mod inputs;
mod steps;

use self::steps::{of_set, products};
use crate::base::{Error, Result};
use crate::storage::{Device, KernelSet};

/// Of the largest value. Rounding gives up to 1e-5, and TF32 would give 1e-3.
const TOLERANCE: f32 = 1e-4;

/// Each with what it is of.
type Results = Vec<(&'static str, Vec<f32>)>;

impl Device {
    /// Runs every kernel of the `sets` on this device and on the CPU, in f32, and gives their largest
    /// relative difference. More than rounding explains is an error.
    pub fn self_check(&self, sets: impl IntoIterator<Item = KernelSet>) -> Result<f32> {
        let exact = self.in_f32();
        sets.into_iter().try_fold(0f32, |worst, set| {
            Ok(worst.max(difference(&exact, TOLERANCE, |device| of_set(device, set))?))
        })
    }

    /// The same for each kind of matrix product, in this device's own precision.
    pub fn check_products(&self) -> Result<f32> {
        difference(self, TOLERANCE.max(2.0 * self.backend.precision().step()), products)
    }
}

fn difference(
    device: &Device,
    tolerance: f32,
    run: impl Fn(&Device) -> Result<Results>,
) -> Result<f32> {
    let mut worst = 0f32;
    for ((what, ours), (_, reference)) in run(device)?.into_iter().zip(run(&Device::cpu())?) {
        let scale = reference.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        for (a, b) in ours.iter().zip(&reference) {
            let error = (a - b).abs() / scale;
            if error.is_nan() || error > tolerance {
                return Err(Error::SelfCheck { what, error });
            }
            worst = worst.max(error);
        }
    }
    Ok(worst)
}
