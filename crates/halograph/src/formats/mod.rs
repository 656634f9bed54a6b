//! The containers that things are stored in: safetensors, and checksummed binary files.

pub(crate) mod checksummed;
mod file_tensor;
mod keys;
mod part;
mod state_dict;

pub(crate) use self::file_tensor::FileTensor;
pub(crate) use self::keys::{keys_of, keys_tensor, take_tensor};
pub(crate) use self::part::{Metadata, Migration, Part};
pub use self::state_dict::StateDict;
