//! What learns: the weights and the optimiser, with the labels that they learn from.

use std::io::{self, Read, Write};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use halograph_graph::Labels;
use halograph_tensor::{Adam, Device, Matrix, MemoryKind, NodeList, Pull, Ranks, Var};

use super::edges::Batch;
use super::graph::PlacedGraph;
use super::ids::IdRows;
use super::pairs::TrainingPairs;
use super::settings::OptimizerSettings;
use super::trace::TracedModel;
use crate::base::{Error, Result};
use crate::formats::checksummed::{Field, ensure};
use crate::layers::{Gradients, Group, NormUse, Recording, Step, Watched, Weights};
use crate::objectives::{Targets, Task};

pub(super) struct Learner {
    pub weights: Weights,
    /// If the model has them.
    pub ids: Option<IdRows>,
    adam: Adam,
    settings: OptimizerSettings,
    pub training: Option<Training>,
    /// Only inference reads these.
    pub validation: Option<Arc<Targets>>,
    model: Arc<TracedModel>,
    device: Device,
    ranks: Ranks,
}

/// What is done with the weights' gradients, whenever a mode has some.
pub(super) type Update<'a> = &'a mut dyn FnMut(&mut Learner, Vec<Option<Matrix>>) -> Result<()>;

/// What the loss is of.
pub(super) enum Training {
    Labels(TrainingSet),
    Pairs(TrainingPairs),
}

/// It has only the labels of the training nodes, so no other can leak into training.
pub(super) struct TrainingSet {
    task: Task,
    /// Ascending.
    nodes: Arc<[u32]>,
    targets: Targets,
    /// The number of terms that they add to the loss.
    terms: usize,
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
            ids: model
                .shape
                .learns_ids()
                .then(|| IdRows::new(graph, model.shape.outputs))
                .transpose()?,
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
        self.training = Some(Training::Labels(TrainingSet {
            task,
            terms: targets.terms(&nodes),
            nodes: nodes.into(),
            targets,
        }));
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

    pub fn training(&self) -> Result<&Training> {
        self.training.as_ref().ok_or_else(|| Error::bad_input("training needs labels"))
    }

    /// Starts to pull the learned rows, if one of these `stages` reads them.
    pub fn pull_ids(&self, batch: &Batch, stages: RangeInclusive<usize>) -> Result<Option<Pull>> {
        let ids = self.ids.as_ref().filter(|_| stages.contains(&self.model.stages.first_layer()));
        Ok(ids.map(|ids| ids.values.pull(&batch.subgraph.nodes)).transpose()?)
    }

    /// Finishes that, and asks `step` for their gradient.
    pub fn deliver_ids(&self, pull: Option<Pull>, step: &mut Step) -> Result<Option<Var>> {
        let rows = self.ids.as_ref().zip(pull).map(|(ids, pull)| ids.values.deliver(pull, None));
        Ok(rows.transpose()?.map(|rows| step.watch(rows, Watched::Ids)))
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

impl Training {
    pub fn pairs(&self) -> Option<&TrainingPairs> {
        if let Training::Pairs(pairs) = self { Some(pairs) } else { None }
    }

    /// The training nodes, ascending, unless all are.
    pub fn nodes(&self) -> Option<Arc<[u32]>> {
        if let Training::Labels(set) = self { Some(set.nodes.clone()) } else { None }
    }

    /// The number of terms that the loss is a mean of. The loss of pairs is one, which is a mean already.
    pub fn terms(&self) -> usize {
        if let Training::Labels(set) = self { set.terms } else { 1 }
    }

    /// The number of terms that the batch of these `parts` adds.
    pub fn terms_in(&self, parts: impl Iterator<Item = Range<u32>>) -> usize {
        let Training::Labels(set) = self else { return parts.take(1).count() };
        parts.map(|part| set.targets.terms(halograph_graph::within(&set.nodes, &part))).sum()
    }

    /// The training nodes of a batch, unless all are.
    pub fn in_batch(&self, batch: &Batch, device: &Device) -> Result<Option<Arc<NodeList>>> {
        let Training::Labels(set) = self else { return Ok(None) };
        batch.own_among(&set.nodes, device).map(Some)
    }

    /// The gradients of a loss: the sum of the terms over `divisor`, plus any penalty of the model.
    /// `divisor` times that loss is added to `total`. Where a table has the gradient of `rows`, it is `given`.
    pub fn backward(
        &self,
        recording: Recording,
        (rows, given): (Var, Option<Var>),
        divisor: f32,
        total: &mut Matrix,
    ) -> Result<Gradients> {
        if let Some(penalty) = recording.penalty() {
            total.mix(divisor, penalty, 1.0)?;
        }
        let grad = match (given, self) {
            // A batch has its share of the loss of pairs, and stands for all of them.
            (Some(given), Training::Pairs(_)) if divisor != 1.0 => {
                given.into_matrix()?.times(1.0 / divisor)?
            }
            (Some(given), _) => given.into_matrix()?,
            (None, Training::Labels(set)) => {
                let (sum, grad) = set.task.loss(&rows, &set.targets, 1.0 / divisor)?;
                total.mix(1.0, &sum, 1.0)?;
                grad
            }
            (None, Training::Pairs(_)) => unreachable!("the gradient of pairs is in a table"),
        };
        recording.backward(rows, grad)
    }
}
