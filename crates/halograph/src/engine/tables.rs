//! Everything that has a row for each node, stored where the plan says.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use halograph_graph::{FeatureRows, Progress};
use halograph_tensor::{
    Block, Device, Disk, Dtype, Home, Place, Pull, Ranks, Sequences, Summation, Table, Tape, Var,
};

use super::Sketch;
use super::edges::{Batch, Edges};
use crate::Result;
use crate::nn::{Inputs, Phase};
use crate::plan::{Item, Placement, Spot};
use crate::settings::Config;

/// The values that pass between a table and the host's ordinary memory at one time.
const BAND: usize = 1 << 18;

pub(super) struct Tables {
    given: Given,
    aggregated: Option<Table>,
    pub histories: Vec<Table>,
    pub carry: Vec<Table>,
    /// Of the histories, by [`Sketch::gradient_tables`].
    pub gradients: BTreeMap<usize, Table>,
    pub carry_gradients: Vec<Table>,
}

/// The tables of the data that the model reads.
pub(super) struct Given {
    /// Unless they are sparse.
    features: Option<Table>,
    /// With their lengths.
    sequences: Option<(Table, Vec<u32>)>,
}

/// Makes tables.
pub(super) struct Homes {
    pub placement: Placement,
    pub ranks: Ranks,
    /// Where each rank's nodes start, and the last one's end.
    pub bounds: Arc<[u32]>,
    pub device: Device,
    /// Present if anything is in files.
    pub disk: Option<Arc<Disk>>,
}

impl Homes {
    pub fn table(&self, item: Item, dtype: Dtype, width: usize) -> Result<Table> {
        let home = match (self.placement.of(item), &self.disk) {
            (Spot::File, Some(disk)) => Home::File(disk.clone()),
            (Spot::Device, _) => Home::Memory(Place::Device),
            _ => Home::Memory(Place::Host),
        };
        Ok(Table::spread(&self.device, &home, dtype, (&self.ranks, &self.bounds), width)?)
    }

    /// This rank's nodes.
    pub fn own(&self) -> Range<u32> {
        self.bounds[self.ranks.rank()]..self.bounds[self.ranks.rank() + 1]
    }

    /// Those that the plan lists, in the order of `original`.
    pub fn given(
        &self,
        features: &FeatureRows,
        sequences: Option<&halograph_graph::Sequences>,
        original: &[u32],
    ) -> Result<Given> {
        let sequences = sequences.map(|all| {
            let lengths = original.iter().map(|&id| all.lengths[id as usize]).collect();
            self.filled(Item::Sequences, &all.steps, original).map(|steps| (steps, lengths))
        });
        let features = self
            .placement
            .has(Item::Features)
            .then(|| self.filled(Item::Features, features, original));
        Ok(Given { features: features.transpose()?, sequences: sequences.transpose()? })
    }

    fn filled(&self, item: Item, features: &FeatureRows, original: &[u32]) -> Result<Table> {
        let (width, mut values) = (features.width(), Vec::new());
        let mut table = self.table(item, Dtype::F32, width)?;
        let first = self.own().start as usize;
        for band in Progress::pass(bands(self.own().len(), width)) {
            let band = first + band.start..first + band.end;
            values.resize(band.len() * width, 0.0);
            features.gather_dense(&original[band.clone()], &mut values)?;
            table.write(band.start, &values)?;
        }
        Ok(table)
    }
}

/// Cuts so many rows of `width` values into ranges of at most [`BAND`] values, or of one row.
pub(super) fn bands(rows: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    let step = (BAND / width).max(1);
    (0..rows).step_by(step).map(move |first| first..rows.min(first + step))
}

/// The data of a batch, on its way to the device.
pub(super) struct InputPulls {
    sequences: Option<Pull>,
    /// Whether the features are read. Sparse ones come with the batch.
    reads_features: bool,
    features: Option<Pull>,
    aggregated: Option<Pull>,
}

impl Tables {
    /// Makes those that the plan lists.
    pub fn new(homes: &Homes, given: Given, sketch: &Sketch, config: &Config) -> Result<Self> {
        let table = |item, width| homes.table(item, Dtype::F32, width);
        let history =
            |layer| homes.table(Item::History(layer), config.history_dtype, sketch.widths[layer]);
        let of_carry = |item: fn(usize) -> Item| {
            let entries =
                sketch.carry.iter().enumerate().filter(|entry| homes.placement.has(item(entry.0)));
            entries.map(|(entry, &width)| table(item(entry), width)).collect::<Result<_>>()
        };
        let gradients =
            (0..sketch.last()).filter(|&layer| homes.placement.has(Item::Gradient(layer)));
        let gradients =
            gradients.map(|layer| Ok((layer, table(Item::Gradient(layer), sketch.widths[layer])?)));
        Ok(Self {
            given,
            aggregated: None,
            histories: (0..sketch.last()).map(history).collect::<Result<_>>()?,
            carry: of_carry(Item::Carry)?,
            gradients: gradients.collect::<Result<_>>()?,
            carry_gradients: of_carry(Item::CarryGradient)?,
        })
    }

    /// Computes the adjacency times the features, if the plan has a place for that.
    pub fn aggregate_features(
        &mut self,
        homes: &Homes,
        edges: &Edges,
        groups: &[Vec<u32>],
    ) -> Result<()> {
        let wanted = self.given.features.as_ref().filter(|_| homes.placement.has(Item::Aggregated));
        let Some(features) = wanted else { return Ok(()) };
        let mut table = homes.table(Item::Aggregated, Dtype::F32, features.shape().1)?;
        for batch in edges.batches(groups.to_vec(), false)? {
            let subgraph = batch?.subgraph;
            let rows = features.deliver(features.pull(&subgraph.nodes)?, None)?;
            let block = Block::new(&subgraph.adjacency, &subgraph.nodes);
            table.push(&Tape::new(false).aggregate(&block, rows, Summation::PLAIN)?)?;
        }
        self.aggregated = Some(table);
        Ok(())
    }

    /// Drops the tables that no halo row is read from.
    pub fn keep_for_halos(&mut self) {
        (self.given.sequences, self.aggregated) = (None, None);
        self.carry.clear();
    }

    /// If they are dense.
    pub fn features(&self) -> Option<&Table> {
        self.given.features.as_ref()
    }

    /// Starts to pull what these `stages` read.
    pub fn pull_inputs(
        &self,
        batch: &Batch,
        sketch: &Sketch,
        stages: RangeInclusive<usize>,
        phase: Phase,
    ) -> Result<InputPulls> {
        let (nodes, trains) = (&batch.subgraph.nodes, matches!(phase, Phase::Training { .. }));
        let reads_features =
            sketch.ends.features > 0 && stages.contains(&sketch.model.first_layer());
        let sequences = self.given.sequences.as_ref().filter(|_| stages.contains(&0));
        let features = self.given.features.as_ref().filter(|_| reads_features);
        let aggregated = self
            .aggregated
            .as_ref()
            .filter(|_| reads_features && sketch.aggregates[usize::from(trains)]);
        let pull = if aggregated.is_some() { Table::pull_own } else { Table::pull };
        Ok(InputPulls {
            sequences: sequences.map(|(table, _)| table.pull_own(nodes)).transpose()?,
            reads_features,
            features: features.map(|table| pull(table, nodes)).transpose()?,
            aggregated: aggregated.map(|table| table.pull_own(nodes)).transpose()?,
        })
    }

    pub fn deliver_inputs(&self, batch: &Batch, pulls: InputPulls) -> Result<Inputs> {
        let deliver = |table: &Option<Table>, pull: Option<Pull>| {
            table.as_ref().zip(pull).map(|(table, pull)| table.deliver(pull, None)).transpose()
        };
        let sequences =
            self.given.sequences.as_ref().zip(pulls.sequences).map(|((table, lengths), pull)| {
                let lengths = batch
                    .runs
                    .iter()
                    .flat_map(Range::clone)
                    .map(|id| lengths[id as usize])
                    .collect();
                table.deliver(pull, None).map(|steps| Sequences {
                    steps,
                    lengths: Some(lengths),
                    first: None,
                })
            });
        let features = match batch.sparse_features.as_ref().filter(|_| pulls.reads_features) {
            Some(sparse) => Some(Var::in_sparse(sparse, &batch.subgraph.nodes)?),
            None => deliver(&self.given.features, pulls.features)?,
        };
        let aggregated = deliver(&self.aggregated, pulls.aggregated)?;
        Ok(Inputs { sequences: sequences.transpose()?, features, aggregated })
    }
}
