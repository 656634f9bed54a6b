mod by_hand;
mod pytorch;
mod refusals;
mod released;

use halograph_tensor::testing::{gpu, random};

use super::Weights;
use crate::base::{Device, Result, Tensor};

fn devices() -> [Device; 2] {
    [Device::cpu(), Device(gpu(0))]
}

fn drawn(device: &Device, seed: u64, shape: &[usize]) -> Tensor {
    Tensor::new(device, shape, &random(seed, shape.iter().product())).unwrap()
}

/// Replaces each tensor with `values(its number, its size)`.
fn fill(weights: &mut Weights, values: impl Fn(u64, usize) -> Vec<f32>) -> Result<()> {
    for (name, number) in Vec::from_iter(weights.names().map(String::from)).iter().zip(0..) {
        let shape = weights.get(name)?.shape().to_vec();
        let values = values(number, shape.iter().product());
        weights.set(name, &Tensor::new(&Device::cpu(), &shape, &values)?)?;
    }
    Ok(())
}

fn all_values(weights: &Weights) -> Vec<f32> {
    weights.names().flat_map(|name| weights.get(name).unwrap().to_vec().unwrap()).collect()
}
