//! The tensors of a layer or a cell in one flat buffer, with their gradients.

use std::sync::Arc;

use halograph_tensor::{Adam, Matrix, MemoryKind, Recurrence, Shape};

use crate::base::{Device, Error, NamedTensor, Result, Tensor};
use crate::formats::{Part, StateDict};
use crate::layers::{Layout, RecurrentLayer, in_cell};

/// The buffer is a matrix this wide, since kernels share their work out by rows.
const WIDTH: usize = 256;

/// The tensors of a layer or a cell, under PyTorch's names and in its order.
///
/// ```
/// use halograph::nn::rnn::{Lstm, Options};
/// use halograph::{Device, Tensor};
///
/// let mut options = Options::new(3, 5);
/// (options.bidirectional, options.proj_size) = (true, 2);
/// let mut lstm = Lstm::new(&options, &Device::cpu(), 0)?;
/// assert_eq!(lstm.weights().names_of(0, true).last(), Some("weight_hr_l0_reverse"));
///
/// let zeros = Tensor::new(&Device::cpu(), &[20], &[0.0; 20])?;
/// lstm.weights_mut().set("bias_hh_l0", &zeros)?;
/// assert_eq!(lstm.weights().get("bias_hh_l0")?.to_vec()?, [0.0; 20]);
/// # Ok::<(), halograph::Error>(())
/// ```
pub struct Weights {
    pub(super) index: Arc<Index>,
    pub(super) device: Device,
    /// A trace shares it, and keeps the old one if it changes.
    values: Arc<Matrix>,
    /// The sum since the last step, laid out as `values` is.
    gradients: Option<Matrix>,
    adam: Adam,
}

/// Which tensor is where in the buffer.
pub(super) struct Index {
    pub shape: Shape,
    layout: Layout,
    starts: Vec<usize>,
    size: usize,
}

impl Index {
    pub fn new(shape: Shape, is_cell: bool) -> Self {
        let mut layout = Layout::empty();
        let mut size = 0;
        RecurrentLayer::new(&mut layout, shape, |name| {
            if is_cell { in_cell(name) } else { name }.into()
        });
        // A GPU loads four values at a time.
        let starts = Vec::from_iter(layout.shapes().map(|(_, axes)| {
            let end = size + axes.iter().product::<usize>().next_multiple_of(4);
            std::mem::replace(&mut size, end)
        }));
        Self { shape, layout, starts, size: size.next_multiple_of(WIDTH) }
    }

    /// The shape of a tensor, and its first place.
    fn find(&self, name: &str) -> Result<(&[usize], usize)> {
        let found = self.layout.shapes().zip(&self.starts).find(|((known, _), _)| *known == name);
        found.map(|((_, axes), &start)| (axes, start)).ok_or_else(|| {
            let known = Vec::from_iter(self.layout.shapes().map(|tensor| tensor.0)).join(", ");
            Error::bad_input(format!("expected one of the tensors {known}, but got `{name}`"))
        })
    }

    fn flatten(&self, tensors: &[NamedTensor], device: &Device) -> Result<Arc<Matrix>> {
        self.layout.check_values(tensors)?;
        let mut all = vec![0.0; self.size];
        for NamedTensor { name, values, .. } in tensors {
            all[self.find(name)?.1..][..values.len()].copy_from_slice(values);
        }
        Ok(Matrix::stored(&device.0, MemoryKind::Device, &all, WIDTH)?.into())
    }
}

impl Weights {
    /// Uniform within ±1/√hidden, and the same on every device.
    pub(super) fn drawn(index: Index, device: &Device, seed: u64) -> Result<Self> {
        let tensors = index.layout.draw(seed)?;
        Self::holding(index, &tensors, device)
    }

    pub(super) fn holding(index: Index, tensors: &[NamedTensor], device: &Device) -> Result<Self> {
        let values = index.flatten(tensors, device)?;
        let adam = Adam::new(0.0, None);
        Ok(Self { index: index.into(), device: device.clone(), values, gradients: None, adam })
    }

    /// The name of each tensor.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.index.layout.shapes().map(|(name, _)| name)
    }

    /// Those of one layer, counted from 0, in one direction. There are none of what does not exist.
    pub fn names_of(&self, layer: usize, reverse: bool) -> impl Iterator<Item = &str> {
        let shape = self.index.shape;
        let wanted = (layer, usize::from(reverse));
        let each = self.index.starts.len() / shape.sweeps();
        let place =
            move |at: usize| (at / each / shape.directions(), at / each % shape.directions());
        self.names().enumerate().filter(move |&(at, _)| place(at) == wanted).map(|(_, name)| name)
    }

    /// A copy of a tensor, on the layer's device.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        self.part_of(&self.values, name)
    }

    /// Replaces a tensor with one of the same shape, from any device.
    pub fn set(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        let (axes, start) = self.index.find(name)?;
        let shape = tensor.shape();
        if axes != shape {
            return Err(Error::bad_input(format!(
                "expected {name} of {axes:?}, but got {shape:?}"
            )));
        }
        let values = tensor.to_vec()?;
        if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            return Err(Error::bad_input(format!(
                "expected finite values in {name}, but got {value}"
            )));
        }
        let values = Matrix::new(&self.device.0, &values, tensor.matrix.cols())?;
        Ok(unshared(&mut self.values)?.mix_span(start, 1.0, &values, 0.0)?)
    }

    /// Replaces all tensors with the entries of `state` whose keys start with `prefix`, as
    /// PyTorch's strict `load_state_dict` does. After an error, nothing has changed.
    ///
    /// ```no_run
    /// # use halograph::nn::rnn::{Lstm, Options};
    /// # use halograph::{Device, StateDict};
    /// // safetensors.torch.save_file(model.state_dict(), "model.safetensors"), with model.lstm
    /// let mut lstm = Lstm::new(&Options::new(64, 128), &Device::cpu(), 0)?;
    /// lstm.weights_mut().load(&StateDict::load("model.safetensors")?, "lstm.")?;
    /// # Ok::<(), halograph::Error>(())
    /// ```
    pub fn load(&mut self, state: &StateDict, prefix: &str) -> Result<()> {
        self.values = self.index.flatten(&Part { state, prefix }.tensors()?, &self.device)?;
        Ok(())
    }

    /// Adds a copy of each tensor to `state`, with `prefix` before its name.
    pub fn save_into(&self, state: &mut StateDict, prefix: &str) -> Result<()> {
        for name in self.names() {
            state.tensors.insert(format!("{prefix}{name}"), self.get(name)?);
        }
        Ok(())
    }

    /// The sum of a tensor's gradients over the calls of `backward` since the last step, if there
    /// were any.
    pub fn gradient(&self, name: &str) -> Result<Option<Tensor>> {
        self.index.find(name)?;
        self.gradients.as_ref().map(|all| self.part_of(all, name)).transpose()
    }

    /// Forgets those sums.
    pub fn clear_gradients(&mut self) {
        self.gradients = None;
    }

    /// Takes a step of `torch.optim.Adam`, with its defaults but for `lr`, and clears the gradients.
    /// For another optimiser, use [`Self::gradient`] and [`Self::set`].
    pub fn step(&mut self, lr: f32) -> Result<()> {
        if !(0.0..f32::INFINITY).contains(&lr) {
            return Err(Error::bad_input(format!(
                "expected a finite lr of at least 0, but got {lr}"
            )));
        }
        self.adam.set_rate(lr);
        let without_decay = std::iter::once((unshared(&mut self.values)?, 0.0));
        Ok(self.adam.step(without_decay, &[self.gradients.take()])?)
    }

    pub(super) fn recurrence(&self) -> Result<Recurrence> {
        let tensors = self.index.starts.iter().map(|&start| (self.values.clone(), start));
        Ok(Recurrence::new(self.index.shape, tensors.collect())?)
    }

    /// Takes one for each tensor.
    pub(super) fn add_gradients(&mut self, terms: &[Matrix]) -> Result<()> {
        let sums = match &mut self.gradients {
            Some(sums) => sums,
            none => none.insert(Matrix::blank(&self.device.0, self.values.rows(), WIDTH)?),
        };
        let mut terms = self.index.starts.iter().zip(terms);
        Ok(terms.try_for_each(|(&start, term)| sums.mix_span(start, 1.0, term, 1.0))?)
    }

    fn part_of(&self, all: &Matrix, name: &str) -> Result<Tensor> {
        let (axes, start) = self.index.find(name)?;
        Tensor::shaped(all.span(start..start + axes.iter().product::<usize>())?, axes.into())
    }
}

fn unshared(values: &mut Arc<Matrix>) -> Result<&mut Matrix> {
    if Arc::get_mut(values).is_none() {
        *values = values.span(0..values.rows() * WIDTH)?.reshaped(WIDTH)?.into();
    }
    Ok(Arc::get_mut(values).expect("nothing else holds a new copy"))
}
