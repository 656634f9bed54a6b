//! What passes between the batches of a graph: each stage's output, the carry, and their gradients.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use halograph_tensor::{Dtype, Matrix, NodeList, Table};

use super::messages::Message;
use super::settings::EngineSettings;
use super::storage::Item;
use super::tables::{TableAllocator, load_table, save_table};
use super::trace::TracedModel;
use crate::base::Result;
use crate::config::Mode;
use crate::layers::{Gradients, Phase, Watched};

pub(super) struct Histories {
    /// The output of each stage but the last.
    pub stages: Vec<Table>,
    /// The model's, unless the plan has none.
    pub messages: Vec<(Message, Table)>,
    pub carry: Vec<Table>,
    pub gradients: GradientTables,
    pub carry_gradients: Vec<Table>,
    /// While a model of links trains, its output is a history too, and has a gradient.
    pub output: Option<Table>,
    pub output_gradient: Option<Table>,
    /// That of the learned rows, since their last step.
    pub id_gradient: Option<Table>,
    /// For each history, ‖old − fresh‖² and ‖fresh‖² in the latest inference.
    pub drifts: Vec<[Matrix; 2]>,
    /// Whether gradients wait in their tables from one epoch to the next.
    has_pending: bool,
}

/// The gradients of the histories' rows, in the modes that keep them.
pub(super) struct GradientTables {
    /// [`TracedModel::gradient_tables`].
    of_stage: Vec<usize>,
    tables: BTreeMap<usize, Table>,
}

impl GradientTables {
    pub fn get(&self, stage: usize) -> Option<&Table> {
        self.tables.get(self.of_stage.get(stage)?)
    }

    pub fn get_mut(&mut self, stage: usize) -> Option<&mut Table> {
        self.tables.get_mut(self.of_stage.get(stage)?)
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }
}

impl Histories {
    /// Makes the tables that the plan lists.
    pub fn new(
        tables: &TableAllocator,
        model: &TracedModel,
        settings: &EngineSettings,
    ) -> Result<Self> {
        let history =
            |stage| tables.table(Item::History(stage), settings.history_dtype, model.widths[stage]);
        let planned = |item: fn(usize) -> Item, widths: &[usize]| {
            let listed = widths.iter().enumerate().filter(|&(at, _)| tables.storage.has(item(at)));
            let made =
                listed.map(|(at, &width)| Ok((at, tables.table(item(at), Dtype::F32, width)?)));
            made.collect::<Result<BTreeMap<_, _>>>()
        };
        let of_output = |item| tables.table(item, Dtype::F32, model.shape.outputs);
        let if_planned = |item| tables.storage.has(item).then(|| of_output(item)).transpose();
        let output_gradient = if_planned(Item::OutputGradient)?;
        let widths = Vec::from_iter(model.messages.iter().map(|message| message.width));
        let messages =
            model.messages.iter().copied().zip(planned(Item::Message, &widths)?.into_values());
        Ok(Self {
            messages: messages.collect(),
            output: output_gradient.as_ref().map(|_| of_output(Item::Output)).transpose()?,
            output_gradient,
            id_gradient: if_planned(Item::IdGradient)?,
            stages: (0..model.last()).map(history).collect::<Result<_>>()?,
            carry: planned(Item::Carry, &model.carry)?.into_values().collect(),
            gradients: GradientTables {
                of_stage: model.gradient_tables(settings.mode),
                tables: planned(Item::Gradient, &model.widths)?,
            },
            carry_gradients: planned(Item::CarryGradient, &model.carry)?.into_values().collect(),
            drifts: Vec::new(),
            has_pending: settings.mode == Mode::Deferred,
        })
    }

    /// Those that `stage` reads in this `phase`, in place of its halo's history.
    pub fn messages_to(
        &self,
        stage: usize,
        phase: Phase,
    ) -> impl Iterator<Item = &(Message, Table)> {
        self.messages
            .iter()
            .filter(move |it| it.0.stage == stage && matches!(phase, Phase::Evaluation))
    }

    pub fn clear_gradients(&mut self) -> Result<()> {
        Ok(self.gradients.tables.values_mut().try_for_each(Table::reset)?)
    }

    pub fn staleness(&self) -> Result<Vec<f64>> {
        let ratio = |[distance, size]: &[Matrix; 2]| {
            let distance = f64::from(distance.to_vec()?[0]);
            let size = f64::from(size.to_vec()?[0]);
            Ok((distance / if size > 0.0 { size } else { distance.max(f64::MIN_POSITIVE) }).sqrt())
        };
        self.drifts.iter().map(ratio).collect()
    }

    /// Writes the gradients that `deferred` has yet to deliver.
    pub fn save_pending(&self, out: &mut dyn Write) -> io::Result<()> {
        self.gradients
            .tables
            .values()
            .filter(|_| self.has_pending)
            .try_for_each(|table| save_table(table, out))
    }

    /// Reads what [`Self::save_pending`] wrote, and keeps the rows of this rank's `own` nodes.
    pub fn load_pending(&mut self, input: &mut dyn Read, own: Range<u32>) -> io::Result<()> {
        let mut tables = self.gradients.tables.values_mut().filter(|_| self.has_pending);
        tables.try_for_each(|table| load_table(table, input, own.clone()))
    }

    /// The table that has the gradient of what `stage` gives. For the last, that is the model's output.
    pub fn gradient_of(&self, stage: usize) -> Option<&Table> {
        if stage == self.stages.len() {
            self.output_gradient.as_ref()
        } else {
            self.gradients.get(stage)
        }
    }

    /// Adds any gradient that a batch of these `nodes` has for the learned rows.
    pub fn add_id_gradient(
        &mut self,
        nodes: &Arc<NodeList>,
        gradients: &mut Gradients,
    ) -> Result<()> {
        let found = self.id_gradient.as_mut().zip(gradients.take(Watched::Ids));
        Ok(found.map_or(Ok(()), |(table, grad)| table.add(nodes, 0, grad))?)
    }
}
