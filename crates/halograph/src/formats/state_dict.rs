//! A safetensors file, in memory.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde_json::json;
use twox_hash::XxHash3_64;

use crate::base::file::replace;
use crate::base::{Device, Error, Result, Tensor};

/// The key of the metadata that vouches for all else. Only a file has it.
const CHECKSUM: &str = "halograph_checksum";

/// Named tensors and text, as a safetensors file holds them. With a prefix for each, it can hold
/// several [`Network`](crate::Network)s beside entries of your own.
///
/// ```
/// use halograph::{Device, Network, Settings, StateDict};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("both.safetensors");
/// let cpu = Device::cpu();
/// let mut state = StateDict::default();
/// Network::new(&Settings::default(), 32, 6, &cpu)?.save_into(&mut state, "teacher.")?;
/// state.metadata.insert("note".into(), "before distilling".into());
/// state.save(&path)?;
///
/// let state = StateDict::load(&path)?;
/// assert_eq!(state.tensors["teacher.convs.1.bias"].shape(), [6]);
/// let teacher = Network::load_from(&state, "teacher.", &cpu)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StateDict {
    /// The tensors, by name.
    pub tensors: BTreeMap<String, Tensor>,
    /// The text, by key.
    pub metadata: BTreeMap<String, String>,
}

impl StateDict {
    /// Reads a safetensors file of f16, bf16, f32 or f64 tensors onto the CPU, as f32. PyTorch's
    /// `num_batches_tracked` counters are left out. A file that has changed since
    /// [`save`](StateDict::save) wrote it is refused.
    pub fn load(path: impl AsRef<Path>) -> Result<StateDict> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|cause| {
            Error::bad_input(format!("cannot be read: {cause}; give a run's folder or model file"))
        });
        bytes.and_then(|bytes| StateDict::decode(&bytes)).map_err(|error| error.in_file(path))
    }

    /// Replaces `path` atomically with a safetensors file. Equal contents give equal bytes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        // The safetensors crate would write the metadata in a random order.
        let mut header = json!({ "__metadata__": self.metadata });
        header["__metadata__"][CHECKSUM] = self.checksum()?.into();
        let mut data = Vec::new();
        for (name, tensor) in &self.tensors {
            if header.get(name).is_some() {
                return Err(Error::bad_input(format!("safetensors reserves the name {name}")));
            }
            let start = data.len();
            data.extend(tensor.to_vec()?.into_iter().flat_map(f32::to_le_bytes));
            let shape = tensor.shape();
            let span = [start, data.len()];
            header[name] = json!({ "dtype": "F32", "shape": shape, "data_offsets": span });
        }
        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        replace(path.as_ref(), |file| {
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(&header)?;
            file.write_all(&data)
        })
    }

    fn decode(bytes: &[u8]) -> Result<StateDict> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let file = SafeTensors::deserialize(bytes).map_err(unreadable)?;
        let cpu = Device::cpu();
        let mut views = BTreeMap::from_iter(file.iter());
        views.retain(|name, _| !is_counter(name));
        let tensors = views.into_iter().map(|(name, view)| {
            Ok((name.into(), Tensor::new(&cpu, view.shape(), &values(name, &view)?)?))
        });
        let metadata = header.metadata().clone().into_iter().flatten().collect();
        let mut state = StateDict { tensors: tensors.collect::<Result<_>>()?, metadata };
        match state.metadata.remove(CHECKSUM) {
            Some(stored) if stored != state.checksum()? => Err(Error::bad_input(format!(
                "is damaged, as it has changed since it was saved; copy it again, or if you edited \
                 it, drop `{CHECKSUM}` from its metadata"
            ))),
            _ => Ok(state),
        }
    }

    /// Of what a file is read as, so that another library may lay the same contents out otherwise.
    fn checksum(&self) -> Result<String> {
        let texts = self.metadata.iter().filter(|(key, _)| *key != CHECKSUM);
        let mut hash = 0;
        let mut add = |bytes: &[u8]| hash = XxHash3_64::oneshot_with_seed(hash, bytes);
        texts.flat_map(|(key, text)| [key, text]).for_each(|text| add(text.as_bytes()));
        for (name, tensor) in self.tensors.iter().filter(|(name, _)| !is_counter(name)) {
            add(name.as_bytes());
            add(&Vec::from_iter(
                tensor.shape().iter().flat_map(|&size| (size as u64).to_le_bytes()),
            ));
            add(&Vec::from_iter(tensor.to_vec()?.into_iter().flat_map(f32::to_le_bytes)));
        }
        Ok(format!("{hash:016x}"))
    }
}

fn is_counter(name: &str) -> bool {
    name.ends_with("num_batches_tracked")
}

fn values(name: &str, view: &TensorView) -> Result<Vec<f32>> {
    fn each<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f32) -> Result<Vec<f32>> {
        Ok(bytes.as_chunks().0.iter().copied().map(read).collect())
    }
    match view.dtype() {
        Dtype::F16 => each(view.data(), |bytes| f16::from_le_bytes(bytes).into()),
        Dtype::BF16 => each(view.data(), |bytes| bf16::from_le_bytes(bytes).into()),
        Dtype::F32 => each(view.data(), f32::from_le_bytes),
        Dtype::F64 => each(view.data(), |bytes| f64::from_le_bytes(bytes) as f32),
        other => Err(Error::bad_input(format!(
            "the tensor {name} is {other}, and must be F16, BF16, F32 or F64"
        ))),
    }
}

fn unreadable(error: SafeTensorError) -> Error {
    use SafeTensorError::{HeaderTooSmall, InvalidHeaderLength, MetadataIncompleteBuffer};
    Error::bad_input(match error {
        HeaderTooSmall | InvalidHeaderLength | MetadataIncompleteBuffer => {
            "the file is cut short; copy it again".into()
        }
        _ => format!(
            "is not a safetensors file ({error}); give a model file, or save PyTorch's tensors \
             with safetensors.torch.save_file"
        ),
    })
}
