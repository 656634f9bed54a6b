//! A safetensors file, in memory.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::Metadata as Header;
use serde_json::json;
use twox_hash::XxHash3_64;

use super::FileTensor;
use super::checksummed::Field;
use crate::base::file::replace;
use crate::base::{Device, Error, Result, Tensor};

/// The key of the metadata that vouches for all else. Only a file has it.
const CHECKSUM: &str = "halograph_checksum";
/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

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
        Ok(StateDict::load_but(path.as_ref(), None)?.0)
    }

    /// The same, where any matrix of f32 that has the name `large` stays in the file.
    pub(crate) fn load_but(
        path: &Path,
        large: Option<&str>,
    ) -> Result<(StateDict, Option<FileTensor>)> {
        File::open(path)
            .map_err(unreadable)
            .and_then(|file| StateDict::read(file, large))
            .map_err(|error| error.in_file(path))
    }

    /// Replaces `path` atomically with a safetensors file. Equal contents give equal bytes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path.as_ref(), None)
    }

    /// The same, with one more tensor.
    pub(crate) fn save_with(&self, path: &Path, large: Large) -> Result<()> {
        // The safetensors crate would write the metadata in a random order.
        let mut header = json!({ "__metadata__": self.metadata });
        header["__metadata__"][CHECKSUM] = self.checksum(large)?.into();
        let mut end = 0;
        for (name, entry) in self.entries(large) {
            if header.get(name).is_some() {
                return Err(Error::bad_input(format!("safetensors reserves the name {name}")));
            }
            let start = end;
            end += 4 * entry.shape().iter().product::<usize>();
            header[name] =
                json!({ "dtype": "F32", "shape": entry.shape(), "data_offsets": [start, end] });
        }
        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        replace(path, |file| {
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(&header)?;
            self.entries(large)
                .values()
                .try_for_each(|entry| entry.scan(|bytes| file.write_all(bytes)))
        })
    }

    fn read(mut file: File, large: Option<&str>) -> Result<(StateDict, Option<FileTensor>)> {
        let (start, header) = read_header(&mut file)?;
        let cpu = Device::cpu();
        let metadata = header.metadata().clone().into_iter().flatten().collect();
        let mut state = StateDict { tensors: BTreeMap::new(), metadata };
        let mut left = None;
        for (name, info) in
            BTreeMap::from_iter(header.tensors()).into_iter().filter(|it| !is_counter(&it.0))
        {
            let (first, end) = info.data_offsets;
            if let (&[rows, width], Dtype::F32, true) =
                (&info.shape[..], info.dtype, large == Some(&name))
            {
                let own = file
                    .try_clone()
                    .and_then(|file| FileTensor::at(file, start + first as u64, [rows, width]));
                left = Some(own.map_err(unreadable)?);
                continue;
            }
            let mut bytes = vec![0; end - first];
            file.seek(SeekFrom::Start(start + first as u64))
                .and_then(|_| file.read_exact(&mut bytes))
                .map_err(unreadable)?;
            let tensor = Tensor::new(&cpu, &info.shape, &values(&name, info.dtype, &bytes)?)?;
            state.tensors.insert(name, tensor);
        }
        match state.metadata.remove(CHECKSUM) {
            Some(stored) if stored != state.checksum(large.zip(left.as_ref()))? => {
                Err(Error::bad_input(format!(
                    "is damaged, as it has changed since it was saved; copy it again, or if you edited \
                 it, drop `{CHECKSUM}` from its metadata"
                )))
            }
            _ => Ok((state, left)),
        }
    }

    fn entries<'a>(&'a self, large: Large<'a>) -> BTreeMap<&'a str, Entry<'a>> {
        let held = self.tensors.iter().map(|(name, tensor)| (name.as_str(), Entry::Held(tensor)));
        held.chain(large.map(|(name, tensor)| (name, Entry::InFile(tensor)))).collect()
    }

    /// Of what a file is read as, so that another library may lay the same contents out otherwise.
    fn checksum(&self, large: Large) -> Result<String> {
        let texts = self.metadata.iter().filter(|(key, _)| *key != CHECKSUM);
        let texts = texts.flat_map(|(key, text)| [key, text]);
        let mut hash =
            texts.fold(0, |hash, text| XxHash3_64::oneshot_with_seed(hash, text.as_bytes()));
        for (name, entry) in self.entries(large).into_iter().filter(|it| !is_counter(it.0)) {
            let shape =
                Vec::from_iter(entry.shape().iter().flat_map(|&size| (size as u64).to_le_bytes()));
            let mut hasher = XxHash3_64::with_seed(
                [name.as_bytes(), &shape].into_iter().fold(hash, XxHash3_64::oneshot_with_seed),
            );
            let add = |bytes: &[u8]| {
                hasher.write(bytes);
                Ok(())
            };
            entry.scan(add).map_err(|cause| Error::failure(cause.to_string()))?;
            hash = hasher.finish();
        }
        Ok(format!("{hash:016x}"))
    }
}

/// A tensor that is in no state dict, with its name.
type Large<'a> = Option<(&'a str, &'a FileTensor)>;

enum Entry<'a> {
    Held(&'a Tensor),
    InFile(&'a FileTensor),
}

impl Entry<'_> {
    fn shape(&self) -> &[usize] {
        match self {
            Entry::Held(tensor) => tensor.shape(),
            Entry::InFile(tensor) => &tensor.shape,
        }
    }

    /// Shows `visit` its bytes, a piece at a time.
    fn scan(&self, mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        match self {
            Entry::InFile(tensor) => tensor.scan(visit),
            Entry::Held(tensor) => {
                tensor.to_vec().map_err(io::Error::other)?.chunks(1 << 16).try_for_each(|values| {
                    visit(
                        Vec::from_iter(values.iter().map(|value| value.to_le_bytes()))
                            .as_flattened(),
                    )
                })
            }
        }
    }
}

/// With the place where the tensors start. They end with the file.
fn read_header(file: &mut File) -> Result<(u64, Header)> {
    let size = file.metadata().map_err(unreadable)?.len();
    let cut_short = || Error::bad_input("the file is cut short; copy it again");
    let foreign = |cause: &dyn Display| {
        Error::bad_input(format!(
            "is not a safetensors file ({cause}); give a model file, or save PyTorch's tensors \
             with safetensors.torch.save_file"
        ))
    };
    let length =
        if size < 8 { return Err(cut_short()) } else { u64::get(file).map_err(unreadable)? };
    if length > LONGEST_HEADER {
        return Err(foreign(&"header too large"));
    } else if 8 + length > size {
        return Err(cut_short());
    }
    let header: Header = serde_json::from_reader(BufReader::new(file.take(length)))
        .map_err(|cause| foreign(&cause))?;
    if (8 + length).checked_add(header.data_len() as u64) == Some(size) {
        Ok((8 + length, header))
    } else {
        Err(cut_short())
    }
}

fn is_counter(name: &str) -> bool {
    name.ends_with("num_batches_tracked")
}

fn values(name: &str, dtype: Dtype, bytes: &[u8]) -> Result<Vec<f32>> {
    fn each<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f32) -> Result<Vec<f32>> {
        Ok(bytes.as_chunks().0.iter().copied().map(read).collect())
    }
    match dtype {
        Dtype::F16 => each(bytes, |bytes| f16::from_le_bytes(bytes).into()),
        Dtype::BF16 => each(bytes, |bytes| bf16::from_le_bytes(bytes).into()),
        Dtype::F32 => each(bytes, f32::from_le_bytes),
        Dtype::F64 => each(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
        other => Err(Error::bad_input(format!(
            "the tensor {name} is {other}, and must be F16, BF16, F32 or F64"
        ))),
    }
}

fn unreadable(cause: io::Error) -> Error {
    Error::bad_input(format!("cannot be read: {cause}; give a run's folder or model file"))
}
