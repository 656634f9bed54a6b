//! A model's tensors: declared without a device, then made on one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use halograph_tensor::{Adam, Device, Key, Matrix, MemoryKind, Parameter};

use super::WEIGHTS;
use crate::base::{Error, NamedTensor, Result};

/// With their gradients and Adam's moments, this many weights take 16 GiB.
pub(crate) const MAX_VALUES: usize = 1 << 30;

/// The values that a tensor starts from.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Init {
    /// This value everywhere.
    Constant(f32),
    /// Uniform within ± this bound.
    Uniform(f32),
}

impl Init {
    /// PyTorch's default for a linear layer.
    pub fn fan_in(inputs: usize) -> Self {
        Self::Uniform((inputs as f32).sqrt().recip())
    }
}

/// Which of the two weight decays a tensor gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group {
    /// `reg_weight_decay`.
    Reg,
    /// `nonreg_weight_decay`.
    Nonreg,
}

/// Names one of a model's tensors.
#[derive(Clone, Copy, PartialEq)]
pub struct WeightId(usize);

#[derive(Clone)]
struct Entry {
    name: String,
    shape: Vec<usize>,
    init: Init,
    group: Group,
    /// Whether it can be measured on the data, so that a file may lack it.
    measurable: bool,
}

/// The names and shapes of a model's tensors. Layers add theirs when they are made.
#[derive(Clone)]
pub struct Layout(Vec<Entry>);

impl Layout {
    /// Not public, as a layer works only with the layout that its model was given.
    pub(crate) fn empty() -> Self {
        Self(Vec::new())
    }

    /// Adds a tensor. One of several axes is a matrix with a row for each index of the first.
    pub fn add(&mut self, name: String, shape: &[usize], init: Init, group: Group) -> WeightId {
        self.0.push(Entry { name, shape: shape.to_vec(), init, group, measurable: false });
        WeightId(self.0.len() - 1)
    }

    /// A tensor that starts as Glorot and Bengio's, by its last two axes.
    pub fn glorot(&mut self, name: String, shape: &[usize], group: Group) -> WeightId {
        let fans: usize = shape.iter().rev().take(2).sum();
        self.add(name, shape, Init::Uniform((6.0 / fans as f32).sqrt()), group)
    }

    /// Puts `prefix` before the name of each tensor that `build` adds.
    pub(crate) fn prefixed<T>(&mut self, prefix: &str, build: impl FnOnce(&mut Layout) -> T) -> T {
        let first = self.0.len();
        let built = build(self);
        self.0[first..].iter_mut().for_each(|entry| entry.name.insert_str(0, prefix));
        built
    }

    pub(super) fn mark_measurable(&mut self, WeightId(index): WeightId) {
        self.0[index].measurable = true;
    }

    /// The tensors that can be measured on the data, and are not among `tensors`, with stand-in values.
    pub(crate) fn unmeasured(&self, tensors: &[NamedTensor]) -> Vec<(WeightId, NamedTensor)> {
        let given = by_name(tensors);
        let entries = self
            .0
            .iter()
            .enumerate()
            .filter(|(_, e)| e.measurable && !given.contains_key(&*e.name));
        let blank = |e: &Entry| NamedTensor {
            name: e.name.clone(),
            shape: e.shape.clone(),
            values: vec![1.0; e.size()],
        };
        entries.map(|(index, entry)| (WeightId(index), blank(entry))).collect()
    }

    pub(crate) fn repeated_name(&self) -> Option<&str> {
        let mut seen = HashSet::new();
        self.shapes().map(|(name, _)| name).find(|name| !seen.insert(*name))
    }

    /// The number of values in all tensors.
    pub(crate) fn size(&self) -> usize {
        self.0.iter().map(Entry::size).sum()
    }

    /// The name and shape of each tensor.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.0.iter().map(|entry| (entry.name.as_str(), entry.shape.as_slice()))
    }

    /// The weights that a run with this `seed` starts from.
    pub(crate) fn draw(&self, seed: u64) -> Result<Vec<NamedTensor>> {
        Weights::new(self, &Device::cpu(), seed)?.to_host()
    }

    /// Checks that `tensors` are exactly these, and finite.
    pub(crate) fn check_values(&self, tensors: &[NamedTensor]) -> Result<()> {
        self.check(tensors)?;
        let negative =
            |t: &&NamedTensor| t.name.ends_with("running_var") && t.values.iter().any(|&v| v < 0.0);
        if let Some(NamedTensor { name, .. }) = tensors.iter().find(negative) {
            return Err(Error::bad_input(format!("the tensor {name} has a negative variance")));
        }
        match tensors.iter().find(|tensor| tensor.values.iter().any(|value| !value.is_finite())) {
            Some(NamedTensor { name, .. }) => Err(Error::bad_input(format!(
                "the tensor {name} has a value that is NaN, infinite or too large for f32"
            ))),
            None => Ok(()),
        }
    }

    /// Checks that `tensors` are exactly these, without allocating for any.
    pub(crate) fn check(&self, tensors: &[NamedTensor]) -> Result<()> {
        let refuse =
            |name: &str, cause: &str| Error::bad_input(format!("the tensor {name} {cause}"));
        let names: HashSet<_> = self.shapes().map(|(name, _)| name).collect();
        if let Some(extra) = tensors.iter().find(|tensor| !names.contains(tensor.name.as_str())) {
            return Err(refuse(&extra.name, "is no part of this model"));
        }
        let tensors = by_name(tensors);
        for entry @ Entry { name, shape, .. } in &self.0 {
            let tensor = tensors.get(name.as_str()).ok_or_else(|| refuse(name, "is missing"))?;
            if tensor.shape != *shape || tensor.values.len() != entry.size() {
                let cause = format!("has the shape {:?}, not {shape:?}", tensor.shape);
                return Err(refuse(name, &cause));
            }
        }
        Ok(())
    }
}

fn by_name(tensors: &[NamedTensor]) -> HashMap<&str, &NamedTensor> {
    tensors.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect()
}

impl Entry {
    fn size(&self) -> usize {
        self.shape.iter().product()
    }

    fn upload(&self, device: &Device, values: &[f32]) -> Result<Arc<Matrix>> {
        let cols =
            if self.shape.len() > 1 { self.shape[1..].iter().product() } else { self.size() };
        Ok(Matrix::stored(device, MemoryKind::Device, values, cols)?.into())
    }
}

/// The values of a [`Layout`].
pub(crate) struct Weights {
    layout: Layout,
    values: Vec<Arc<Matrix>>,
}

impl Weights {
    /// The starting values, which are the same on every device.
    pub fn new(layout: &Layout, device: &Device, seed: u64) -> Result<Self> {
        let key = Key::new(seed).child(WEIGHTS);
        let values = layout.0.iter().zip(0..).map(|(entry, index)| {
            let key = key.child(index);
            let draw = |i| match entry.init {
                Init::Constant(value) => value,
                Init::Uniform(bound) => bound * key.symmetric(i),
            };
            entry.upload(device, &(0..entry.size() as u64).map(draw).collect::<Vec<_>>())
        });
        Ok(Self { layout: layout.clone(), values: values.collect::<Result<_>>()? })
    }

    /// The given values, which must be exactly those of `layout`.
    pub fn load(layout: &Layout, device: &Device, tensors: &[NamedTensor]) -> Result<Self> {
        layout.check(tensors)?;
        let tensors = by_name(tensors);
        let values = layout.0.iter().map(|e| e.upload(device, &tensors[e.name.as_str()].values));
        Ok(Self { layout: layout.clone(), values: values.collect::<Result<_>>()? })
    }

    pub fn to_host(&self) -> Result<Vec<NamedTensor>> {
        let named = |(entry, values): (&Entry, &Arc<Matrix>)| {
            let name = entry.name.clone();
            let shape = entry.shape.clone();
            Ok(NamedTensor { name, shape, values: values.to_vec()? })
        };
        self.layout.0.iter().zip(&self.values).map(named).collect()
    }

    pub fn get(&self, WeightId(index): WeightId) -> Parameter {
        Parameter { index, value: self.values[index].clone() }
    }

    pub fn get_mut(&mut self, WeightId(index): WeightId) -> &mut Matrix {
        unshared(&mut self.values[index])
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// All tensors, in the order that the optimiser numbers them.
    pub fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.values.iter().map(|values| &**values)
    }

    pub fn matrices_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        self.values.iter_mut().map(unshared)
    }

    /// One step on the tensors that have a gradient. `decay` gives each group's weight decay.
    pub fn step(
        &mut self,
        adam: &mut Adam,
        gradients: &[Option<Matrix>],
        decay: impl Fn(Group) -> f32,
    ) -> Result<()> {
        let decays = self.layout.0.iter().map(|entry| decay(entry.group));
        Ok(adam.step(self.values.iter_mut().map(unshared).zip(decays), gradients)?)
    }
}

fn unshared(values: &mut Arc<Matrix>) -> &mut Matrix {
    Arc::get_mut(values).expect("a tape borrows the weights, so none is left while they change")
}
