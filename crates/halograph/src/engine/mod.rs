//! Runs a model on a partitioned graph, on one device.
//!
//! Nodes are renumbered in here, so that a part is a range. Every id and row that comes in or goes
//! out is in the user's order. `full` is `gas` on a graph of one part.

mod inference;
mod plan;
mod state;
mod targets;
#[cfg(test)]
mod tests;
mod training;

use halograph_graph::{Adjacency, Batcher, Csr, Dataset, Features, Labels, Partition, Room};
use halograph_tensor::{Adam, Device, Matrix, NodeList, Place, Sparse, Table};

use self::plan::Plan;
use self::targets::Targets;
use crate::Result;
use crate::models::{self, Ends};
use crate::nn::{DeviceFeatures, DeviceGraph, Layout, Model, NamedTensor, Weights};
use crate::settings::Config;

/// Everything a model reads, in the new node ids.
pub(crate) struct Graph {
    adjacency: Csr,
    transposed: Option<Csr>,
    features: Features,
    batches: Batcher,
    original: Vec<u32>,
}

impl Graph {
    pub fn new(data: Dataset, partition: Partition, config: &Config) -> Result<(Self, Labels)> {
        let adjacency = Adjacency { self_loops: config.r#loop, norm: config.norm, weighted: true };
        let halograph_graph::Graph { adjacency, transposed, batches } =
            halograph_graph::Graph::new(
                data.edges,
                data.symmetric,
                &partition,
                adjacency,
                &Room::unlimited(),
            )?;
        let features = data.features.gather(&partition.original)?;
        Ok((
            Self { adjacency, transposed, features, batches, original: partition.original },
            data.labels,
        ))
    }
}

pub(crate) struct Engine {
    config: Config,
    device: Device,
    plan: Plan,

    graph: DeviceGraph,
    batcher: Batcher,
    batch_size: usize,
    /// For each of the user's ids, the id in here.
    renumbered: Vec<u32>,
    /// The training nodes in ascending order, and their labels.
    labelled: Option<(Vec<u32>, Targets)>,

    model: Box<dyn Model>,
    layout: Layout,
    /// Of each layer, and then of the readout.
    widths: Vec<usize>,
    /// Whether inference has found the last layer and the readout free of batch norm.
    ends_row_by_row: bool,
    histories: Vec<Table>,
    carries: Vec<Table>,

    seed: u64,
    weights: Weights,
    adam: Adam,
}

impl Engine {
    pub fn new(
        mut graph: Graph,
        batch_size: usize,
        ends: Ends,
        config: &Config,
        device: &crate::Device,
    ) -> Result<Self> {
        let (model, layout) = models::build(config, ends)?;
        if !models::kind(&config.model)?.weighted {
            graph
                .transposed
                .iter_mut()
                .chain([&mut graph.adjacency])
                .for_each(|csr| csr.values = None);
        }
        let (device, widths) = (&device.0, model.widths());
        let plan = Plan::new(&graph, batch_size, &widths, &layout, config, device)?;
        let Graph { adjacency, transposed, features, batches: batcher, original } = graph;
        let nodes = original.len();
        let mut renumbered = vec![0; nodes];
        original.iter().zip(0..).for_each(|(&user, ours)| renumbered[user as usize] = ours);

        let features = match features {
            Features::Dense { width, values } => {
                DeviceFeatures::Dense(Matrix::stored(device, plan.features, &values, width)?.into())
            }
            Features::Sparse(rows) => {
                let columns = Some(rows.transposed());
                DeviceFeatures::Sparse(upload(device, plan.features, rows, columns)?.into())
            }
        };
        let batches =
            halograph_graph::in_order(batcher.parts(), batch_size).into_iter().map(|parts| {
                let batch = batcher.batch(&parts);
                NodeList::new(device, &batch.nodes, batch.own, nodes)
            });
        let graph = DeviceGraph::new(
            upload(device, plan.graph, adjacency, transposed)?,
            Matrix::stored(device, Place::Device, &original, 1)?,
            features,
            batches.collect::<Result<_, _>>()?,
        );
        let histories = plan.histories.iter().zip(&widths);
        let histories = histories.map(|(&place, &width)| Table::new(device, place, nodes, width));
        Ok(Self {
            histories: histories.collect::<Result<_, _>>()?,
            weights: Weights::new(&layout, device, config.seed)?,
            adam: Adam::new(config.lr, config.grad_norm),
            widths: [&widths[..], &[ends.classes]].concat(),
            seed: config.seed,
            config: config.clone(),
            device: device.clone(),
            labelled: None,
            ends_row_by_row: false,
            carries: Vec::new(),
            plan,
            graph,
            batcher,
            batch_size,
            renumbered,
            model,
            layout,
        })
    }

    /// On a GPU, what is stored where.
    pub fn placement(&self) -> Option<String> {
        self.device.gpu().map(|gpu| format!("{} ({}): {}", self.device, gpu.name, self.plan))
    }

    #[allow(dead_code)]
    pub fn batches(&self) -> Result<crate::setup::Batches> {
        let ends =
            (0..self.batcher.parts() as u32).map(|part| self.batcher.batch(&[part]).runs[0].end);
        let (original, bounds) =
            (self.graph.original.to_vec()?, [0].into_iter().chain(ends).collect());
        let partition = halograph_graph::Partition { original, bounds, notes: Vec::new() };
        Ok(crate::setup::Batches { partition, batch_size: self.batch_size })
    }

    #[allow(dead_code)]
    pub fn save_pending(&self, _: &mut dyn std::io::Write) -> std::io::Result<()> {
        Ok(())
    }

    #[allow(dead_code)]
    pub fn load_pending(&mut self, _: &mut dyn std::io::Read) -> std::io::Result<()> {
        Ok(())
    }

    #[allow(dead_code)]
    pub fn staleness(&self) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }

    /// Starts a run: new weights, and an optimiser that has taken no step.
    pub fn start(&mut self, seed: u64) -> Result<()> {
        self.seed = seed;
        self.weights = Weights::new(&self.layout, &self.device, seed)?;
        self.adam = Adam::new(self.config.lr, self.config.grad_norm);
        Ok(())
    }

    pub fn weights(&self) -> Result<Vec<NamedTensor>> {
        self.weights.to_host()
    }

    /// Running moments that may be missing, and are, are measured on this graph.
    pub fn set_weights(&mut self, tensors: &[NamedTensor]) -> Result<()> {
        let (lacking, blanks): (Vec<_>, Vec<_>) =
            self.layout.unmeasured(tensors).into_iter().unzip();
        if lacking.is_empty() {
            self.weights = Weights::load(&self.layout, &self.device, tensors)?;
            return Ok(());
        }
        self.weights = Weights::load(&self.layout, &self.device, &[tensors, &blanks].concat())?;
        self.measure(&lacking)
    }
}

fn upload(device: &Device, place: Place, matrix: Csr, transposed: Option<Csr>) -> Result<Sparse> {
    let upload = |Csr { offsets, columns, values, width }| {
        halograph_tensor::Csr::new(device, place, offsets, columns, values, width)
    };
    Ok(Sparse::new(upload(matrix)?, transposed.map(upload).transpose()?)?)
}
