//! Hashes as tensors. Each is four whole numbers of 16 bits, as all tensors are f32.

use crate::base::NamedTensor;

pub(crate) fn keys_tensor(name: &str, keys: &[u64]) -> NamedTensor {
    let words =
        keys.iter().flat_map(|key| [48, 32, 16, 0].map(|shift| f32::from((key >> shift) as u16)));
    NamedTensor { name: name.into(), shape: vec![keys.len(), 4], values: words.collect() }
}

pub(crate) fn keys_of(tensor: &NamedTensor) -> Vec<u64> {
    let key = |words: &[f32]| words.iter().fold(0, |key, &word| key << 16 | u64::from(word as u16));
    tensor.values.chunks(4).map(key).collect()
}

/// Removes the one of this `name`.
pub(crate) fn take_tensor(tensors: &mut Vec<NamedTensor>, name: &str) -> Option<NamedTensor> {
    tensors.extract_if(.., |tensor| tensor.name == name).next()
}
