//! A checkpoint whose weights are on a device.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, mem};

use halograph_graph::LabelKind;

use super::{Checkpoint, InputSignature, WIDTHS, named, parameters};
use crate::base::{Device, Error, NamedTensor, Result, Tensor};
use crate::formats::StateDict;
use crate::layers::{Layout, Weights};
use crate::objectives::{Goal, Loss};
use crate::settings::Settings;

/// A model's settings, and its weights on a [`Device`]. It is saved as the file that
/// [`train`](crate::train) writes, and that [`predict`](crate::predict) and `weights` read.
///
/// ```
/// use halograph::{Device, Network, Settings};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.safetensors");
/// let (device, _warning) = Device::open("auto")?;
/// Network::new(Settings::default().set("hidden_channels", "8")?, 32, 6, &device)?.save(&path)?;
///
/// let network = Network::load(&path, &Device::cpu())?;
/// assert_eq!((network.model(), network.parameters()), ("gcn", 33 * 8 + 9 * 6));
/// assert_eq!(network.tensors()?["convs.0.lin.weight"].shape(), [8, 32]);
/// assert_eq!(network.to(&device)?.device().to_string(), device.to_string());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Network {
    /// All but the tensors.
    about: Checkpoint,
    layout: Layout,
    weights: Weights,
    device: Device,
}

impl Network {
    /// A model from `features` to `outputs` values for each node, with the weights that training
    /// would start from: those of the setting `weights`, or else of `seed`. Unless `task` says
    /// otherwise, the outputs are classes. A model with an `encoder` takes its widths from data, so
    /// [`train`](crate::train) makes it, with `epochs=0` if need be.
    pub fn new(
        settings: &Settings,
        features: usize,
        outputs: usize,
        device: &Device,
    ) -> Result<Self> {
        if !WIDTHS.contains(&features) || !WIDTHS.contains(&outputs) {
            return Err(Error::bad_input(format!(
                "a model cannot have {features} features and {outputs} outputs; each must be from \
                 1 to {}",
                WIDTHS.end()
            )));
        }
        let config = settings.resolve()?;
        if config.is_of_links() {
            return Err(Error::bad_input(
                "a model of links takes its ids from data, so `train` makes it, with epochs=0 if need be",
            ));
        }
        let mut new = Checkpoint {
            goal: Goal::choose(config.data.task, LabelKind::Classes),
            ids: None,
            config,
            data: PathBuf::new(),
            inputs: InputSignature::columns(features),
            schema: Default::default(),
            scaling: None,
            classes: outputs,
            mean_log_degree: 0.0,
            run: 0,
            epoch: 0,
            tensors: Vec::new(),
            known: None,
            forest: None,
            profile: Default::default(),
        };
        new.tensors = match new.starting_weights(&mut |_| {})? {
            Some(tensors) => tensors,
            None => new.layout()?.draw(new.config.training.seed)?,
        };
        Self::on(new, device)
    }

    /// Reads a model file, or the best model in a run's folder. It runs no code from the file.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Self::on(Checkpoint::load(&Checkpoint::path(path.as_ref()))?, device)
    }

    /// Reads `folder/name.extension`, where the extension is `safetensors` unless one is given.
    /// [`checkpoint_name`](crate::checkpoint_name) gives the names that `save_every` writes.
    pub fn load_named(
        folder: impl AsRef<Path>,
        name: &str,
        extension: Option<&str>,
        device: &Device,
    ) -> Result<Self> {
        Self::load(named(folder.as_ref(), name, extension), device)
    }

    /// Reads the entries of `state` whose keys start with `prefix`. See [`StateDict`].
    pub fn load_from(state: &StateDict, prefix: &str, device: &Device) -> Result<Self> {
        Self::on(Checkpoint::load_from(state, prefix, None)?, device)
    }

    /// Replaces `path` atomically with a model file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.checkpoint()?.save(path.as_ref())
    }

    /// Adds the entries of the model file to `state`, on the CPU, with `prefix` before each key.
    pub fn save_into(&self, state: &mut StateDict, prefix: &str) -> Result<()> {
        self.checkpoint()?.save_into(state, prefix)
    }

    /// The value of the setting `model`.
    pub fn model(&self) -> &str {
        &self.about.config.architecture.model
    }

    /// The number of values that training changes, so without batch norm's running moments.
    pub fn parameters(&self) -> usize {
        parameters(self.layout.shapes()) + self.about.parameters()
    }

    /// The loss function of its task.
    pub fn loss(&self) -> Loss {
        self.about.goal.task().map_or(Loss::CrossEntropy, |task| task.loss_function())
    }

    /// Where the weights are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A copy on `device`, such as [`Device::cpu`].
    pub fn to(&self, device: &Device) -> Result<Self> {
        Self::on(self.checkpoint()?, device)
    }

    /// A copy of each tensor, on this network's device, under its name in PyG.
    pub fn tensors(&self) -> Result<BTreeMap<String, Tensor>> {
        let copy = |NamedTensor { name, shape, values }| {
            Ok((name, Tensor::new(&self.device, &shape, &values)?))
        };
        self.weights.to_host()?.into_iter().map(copy).collect()
    }

    /// Draws the weights that a run with this `seed` starts from, which are the same on any device.
    pub fn reset(&mut self, seed: u64) -> Result<()> {
        self.reset_with(seed, |_, _, _| {})
    }

    /// As [`Network::reset`], after which `init` gets each tensor's name, shape and values, and
    /// overwrites those that it wants to. They must be finite, or nothing changes.
    ///
    /// ```
    /// # use halograph::{Device, Network, Settings};
    /// # let mut network = Network::new(&Settings::default(), 32, 2, &Device::cpu())?;
    /// network.reset_with(0, |name, _shape, values| {
    ///     if name.ends_with("bias") {
    ///         values.fill(0.1);
    ///     }
    /// })?;
    /// assert_eq!(network.tensors()?["convs.1.bias"].to_vec()?, [0.1, 0.1]);
    /// # Ok::<(), halograph::Error>(())
    /// ```
    pub fn reset_with(
        &mut self,
        seed: u64,
        mut init: impl FnMut(&str, &[usize], &mut [f32]),
    ) -> Result<()> {
        let mut tensors = self.layout.draw(seed)?;
        tensors
            .iter_mut()
            .for_each(|NamedTensor { name, shape, values }| init(name, shape, values));
        self.layout.check_values(&tensors)?;
        self.weights = Weights::load(&self.layout, &self.device.0, &tensors)?;
        self.about.config.training.seed = seed;
        self.about.known = None;
        self.about.run = 0;
        self.about.epoch = 0;
        Ok(())
    }

    fn on(mut about: Checkpoint, device: &Device) -> Result<Self> {
        let layout = about.layout()?;
        let weights = Weights::load(&layout, &device.0, &mem::take(&mut about.tensors))?;
        Ok(Self { about, layout, weights, device: device.clone() })
    }

    fn checkpoint(&self) -> Result<Checkpoint> {
        Ok(Checkpoint { tensors: self.weights.to_host()?, ..self.about.clone() })
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Network({}, {} parameters on {})", self.model(), self.parameters(), self.device)
    }
}
