mod cases;
mod gpu;
mod halos;
mod links;
mod modes;
mod new_nodes;
mod own_model;
mod progress;
mod properties;
mod pytorch;
mod ranks;
mod storage;
mod types;

use std::sync::Arc;

use halograph_graph::{
    Csr, Dataset, Features, GraphTypes, Labels, MemoryBudget, Partition, Sequences,
};
use halograph_tensor::testing::random;
use halograph_tensor::{Device, Ranks};

use super::{Engine, EngineSettings, Resources, TracedModel};
use crate::base::Result;
use crate::config::Config;
use crate::engine::{Batches, Item, StoragePlan, Tier};
use crate::models;
use crate::models::{ModelShape, PairShape};
use crate::objectives::{Conventions, Task};
use crate::plan::{DataSize, MemoryDemand, Purpose, Workload};
use crate::settings::Settings;

fn config(words: &str) -> Config {
    let mut settings = Settings::default();
    for (key, value) in words.split_whitespace().filter_map(|word| word.split_once('=')) {
        settings.set(key, value).unwrap();
    }
    settings.resolve().unwrap()
}

/// Node v is in part v % `parts`, which cuts most edges.
fn striped(data: &Dataset, parts: usize) -> Partition {
    let (mut original, mut bounds) = (Vec::new(), vec![0]);
    for part in 0..parts {
        original.extend((part as u32..data.nodes() as u32).step_by(parts));
        bounds.push(original.len() as u32);
    }
    Partition { original, bounds, notes: Vec::new() }
}

fn model(data: &Dataset, config: &Config) -> Result<Arc<TracedModel>> {
    let types = data.schema.types().cloned().unwrap_or_else(GraphTypes::plain).into();
    let pairs = config.is_of_links().then_some(PairShape { learns_ids: data.learns_ids });
    let shape =
        ModelShape { inputs: data.input_shapes(), outputs: 3, mean_log_degree: 1.25, types, pairs };
    let (model, layout) = models::build(&config.architecture, &shape)?;
    TracedModel::new(model, layout, shape, config.training.edge_dropout).map(Arc::new)
}

fn demand(
    size: DataSize,
    model: &Arc<TracedModel>,
    purpose: Purpose,
    on_gpu: bool,
    config: &Config,
) -> Result<MemoryDemand> {
    let workload = Workload {
        purpose,
        metric: None,
        conventions: Conventions::default(),
        is_of_links: config.is_of_links(),
    };
    MemoryDemand::new(size, model, workload, on_gpu, &EngineSettings::of(config)?)
}

impl Engine {
    /// [`Engine::set_targets`], with the default task for the `labels`.
    fn set_labels(&mut self, labels: &Labels, train: &[u32]) -> Result<()> {
        self.set_targets(Task::default_for(labels.task), labels, train)
    }
}

/// The items take the `tiers` in turn.
fn storage(
    data: &Dataset,
    purpose: Purpose,
    config: &Config,
    tiers: &[Tier],
) -> Result<StoragePlan> {
    let demand = demand(DataSize::of(data), &model(data, config)?, purpose, false, config)?;
    let items = demand.items.into_iter().zip(tiers.iter().cycle());
    let items = items.map(|((item, bytes), &tier)| (item, bytes, tier));
    // It has room for a few halos of the tests' small graphs.
    let halos = tiers.contains(&Tier::File).then_some((
        Item::Halos { of_all: tiers[0] == Tier::File },
        2000,
        Tier::File,
    ));
    Ok(StoragePlan(items.chain(halos).collect()))
}

fn engine_at(
    data: &Dataset,
    partition: Partition,
    batch_size: usize,
    storage: StoragePlan,
    config: &Config,
    device: &Device,
) -> Result<Engine> {
    engine_of_rank(
        data,
        Batches { partition, batch_size },
        storage,
        config,
        device,
        Ranks::default(),
    )
}

fn engine_of_rank(
    data: &Dataset,
    batches: Batches,
    storage: StoragePlan,
    config: &Config,
    device: &Device,
    ranks: Ranks,
) -> Result<Engine> {
    let host = if device.gpu().is_some() { &Device::cpu() } else { device };
    let resources = Resources { device, host, budget: &MemoryBudget::unlimited(), storage, ranks };
    Ok(Engine::new(
        data.clone(),
        batches,
        &model(data, config)?,
        resources,
        &EngineSettings::of(config)?,
    )?
    .0)
}

/// On striped parts, with its items in `tiers`.
fn engine(
    data: &Dataset,
    [parts, batch_size]: [usize; 2],
    tiers: &[Tier],
    config: &Config,
    device: &Device,
) -> Result<Engine> {
    engine_at(
        data,
        striped(data, parts),
        batch_size,
        storage(data, Purpose::Training, config, tiers)?,
        config,
        device,
    )
}

fn features(values: Vec<f32>, width: usize, sparse: bool) -> Features {
    match sparse {
        true => Features::Sparse(Csr::from_dense(&values, width)),
        false => Features::Dense { width, values },
    }
}

/// If `words` ask for an encoder, `data` with the `sequences` of scripts/make_model_fixtures.py.
fn fitted(mut data: Dataset, words: &str) -> Dataset {
    if config(words).architecture.encoder.is_none() {
        return data;
    }
    let (values, nodes) = (random(54, data.nodes() * 4 * 2), 0..data.nodes() as u32);
    let steps = Features::Dense { width: 4 * 2, values }.into();
    let lengths = nodes.map(|node| node * 3 % 5).collect();
    data.features.make_dense();
    data.with_sequences(Sequences { steps, width: 2, lengths }).unwrap()
}
