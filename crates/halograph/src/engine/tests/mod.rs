mod cases;
mod modes;
mod new_nodes;
mod own_model;
mod placement;
mod progress;
mod properties;
mod pytorch;
mod ranks;

use std::sync::Arc;

use halograph_graph::{Csr, Dataset, Features, Partition, Room, Sequences};
use halograph_tensor::testing::random;
use halograph_tensor::{Device, Ranks};

use super::{Engine, Site, Sketch};
use crate::models::{self, Ends};
use crate::plan::{Batches, Demand, Placement, Purpose, Size, Spot};
use crate::settings::Config;
use crate::{Result, Settings};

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

fn sketch(data: &Dataset, config: &Config) -> Result<Arc<Sketch>> {
    let features = Ends::features_taken(data.features.width(), data.made_features, config);
    let step_features = data.sequences.as_ref().map_or(0, |sequences| sequences.width);
    let ends = Ends { features, step_features, classes: 3, mean_log_degree: 1.25 };
    let (model, layout) = models::build(config, ends)?;
    Sketch::new(model, layout, ends, config).map(Arc::new)
}

/// The items take the `spots` in turn.
fn placement(
    data: &Dataset,
    purpose: Purpose,
    config: &Config,
    spots: &[Spot],
) -> Result<Placement> {
    let demand = Demand::new(Size::of(data), &sketch(data, config)?, purpose, false, config)?;
    let items = demand.items.into_iter().zip(spots.iter().cycle());
    Ok(Placement(items.map(|((item, bytes), &spot)| (item, bytes, spot)).collect()))
}

fn engine_at(
    data: &Dataset,
    partition: Partition,
    batch_size: usize,
    placement: Placement,
    config: &Config,
    device: &Device,
) -> Result<Engine> {
    engine_of_rank(
        data,
        Batches { partition, batch_size },
        placement,
        config,
        device,
        Ranks::default(),
    )
}

fn engine_of_rank(
    data: &Dataset,
    batches: Batches,
    placement: Placement,
    config: &Config,
    device: &Device,
    ranks: Ranks,
) -> Result<Engine> {
    let host = if device.gpu().is_some() { &Device::cpu() } else { device };
    let site = Site { device, host, room: &Room::unlimited(), placement, ranks };
    Ok(Engine::new(data.clone(), batches, &sketch(data, config)?, site, config)?.0)
}

/// On striped parts, with its items in `spots`.
fn engine(
    data: &Dataset,
    [parts, batch_size]: [usize; 2],
    spots: &[Spot],
    config: &Config,
    device: &Device,
) -> Result<Engine> {
    engine_at(
        data,
        striped(data, parts),
        batch_size,
        placement(data, Purpose::Training, config, spots)?,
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
    if config(words).encoder.is_none() {
        return data;
    }
    let (values, nodes) = (random(54, data.nodes() * 4 * 2), 0..data.nodes() as u32);
    let steps = Features::Dense { width: 4 * 2, values }.into();
    let lengths = nodes.map(|node| node * 3 % 5).collect();
    data.features.make_dense();
    data.with_sequences(Sequences { steps, width: 2, lengths }).unwrap()
}
