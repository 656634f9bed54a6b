//! Errors, events, files and the machine. Nothing here knows of graphs or models.

mod bytes;
pub(crate) mod cache;
pub mod cluster;
mod device;
mod error;
mod event;
pub(crate) mod file;
mod info;
pub(crate) mod machine;
#[cfg(target_os = "linux")]
mod mappings;
mod tensor;

pub(crate) use self::bytes::Bytes;
pub use self::device::Device;
pub(crate) use self::device::{cuda_report, using_cpu};
pub(crate) use self::error::DIVERGED;
pub use self::error::{Error, Result};
pub(crate) use self::event::figure;
pub use self::event::{Epoch, Event};
pub use self::info::Info;
pub(crate) use self::info::text;
pub(crate) use self::tensor::NamedTensor;
pub use self::tensor::Tensor;
