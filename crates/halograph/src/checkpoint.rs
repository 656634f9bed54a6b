//! The model file: safetensors under PyG's names, with metadata that says how to use them.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde_json::{Value, json};

use crate::file::write_atomically;
use crate::models::Ends;
use crate::nn::NamedTensor;
use crate::settings::Config;
use crate::task::Task;
use crate::{Error, Result, Settings};

/// The model file's name in a run's folder.
pub(crate) const FILE_NAME: &str = "model.safetensors";
const FORMAT: &str = "halograph";
/// Raise this when an older reader would misread the file.
const VERSION: u32 = 1;

/// A model, and all that is needed to apply it.
pub(crate) struct Checkpoint {
    pub config: Config,
    /// The data that it was trained on: an absolute path, or `demo`.
    pub data: PathBuf,
    pub features: usize,
    pub made_features: bool,
    pub classes: usize,
    pub task: Task,
    pub mean_log_degree: f32,
    pub run: usize,
    pub epoch: usize,
    pub tensors: Vec<NamedTensor>,
}

impl Checkpoint {
    /// The model file that `run` stands for: itself, or the one in that folder.
    pub fn path(run: &Path) -> PathBuf {
        if run.is_dir() { run.join(FILE_NAME) } else { run.into() }
    }

    pub fn ends(&self) -> Ends {
        let &Checkpoint { features, classes, mean_log_degree, .. } = self;
        Ends { features, classes, mean_log_degree }
    }

    /// The number of values that training changes.
    pub fn parameters(&self) -> usize {
        let is_statistic =
            |name: &str| name.ends_with("running_mean") || name.ends_with("running_var");
        let learned = self.tensors.iter().filter(|tensor| !is_statistic(&tensor.name));
        learned.map(|tensor| tensor.values.len()).sum()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let header = self.header();
        write_atomically(path, |file| {
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(&header)?;
            let mut values = self.tensors.iter().flat_map(|tensor| &tensor.values);
            values.try_for_each(|value| file.write_all(&value.to_le_bytes()))
        })
    }

    /// The safetensors crate would write the metadata in a random order, and a run must repeat
    /// byte for byte.
    fn header(&self) -> Vec<u8> {
        let mut header = json!({ "__metadata__": {
            "format": FORMAT,
            "format_version": VERSION.to_string(),
            "model": self.config.model,
            "settings": Value::from(self.config.stored()).to_string(),
            "data": self.data.to_string_lossy(),
            "features": self.features.to_string(),
            "made_features": self.made_features.to_string(),
            "classes": self.classes.to_string(),
            "task": self.task.to_string(),
            "mean_log_degree": self.mean_log_degree.to_string(),
            "run": self.run.to_string(),
            "epoch": self.epoch.to_string(),
        }});
        let mut start = 0;
        for NamedTensor { name, shape, values } in &self.tensors {
            let end = start + size_of_val(&values[..]);
            header[name] = json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, end] });
            start = end;
        }
        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        header
    }

    pub fn load(path: &Path) -> Result<Checkpoint> {
        let bytes = fs::read(path).map_err(|cause| {
            Error::bad_input(format!("cannot be read: {cause}; give a run's folder or model file"))
        });
        bytes.and_then(|bytes| Checkpoint::decode(&bytes)).map_err(|error| error.in_file(path))
    }

    fn decode(bytes: &[u8]) -> Result<Checkpoint> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let ours = |all: &&HashMap<_, _>| all.get("format").is_some_and(|format| format == FORMAT);
        let metadata = header.metadata().as_ref().filter(ours).ok_or_else(|| {
            Error::bad_input("holds tensors, but is not a model that `halograph train` wrote")
        })?;
        let version: u32 = field(metadata, "format_version")?;
        if version > VERSION {
            return Err(Error::bad_input(format!(
                "has the newer format {version}, and this halograph reads up to {VERSION}; update it"
            )));
        }
        let tensors = SafeTensors::deserialize(bytes).map_err(unreadable)?;
        let checkpoint = Checkpoint {
            config: Settings::from_stored(&field(metadata, "settings")?)?.resolve()?,
            data: field(metadata, "data")?,
            features: field(metadata, "features")?,
            made_features: field(metadata, "made_features")?,
            classes: field(metadata, "classes")?,
            task: field(metadata, "task")?,
            mean_log_degree: field(metadata, "mean_log_degree")?,
            run: field(metadata, "run")?,
            epoch: field(metadata, "epoch")?,
            tensors: tensors.iter().map(tensor).collect::<Result<_>>()?,
        };
        // Each class has a weight, so a damaged count cannot ask for more memory than the file has.
        if !(1..=checkpoint.parameters()).contains(&checkpoint.classes) {
            return Err(damaged("classes"));
        }
        Ok(checkpoint)
    }
}

fn field<T: FromStr>(metadata: &HashMap<String, String>, key: &str) -> Result<T> {
    metadata.get(key).and_then(|text| text.parse().ok()).ok_or_else(|| damaged(key))
}

fn tensor((name, view): (&str, TensorView)) -> Result<NamedTensor> {
    if view.dtype() != Dtype::F32 {
        return Err(Error::bad_input(format!("{name} is {}, and must be F32", view.dtype())));
    }
    let values = view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    Ok(NamedTensor { name: name.into(), shape: view.shape().into(), values: values.collect() })
}

fn damaged(key: &str) -> Error {
    Error::bad_input(format!("`{key}` in its metadata is missing or damaged; copy the file again"))
}

fn unreadable(error: SafeTensorError) -> Error {
    use SafeTensorError::{HeaderTooSmall, InvalidHeaderLength, MetadataIncompleteBuffer};
    Error::bad_input(match error {
        HeaderTooSmall | InvalidHeaderLength | MetadataIncompleteBuffer => {
            "the file is cut short; copy it again".into()
        }
        _ => format!("is not a safetensors file ({error}); give a run's folder or model file"),
    })
}
