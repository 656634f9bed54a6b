//! What passes between the batches of a graph: each stage's output, the carry, and their gradients.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;

use halograph_tensor::{Dtype, Matrix, Table};

use super::settings::EngineSettings;
use super::storage::Item;
use super::tables::{TableAllocator, bands};
use super::trace::TracedModel;
use crate::base::Result;
use crate::config::Mode;

pub(super) struct Histories {
    /// The output of each stage but the last.
    pub stages: Vec<Table>,
    pub carry: Vec<Table>,
    pub gradients: GradientTables,
    pub carry_gradients: Vec<Table>,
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
        Ok(Self {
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

    /// Writes the gradients that `deferred` has yet to deliver, as little-endian f32.
    pub fn save_pending(&self, out: &mut dyn Write) -> io::Result<()> {
        for table in self.gradients.tables.values().filter(|_| self.has_pending) {
            let (nodes, width) = table.shape();
            for band in bands(nodes, width) {
                let ids = Vec::from_iter(band.map(|id| id as u32));
                let values = table.read(&ids).map_err(io::Error::other)?;
                let words = Vec::from_iter(values.into_iter().map(f32::to_le_bytes));
                out.write_all(words.as_flattened())?;
            }
        }
        Ok(())
    }

    /// Reads what [`Self::save_pending`] wrote, and keeps the rows of this rank's `own` nodes.
    pub fn load_pending(&mut self, input: &mut dyn Read, own: Range<u32>) -> io::Result<()> {
        for table in self.gradients.tables.values_mut().filter(|_| self.has_pending) {
            let (nodes, width) = table.shape();
            for band in bands(nodes, width) {
                let mut words = vec![[0; 4]; band.len() * width];
                input.read_exact(words.as_flattened_mut())?;
                let values = Vec::from_iter(words.into_iter().map(f32::from_le_bytes));
                let [start, end] =
                    [own.start, own.end].map(|id| (id as usize).clamp(band.start, band.end));
                let kept = &values[(start - band.start) * width..(end - band.start) * width];
                table.write(start, kept).map_err(io::Error::other)?;
            }
        }
        Ok(())
    }
}
