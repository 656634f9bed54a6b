//! What learns: the weights and the optimiser, with the labels that they learn from.

use std::io::{self, Read, Write};
use std::sync::Arc;

use halograph_graph::Labels;
use halograph_tensor::{Adam, Device, Matrix, MemoryKind, NodeList, Ranks, Var};

use super::edges::Batch;
use super::graph::PlacedGraph;
use super::settings::OptimizerSettings;
use super::trace::TracedModel;
use crate::base::{Error, Result};
use crate::formats::checksummed::{Field, ensure};
use crate::layers::{Gradients, Group, NormUse, Recording, Weights};
use crate::objectives::{Targets, Task};

pub(super) struct Learner {
    pub weights: Weights,
    adam: Adam,
    settings: OptimizerSettings,
    pub training: Option<TrainingSet>,
    /// Only inference reads these.
    pub validation: Option<Arc<Targets>>,
    model: Arc<TracedModel>,
    device: Device,
    ranks: Ranks,
}

/// What is done with the weights' gradients, whenever a mode has some.
pub(super) type Update<'a> = &'a mut dyn FnMut(&mut Learner, Vec<Option<Matrix>>) -> Result<()>;

/// It has only the labels of the training nodes, so no other can leak into training.
pub(super) struct TrainingSet {
    task: Task,
    /// Ascending.
    nodes: Vec<u32>,
    targets: Targets,
    /// The number of terms that they add to the loss.
    pub terms: usize,
}

impl Learner {
    pub fn new(
        model: &Arc<TracedModel>,
        graph: &PlacedGraph,
        settings: OptimizerSettings,
        seed: u64,
    ) -> Result<Self> {
        Ok(Self {
            weights: Weights::new(&model.layout, graph.device(), seed)?,
            adam: Adam::new(settings.lr, settings.grad_norm),
            settings,
            training: None,
            validation: None,
            model: model.clone(),
            device: graph.device().clone(),
            ranks: graph.ranks().clone(),
        })
    }

    pub fn restart(&mut self, seed: u64) -> Result<()> {
        self.weights = Weights::new(&self.model.layout, &self.device, seed)?;
        self.adam = Adam::new(self.settings.lr, self.settings.grad_norm);
        Ok(())
    }

    pub fn set_training(
        &mut self,
        task: Task,
        labels: &Labels,
        train: &[u32],
        renumbered: &[u32],
    ) -> Result<()> {
        // The old targets free their memory first.
        self.training = None;
        let targets = Targets::new(labels, train, renumbered, &self.device)?;
        let mut nodes = Vec::from_iter(train.iter().map(|&node| renumbered[node as usize]));
        nodes.sort_unstable();
        self.training = Some(TrainingSet { task, terms: targets.terms(&nodes), nodes, targets });
        Ok(())
    }

    pub fn set_validation(
        &mut self,
        labels: &Labels,
        nodes: &[u32],
        renumbered: &[u32],
    ) -> Result<()> {
        self.validation = Some(Targets::new(labels, nodes, renumbered, &self.device)?.into());
        Ok(())
    }

    pub fn training(&self) -> Result<&TrainingSet> {
        self.training.as_ref().ok_or_else(|| Error::bad_input("training needs labels"))
    }

    /// Gives `update` the sums over all ranks of the weights' gradients.
    pub fn learn(&mut self, mut gradients: Vec<Option<Matrix>>, update: Update) -> Result<()> {
        gradients.resize_with(self.weights.count(), || None);
        self.ranks.sum_matrices(&self.device, &mut gradients)?;
        update(self, gradients)
    }

    /// One step of the optimiser.
    pub fn descend(&mut self, gradients: Vec<Option<Matrix>>) -> Result<()> {
        self.weights.step(&mut self.adam, &gradients, |group| match group {
            Group::Reg => self.settings.reg_weight_decay,
            Group::Nonreg => self.settings.nonreg_weight_decay,
        })
    }

    /// Moves batch norm's running moments toward those of this step's batches, on all ranks.
    pub fn track_norms(&mut self, norms: Vec<NormUse>) -> Result<()> {
        let mut own = norms.into_iter().filter(|used| used.tracked);
        if self.ranks.count() == 1 {
            return own.try_for_each(|used| used.track(&mut self.weights));
        }
        let all = self.model.traces.iter().flat_map(|stage| &stage.norms);
        for used in all.filter(|used| used.tracked) {
            let pooled = used.pooled(own.next().as_slice(), &self.ranks, &self.device)?;
            pooled.track(&mut self.weights)?;
        }
        Ok(())
    }

    /// Writes each weight, with Adam's steps and moments for it.
    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, weight) in self.weights.matrices().enumerate() {
            let state = self.adam.state(index);
            state.map(|(steps, _)| *steps).put(out)?;
            for matrix in [weight].into_iter().chain(state.iter().flat_map(|state| &state.1)) {
                matrix.to_vec().map_err(io::Error::other)?.put(out)?;
            }
        }
        Ok(())
    }

    pub fn load(&mut self, input: &mut dyn Read) -> io::Result<()> {
        for (index, weight) in self.weights.matrices_mut().enumerate() {
            let steps = Option::<i32>::get(input)?;
            let rows = weight.rows();
            let cols = weight.cols();
            let mut matrix = || {
                let values = Vec::<f32>::get(input)?;
                ensure(values.len() == rows * cols)?;
                Matrix::stored(&self.device, MemoryKind::Device, &values, cols)
                    .map_err(io::Error::other)
            };
            *weight = matrix()?;
            if let Some(steps) = steps {
                self.adam.restore(index, steps, [matrix()?, matrix()?]);
            }
        }
        Ok(())
    }
}

impl TrainingSet {
    /// The training nodes of a batch, and the number of their terms.
    pub fn in_batch(&self, batch: &Batch, device: &Device) -> Result<(Arc<NodeList>, usize)> {
        let (ids, list) = batch.own_among(&self.nodes, device)?;
        Ok((list, self.targets.terms(&ids)))
    }

    /// The gradients of a loss: the sum of the terms over `divisor`, plus any penalty of the model.
    /// `divisor` times that loss is added to `total`.
    pub fn backward(
        &self,
        recording: Recording,
        logits: Var,
        divisor: f32,
        total: &mut Matrix,
    ) -> Result<Gradients> {
        let (sum, grad) = self.task.loss(&logits, &self.targets, 1.0 / divisor)?;
        if let Some(penalty) = recording.penalty() {
            total.mix(divisor, penalty, 1.0)?;
        }
        total.mix(1.0, &sum, 1.0)?;
        recording.backward(logits, grad)
    }
}
